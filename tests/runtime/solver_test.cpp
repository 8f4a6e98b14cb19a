// The C++ builders for blocks and solvers. What they mean is tested through the language.
#include "stencilc/proximity.hpp"
#include "stencilc/spots.hpp"
#include "support/targets.hpp"

TEST_CASE("blocks can be built", "[gpu]") {
  EACH_OF(all_machines());
  const auto [n, bins, totals] = sc::fields<3>("n, bins, totals: i64[1D]");
  const sc::Var digits("digits", 0);
  const sc::Counter k("k");
  const sc::Statement count = sc::for_(
      k, {0, 19},
      {sc::if_(n == 0, {sc::break_()}), sc::assign(n, sc::floor_div(n, 10)), sc::assign(digits, digits + 1)});
  const sc::Program program{sc::each(n, {digits, count, sc::atomic(sc::Atomic::add, bins.at(digits), {1})}),
                            sc::scan(totals, bins)};
  Arrays got = run_on(machine, program,
                      {{"n", array_of<std::int64_t>({4}, {0, 7, 123, 9})},
                       {"bins", sc::Array::zeros(sc::Type::i64, {4})},
                       {"totals", sc::Array::zeros(sc::Type::i64, {4})}});
  CHECK(values_of(got["totals"]) == std::vector<double>{1, 3, 3, 4});
}

TEST_CASE("a solver can be built, and runs until a reduction says", "[gpu]") {
  EACH_OF(all_machines());
  const auto [u, series, points] = sc::fields<3>("u, series, points: f64[1D]");
  const sc::Reduction total("total", sc::Fold::sum, u);
  const sc::Program program{sc::boundary(u, sc::Border::neumann(0)), sc::next(u, u + sc::laplacian(u) / 4),
                            sc::inject(u, series, points, 2), total};
  const sc::Array field = machine.upload(sc::Array::zeros(sc::Type::f64, {9}));
  const sc::RunResult result = sc::compile(program, machine.options())
                                   .run(50,
                                        {{"u", field},
                                         {"series", machine.upload(counting({50}))},
                                         {"points", machine.upload(array_of<double>({1}, {3.5}))}},
                                        {.until = sc::Until::parse("total > 15")});
  CHECK(result.reached);
  CHECK(result.steps == 6);
  CHECK(result["total"] == 20);
}

TEST_CASE("a model can be built, and takes other arrays", "[gpu]") {
  EACH_OF(all_machines());
  const sc::Param n("n", {.type = sc::Type::i32});
  const auto [u] = sc::fields<1>("u: [2D]");
  const sc::Field strip("strip", {.rank = 2, .within = {{-n}, {}}});
  const sc::Field profile("profile", {.rank = 1, .along = {1}});
  const sc::Field movie("movie", {.rank = 3});
  const sc::Program program{sc::assign(strip, strip + u * profile), sc::record(movie, strip[{1, 0}], 2)};
  const auto zeros = [&](const sc::Dims& shape) {
    return machine.upload(sc::Array::zeros(sc::Type::f64, shape));
  };
  const sc::Array grid = machine.upload(counting({2, 3}));
  const sc::Array weights = machine.upload(counting(sc::shape_on(profile, {2, 3})));
  const std::array strips = {zeros(sc::shape_on(strip, {2, 3}, {{"n", 1}})), zeros({1, 3})};
  const std::array movies = {zeros({2, 2, 3}), zeros({1, 2, 3})};
  sc::BoundKernel bound =
      sc::compile(program, machine.options())
          .bind({{"u", grid}, {"profile", weights}, {"strip", strips[0]}, {"movie", movies[0]}, {"n", 1}});
  CHECK_THROWS_WITH(bound.set({"strip", movies[1]}), says("rank 2"));
  bound.run(3);
  bound.set({{"strip", strips[1]}, {"movie", movies[1]}});
  bound.run(1, {.first_step = 0});
  CHECK(values_of(movies[0], machine.context) == std::vector<double>{0, 4, 10, 0, 0, 0, 0, 12, 30, 0, 0, 0});
  CHECK(values_of(movies[1], machine.context) == std::vector<double>{0, 4, 10, 0, 0, 0});
}

TEST_CASE("the irregular operators can be called") {
  const sc::Array distance = sc::Array::empty(sc::Type::f32, {1, 4});
  sc::Proximity()(array_of<float>({1, 4}, {0, 3, 0, 0}), {.distance = distance}, {.x = {0, 1, 3, 7}});
  CHECK(values_of(distance) == std::vector<double>{1, 0, 2, 6});
  const std::vector<sc::Spot> spots = sc::SpotFinder()(array_of<std::uint16_t>({1, 4}, {1, 1, 99, 1}));
  REQUIRE(spots.size() == 1);
  CHECK(spots[0].col == 2);
}
