// A hill climb from the default schedule.
#include <fmt/format.h>

#include <chrono>
#include <set>

#include "backends/backend.hpp"
#include "kernel_state.hpp"
#include "launch/explain.hpp"
#include "launch/tuned_schedules.hpp"
#include "stencilc/tune.hpp"

namespace stencilc {
namespace {

using Clock = std::chrono::steady_clock;

/// A smaller gain is as likely to be noise.
constexpr double kLeastGain = 1.02;
constexpr std::int64_t kLongestTrial = 240;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

class Tuner {
 public:
  Tuner(const Kernel& kernel, const Arguments& arguments, const TuneOptions& options)
      : kernel_(kernel), options_(options), context_(kernel.options().context), scratch_(arguments) {
    const runtime::Compiled& compiled = *kernel.state().compiled;
    const Device device = Device::of(compiled.options.target);
    cells_ = static_cast<double>(
        runtime::cost_of(compiled, runtime::bind_arguments(compiled.canonical, compiled.regions, arguments,
                                                           device, context_))
            .cells);
    // Inputs are only read, so they serve as they are.
    for (Argument& argument : scratch_) {
      if (!kernel.program().writes(argument.name)) continue;
      const View given = std::get<View>(argument.value);
      argument.value =
          written_.emplace_back(Written{given, Array::empty_like(given, device, context_)}).scratch;
    }
    steps_ = compiled.is_many(options.steps)
                 ? std::min(options.steps, device == Device::host() ? kLongestTrial / 5 : kLongestTrial)
                 : 1;
  }

  TuneResult search() {
    TuneResult result;
    std::vector<Schedule> queue{{}};
    while (!queue.empty() && (result.trials.empty() || seconds_since(start_) < options_.seconds)) {
      const Schedule schedule = queue.front();
      queue.erase(queue.begin());
      std::optional<Trial> trial;
      try {
        trial = attempt(schedule, result.best.rate, result.trials.empty());
      } catch (const Interrupted&) {
        if (result.trials.empty()) throw;
        break;
      }
      if (!trial) continue;
      result.trials.push_back(*trial);
      if (trial->rate > result.best.rate * kLeastGain) {
        result.best = *trial;
        queue = neighbours_;
      }
      if (options_.progress &&
          !options_.progress(*trial, std::min(seconds_since(start_) / options_.seconds, 1.0)))
        break;
    }
    if (options_.store && record_) {
      record_->schedule = to_string(result.best.schedule);
      record_->rate = result.best.rate;
      record_->default_rate = result.trials.front().rate;
      result.record = tuning::store_record(context_, *record_);
      kernel_.state().forget();
    }
    return result;
  }

 private:
  struct Written {
    View given;
    Array scratch;
    Array expected;
  };

  /// Nothing if the schedule gives a plan that has been tried. A failing device ends the search.
  std::optional<Trial> attempt(const Schedule& schedule, double best_rate, bool first) {
    Options options = kernel_.options();
    options.schedule = schedule;
    options.tuned = false;
    try {
      const auto compiled = std::make_shared<runtime::Compiled>(kernel_.program(), options);
      BoundKernel::State bound(compiled, scratch_, {});
      bound.owned = spares_;
      const runtime::Stepper& runner = *bound.runner(steps_);
      spares_ = bound.owned;
      const runtime::Executable& executable = *runner.code();
      std::string plan = executable.binary->key;
      for (const KernelLaunch& launch : executable.source.launches) plan += launch.description;
      for (const LaunchShape& shape : runner.launch_shapes()) plan += to_string(shape.block);
      if (!tried_.insert(plan).second) return std::nullopt;
      if (first && !executable.staged->stages.empty()) record_ = tuning::blank_record(*compiled, executable);
      neighbours_ = backends::neighbours(
          {*executable.staged, executable.problem, schedule, options.target, options.math},
          executable.source);
      if (!tuning::is_tunable(executable)) neighbours_.clear();

      // Whole passes, and an even number of them, show the rate of a long run.
      const std::int64_t depth = executable.source.depth;
      const std::int64_t steps =
          steps_ < options_.steps ? plan::round_up(steps_ / (depth == 1 ? 4 : 1), 2 * depth) : steps_;
      Trial trial{schedule, measure(bound, steps, best_rate)};
      if ((first || trial.rate > best_rate) && !gives_expected_bits(bound, first)) {
        trial = {schedule, 0, "it gave other bits than the default schedule, which is a fault in stencilc"};
        context_.warn(fmt::format("the schedule {} is rejected: {}", to_string(schedule), trial.problem));
      }
      return trial;
    } catch (const ScheduleError& error) {
      if (first) throw;
      if (!tried_.insert(error.what()).second) return std::nullopt;
      return Trial{schedule, 0, error.what()};
    }
  }

  void reset() {
    for (const Written& field : written_) copy(field.scratch, field.given, {}, context_);
  }

  void run(BoundKernel::State& bound, std::int64_t steps) {
    bound.run(steps, {.first_step = 0});
    synchronize(Device::of(kernel_.options().target), {}, context_);
  }

  /// The median rate of a few runs, or of one if it is far behind.
  double measure(BoundKernel::State& bound, std::int64_t steps, double best_rate) {
    std::vector<double> rates;
    const Clock::time_point start = Clock::now();
    while (rates.size() < 3 || (rates.size() < 25 && seconds_since(start) < 0.1)) {
      reset();
      synchronize(Device::of(kernel_.options().target), {}, context_);
      const Clock::time_point before = Clock::now();
      run(bound, steps);
      rates.push_back(cells_ * static_cast<double>(steps) / seconds_since(before));
      if (rates.size() == 2 && std::ranges::max(rates) < 0.85 * best_rate) break;
    }
    std::ranges::sort(rates);
    return rates[rates.size() / 2];
  }

  bool gives_expected_bits(BoundKernel::State& bound, bool first) {
    reset();
    run(bound, steps_ > 1 ? std::min<std::int64_t>(steps_, 37) : 1);
    return std::ranges::all_of(written_, [&](Written& field) {
      if (first) field.expected = Array::copy_of(field.scratch, Device::host(), context_);
      return first || same_bits(field.expected, field.scratch, context_);
    });
  }

  const Kernel& kernel_;
  const TuneOptions& options_;
  Context context_;
  Clock::time_point start_ = Clock::now();
  Arguments scratch_;
  std::vector<Written> written_;
  runtime::OwnedArrays spares_;
  double cells_ = 0;
  std::int64_t steps_ = 1;
  std::set<std::string> tried_;
  std::vector<Schedule> neighbours_;
  std::optional<tuning::Record> record_;
};

}  // namespace

TuneResult tune(const Kernel& kernel, const Arguments& arguments, const TuneOptions& options) {
  if (kernel.options().target.backend == Backend::reference)
    throw ArgumentError("the reference target has no schedule to tune");
  if (kernel.options().schedule != Schedule())
    throw ArgumentError("tuning starts from the default schedule, but the kernel has its own");
  if (options.steps < 1) throw ArgumentError(fmt::format("cannot tune for runs of {} steps", options.steps));
  if (!(options.seconds > 0)) throw ArgumentError(fmt::format("cannot tune for {} seconds", options.seconds));
  return Tuner(kernel, arguments, options).search();
}

}  // namespace stencilc
