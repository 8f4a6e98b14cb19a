#include "stencilc/arrays.hpp"
#include "stencilc/neighbors.hpp"
#include "support/targets.hpp"

using Values = std::vector<double>;
namespace arrays = sc::arrays;

TEST_CASE("arrays are made, scanned, reduced and taken from", "[gpu]") {
  EACH_OF(compiled_machines());
  const sc::ArrayOptions place{.device = machine.device(), .context = machine.context};
  const arrays::WorkOptions work{.context = machine.context};
  const sc::Array rows = arrays::arange(sc::Type::i32, 4.0, -1.0, -2.0, place);
  const sc::Array line = arrays::linspace(sc::Type::f64, 1, 2, 5, true, place);
  CHECK(values_of(arrays::take(line, rows, work), machine.context) == Values{2, 1.5, 1});
  CHECK(values_of(arrays::scan(rows, {}, work), machine.context) == Values{4, 6, 6});
  CHECK(arrays::reduce(sc::Fold::sum, line, work) == sc::Scalar(7.5));
  CHECK_THROWS_WITH(arrays::full(sc::Type::u8, {2}, 256.0, place), says("u8 cannot hold"));
}

TEST_CASE("a sort is stable, and carries its payloads", "[gpu]") {
  EACH_OF(compiled_machines());
  const arrays::WorkOptions work{.context = machine.context};
  const sc::Array keys = machine.upload(array_of<std::int32_t>({4}, {4, 1, 2, -7}));
  const sc::Array rows = machine.upload(counting({4, 2}));
  const std::vector<sc::Array> sorted = arrays::sort_by_keys({keys, rows}, {1, work});
  CHECK(values_of(sorted.at(0), machine.context) == Values{4, 2, 1, -7});
  CHECK(values_of(sorted.at(1), machine.context) == Values{0, 1, 4, 5, 2, 3, 6, 7});
  CHECK(values_of(arrays::argsort(keys, {.work = work}), machine.context) == Values{3, 1, 2, 0});
  CHECK_THROWS_WITH(arrays::sort_by_keys({keys, rows.slice(0, 0, 3)}, {.work = work}),
                    says("there are 4 keys"));
}

TEST_CASE("a search gives lists and sums, and follows its updates", "[gpu]") {
  EACH_OF(all_machines());
  const sc::Array x = machine.upload(array_of<double>({4}, {0, 1, 2, 5}));
  const sc::Array h = machine.upload(array_of<double>({4}, {0.5, 0.5, 0.75, 2}));
  sc::NeighborSearch search({x, h}, {}, {.compile = machine.options()});
  const sc::NeighborLists lists = search.lists();
  CHECK(values_of(lists.offsets, machine.context) == Values{0, 1, 3, 6, 8});
  CHECK(values_of(lists.indices, machine.context) == Values{0, 1, 2, 1, 2, 3, 2, 3});

  const auto [m] = sc::fields<1>("m: f64[1D]");
  const sc::NeighborSum moment = search.sum({m.at(search.pair().j) * search.pair().d[0]});
  CHECK(values_of(moment({{"m", h}}).at(0), machine.context) == Values{0, -0.75, -5.5, 2.25});
  CHECK_THROWS_WITH(search.update({x, -1.0}), says("h of the set is -1"));
  CHECK(search.pairs() == 8);
  search.update({x, 0.75});
  CHECK(values_of(moment({{"m", h}}).at(0), machine.context) == Values{-0.5, -0.25, 0.5, 0});
}
