#include "stencilc/periodic.hpp"

#include "support/targets.hpp"

using Values = std::vector<double>;

TEST_CASE("the periodic copy fills the listed directions only", "[gpu]") {
  EACH_OF(all_machines());
  const auto [f] = sc::fields<1>("f(2): f64[2D]");
  const sc::Array out =
      run_on(machine, sc::periodic_copy(f, {{1, 0}, {-1, 0}, {1, 1}}), {{"f", counting({5, 5, 2})}}).at("f");
  CHECK(values_of(out.box({0, 0, 0}, {1, 5, 1})) == Values{0, 32, 34, 36, 8});
  CHECK(values_of(out.box({4, 0, 0}, {5, 5, 1})) == Values{40, 12, 14, 16, 12});
  CHECK(values_of(out.box({4, 0, 1}, {5, 5, 2})) == Values{41, 13, 15, 17, 13});
}

TEST_CASE("the periodic copy fills the inner layers first", "[gpu]") {
  EACH_OF(all_machines());
  const auto [f] = sc::fields<1>("f: f64[1D]");
  const auto copied = [&, field = f](std::int64_t thickness) {
    return values_of(run_on(machine, sc::periodic_copy(field, sc::all_directions(1), {2, thickness}),
                            {{"f", counting({8})}})
                         .at("f"));
  };
  CHECK(copied(0) == Values{4, 5, 2, 3, 4, 5, 2, 3});
  CHECK(copied(1) == Values{0, 5, 2, 3, 4, 5, 2, 7});
  CHECK_THROWS_WITH(copied(3), says("cannot fill 3 of 2"));
  CHECK_THROWS_WITH(sc::periodic_copy(f, {{2}}), says("the direction (2,)"));
}
