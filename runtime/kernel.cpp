#include <cmath>

#include "distributed/communicator.hpp"
#include "kernel_state.hpp"
#include "launch/explain.hpp"

namespace stencilc {
namespace {

/// Two serve a caller who swaps a pair of arrays by hand.
constexpr std::size_t kRecentCalls = 4;

/// Whether a binding made for `old` serves `given`, once its parameters are set again.
bool same_binding(const runtime::Compiled& compiled, const Arguments& old, const Arguments& given) {
  return std::ranges::equal(old, given, [&](const Argument& a, const Argument& b) {
    return a.name == b.name && a.origin == b.origin && a.value.index() == b.value.index() &&
           (a.value == b.value ||
            (std::holds_alternative<Scalar>(a.value) && !compiled.bounding.contains(a.name)));
  });
}

/// Whether they are one number, in every bit.
bool is_same_number(const Argument& old, const Argument& given) {
  const auto* const a = std::get_if<Scalar>(&old.value);
  const auto* const b = std::get_if<Scalar>(&given.value);
  if (a == nullptr || b == nullptr || *a != *b) return false;
  const auto* const real = std::get_if<double>(a);
  return real != nullptr ? std::signbit(*real) == std::signbit(std::get<double>(*b))
                         : !std::holds_alternative<std::complex<double>>(*a);
}

/// The contents of a table that bounds a region may change unseen.
bool is_reusable(const runtime::Compiled& compiled) {
  return std::ranges::none_of(compiled.canonical.params, [&](const ir::ParamRef& param) {
    return !param->options.shape.empty() && compiled.bounding.contains(param->name);
  });
}

std::shared_ptr<const runtime::Executable> imagined(runtime::Compiled& compiled,
                                                    const runtime::Binding& binding, std::int64_t steps,
                                                    runtime::Wait wait = runtime::Wait::best_plan) {
  if (compiled.options.target.backend == Backend::reference) return nullptr;
  if (!compiled.earlier_steps || steps < 2) return compiled.variant(binding, steps, {}, wait).first;
  runtime::Compiled& earlier_steps = *compiled.earlier_steps;
  return earlier_steps
      .variant(runtime::rebind(earlier_steps.canonical, earlier_steps.regions, compiled.canonical, binding),
               steps - 1, {}, wait)
      .first;
}

}  // namespace

RunResult Kernel::State::run(std::int64_t steps, const Arguments& arguments, const RunOptions& options,
                             const LaunchOptions& launch) {
  // Ranks could not tell whether all of them had kept a binding.
  if (launch.parts) {
    BoundKernel::State bound(compiled, arguments, launch);
    if (draws_go_on_)
      draws_ = launch.parts->communicator().state().largest(static_cast<std::int64_t>(draws_));
    return run_on(bound, steps, options);
  }
  // A binding that is kept for later calls must not keep a Table.
  const auto is_table = [](const Argument& argument) {
    return std::holds_alternative<Table>(argument.value);
  };
  if (std::ranges::any_of(arguments, is_table)) {
    Arguments views = arguments;
    for (Argument& argument : views) {
      const bool parameter =
          std::ranges::count(compiled->canonical.params, argument.name, &ir::ParamDecl::name) > 0;
      if (is_table(argument))
        argument.value = std::get<Table>(argument.value)
                             .on(parameter ? Device::host() : Device::of(compiled->options.target));
    }
    return run(steps, views, options, launch);
  }
  std::list<Call> taken;
  {
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find_if(recent_, [&](const Call& call) {
      const LaunchOptions& old = call.bound->launch_options;
      return same_binding(*compiled, call.arguments, arguments) &&
             old.stream.handle == launch.stream.handle && old.block == launch.block &&
             old.grid == launch.grid;
    });
    if (known != recent_.end()) taken.splice(taken.begin(), recent_, known);
  }
  if (taken.empty()) {
    // Nor may it keep an Array.
    Arguments borrowed = arguments;
    for (Argument& argument : borrowed) argument.owner = nullptr;
    auto fresh = std::make_unique<BoundKernel::State>(compiled, borrowed, launch);
    taken.push_back({std::move(borrowed), std::move(fresh)});
  } else {
    Call& call = taken.front();
    call.bound->restart_states();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Argument& argument = arguments[i];
      if ((compiled->states.empty() && is_same_number(call.arguments[i], argument)) ||
          std::ranges::count(compiled->canonical.params, argument.name, &ir::ParamDecl::name) == 0)
        continue;
      call.bound->set(argument);
      call.arguments[i].value = argument.value;
    }
  }
  BoundKernel::State& bound = *taken.front().bound;
  bound.next_step = 0;
  bound.counts_on = draws_go_on_;
  const RunResult result = run_on(bound, steps, options);
  if (is_reusable(*compiled)) {
    const std::scoped_lock lock(mutex_);
    // Only the latest call keeps its spare arrays.
    if (!bound.owned.empty()) recent_.remove_if([](const Call& call) { return !call.bound->owned.empty(); });
    recent_.splice(recent_.begin(), taken);
    if (recent_.size() > kRecentCalls) recent_.pop_back();
  }
  return result;
}

