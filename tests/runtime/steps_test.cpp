#include <fmt/format.h>

#include "support/targets.hpp"

namespace {

constexpr const char* kWave =
    "field u, old: f64[2D]\nnext u = 2 * u - old + 0.1 * laplacian(u) + step / 1000\nnext old = u";

sc::Array noise(const sc::Dims& shape, int seed) {
  sc::Array array = sc::Array::empty(sc::Type::f64, shape);
  sc::fill_random(array, seed);
  return array;
}

struct Wave {
  explicit Wave(const Machine& machine, const char* schedule = "")
      : u(machine.upload(noise({21, 150}, 1))),
        old(machine.upload(noise({21, 150}, 2))),
        bound(sc::compile(kWave, machine.options(schedule)).bind({{"u", u}, {"old", old}})) {}

  [[nodiscard]] bool is_after(std::int64_t steps) const {
    Wave expected(reference_machine());
    expected.bound.run(steps);
    return sc::same_bits(expected.u, u.to_host()) && sc::same_bits(expected.old, old.to_host());
  }

  sc::Array u;
  sc::Array old;
  sc::BoundKernel bound;
};

}  // namespace

TEST_CASE("after a run each array holds its own field, and its rim as it was", "[gpu]") {
  EACH_OF(all_machines());
  const std::string text = "field u, old: f64[1D]\nnext u = u[-1] + old\nnext old = u";
  const Arrays start{{"u", array_of<double>({4}, {1, 2, 3, 4})},
                     {"old", array_of<double>({4}, {50, 10, 20, 60})}};
  for (const char* schedule : {"depth=1", "depth=2"}) {
    const Arrays out = run_on(machine, text, start, 5, schedule);
    CHECK(values_of(out.at("u")) == std::vector<double>{1, 13, 29, 4});
    CHECK(values_of(out.at("old")) == std::vector<double>{50, 4, 26, 60});
  }
}

TEST_CASE("a bound kernel counts its steps on", "[gpu]") {
  EACH_OF(compiled_machines());
  Wave wave(machine, GENERATE("", "depth=3"));
  wave.bound.run(7);
  wave.bound();
  wave.bound.run(0);
  wave.bound.run(5);
  CHECK(wave.is_after(13));
  CHECK_THROWS_WITH(wave.bound.run(-1), says("cannot run -1 steps"));
}

TEST_CASE("a callback sees whole steps and can end the run", "[gpu]") {
  EACH_OF(compiled_machines());
  Wave wave(machine, "depth=3");
  std::vector<std::int64_t> seen;
  const auto look = [&](std::int64_t done) {
    CHECK(wave.is_after(done));
    seen.push_back(done);
    return done < 10;
  };
  CHECK_THROWS_WITH(wave.bound.run(100, {.callback = look}), says("a callback needs a positive 'every'"));
  CHECK(wave.bound.run(100, {.every = 5, .callback = look}).steps == 10);
  CHECK(seen == std::vector<std::int64_t>{5, 10});
}

TEST_CASE("a run that is stopped ends at a whole step", "[gpu]") {
  EACH_OF(compiled_machines());
  Wave wave(machine, GENERATE("depth=1", "depth=3"));
  const std::int64_t done =
      wave.bound.run(1'000'000, {.progress = [](std::int64_t steps) { return steps < 4; }}).steps;
  REQUIRE(done < 100);
  CHECK(wave.is_after(done));
}

TEST_CASE("a run whose progress throws counts the steps that it has taken", "[gpu]") {
  EACH_OF(compiled_machines());
  Wave wave(machine, "depth=3");
  const auto interrupt = [](std::int64_t) -> bool { throw std::runtime_error("enough"); };
  CHECK_THROWS_WITH(wave.bound.run(100, {.progress = interrupt}), "enough");
  const std::int64_t done = wave.bound.next_step();
  REQUIRE(done > 0);
  wave.bound.run(3);
  CHECK(wave.is_after(done + 3));
}

TEST_CASE("long runs on small grids match single steps", "[gpu]") {
  EACH_OF(compiled_machines());
  const std::string text = "field u: f64[2D]\nboundary u: wrap\nnext u = u + 0.2 * laplacian(u)";
  const Arrays start{{"u", noise({6, 9}, 3)}};
  CHECK(sc::same_bits(run_on(machine, text, start, 1001).at("u"),
                      run_on(reference_machine(), text, start, 1001).at("u")));
}

