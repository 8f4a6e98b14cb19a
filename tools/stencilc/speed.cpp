// The commands that measure.
#include <fmt/format.h>

#include <cmath>

#include "commands.hpp"
#include "common/main.hpp"
#include "common/measure.hpp"
#include "job.hpp"
#include "progress.hpp"

namespace stencilc::tools {
namespace {

/// Far larger than any cache, but not so large that many fields exhaust the memory.
UsualShape large_shape(const Job& job, const Target& target) {
  double bytes_per_cell = 0;
  for (const Field& field : job.program().fields()) {
    const FieldOptions& options = field.options();
    if (options.along.empty() && options.within.empty())
      bytes_per_cell += static_cast<double>(size_of(options.type) * options.components.product());
  }
  const double bytes = target.backend == Backend::cuda  ? 0x1p31
                       : target.backend == Backend::cpu ? 0x1p29
                                                        : 0x1p22;
  return [=](int rank) {
    const auto side = std::llround(std::pow(bytes / std::max(bytes_per_cell, 1.0), 1.0 / rank));
    return Dims::filled(rank, side >= 64 ? side / 32 * 32 : side);
  };
}

std::string shown(const Schedule& schedule) {
  return schedule == Schedule() ? "default" : to_string(schedule);
}

}  // namespace

int bench_command(const Settings& settings) {
  const Options options = options_of(settings);
  if (settings.steps < 1) throw UsageError("bench needs at least one step");
  Job job(settings);
  const Kernel kernel = job.compile(options, large_shape(job, options.target));
  Arrays arrays = job.arrays(Device::of(options.target));
  BoundKernel bound = kernel.bind(job.arguments(arrays), {.grid = launch_of(settings).grid});
  const Cost cost = bound.cost();
  if (cost.cells == 0) throw ArgumentError("the arrays are empty, so there is nothing to measure");
  const double rate = rate_of(bound, settings.steps, options);
  const double bandwidth =
      copy_bandwidth(std::llround(cost.bytes_per_cell * static_cast<double>(cost.cells) / 2), options);
  const Array& largest =
      std::ranges::max_element(arrays, {}, [](const auto& entry) { return entry.second.size(); })->second;
  fmt::print("{} on {}, shape {}, {} step{}\n", job.program().name(),
             options.context.device_name(options.target), to_string(largest.shape()), settings.steps,
             settings.steps == 1 ? "" : "s");
  fmt::print("rate        {:.4g} billion cells/s\n", rate / 1e9);
  fmt::print("copy limit  {:.4g} billion cells/s ({:.4g} GB/s, at {:g} bytes a cell)\n",
             bandwidth / cost.bytes_per_cell / 1e9, bandwidth / 1e9, cost.bytes_per_cell);
  fmt::print("share       {:.0f}%\n", 100 * rate * cost.bytes_per_cell / bandwidth);
  bound.run(0, {.first_step = 0});
  const std::vector<GroupTime> groups = bound.profile(settings.steps);
  double total = 0;
  for (const GroupTime& group : groups) total += group.seconds;
  for (const GroupTime& group : groups)
    fmt::print("group       {:.4g} ms, {:.0f}%: {}\n", 1e3 * group.seconds, 100 * group.seconds / total,
               group.name);
  return 0;
}

int tune_command(const Settings& settings) {
  Options options = options_of(settings);
  options.context = Context({.interrupted = Progress::interrupted});
  Job job(settings);
  const Kernel kernel = job.compile(options, large_shape(job, options.target));
  const Arrays arrays = job.arrays(Device::of(options.target));
  Progress progress;
  const auto report = [&](const Trial& trial, double spent) {
    progress.clear();
    if (trial.problem.empty()) {
      fmt::print("{:10.4g}  {}\n", trial.rate / 1e9, shown(trial.schedule));
    } else {
      fmt::print("{:>10}  {}: {}\n", "-", shown(trial.schedule), trial.problem);
    }
    std::fflush(stdout);
    return progress.show(spent, "tuning");
  };
  fmt::print("billion cells/s, and the schedule\n");
  TuneResult result;
  try {
    result = tune(kernel, job.arguments(arrays), {settings.steps, settings.seconds, true, report});
  } catch (const Interrupted&) {
    Progress::exit();
  }
  progress.clear();
  fmt::print("best: {} at {:.4g} billion cells/s, {:.2f} times the default\n", shown(result.best.schedule),
             result.best.rate / 1e9, result.best.rate / result.trials.front().rate);
  if (result.record.empty()) throw ArgumentError("the result could not be stored; pass it with --schedule");
  fmt::print("stored in {}\n", result.record);
  if (Progress::interrupted()) Progress::exit();
  return 0;
}

}  // namespace stencilc::tools
