#include <fmt/format.h>

#include "cpu/team.hpp"
#include "kernel_state.hpp"
#include "launch/explain.hpp"
#include "reference/interpreter.hpp"

namespace stencilc {
namespace {

void check_steps(std::int64_t steps) {
  if (steps < 0 || steps > runtime::kFarthest)
    throw ArgumentError(fmt::format("cannot run {} steps; the number must be from 0 to 2^60", steps));
}

}  // namespace

BoundKernel::State::State(std::shared_ptr<runtime::Compiled> kernel, const Arguments& arguments,
                          const LaunchOptions& launch)
    : compiled(std::move(kernel)),
      launch_options(launch),
      binding(runtime::bind_arguments(compiled->canonical, compiled->regions, arguments,
                                      Device::of(compiled->options.target), compiled->options.context)) {
  for (const Argument& argument : arguments) {
    if (const Table* table = std::get_if<Table>(&argument.value)) tables.push_back(*table);
  }
  const Options& options = compiled->options;
  if (options.target.backend == Backend::cpu && (launch.block || launch.grid)) {
    throw ScheduleError("a block and a grid are for the cuda target, not for cpu");
  }
  // A launch shape of the caller's own is checked now, like everything else.
  if (launch.block || launch.grid || options.schedule.indexing != Indexing::automatic) runner(1);
}

runtime::Runner* BoundKernel::State::runner(std::int64_t steps) {
  if (compiled->options.target.backend == Backend::reference) return nullptr;
  std::unique_ptr<runtime::Runner>& made = runners_.at(compiled->is_many(steps) ? 1 : 0);
  if (!made) {
    auto [executable, staged_binding] = compiled->variant(binding, steps);
    if (executable->source.pipelined && (launch_options.block || launch_options.grid)) {
      throw ScheduleError(
          "a pipeline's block is part of its code; give it in the schedule, or set depth=1,fuse=off there");
    }
    made = runtime::Runner::make(std::move(executable), std::move(staged_binding), compiled->options,
                                 launch_options, owned);
  }
  return made.get();
}

std::int64_t BoundKernel::State::run_part(std::int64_t steps, std::int64_t longest,
                                          const std::function<bool(std::int64_t)>& progress) {
  if (runtime::Runner* const native = runner(longest)) return native->run(next_step, steps, progress);
  for (std::int64_t done = 1; done <= steps; ++done) {
    std::exception_ptr failure;
    cpu::run_team(1, [&](int, int) {  // For its floating-point mode.
      try {
        reference::interpret(compiled->canonical, compiled->options.math, binding, next_step + done - 1);
      } catch (...) {
        failure = std::current_exception();
      }
    });
    if (failure) std::rethrow_exception(failure);
    if (progress && !progress(done)) return done;
  }
  return steps;
}

RunResult BoundKernel::State::run(std::int64_t steps, const RunOptions& options) {
  check_steps(steps);
  if (options.every < 0) throw ArgumentError(fmt::format("cannot call back every {} steps", options.every));
  if (options.first_step) {
    if (std::abs(*options.first_step / 2) > runtime::kFarthest)
      throw ArgumentError("the first step's number is too large");
    next_step = *options.first_step;
  }
  const std::int64_t longest = options.every > 0 && options.callback ? std::min(options.every, steps) : steps;
  std::int64_t done = 0;
  bool going = true;
  std::function<bool(std::int64_t)> progress;
  if (options.progress) progress = [&](std::int64_t part) { return going = options.progress(done + part); };
  while (going && done < steps) {
    const std::int64_t part = run_part(std::min(longest, steps - done), longest, progress);
    done += part;
    next_step += part;
    if (options.callback && part == options.every) {
      stencilc::synchronize(Device::of(compiled->options.target), launch_options.stream,
                            compiled->options.context);
      going = options.callback(done) && going;
    }
  }
  return {done};
}

void BoundKernel::State::set(const Argument& parameter) {
  if (!runtime::set_parameter(compiled->canonical, parameter, binding)) return;
  for (const std::unique_ptr<runtime::Runner>& made : runners_) {
    if (made) made->set_parameters(binding.params);
  }
}

RunResult BoundKernel::operator()() {
  static const RunOptions plain;
  return state_->run(1, plain);
}

RunResult BoundKernel::run(std::int64_t steps, const RunOptions& options) {
  return state_->run(steps, options);
}

void BoundKernel::prepare(std::int64_t steps) {
  check_steps(steps);
  if (runtime::Runner* const runner = state_->runner(steps)) runner->prepare(steps);
}

void BoundKernel::set(const Argument& parameter) { state_->set(parameter); }

std::int64_t BoundKernel::next_step() const { return state_->next_step; }

void BoundKernel::synchronize() {
  const Options& options = state_->compiled->options;
  stencilc::synchronize(Device::of(options.target), state_->launch_options.stream, options.context);
}

std::string BoundKernel::explain(std::int64_t steps) {
  const runtime::Runner* const runner = state_->runner(steps);
  return runtime::explain(*state_->compiled, state_->binding,
                          runner != nullptr ? &runner->executable() : nullptr, launch_shapes(steps));
}

std::string BoundKernel::source(std::int64_t steps) {
  const runtime::Runner* const runner = state_->runner(steps);
  return runner != nullptr ? runner->executable().source.text : ir::print(state_->compiled->canonical);
}

std::vector<LaunchShape> BoundKernel::launch_shapes(std::int64_t steps) {
  const runtime::Runner* const runner = state_->runner(steps);
  return runner != nullptr ? runner->launch_shapes() : std::vector<LaunchShape>();
}

Cost BoundKernel::cost() const { return runtime::cost_of(*state_->compiled, state_->binding); }

}  // namespace stencilc
