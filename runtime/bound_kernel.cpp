// A bound kernel's arguments and steppers, and its public interface. Its runs are in bound_runs.cpp.
#include <fmt/format.h>

#include "distributed/part_stepper.hpp"
#include "kernel_state.hpp"
#include "launch/explain.hpp"
#include "launch/quick_start.hpp"

namespace stencilc {
namespace {

/// Binding reads the lists of cells and of points, which work on the stream may still be writing.
void wait_for_lists(const runtime::Compiled& compiled, const Arguments& arguments, Stream stream) {
  if (stream.handle == nullptr) return;
  for (const runtime::List& list : runtime::find_lists(compiled.canonical, compiled.regions)) {
    const auto given =
        std::ranges::find(arguments, compiled.canonical.fields[list.field].decl->name, &Argument::name);
    const View* array = given == arguments.end() ? nullptr : std::get_if<View>(&given->value);
    const Device device = Device::of(compiled.options.target);
    if (array != nullptr && array->device() == device &&
        !is_capturing(device, stream, compiled.options.context))
      return synchronize(device, stream, compiled.options.context);
  }
}

}  // namespace

BoundKernel::State::State(std::shared_ptr<runtime::Compiled> kernel, const Arguments& arguments,
                          const LaunchOptions& launch)
    : compiled(std::move(kernel)), launch_options(launch) {
  bind(arguments);
}

bool BoundKernel::State::is_field(const Argument& argument) const {
  return std::ranges::any_of(compiled->canonical.fields, [&](const ir::ProgramField& field) {
    return field.decl->name == argument.name;
  });
}

void BoundKernel::State::bind(const Arguments& arguments) {
  const Options& options = compiled->options;
  const LaunchOptions& launch = launch_options;
  wait_for_lists(*compiled, arguments, launch.stream);
  runtime::Binding old_binding = binding;
  auto old_runners = std::exchange(runners_, {});
  auto old_rank = std::exchange(rank_, nullptr);
  try {
    if (launch.parts) {
      rank_ = std::make_unique<runtime::Rank>(*compiled, arguments, launch, binding);
    } else {
      binding = runtime::bind_arguments(compiled->canonical, compiled->regions, arguments,
                                        Device::of(options.target), options.context);
    }
    if (options.target.backend == Backend::cpu && (launch.block || launch.grid)) {
      throw ScheduleError("a block and a grid are for the cuda target, not for cpu");
    }
    // A launch shape of the caller's own is checked now, like everything else.
    if (launch.block || launch.grid || options.schedule.indexing != Indexing::automatic) runner(1);
  } catch (...) {
    runners_ = std::move(old_runners);
    rank_ = std::move(old_rank);
    binding = std::move(old_binding);
    throw;
  }
  lists_.emplace(*compiled, arguments);
  repeats_.emplace(*compiled, arguments, rank_.get());
  if (!compiled->states.empty()) first_params_ = binding.params;
  arrays_ = arguments;
  std::erase_if(arrays_, [&](const Argument& argument) { return !is_field(argument); });
}

runtime::Stepper& BoundKernel::State::runner_of(runtime::Compiled& program, std::int64_t steps,
                                                runtime::Wait wait) {
  const bool earlier = &program != compiled.get();
  const bool copies = rank_ && rank_->copies_for(steps);
  std::unique_ptr<runtime::Stepper>& made = runners_.at((earlier ? 3 : 0) + (copies                   ? 2
                                                                             : program.is_many(steps) ? 1
                                                                                                      : 0));
  if (!made && copies) made = runtime::copy_stepper(*rank_, program, steps);
  if (!made && rank_) made = runtime::shell_stepper(*rank_, program, steps, owned);
  if (!made) {
    made = runtime::start_stepper(
        earlier ? compiled->earlier_steps : compiled,
        earlier ? runtime::rebind(program.canonical, program.regions, compiled->canonical, binding) : binding,
        steps, launch_options, owned, wait);
  }
  return wait == runtime::Wait::best_plan ? made->best() : *made;
}

runtime::Stepper* BoundKernel::State::runner(std::int64_t steps, runtime::Wait wait) {
  if (compiled->options.target.backend == Backend::reference) return nullptr;
  return compiled->earlier_steps && steps > 1 ? &runner_of(*compiled->earlier_steps, steps - 1, wait)
                                              : &runner_of(*compiled, steps, wait);
}

void BoundKernel::State::move_series(const std::vector<std::string>& fields, std::int64_t first) {
  for (const std::string& field : fields)
    binding.arrays[compiled->canonical.field_index(field)].origin[0] = first;
  for (std::unique_ptr<runtime::Stepper>& made : runners_) {
    if (made && !made->move_series(fields, first)) made.reset();
  }
}

void BoundKernel::State::restart_states() {
  for (const runtime::StateWord& word : compiled->states)
    binding.params[word.param] = first_params_[word.param];
}

void BoundKernel::State::set(const Argument& argument) {
  if (is_field(argument)) return set(Arguments{argument});
  if (!runtime::set_parameter(compiled->canonical, argument, binding)) return;
  for (const std::unique_ptr<runtime::Stepper>& made : runners_) {
    if (made) made->set_parameters(binding.params);
  }
}

void BoundKernel::State::set(const Arguments& changes) {
  runtime::Binding trial{.params = binding.params};
  Arguments arguments;
  for (const Argument& change : changes) {
    if (is_field(change)) {
      arguments.push_back(change);
    } else {
      runtime::set_parameter(compiled->canonical, change, trial);
    }
  }
  if (arguments.empty()) {
    for (const Argument& change : changes) set(change);
    return;
  }
  if (running_) {
    throw ArgumentError(fmt::format("'{}' cannot get another array during a run; change its values in place",
                                    arguments[0].name));
  }
  for (const Argument& old : arrays_) {
    const auto fresh = std::ranges::find(arguments, old.name, &Argument::name);
    if (fresh == arguments.end()) {
      arguments.push_back(old);
    } else if (fresh->origin.empty()) {
      fresh->origin = old.origin;
    }
  }
  std::ranges::copy(runtime::parameter_arguments(compiled->canonical, trial.params),
                    std::back_inserter(arguments));
  // Work that is queued still uses the old arrays, which the caller may then free.
  stencilc::synchronize(Device::of(compiled->options.target), launch_options.stream,
                        compiled->options.context);
  bind(arguments);
}

RunResult BoundKernel::operator()() {
  static const RunOptions plain;
  return state_->run(1, plain);
}

RunResult BoundKernel::run(std::int64_t steps, const RunOptions& options) {
  return state_->run(steps, options);
}

std::vector<GroupTime> BoundKernel::profile(std::int64_t steps) {
  runtime::check_steps(steps);
  return state_->profile(steps);
}

void BoundKernel::prepare(std::int64_t steps, bool best) {
  runtime::check_steps(steps);
  const runtime::Wait wait = best ? runtime::Wait::best_plan : runtime::Wait::quick_plan;
  if (!best) state_->expects_quick_plan = true;
  if (runtime::Stepper* const runner = state_->runner(steps, wait)) runner->prepare(steps);
  if (state_->compiled->earlier_steps) state_->runner(1, wait);
}

void BoundKernel::set(const Arguments& arguments) { state_->set(arguments); }
void BoundKernel::set(const Argument& argument) { state_->set(argument); }

std::int64_t BoundKernel::next_step() const { return state_->next_step; }

void BoundKernel::synchronize() {
  const Options& options = state_->compiled->options;
  stencilc::synchronize(Device::of(options.target), state_->launch_options.stream, options.context);
}

RunResult BoundKernel::latest() const { return state_->latest(); }

std::string BoundKernel::explain(std::int64_t steps) { return to_string(explanation(steps)); }

Explanation BoundKernel::explanation(std::int64_t steps) {
  runtime::check_steps(steps);
  runtime::ExplainedRun explained{steps, state_->arrays()};
  if (const runtime::Stepper* const runner = state_->runner(steps)) {
    if (runner->code() == nullptr) return {"this rank has no cells to compute", {runner->remarks()}};
    explained.executable = runner->code();
    explained.shapes = runner->launch_shapes();
    explained.preface = runner->remarks();
  }
  return runtime::explain(*state_->compiled, state_->binding, explained);
}

std::string BoundKernel::source(std::int64_t steps) {
  const runtime::Stepper* const runner = state_->runner(steps);
  return runner != nullptr && runner->code() != nullptr ? runner->code()->source.text
                                                        : ir::print(state_->compiled->canonical);
}

std::vector<LaunchShape> BoundKernel::launch_shapes(std::int64_t steps) {
  const runtime::Stepper* const runner = state_->runner(steps);
  return runner != nullptr ? runner->launch_shapes() : std::vector<LaunchShape>();
}

Cost BoundKernel::cost() const { return runtime::cost_of(*state_->compiled, state_->binding); }

}  // namespace stencilc
