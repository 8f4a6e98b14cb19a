// The CPU's ways to take a row and a front: that the planner picks them, and that they keep the bits.
#include <fmt/format.h>

#include "support/targets.hpp"

namespace {

sc::Array random_array(const sc::Dims& shape, int seed, sc::Type type = sc::Type::f32) {
  sc::Array array = sc::Array::empty(type, shape);
  sc::fill_random(array, seed);
  return array;
}

/// Checks a run against the interpreter, and returns its plan.
std::string checked_plan(const Machine& machine, const std::string& text, const Arrays& start,
                         std::int64_t steps, std::string_view schedule = "") {
  Arrays got;
  sc::Arguments arguments;
  for (const auto& [name, array] : start) arguments.emplace_back(name, got[name] = machine.upload(array));
  sc::BoundKernel bound = sc::compile(text, machine.options(schedule)).bind(arguments);
  std::string plan = bound.explain(steps);
  INFO(text << "\n" << plan);
  bound.run(steps);
  for (const auto& [name, array] : run_on(reference_machine(), text, start, steps)) {
    INFO(name);
    CHECK(sc::same_bits(array, got.at(name)));
  }
  return plan;
}

/// Caches so small that a test's arrays get the plans of large ones.
Machine with_small_caches() {
  Machine machine = cpu_machine();
  machine.target.l1_bytes = 16 << 10;
  machine.target.l2_bytes = 128 << 10;
  machine.target.l3_bytes = 256 << 10;
  return machine;
}

}  // namespace

TEST_CASE("loads of whole cache lines give the same bits, wherever the rows start") {
  const Machine machine = cpu_machine();
  const auto [text, shape, type] = GENERATE(table<const char*, sc::Dims, sc::Type>(
      {{"field u: f32[2D]\nnext u = u + 0.1 * laplacian(u, order=4)", {9, 131}, sc::Type::f32},
       {"field u: f64[3D]\nboundary u: wrap\nnext u = u + 0.1 * laplacian(u)", {5, 6, 53}, sc::Type::f64},
       {"field u: f64[2D]\nover [1:-1, 1:-1] parity 1 { u = (u[0,1] + u[0,-1] + u[1,0]) * 0.25 }",
        {8, 45},
        sc::Type::f64}}));
  const std::string plan =
      checked_plan(machine, text, {{"u", random_array(shape, 1, type)}}, 5, GENERATE("depth=1", "depth=3"));
  CHECK((plan.find("loads of whole cache lines") != std::string::npos) ==
        machine.context.resolve(machine.target).slow_l3);
}

TEST_CASE("a pass that fits in the second cache fetches its next front") {
  const std::string text = "field u, k: f32[2D]\nnext u = u + 0.1 * k * laplacian(u)";
  const sc::Dims shape{120, 520};
  CHECK_THAT(checked_plan(with_small_caches(), text,
                          {{"u", random_array(shape, 1)}, {"k", random_array(shape, 2)}}, 4),
             says("each front fetches the next one's planes"));
}
