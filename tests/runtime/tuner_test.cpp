#include <filesystem>

#include "cache/tuning_record.hpp"
#include "support/targets.hpp"

namespace {

constexpr const char* kHeat = "field u: f32[2D]\nnext u = u + 0.1 * laplacian(u)";

}  // namespace

TEST_CASE("tuning leaves the arrays alone, and later runs use its record", "[gpu]") {
  EACH_OF(compiled_machines());
  if (machine.gpu() && machine.name != "cuda") return;
  const TemporaryFolder folder;
  std::vector<std::string> warnings;
  const auto fresh = [&] {
    const sc::Context context(
        {.cache_dir = folder.path, .warn = [&](std::string_view text) { warnings.emplace_back(text); }});
    return sc::compile(kHeat, {.target = machine.target, .lazy = true, .context = context});
  };
  const sc::Array start = counting({200, 300}, sc::Type::f32);
  const sc::Array u = machine.upload(start);
  int trials = 0;
  const sc::TuneResult result = sc::tune(
      fresh(), {{"u", u}},
      {.steps = 20, .seconds = 600, .progress = [&](const sc::Trial&, double) { return ++trials < 3; }});
  CHECK(result.trials.size() == 3);
  CHECK(result.best.rate >= result.trials[0].rate);
  CHECK(sc::same_bits(u.to_host(), start));

  // Whatever won, a known schedule shows that the record is what decides.
  std::string fault;
  std::optional<sc::tuning::Record> record = sc::tuning::decode(
      read_file(result.record), std::filesystem::path(result.record).stem().string(), fault);
  REQUIRE(record);
  record.value().schedule = "depth=5";
  sc::save_file(result.record, encode(record.value()));
  CHECK_THAT(fresh().explain({210, 292}, 20), says("5 steps") && says("tuned"));
  CHECK_THAT(fresh().explain({2000, 3000}, 20), !says("tuned"));
  CHECK(warnings.empty());

  for (const std::string& damaged :
       {encode(record.value()).substr(0, 99), std::string("[1]"), std::string()}) {
    warnings.clear();
    sc::save_file(result.record, damaged);
    CHECK_THAT(fresh().explain({200, 300}, 20), !says("tuned"));
    REQUIRE(warnings.size() == 1);
    CHECK_THAT(warnings[0], says("is ignored"));
  }
}

TEST_CASE("the tuner refuses what it cannot tune") {
  const sc::Array u = counting({8, 8}, sc::Type::f32);
  CHECK_THROWS_WITH(sc::tune(sc::compile(kHeat), {{"u", u}}, {.seconds = 0}), says("0 seconds"));
  CHECK_THROWS_WITH(sc::tune(sc::compile(kHeat, reference_machine().options()), {{"u", u}}),
                    says("no schedule"));
}
