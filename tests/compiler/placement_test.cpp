// How often values are computed, where they are kept, and which statements share a kernel.
#include <fmt/format.h>

#include "graph/values.hpp"
#include "lower.hpp"
#include "passes/canonical.hpp"
#include "support/targets.hpp"

namespace {

sc::passes::Staged placed(const std::string& text, sc::passes::Prices prices = {10, 60}) {
  const sc::ir::Program canonical =
      sc::passes::canonical(sc::Program::parse(text).ir(), sc::Math::reproducible);
  return sc::stage_program(canonical, sc::analysis::infer_regions(canonical), {prices});
}

/// How often a cell does this operation, in all stages.
std::int64_t evaluations(const sc::passes::Staged& staged, sc::ir::Op op) {
  std::int64_t count = 0;
  for (const sc::passes::Stage& stage : staged.stages)
    count += std::ranges::count(sc::ir::post_order(stage.values()), op, &sc::ir::Node::op);
  return count;
}

/// A processor whose caches do not depend on the machine that runs the tests.
std::string cpu_plan(const std::string& text, const sc::Dims& shape, std::string_view schedule = "") {
  const sc::Options options{.target = sc::Target::parse("cpu:x86-64-v3,l1=32768,l2=1048576,l3=33554432"),
                            .schedule = sc::Schedule::parse(schedule),
                            .threads = 2,
                            .lazy = true,
                            .tuned = false};
  return sc::compile(text, options).explain(shape, 100);
}

std::string gpu_plan(const std::string& text, const sc::Dims& shape) {
  const sc::Options options{.target = sc::Target::parse("cuda:sm_90"), .lazy = true, .tuned = false};
  return sc::compile(text, options).explain(shape, 100);
}

constexpr const char* kLeapfrog =
    "field e, h: f32[3D]\nghost 1\nh += e[1,0,0] - e[0,1,0]\ne += h[0,0,-1] - h[-1,0,0]\n";

}  // namespace

TEST_CASE("expressions that differ by a shift are one value") {
  const sc::ir::Program program = sc::passes::canonical(
      sc::Program::parse("field u, a, b, c: f64[2D]\na = u[1,0] * u\nb = u[0,2] * u[-1,2]\nc = u[0,1] * u")
          .ir(),
      sc::Math::exact);
  sc::graph::ValueGraph graph;
  const sc::graph::Use a = graph.add(program.assignments[0].value);
  const sc::graph::Use b = graph.add(program.assignments[1].value);
  CHECK(b == graph.moved(a, {-1, 2}));
  CHECK(graph.add(program.assignments[2].value).value != a.value);
  CHECK(graph.size() == 3);
}

TEST_CASE("a costly value is computed once, however it is written") {
  const std::string flux = "sqrt(u * u[1]) / (1 + u)";
  const std::string body =
      GENERATE_COPY("let f = " + flux + "\nv = f - f[-1]", "temp f: f64[1D]\nf = " + flux + "\nv = f - f[-1]",
                    "v = " + flux + " - sqrt(u[-1] * u) / (1 + u[-1])");
  const sc::passes::Staged staged = placed("field u, v: f64[1D]\n" + body);
  CHECK(evaluations(staged, sc::ir::Op::sqrt) == 1);
  CHECK(staged.stages.size() == 2);
}

TEST_CASE("a cheap value is computed again") {
  const sc::passes::Staged staged =
      placed("field u, v: f64[1D]\ntemp f: f64[1D]\nf = u + u[1]\nv = f - f[-1]");
  CHECK(evaluations(staged, sc::ir::Op::add) == 2);
  CHECK(staged.stages.size() == 1);
}

TEST_CASE("a value that loops along different axes share is computed once") {
  const sc::passes::Staged staged = placed(R"(field u, a, b, v: f64[2D]
let g = sqrt(u[1,0] * u[0,1] + u[-1,0] * u[0,-1])
v = diff(a * g, axis=0, order=4) + diff(b * g, axis=1, order=4))");
  CHECK(evaluations(staged, sc::ir::Op::sqrt) == 1);
}

