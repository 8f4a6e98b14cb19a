// What the planners choose and refuse. NVRTC needs no GPU.
#include <fmt/format.h>

#include <regex>

#include "plan/indexing.hpp"
#include "plan/machine.hpp"
#include "support/targets.hpp"

namespace {

sc::Options hopper(std::string_view schedule = "") {
  return {.target = sc::Target::parse("cuda:sm_90"),
          .schedule = sc::Schedule::parse(schedule),
          .lazy = true,
          .tuned = false};
}

std::string heat(const std::string& type, int rank, const std::string& border = "none") {
  return fmt::format("field u: {}[{}D]\nboundary u: {}\nnext u = u + 0.1 * laplacian(u)", type, rank, border);
}

}  // namespace

TEST_CASE("a block gives the threads that one axis cannot use to the next") {
  CHECK(sc::plan::fit_block({16, 8, 2}, {3, 2, 32}) == sc::Dim3{3, 2, 32});
  CHECK(sc::plan::fit_block({16, 8, 2}, {32, 2, 32}) == sc::Dim3{16, 2, 8});
  CHECK(sc::plan::fit_block({32, 1, 1}, {1, 16, 16}) == sc::Dim3{1, 16, 2});
  CHECK(sc::plan::fit_block({1024, 1, 1}, {1, 1, 5000}) == sc::Dim3{1, 1, 64});
}

TEST_CASE("a block is halved until its registers fit") {
  CHECK(sc::plan::limit_registers({1024, 1024, 1}, 1000, 65536) == sc::Dim3{8, 8, 1});
  CHECK(sc::plan::limit_registers({16, 16, 1}, 300, 65536) == sc::Dim3{8, 16, 1});
  CHECK(sc::plan::limit_registers({256, 1, 1}, 32, 65536) == sc::Dim3{256, 1, 1});
}

TEST_CASE("default GPU plans spill few registers", "[generated]") {
  if (!has_nvrtc()) return;
  const auto [program, steps] = GENERATE(table<std::string, int>({
      {heat("f32", 1), 100},
      {heat("f32", 2), 100},
      {heat("f64", 2, "wrap"), 100},
      {heat("f32", 3), 100},
      {heat("f64", 3), 1},
      {"field u, old, m: f32[3D]\nold = 2 * u - old + m * laplacian(u, order=8)", 1},
      {"field u, v: f32[2D]\nparam w(7, 7): f32\nboundary u: reflect\nv = correlate(u, w)", 1},
  }));
  const std::string plan = sc::compile(program, hopper()).explain({}, steps);
  INFO(program << "\n" << plan);
  CHECK_THAT(plan, says(steps > 1 ? "pipeline over" : "sweep"));
  std::smatch found;
  REQUIRE(std::regex_search(plan, found, std::regex("([0-9]+) registers, ([0-9]+) bytes of spills")));
  CHECK(std::stoi(found[2]) <= (steps > 1 ? sc::plan::harmless_spill(std::stoi(found[1])) : 0));
}

TEST_CASE("a table with a row for each step of a pass leaves a GPU its passes", "[generated]") {
  if (!has_nvrtc()) return;
  const std::string plan =
      sc::compile("state t = 0.0; next t = t + 0.01\n" + heat("f32", 2) + " + f32(t)", hopper())
          .explain({}, 48);
  CHECK_THAT(plan, says("steps in a pass\n") && says("pipeline over") && !says("inf"));
}

TEST_CASE("a pipeline's end tiles take the cells that their halos would") {
  if (!has_nvrtc()) return;
  // A block is 64 by 16 cells, of which two steps leave 60 by 12. So this plane is two tiles by two.
  const auto [border, tiles] = GENERATE(table<std::string, int>({{"reflect", 4}, {"wrap", 9}}));
  const std::string plan =
      sc::compile(heat("f64", 3, border), hopper("depth=2,lanes=2,rows=1,block=32x16,chunk=8"))
          .explain({8, 28, 124}, 4);
  CHECK_THAT(plan, says(fmt::format("grid ({}, 1, 1)", tiles)));
}

TEST_CASE("NVRTC compiles every indexing scheme") {
  if (!has_nvrtc()) return;
  for (const char* scheme : {"linear3d", "blockwise4d", "block", "flat"}) {
    CHECK_THAT(
        sc::compile(heat("f32", 3), hopper(fmt::format("indexing={},max_registers=40", scheme))).explain(),
        says(scheme));
  }
}

TEST_CASE("explain says why steps are not fused") {
  const sc::Options options = cpu_machine().options();
  CHECK_THAT(sc::compile(heat("f32", 2), options).explain({16384, 16384}, 100), says("wavefront over"));
  CHECK_THAT(
      sc::compile(heat("f32", 2) + "\nreduce top: max = u\nnext u = u / top", options).explain({64, 64}, 100),
      says("several steps in a pass: a reduction is needed at each step"));
}

TEST_CASE("a schedule that is illegal or does not fit names its limit") {
  const auto plan = [](const std::string& program, const sc::Options& options) {
    return sc::compile(program, options).explain({}, 100);
  };
  CHECK_THROWS_WITH(sc::Schedule::parse("deep=3"), says("deep"));
  CHECK_THROWS_WITH(plan(heat("f32", 2), cpu_machine().options("lanes=3")), says("power of two"));
  CHECK_THROWS_WITH(plan(heat("f32", 2), cpu_machine().options("depth=65")), says("from 1 to 64"));
  CHECK_THROWS_WITH(plan(heat("f32", 2), cpu_machine().options("indexing=flat")),
                    says("for the cuda target"));
  CHECK_THROWS_WITH(plan("field u, v: f32[2D]\nv = u.at(0, index(1) // 2)", cpu_machine().options("depth=2")),
                    says("a depth of 2 cannot be had"));
  CHECK_THROWS_WITH(plan(heat("f64", 2), hopper("depth=40,lanes=8")), says("registers"));
  CHECK_THROWS_WITH(plan(heat("f32", 3), hopper("depth=2,block=32x64")), says("at most 1024 threads"));
  CHECK_THROWS_WITH(plan(heat("f32", 4), hopper("indexing=linear3d")), says("takes up to 3 axes"));
}
