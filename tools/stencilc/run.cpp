#include <fmt/format.h>

#include "commands.hpp"
#include "common/main.hpp"
#include "outputs.hpp"
#include "progress.hpp"

namespace stencilc::tools {
namespace {

std::optional<Until> until_of(const Settings& settings) {
  try {
    return settings.until.empty() ? std::nullopt : std::optional(Until::parse(settings.until));
  } catch (const ArgumentError& error) {
    throw UsageError(error.what());
  }
}

}  // namespace

int run_command(const Settings& settings) {
  const Options options = options_of(settings);
  const LaunchOptions launch = launch_of(settings);
  const std::optional<Until> until = until_of(settings);
  Job job(settings);
  const Kernel kernel = compile(job.program(), options);
  const Arrays arrays = job.arrays(Device::of(options.target));
  const Outputs outputs(settings, job, arrays);
  if (outputs.empty() && job.program().reductions().empty())
    options.context.warn("no --out is given, so no result is kept");
  if (settings.every > 0 && outputs.empty() && !until)
    throw UsageError("--every needs an --out to write, or --until");
  BoundKernel bound = kernel.bind(job.arguments(arrays), launch);
  const auto save = [&](std::optional<std::int64_t> done) {
    bound.synchronize();
    outputs.save(done ? std::optional(settings.first_step + *done) : std::nullopt);
    return true;
  };

  if (settings.adjoint && job.stencil()) {
    job.stencil()->adjoint(arrays.at("x"), arrays.at("y"), launch);
    save(std::nullopt);
    return 0;
  }
  bound.prepare(settings.every > 0 ? std::min(settings.every, settings.steps) : until ? 1 : settings.steps);
  Progress progress;
  const auto show = [&](std::int64_t done) {
    return progress.show(static_cast<double>(done) / static_cast<double>(settings.steps),
                         fmt::format("step {} of {}", done, settings.steps));
  };
  RunOptions run{settings.first_step, settings.every, nullptr, show, until};
  if (!until) run.callback = save;
  const RunResult result = bound.run(settings.steps, run);
  progress.clear();
  if (result.steps == settings.steps || result.reached) {
    save(std::nullopt);
    for (const auto& [name, value] : result.reductions)
      std::visit([&, &own = name](auto number) { fmt::print("{} = {}\n", own, number); }, value);
    if (until)
      fmt::print(stderr, "stencilc: {} {} after {} steps\n", settings.until,
                 result.reached ? "holds" : "does not hold", result.steps);
    return until && !result.reached ? 1 : 0;
  }
  // The names asked for are kept for a finished run.
  save(result.steps);
  const std::int64_t reached = settings.first_step + result.steps;
  fmt::print(stderr, "stencilc: stopped after {} of {} steps; go on with --first-step {} --steps {}{}\n",
             result.steps, settings.steps, reached, settings.steps - result.steps,
             outputs.as_inputs(reached));
  return kInterruptedStatus;
}

}  // namespace stencilc::tools
