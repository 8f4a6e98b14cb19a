// Takes a bound kernel through a run, and stops for its callbacks, its condition and its lists.
#include <fmt/format.h>

#include <cmath>

#include "bind/complex.hpp"
#include "kernel_state.hpp"
#include "reference/interpreter.hpp"

namespace stencilc {
namespace {

/// Gives a variable another value while it lives.
template <class T>
class Replaced {
 public:
  Replaced(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  Replaced(const Replaced&) = delete;
  Replaced& operator=(const Replaced&) = delete;
  ~Replaced() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

void check_until(const Program& program, const std::string& name) {
  std::vector<std::string> names;
  for (const ir::ProgramField& field : program.ir().fields) {
    if (!field.decl->is_result) continue;
    names.push_back(shown_name(*field.decl));
    if (names.back() == name && is_complex(field.decl->options.type))
      throw ArgumentError(fmt::format("cannot run until '{}', since complex numbers have no order", name));
  }
  if (std::ranges::count(names, name) > 0) return;
  throw ArgumentError(fmt::format("cannot run until '{}', since the program's reductions{} are: {}", name,
                                  program.states().empty() ? "" : " and states",
                                  names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "))));
}

/// Whether a result is always an f32 value: an f32 state, or the least or the greatest of such values.
bool holds_f32(const ir::Program& canonical, const std::string& name) {
  return std::ranges::any_of(canonical.fields, [&](const ir::ProgramField& field) {
    const ir::FieldDecl& decl = *field.decl;
    return (decl.state || decl.fold == Fold::min || decl.fold == Fold::max) && shown_name(decl) == name &&
           decl.options.type == Type::f32;
  });
}

bool holds(const Until& until, const runtime::Compiled& compiled, const RunResult& result,
           std::int64_t step) {
  const double value = result[until.reduction];
  if (std::isnan(value)) {
    throw ArgumentError(fmt::format("the run has stopped, because '{}' is NaN at step {}, after {} steps",
                                    until.reduction, step, result.steps),
                        result.steps);
  }
  // The limit takes the value's type, as a number in the program does. Else an f32 clock that has stopped at
  // 0.7 would never reach 0.7. A limit beyond the type's range stays, since nothing passes an infinity.
  const auto rounded = static_cast<float>(until.limit);
  const bool narrow = std::isnormal(rounded) && holds_f32(compiled.canonical, until.reduction);
  const double limit = narrow ? rounded : until.limit;
  const std::array answers = {value<limit, value <= limit, value> limit, value >= limit, value == limit};
  return answers.at(static_cast<std::size_t>(until.test));
}

std::string text_of(const Until& until) {
  constexpr std::array kSigns = {"<", "<=", ">", ">=", "=="};
  return fmt::format("{} {} {}", until.reduction, kSigns.at(static_cast<std::size_t>(until.test)),
                     until.limit);
}

}  // namespace

void runtime::check_steps(std::int64_t steps) {
  if (steps < 0 || steps > runtime::kFarthest)
    throw ArgumentError(fmt::format("cannot run {} steps; the number must be from 0 to 2^60", steps));
}

template <class Run>
auto BoundKernel::State::with_states(runtime::Stepper& stepper, std::int64_t first_step, const Run& run) {
  stepper.load_states(binding.params);
  try {
    auto result = run();
    stepper.save_states(binding.params);
    return result;
  } catch (const runtime::StepError& error) {
    if (error.step > first_step) stepper.save_states(binding.params);
    throw;
  } catch (const DeviceError&) {
    throw;
  } catch (...) {
    stepper.save_states(binding.params);
    throw;
  }
}

std::int64_t BoundKernel::State::take(runtime::Stepper& stepper, std::int64_t first_step, std::int64_t steps,
                                      const std::function<bool(std::int64_t)>& progress) {
  if (compiled->states.empty()) return stepper.run(first_step, steps, progress);
  return with_states(stepper, first_step, [&] { return stepper.run(first_step, steps, progress); });
}

void BoundKernel::State::follow_lists(std::int64_t step) {
  if (binding.lists.empty()) return;
  std::optional<runtime::Binding> fresh;
  try {
    if (rank_) {
      // The ranks have compared their lists, so either all bind again or none.
      rank_->parts.communicator().together(
          [&] { fresh = lists_->renewed(binding, step, launch_options.stream); });
    } else {
      fresh = lists_->renewed(binding, step, launch_options.stream);
    }
  } catch (const ArgumentError& error) {
    throw runtime::StepError(error.what(), step);
  }
  if (!fresh) return;
  runners_ = {};
  binding = std::move(*fresh);
}

std::int64_t BoundKernel::State::run_singly(std::int64_t steps,
                                            const std::function<bool(std::int64_t)>& progress,
                                            RunResult& result) {
  for (std::int64_t done = 1; done <= steps; ++done) {
    const std::int64_t step = next_step + done - 1;
    if (lists_->each_step()) follow_lists(step);
    if (runtime::Stepper* const single = runner(1)) {
      take(*single, step, 1, nullptr);
      read_reductions(*single, result);
    } else {
      const auto parts = reference::interpret(compiled->canonical, compiled->options, binding, step);
      result.reductions = runtime::results_of(compiled->canonical, [&](const std::string& name) {
        return std::ranges::find(parts, name, &std::pair<std::string, Scalar>::first)->second;
      });
    }
    if (progress && !progress(done)) return done;
  }
  return steps;
}

void BoundKernel::State::read_reductions(const runtime::Stepper& last, RunResult& result) const {
  if (compiled->reductions.empty()) return;
  result.reductions =
      runtime::results_of(compiled->canonical, [&](const std::string& name) { return last.reduction(name); });
}

std::int64_t BoundKernel::State::run_part(std::int64_t steps, std::int64_t longest,
                                          const std::function<bool(std::int64_t)>& progress,
                                          RunResult& result) {
  constexpr runtime::Wait kWait = runtime::Wait::quick_plan;
  runtime::Stepper* last =
      lists_->each_step() ? nullptr : runner(compiled->earlier_steps && steps == 1 ? 1 : longest, kWait);
  if (last == nullptr) return run_singly(steps, progress, result);
  if (result.steps == 0 && !expects_quick_plan) last->count_call();
  result.reductions.clear();
  std::int64_t done = 0;
  if (compiled->earlier_steps && steps > 1) {
    // Only the last step's reductions are seen, so the others need none, and may go several to a pass.
    runtime::Stepper* const whole = runner(1, kWait);  // Now, since a compilation can be interrupted.
    bool going = true;
    const std::function<bool(std::int64_t)> watched = [&](std::int64_t part) {
      return going = progress(part);
    };
    done = take(*last, next_step, steps - 1, progress ? watched : nullptr);
    if (!going) return done;
    last = whole;
    done += take(*last, next_step + done, 1, nullptr);
    if (progress) progress(done);
  } else {
    done = take(*last, next_step, steps, progress);
  }
  read_reductions(*last, result);
  return done;
}

void BoundKernel::State::check_run(std::int64_t steps, const RunOptions& options) {
  runtime::check_steps(steps);
  if (options.every < 0) throw ArgumentError(fmt::format("cannot call back every {} steps", options.every));
  if (options.callback && options.every == 0)
    throw ArgumentError("a callback needs a positive 'every', not 0");
  if (options.first_step && std::abs(*options.first_step / 2) > runtime::kFarthest)
    throw ArgumentError("the first step's number is too large");
  if (options.until) check_until(compiled->program, options.until->reduction);
  const std::int64_t first = options.first_step.value_or(next_step);
  runtime::check_series(compiled->series, compiled->canonical, binding, first, first + steps);
}

RunResult BoundKernel::State::run(std::int64_t steps, const RunOptions& options) {
  if (options.capture) return run_into(*options.capture, steps, options);
  if (compiled->options.target.backend == Backend::cuda) check_capture(steps, options);
  if (!rank_) {
    check_run(steps, options);
    return run_checked(steps, options);
  }
  const RunOptions shared = rank_->agree_on_run(steps, options.first_step.value_or(next_step), options);
  check_run(steps, options);
  return run_checked(steps, shared);
}

RunResult BoundKernel::State::run_checked(std::int64_t steps, const RunOptions& options) {
  const Replaced running(running_, true);
  next_step = options.first_step.value_or(next_step);
  const std::int64_t longest = options.every > 0 && (options.callback || options.until)
                                   ? std::min(options.every, steps)
                               : options.until ? 1
                                               : std::max(steps, usual_steps);
  RunResult result;
  const auto note_states = [&] {
    if (!compiled->states.empty()) result.states = runtime::state_values(compiled->canonical, binding.params);
  };
  note_states();
  if (steps == 0 && options.until) {
    result.reached = std::ranges::count(compiled->reductions, options.until->reduction) > 0
                         ? reached == text_of(*options.until)
                         : holds(*options.until, *compiled, result, next_step);
  }
  bool going = true;
  std::function<bool(std::int64_t)> progress;
  // An exception from it waits until the steps that were taken have been counted.
  std::exception_ptr thrown;
  if (options.progress) {
    progress = [&](std::int64_t part) {
      try {
        return going = options.progress(result.steps + part);
      } catch (...) {
        thrown = std::current_exception();
        return going = false;
      }
    };
  }
  while (going && !result.reached && result.steps < steps) {
    std::int64_t part = 0;
    reached.clear();
    try {
      if (!lists_->each_step() && (result.steps == 0 || options.callback)) follow_lists(next_step);
      part = run_part(std::min(longest, steps - result.steps), longest, progress, result);
    } catch (const runtime::StepError& error) {
      if (rank_) rank_->share_series(next_step, error.step);
      repeat_faces();
      const std::int64_t done = result.steps + error.step - std::exchange(next_step, error.step);
      const std::string how_far = fmt::format("\n  note: the run stopped after {} of {} steps", done, steps);
      throw ArgumentError(error.what() + (steps > 1 ? how_far : ""), done);
    }
    if (rank_) rank_->share_series(next_step, next_step + part);
    repeat_faces();
    note_states();
    result.steps += part;
    next_step += part;
    if (thrown) std::rethrow_exception(thrown);
    result.reached = options.until &&
                     (!result.reductions.empty() ||
                      std::ranges::count(compiled->reductions, options.until->reduction) == 0) &&
                     holds(*options.until, *compiled, result, next_step - 1);
    if (options.until && result.reached) reached = text_of(*options.until);
    if (options.callback && part == options.every) {
      stencilc::synchronize(Device::of(compiled->options.target), launch_options.stream,
                            compiled->options.context);
      const Replaced<const RunResult*> paused(paused_run_, &result);
      going = options.callback(result.steps) && going;
    }
  }
  return result;
}

RunResult BoundKernel::State::latest() const {
  RunResult result = paused_run_ != nullptr ? *paused_run_ : RunResult();
  result.states = runtime::state_values(compiled->canonical, binding.params);
  return result;
}

std::vector<GroupTime> BoundKernel::State::profile(std::int64_t steps) {
  const bool whole = compiled->options.target.backend != Backend::reference && !rank_ && !lists_->each_step();
  const std::int64_t timed = !whole ? 0 : compiled->earlier_steps && steps > 1 ? steps - 1 : steps;
  std::vector<GroupTime> times;
  if (timed > 0) {
    check_run(steps, {});
    follow_lists(next_step);
    auto& timer = static_cast<runtime::Runner&>(*runner(steps));
    times = with_states(timer, next_step, [&] { return timer.profile(next_step, timed); });
    repeat_faces();
    next_step += timed;
  }
  run(steps - timed, {});
  return times;
}

}  // namespace stencilc