TEST_CASE("the work of nested stencils grows with their number") {
  for (const int stages : {4, 40}) {
    std::string text = "field u: f32[3D]\ntemp k0: f32[3D]\nk0 = u\n";
    for (int i = 1; i <= stages; ++i)
      text += fmt::format("temp k{0}: f32[3D]\nk{0} = u + laplacian(k{1}, order=8) / 4\n", i, i - 1);
    CHECK(evaluations(placed(text + fmt::format("next u = k{}", stages)), sc::ir::Op::sum) == stages);
  }
  CHECK(evaluations(placed(R"(field u: f32[3D]
let a = laplacian(u, order=8)
let b = laplacian(u + a / 2, order=8)
let c = laplacian(u + b / 2, order=8)
next u = u + (a + 2 * b + 2 * c + laplacian(u + c, order=8)) / 6)"),
                    sc::ir::Op::sum) == 4);
}

TEST_CASE("a CPU takes several steps of a solver in the solver's own arrays") {
  const std::string plan = cpu_plan(kLeapfrog, {300, 300, 300});
  CHECK_THAT(plan, says("wavefront over") && says("  h, e") && says("no array beyond the arguments"));
  CHECK_THAT(plan, says("billion cells/s, limited by") && says("one step in a pass: "));
}

TEST_CASE("a thread's rings fit its cache") {
  const std::string plan = cpu_plan(R"(field u: f64[3D]
temp a, b: f64[3D]
a = u + laplacian(u, order=4) / 8
b = (3 * u + a + laplacian(a, order=4) / 8) / 4
next u = (u + 2 * b + laplacian(b, order=4) / 4) / 3)",
                                    {256, 256, 256});
  CHECK_THAT(plan, says(": a ring of 5 planes") && !says("the temp"));
  const std::size_t end = plan.find(" KiB of rings");
  REQUIRE(end != std::string::npos);
  CHECK(std::stoi(plan.substr(plan.rfind(' ', end - 1))) <= 4096);
}

TEST_CASE("any number of stages can share a pass") {
  std::string text = "field a, b: f32[2D]\nghost 1\n";
  for (int i = 0; i < 6; ++i) text += "a += b[1,0] - b\nb += a - a[0,-1]\n";
  CHECK_THAT(cpu_plan(text, {4000, 4000}, "depth=2"), says("2 steps in a pass"));
}

TEST_CASE("a reduction ends a group, and the statements before it stay fused") {
  const std::string plan =
      cpu_plan(kLeapfrog + std::string("reduce top: max = e[1,1,1]\ne /= top"), {300, 300, 300});
  CHECK_THAT(plan, says("wavefront over") && says("  h, e") && says("a reduction is needed at each step"));
}

TEST_CASE("a GPU fuses the statements between a source and a reduction") {
  if (!has_nvrtc()) return;
  const std::string text =
      kLeapfrog +
      std::string(
          "field points(3): f64[1D]\nfield pulse: f32[1D]\ninject(e, pulse, at=points)\nreduce top: max = e");
  const std::string plan = gpu_plan(text, {400, 400, 400});
  CHECK_THAT(plan, says("pipeline over") && says("  h, e") && says("a kernel for each stage: "));
}

TEST_CASE("a GPU cuts a nest whose halo would eat the tile, and stores only the temp at the cut") {
  if (!has_nvrtc()) return;
  const std::string plan = gpu_plan(R"(field u, w: f64[3D]
temp a, b: f64[3D]
let stage(e) = e + laplacian(e, order=4) / 8 - w * diff(e, axis=0, order=4)
a = stage(u)
b = (3 * u + stage(a)) / 4
next u = (u + 2 * stage(b)) / 3)",
                                    {400, 400, 400});
  CHECK_THAT(plan, says("pipeline over") && says("sweep over"));
  CHECK(plan.find("  the temp ") == plan.rfind("  the temp "));
}
