#include "support/targets.hpp"

TEST_CASE("a table is known by its bytes, not by their address", "[gpu]") {
  const Machine machine = cuda_machine();
  const sc::TableCounters before = machine.context.table_counters();
  const sc::Array memory = counting({1000});
  const sc::Table first(memory, machine.context);
  const sc::View resident = first.on(machine.device());
  CHECK(first.on(machine.device()) == resident);
  CHECK(machine.context.table_counters().hashes - before.hashes == 1);

  CHECK(sc::Table(counting({1000}), machine.context).on(machine.device()) == resident);
  memory.at<double>({5}) = -1;
  const sc::Table second(memory, machine.context);
  CHECK(second.on(machine.device()).data() != resident.data());
  CHECK(first.edited([](const sc::View& values) { values.at<double>({5}) = -1; }) == second);
  CHECK(machine.context.table_counters().uploads - before.uploads == 2);
  CHECK(values_of(resident, machine.context) == values_of(counting({1000})));
  CHECK_FALSE(sc::Table(counting({10, 100})) == first);
}

TEST_CASE("a bound kernel holds its table, and the last holder frees the copy", "[gpu]") {
  EACH_OF(all_machines());
  const sc::Array v = machine.upload(counting({3}));
  {
    sc::BoundKernel bound = sc::compile("field u, v: f64[1D]\nv = 2 * u", machine.options())
                                .bind({{"u", sc::Table(counting({3}), machine.context)}, {"v", v}});
    CHECK(machine.context.table_counters().device_bytes == (machine.gpu() ? 24 : 0));
    bound();
  }
  CHECK(machine.context.table_counters().device_bytes == 0);
  CHECK(values_of(v, machine.context) == std::vector<double>{0, 2, 4});
}

TEST_CASE("derived tables are remembered by their parameters' bits and their inputs") {
  const sc::Context context;
  std::vector<sc::Table> held;
  const auto derivations = [&](const char* recipe, double parameter, std::int64_t length) {
    held.push_back(sc::Table::derive(
        recipe, {parameter}, {sc::Table(counting({length}), context)}, [] { return counting({2}); },
        context));
    return context.table_counters().derivations;
  };
  CHECK(derivations("a", 0.0, 3) == 1);
  CHECK(derivations("a", 0.0, 3) == 1);
  CHECK(derivations("a", -0.0, 3) == 2);
  CHECK(derivations("a", 0.0, 4) == 3);
  CHECK(derivations("b", 0.0, 3) == 4);
}