std::int64_t Kernel::State::take_draws(std::int64_t steps, std::optional<std::int64_t> first_step) {
  if (!draws_go_on_) return 0;
  if (!first_step) return static_cast<std::int64_t>(draws_.fetch_add(steps));
  draws_ = static_cast<std::uint64_t>(*first_step) + steps;
  return 0;
}

RunResult Kernel::State::run_on(BoundKernel::State& bound, std::int64_t steps, const RunOptions& options) {
  if (!draws_go_on_) return bound.run(steps, options);
  const std::int64_t offset = take_draws(steps, options.first_step);
  bound.set({std::string(ir::kDrawOffset), offset});
  // A run that ends early gives back the draws that it has not used, unless another thread has taken more.
  const auto keep = [&](std::int64_t done) {
    const auto first = static_cast<std::uint64_t>(options.first_step.value_or(offset));
    std::uint64_t stop = first + steps;
    draws_.compare_exchange_strong(stop, first + done);
  };
  try {
    RunResult result = bound.run(steps, options);
    keep(result.steps);
    return result;
  } catch (const Error& error) {
    keep(error.steps_done().value_or(0));
    throw;
  }
}

void Kernel::State::forget() {
  compiled->forget();
  const std::scoped_lock lock(mutex_);
  recent_.clear();
}

BoundKernel Kernel::bind(const Arguments& arguments, const LaunchOptions& launch) const {
  return BoundKernel(std::make_shared<BoundKernel::State>(state_->compiled, arguments, launch));
}

RunResult Kernel::operator()(const Arguments& arguments, const LaunchOptions& launch) const {
  return state_->run(1, arguments, {}, launch);
}

RunResult Kernel::run(std::int64_t steps, const Arguments& arguments, const RunOptions& options,
                      const LaunchOptions& launch) const {
  return state_->run(steps, arguments, options, launch);
}

std::string Kernel::explain(const Dims& shape, std::int64_t steps, const Arguments& given) const {
  return to_string(explanation(shape, steps, given));
}

Explanation Kernel::explanation(const Dims& shape, std::int64_t steps, const Arguments& given) const {
  runtime::check_steps(steps);
  runtime::Compiled& compiled = *state_->compiled;
  const runtime::Binding binding =
      runtime::imagine_arguments(compiled.canonical, compiled.regions, {shape, steps, given});
  const auto executable = imagined(compiled, binding, steps);
  return runtime::explain(compiled, binding,
                          {steps, given, executable.get(), {}, runtime::assumptions(compiled, given)});
}

std::string Kernel::source(const Dims& shape, std::int64_t steps, const Arguments& given) const {
  runtime::check_steps(steps);
  runtime::Compiled& compiled = *state_->compiled;
  const auto executable = imagined(
      compiled, runtime::imagine_arguments(compiled.canonical, compiled.regions, {shape, steps, given}),
      steps);
  return executable ? executable->source.text : ir::print(compiled.canonical);
}

std::int64_t Kernel::take_draws(std::int64_t steps, std::optional<std::int64_t> first_step) const {
  return state_->take_draws(steps, first_step);
}

const Program& Kernel::program() const { return state_->compiled->program; }
const Options& Kernel::options() const { return state_->compiled->options; }

Kernel compile(const Program& program, const Options& options) {
  const auto state = std::make_shared<Kernel::State>(program, options);
  runtime::Compiled& compiled = *state->compiled;
  if (!options.lazy)
    imagined(compiled, runtime::imagine_arguments(compiled.canonical, compiled.regions, {}), 1,
             runtime::Wait::quick_plan);
  return Kernel(state);
}

Kernel compile(std::string_view text, const Options& options) {
  return compile(Program::parse(text), options);
}

}  // namespace stencilc