TEST_CASE("a glider crosses a torus", "[gpu]") {
  EACH_OF(compiled_machines());
  const std::string life =
      "field u: u8[2D]\nboundary u: wrap\nlet n = correlate(u, [[1, 1, 1], [1, 0, 1], [1, 1, 1]])\n"
      "next u = n == 3 or (n == 2 and u == 1)";
  const sc::Array start = sc::Array::zeros(sc::Type::u8, {16, 16});
  for (const sc::Dims& cell : {sc::Dims{0, 1}, {1, 2}, {2, 0}, {2, 1}, {2, 2}})
    start.at<std::uint8_t>(cell) = 1;
  for (const char* schedule : {"depth=1", "depth=3"}) {
    CHECK(sc::same_bits(run_on(machine, life, {{"u", start}}, 64, schedule).at("u"), start));
    CHECK_FALSE(sc::same_bits(run_on(machine, life, {{"u", start}}, 32, schedule).at("u"), start));
  }
}

TEST_CASE("default plans for large arrays give the bits of sweeps", "[gpu]") {
  EACH_OF(compiled_machines());
  if (machine.gpu() && machine.name != "cuda") return;
  const auto [text, shape] = GENERATE(table<std::string, sc::Dims>({
      {"field u: f64[1D]\nboundary u: edge\n", {9'000'001}},
      {"field u: f64[2D]\n", {3000, 3072}},
      {"field u: f64[2D]\nboundary u: wrap\n", {3001, 3073}},
      {"field u: f64[3D]\n", {200, 210, 256}},
      {"field u: f64[3D]\nboundary u: reflect, wrap, constant(2)\n", {201, 211, 255}},
  }));
  const std::string program = text + "next u = u + 0.1 * laplacian(u)";
  const Arrays start{{"u", noise(shape, 4)}};
  INFO(program);
  CHECK(sc::same_bits(run_on(machine, program, start, 29).at("u"),
                      run_on(machine, program, start, 29, "depth=1").at("u")));
}

TEST_CASE("fused steps write strided arrays at their strides, whatever the lanes", "[gpu]") {
  EACH_OF(compiled_machines());
  for (const char* schedule : {"depth=2,lanes=1", "depth=2,lanes=4"}) {
    const sc::Array whole = machine.upload(counting({2, 8}));
    sc::compile("field u: f64[2D]\nboundary u: edge\nnext u = u[0,1]", machine.options(schedule))
        .run(4, {{"u", whole.slice(1, 0, 8, 2)}});
    CHECK(values_of(whole, machine.context) ==
          std::vector<double>{6, 1, 6, 3, 6, 5, 6, 7, 14, 9, 14, 11, 14, 13, 14, 15});
  }
}

TEST_CASE("fused steps keep rows apart when they fill their windows to the last cell") {
  const Machine machine = cpu_machine();
  const std::string border = GENERATE("none", "reflect", "constant(2)", "wrap");
  const std::string program = "field u: f64[3D]\nboundary u: " + border + "\nnext u = u + 0.1 * laplacian(u)";
  for (const std::int64_t width : {26, 30, 31, 32}) {
    const Arrays start{{"u", noise({7, 9, width}, 5)}};
    const sc::Array expected = run_on(reference_machine(), program, start, 7).at("u");
    for (const char* schedule : {"depth=3,rows=2,tile_x=32", "depth=3,rows=2,tile_x=10"}) {
      CAPTURE(border, width, schedule);
      CHECK(sc::same_bits(run_on(machine, program, start, 7, schedule).at("u"), expected));
    }
  }
}

TEST_CASE("statements beside a GPU's fused stretch see its results", "[gpu]") {
  Machine machine = cuda_machine();
  // Small arrays then outgrow the cache, as large ones do on a whole GPU.
  machine.target.multiprocessors = 1;
  const std::string in_place =
      "h -= (e[1,0] - e + e[0,1] - e) / 4\ne -= c * (h - h[-1,0] + h - h[0,-1]) / 4\n";
  const std::string source = "each i in 3..5 { e.at(i, 7) = e.at(i, 7) + 1 }\n";
  const std::string body =
      GENERATE_COPY(in_place + source + "reduce top: max = abs(e)\nh /= 1 + top",
                    source + in_place + "over [3, 1:-1:2] { e += h[1,0] }",
                    std::string("h -= (e[1,0] - e) / 4\nnext e = e - c * (h - h[0,-1]) "
                                "/ 4\nover [2:-2, 2:-2] { reduce top: max = abs(e + h) }\nh /= 1 + top"));
  const std::int64_t steps = GENERATE(5, 8);
  INFO(body << "\nfor " << steps << " steps");
  const std::string text = "field h, e, c: f64[2D]\nghost 1\n" + body;
  const sc::Dims shape{200, 216};
  const Arrays start{{"h", noise(shape, 1)}, {"e", noise(shape, 2)}, {"c", noise(shape, 3)}};
  CHECK_THAT(sc::compile(text, machine.options()).explain(shape, steps),
             says("pipeline over") && says("  h, e"));
  const Arrays got = run_on(machine, text, start, steps);
  for (const auto& [name, array] : run_on(reference_machine(), text, start, steps))
    CHECK(sc::same_bits(array, got.at(name)));
}
