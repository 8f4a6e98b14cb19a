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
      {{"field u: f32[2D]\nnext u = u + 0.1 * laplacian(u, order=4)", {9, 531}, sc::Type::f32},
       {"field u: f64[3D]\nboundary u: wrap\nnext u = u + 0.1 * laplacian(u)", {5, 6, 53}, sc::Type::f64},
       {"field u: f64[2D]\nover [1:-1, 1:-1] parity 1 { u = (u[0,1] + u[0,-1] + u[1,0]) * 0.25 }",
        {8, 109},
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

TEST_CASE("profiles, walls, strips and points stand in a pass of several steps") {
  const sc::Dims grid{40, 150};
  const Arrays waves{{"u", random_array(grid, 1)}, {"old", random_array(grid, 2)}};
  const auto [before, term, after, more] = GENERATE(table<std::string, std::string, std::string, Arrays>({
      {"field a, b: f32[1D]",
       "a.at(index(0)) * b.at(index(1))",
       "",
       {{"a", random_array({40}, 3)}, {"b", random_array({150}, 4)}}},
      {"field a: f32[2D]",
       "a.at(step, index(1))",
       "over [2:-2, 2] { next u = a.at(0, index(0)) }",
       {{"a", random_array({5, 150}, 3)}}},
      {"field p: f32[2D] within [:, -7:]\nfield q: f32[2D] within [:6, :]\np = p / 2 + u[0,1]\nq = q / 2 + u",
       "(p[0,2] - p[0,-1]) + (q[1,0] - q[-1,0])",
       "",
       {{"p", random_array({40, 7}, 3)}, {"q", random_array({6, 150}, 4)}}},
      {"field at(2): f64[1D]\nfield wavelet: f32[1D]\nfield traces: f32[2D]\nrecord(traces, u, at=at)",
       "0",
       "inject(u, wavelet, at=at)",
       {{"at", array_of<double>({3, 2}, {3.5, 140.25, 3.5, 7, 36, 64.5})},
        {"wavelet", random_array({5}, 3)},
        {"traces", random_array({5, 3}, 4)}}},
  }));
  Arrays start = more;
  start.insert(waves.begin(), waves.end());
  const std::string text = fmt::format(
      "field u, old: f32[2D]\nghost 2\n{}\nnext u = 2 * u - old + 0.1 * (laplacian(u) + ({}))\nnext old = "
      "u\n{}",
      before, term, after);
  CHECK_THAT(checked_plan(cpu_machine(), text, start, 5, "depth=3,tile_x=50,chunk=16"),
             says("3 steps in a pass"));
}

TEST_CASE("a region that skips rows keeps its last row between the borders") {
  const sc::Dims shape{10, 100};
  checked_plan(cpu_machine(), "field u, v: f32[2D]\nboundary u: edge\nover [::3, :] { v = u[0,1] + u[0,-1] }",
               {{"u", random_array(shape, 1)}, {"v", random_array(shape, 2)}}, 1);
}

TEST_CASE("borders are read where the arrays lie") {
  Machine machine = cpu_machine();
  const sc::Simd widest = machine.context.resolve(machine.target).simd;
  const auto [borders, schedule, simd] = GENERATE(table<const char*, const char*, sc::Simd>({
      {"wrap, reflect, symmetric", "depth=2", sc::Simd::avx512},
      {"constant(2), constant(2), wrap", "depth=1,rows=2", sc::Simd::avx512},
      {"constant(1), constant(2), constant(3)", "depth=1,streaming=on", sc::Simd::avx512},
      {"symmetric, edge, reflect", "depth=1,tile_x=20", sc::Simd::avx2},
      {"reflect, wrap, edge", "depth=2", sc::Simd::avx2},
  }));
  machine.target.simd = widest == sc::Simd::neon ? widest : std::min(simd, widest);
  const std::string text = fmt::format(
      "field u: f32[3D]\nboundary u: {}\nnext u = u[1,-2,-3] + u[-1,1,2] / 2 + u[0,2,-1] / 4 + u[0,-1,1] / 8",
      borders);
  for (const sc::Dims& shape : {sc::Dims{4, 7, 53}, sc::Dims{3, 2, 17}, sc::Dims{2, 5, 3}}) {
    const std::string plan = checked_plan(machine, text, {{"u", random_array(shape, 1)}}, 4, schedule);
    if (widest == sc::Simd::avx2 || widest == sc::Simd::avx512) CHECK_THAT(plan, says("borders under masks"));
  }
}

TEST_CASE("short rows are joined, and the cells between them stay") {
  const Machine machine = cpu_machine();
  const auto [statement, type, shape] = GENERATE(table<const char*, sc::Type, sc::Dims>({
      {"next u = u + 0.05 * k * laplacian(u)", sc::Type::f64, {7, 9, 26}},
      {"next u = u[0,0,-3] + k[1,0,2] * u[0,0,1] + index(0)", sc::Type::f32, {9, 10, 41}},
      {"u += k[0,0,1] - k[0,0,2]", sc::Type::f64, {5, 8, 13}},
  }));
  const std::string text = fmt::format("field u, k: {}[3D]\n{}", name_of(type), statement);
  const Arrays start{{"u", random_array(shape, 1, type)}, {"k", random_array(shape, 2, type)}};
  const std::string plan = checked_plan(machine, text, start, 4, GENERATE("depth=1", "depth=2,tile_y=3"));
  CHECK((plan.find("short rows joined") != std::string::npos) ==
        (machine.context.resolve(machine.target).simd == sc::Simd::avx512));
}

TEST_CASE("a single step is written back in place") {
  Machine machine = with_small_caches();
  const auto [text, shape] = GENERATE(table<std::string, sc::Dims>({
      {"field u: f32[2D]\nnext u = u + 0.1 * laplacian(u, order=4)", {64, 2100}},
      {"field u: f32[2D]\nboundary u: wrap\nnext u = u[2,-1] + u[-1,3] / u[0,1]", {64, 2100}},
      {"field u: f32[3D]\nboundary u: reflect, wrap, edge\nnext u = u[2,-1,0] + u[0,1,1]", {11, 24, 300}},
  }));
  CHECK_THAT(
      checked_plan(machine, text, {{"u", random_array(shape, 1)}}, 3, GENERATE("", "chunk=32,tile_x=1000")),
      says("only the tiles' rims pass through a spare array"));
}

TEST_CASE("a 2D temp is held a front at a time, so that its rows share their loads") {
  const auto [text, schedule] = GENERATE(table<std::string, const char*>({
      {"boundary u, t: reflect\nt = sum(i in 0..17: u[i - 8,0] / (i + 2))\nv = t[0,-3] - t[0,2]", ""},
      {"boundary u, t: symmetric\nt = u[0,1] / (2 + u[-1,0])\nnext u = t[-2,1] - t[3,0]",
       "fuse=on,depth=3,rows=2,front=4,chunk=30,tile_x=200"},
  }));
  const sc::Dims shape{61, 2100};
  CHECK_THAT(checked_plan(with_small_caches(), "field u, v: f32[2D]\ntemp t: f32[2D]\n" + text,
                          {{"u", random_array(shape, 1)}, {"v", random_array(shape, 2)}}, 4, schedule),
             says(": a buffer for one front"));
}

TEST_CASE("components that lie side by side are sorted in registers") {
  const auto [count, border, statement] = GENERATE(table<int, const char*, const char*>({
      {3, "constant(2)", "v(c) = u[1,2](c) + u[-1,-1]((c + 1) % 3)"},
      {4, "reflect", "v(c) += u[0,1](3 - c)"},
      {9, "wrap", "next u(c) = u[c % 3 - 1, c // 3 - 1](c) / 2 + v(0)"},
  }));
  const std::string text = fmt::format(
      "field u({0}), v({0}): f32[2D]\nboundary u: {1}\nfor c in 0..{0} {{ {2} }}", count, border, statement);
  const sc::Dims shape{7, 133, count};
  CHECK_THAT(checked_plan(cpu_machine(), text, {{"u", random_array(shape, 1)}, {"v", random_array(shape, 2)}},
                          3, GENERATE("streaming=on", "depth=2")),
             says("components sorted in registers"));
}
