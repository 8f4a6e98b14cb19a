// How GPU threads map to cells.
#include <fmt/format.h>

#include "support/targets.hpp"

namespace {

std::string program(int rank, int ghost) {
  return fmt::format("field u, v: f32[{}D]\nghost {}\nv = v + u + 1", rank, ghost);
}

/// Checks that each cell is computed once, and returns the shape of the launch.
sc::LaunchShape launched(const sc::Dims& shape, const std::string& schedule,
                         const sc::LaunchOptions& launch = {}, int ghost = 0,
                         sc::Layout layout = sc::Layout::c) {
  const Machine machine = cuda_machine();
  const sc::Array initial = sc::Array::empty(sc::Type::f32, shape, {.layout = layout});
  sc::fill_random(initial, 1);
  const std::string text = program(shape.size(), ghost);
  const sc::Array u = machine.upload(initial);
  const sc::Array v = machine.upload(initial);
  sc::BoundKernel bound = sc::compile(text, machine.options(schedule)).bind({{"u", u}, {"v", v}}, launch);
  bound();
  bound.synchronize();
  CHECK(sc::same_bits(v.to_host(), run_on(cpu_machine(), text, {{"u", initial}, {"v", initial}}).at("v")));
  return bound.launch_shapes().at(0);
}

}  // namespace

TEST_CASE("every scheme covers awkward shapes", "[gpu]") {
  const std::string scheme = GENERATE("auto", "linear3d", "blockwise4d", "block", "flat");
  for (const sc::Dims& shape : {sc::Dims{70000, 2, 2}, sc::Dims{4, 2000}, sc::Dims{1}, sc::Dims{5, 5, 5, 5},
                                sc::Dims{3, 17, 387, 4}, sc::Dims{23, 44, 21, 11}}) {
    if (shape.size() == 4 && scheme == "linear3d") continue;
    INFO(scheme << " " << to_string(shape));
    launched(shape, "indexing=" + scheme);
    launched(shape, "indexing=" + scheme, {}, 0, sc::Layout::f);
  }
}

TEST_CASE("default blocks follow the scheme", "[gpu]") {
  CHECK(launched({1000}, "indexing=linear3d").block == sc::Dim3{256, 1, 1});
  CHECK(launched({9, 300}, "indexing=linear3d").block == sc::Dim3{128, 2, 1});
  CHECK(launched({9, 9, 300}, "indexing=linear3d").block == sc::Dim3{128, 2, 2});
  CHECK(launched({1, 9, 30}, "indexing=linear3d").block == sc::Dim3{30, 2, 1});
  const sc::LaunchShape rows = launched({2, 3, 4, 5}, "indexing=line");
  CHECK(rows.block == sc::Dim3{5, 1, 1});
  CHECK(rows.grid == sc::Dim3{4, 3, 2});
  CHECK(launched({32, 2, 32}, "indexing=block,block=16x8x2,permute_block=off").block == sc::Dim3{16, 2, 8});
  CHECK(launched({32, 32, 32}, "indexing=block,block=16x8x2").block == sc::Dim3{2, 8, 16});
  CHECK(launched({10, 100}, "indexing=flat", {.block = sc::Dim3{64}, .grid = sc::Dim3{20}}).grid ==
        sc::Dim3{20, 1, 1});
}

TEST_CASE("a block set after compiling compiles nothing", "[gpu]") {
  launched({40, 50}, "indexing=linear3d");
  const std::int64_t misses = cuda_machine().context.counters().misses;
  CHECK(launched({40, 50}, "indexing=linear3d", {.block = sc::Dim3{8, 4}}).grid == sc::Dim3{7, 10, 1});
  CHECK(cuda_machine().context.counters().misses == misses);
}

TEST_CASE("a manual grid is used as it is, if it is safe", "[gpu]") {
  const sc::Dims shape{18, 34, 42};
  const auto manual = [&](const std::string& schedule, sc::Dim3 block, sc::Dim3 grid) {
    return launched(shape, schedule, {.block = block, .grid = grid}, 1).grid;
  };
  CHECK(manual("indexing=linear3d,range_check=off", {10, 8, 8}, {4, 4, 2}) == sc::Dim3{4, 4, 2});
  CHECK(manual("indexing=blockwise4d,range_check=off", {40, 1, 1}, {32, 16, 1}) == sc::Dim3{32, 16, 1});
  CHECK(manual("indexing=linear3d", {10, 8, 8}, {5, 4, 3}) == sc::Dim3{5, 4, 3});
  CHECK_THROWS_WITH(manual("indexing=linear3d", {10, 8, 8}, {3, 4, 2}),
                    says("leaves cells out") && says("(40, 32, 16)"));
  CHECK_THROWS_WITH(manual("indexing=linear3d,range_check=off", {10, 8, 8}, {5, 4, 2}),
                    says("out of bounds"));
  CHECK_THROWS_WITH(manual("indexing=linear3d", {64, 32, 1}, {1, 1, 16}),
                    says("2048 threads") && says("1024"));
  CHECK_THROWS_WITH(manual("indexing=linear3d", {1, 1, 128}, {40, 32, 1}), says("(1024, 1024, 64)"));
}

TEST_CASE("a kernel with many registers gets a block that launches", "[gpu][generated]") {
  const Machine machine = cuda_machine();
  const std::string text =
      "field f(90): f64[2D] layout soa\nlet total = sum(q in 0..90: f(q))\nfor q in 0..90 { f(q) = f(q) * "
      "total }";
  const Arrays arrays{{"f", counting({40, 40, 90})}};
  CHECK(sc::same_bits(run_on(machine, text, arrays, 1, "indexing=linear3d,block=32x32").at("f"),
                      run_on(reference_machine(), text, arrays).at("f")));
}

TEST_CASE("work goes to the caller's stream", "[gpu]") {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA's handle for the thread's own stream is 2.
  CHECK(launched({50, 64}, "", {.stream = {reinterpret_cast<void*>(2)}}).grid.product() > 0);
}
