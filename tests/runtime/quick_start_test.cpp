// The change from a quick plan to the best one. tests/differential has it on random programs.
#include "support/quick_plans.hpp"
#include "support/targets.hpp"

TEST_CASE("states, parameters and progress go on across a change of plans", "[gpu]") {
  constexpr const char* kProgram = R"(
    field u: f64[2D]
    temp slope: f64[2D]
    ghost 1
    param gain = 1.0
    state t = 0.0
    slope = 1 / (1 + u)
    next u = (slope[-1,0] + slope[1,0] + slope[0,-1] + slope[0,1]) * gain + t + step
    next t = t + gain)";
  const bool within_a_run = GENERATE(false, true);
  const auto go = [&](const Machine& machine, const sc::Kernel& kernel, bool quick) {
    std::optional<HeldBackgroundTasks> held(std::in_place);
    const auto finish_compiling = [&] {
      held.reset();
      const HeldBackgroundTasks all_done;
    };
    const sc::Array u = machine.upload(counting({8, 32}));
    sc::BoundKernel bound = kernel.bind({{"u", u}});
    bound.prepare(5, false);
    bound.run(5);
    bound.set({"gain", 0.5});
    if (quick) CHECK(is_on_quick_plan(bound, 5));
    if (!within_a_run) finish_compiling();
    std::vector<std::int64_t> reports;
    const sc::RunResult result = bound.run(12, {.progress = [&](std::int64_t done) {
                                             reports.push_back(done);
                                             if (done >= 3) finish_compiling();
                                             return true;
                                           }});
    if (quick) CHECK_FALSE(is_on_quick_plan(bound, 5));
    CHECK((std::ranges::is_sorted(reports) && reports.back() == 12 && bound.next_step() == 17));
    return std::pair(values_of(u, machine.context), result["t"]);
  };
  const Machine machine = cuda_machine();
  const sc::Kernel kernel = sc::compile(kProgram, machine.options("fuse=on"));
  start_quickly(kernel);
  CHECK(go(machine, kernel, true) ==
        go(reference_machine(), sc::compile(kProgram, reference_machine().options()), false));
}
