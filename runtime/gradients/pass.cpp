#include "gradients/pass.hpp"

#include <fmt/format.h>

namespace stencilc::runtime {

void put(Arguments& arguments, Argument argument) {
  std::erase_if(arguments, [&](const Argument& old) { return old.name == argument.name; });
  arguments.push_back(std::move(argument));
}

void check_like(const View& array, const View& model, const std::string& name, std::string_view role) {
  if (array.type() == model.type() && array.shape() == model.shape()) return;
  throw ArgumentError(fmt::format("the {} for '{}' must be {} of shape {}, but is {} of shape {}", role, name,
                                  name_of(model.type()), to_string(model.shape()), name_of(array.type()),
                                  to_string(array.shape())));
}

GradientPass::GradientPass(Gradient::State& state, const Arguments& given, const View& memory, Stream queue,
                           StepCount& steps)
    : gradient(state),
      kernel(*state.compiled),
      layout(state.layout),
      adjoint(state.derived->adjoint),
      device(Device::of(kernel.options.target)),
      context(kernel.options.context),
      arguments(given),
      workspace(memory),
      stream(queue),
      count(steps) {
  refuse_origins(arguments);
  if (workspace.rank() != 1 || workspace.type() != Type::u8 || workspace.strides()[0] != 1 ||
      workspace.size() < layout.bytes || workspace.device() != device || !workspace.writable())
    throw ArgumentError(fmt::format("the workspace must be a dense, writable u8 array of {} bytes on {}",
                                    layout.bytes, to_string(device)));
  for (const auto& [name, place] : layout.checkpoint) check_like(argument(name), place.form, name, "array");
  for (const auto& [name, place] : layout.adjoints)
    check_like(derivative_form(argument(name)), place.form, name, "array");
  Binding binding;
  bind_parameters(kernel.canonical, arguments, false, binding);
  params = std::move(binding.params);
}

RunResult GradientPass::run(BoundKernel::State& bound, std::int64_t first_step, std::int64_t steps) const {
  RunOptions options{.first_step = first_step};
  if (count.progress)
    options.progress = [this](std::int64_t done) {
      return count.progress(count.done + done, count.total), true;
    };
  RunResult result = bound.run(steps, options);
  count.done += steps;
  return result;
}

Stretches::Stretches(const GradientPass& pass, std::shared_ptr<Compiled> program, Arguments arguments,
                     Tapes tapes, OwnedArrays& owned)
    : pass_(pass), reversed_(tapes == Tapes::read), owned_(owned) {
  for (const derivatives::Adjoint::Array& array : pass.adjoint.arrays) {
    if (tapes == Tapes::none || array.role != derivatives::Adjoint::Array::Role::tape ||
        (reversed_ && !array.row.empty()))
      continue;
    const View rows = pass.own(tapes_.emplace_back(array.field->name));
    // Code for an origin of 0 would serve no other.
    Dims origin = Dims::filled(rows.rank(), 0);
    origin[0] = -1;
    arguments.emplace_back(array.field->name, reversed_ ? rows.flipped(0) : rows, origin);
  }
  bound_ = std::make_unique<BoundKernel::State>(
      std::move(program), arguments,
      LaunchOptions{.stream = pass.stream, .parts = pass.gradient.options.parts});
  if (!reversed_ || !pass.gradient.options.parts) bound_->usual_steps = pass.gradient.steps;
}

RunResult Stretches::run(const Revolve::Action& action) {
  const std::int64_t stop = pass_.gradient.options.first_step + action.stop;
  const std::int64_t steps = action.stop - action.first;
  const std::int64_t first = reversed_ ? 1 - stop : stop - steps;
  if (!tapes_.empty()) bound_->move_series(tapes_, reversed_ ? first : stop - pass_.layout.plan.rows);
  bound_->owned = owned_;
  RunResult result = reversed_ && pass_.gradient.options.parts ? run_stepwise(first, steps)
                                                               : pass_.run(*bound_, first, steps);
  owned_ = bound_->owned;
  return result;
}

RunResult Stretches::run_stepwise(std::int64_t first, std::int64_t steps) {
  RunResult result;
  for (std::int64_t done = 0; done < steps; ++done) {
    for (const derivatives::Adjoint::Array& tape : pass_.adjoint.arrays) {
      if (tape.role != derivatives::Adjoint::Array::Role::tape || tape.row.empty()) continue;
      const View row = pass_.own(tape.row);
      const View rows = pass_.own(tape.field->name).flipped(0).slice(0, done, done + 1);
      pass_.copy(row, View(rows.data(), row.type(), row.shape(), row.strides(), pass_.device));
    }
    for (const auto& [rows, row, every] : movies) {
      const std::int64_t step = -(first + done);
      if (step % every != 0) continue;
      const View own = rows.slice(0, step / every, step / every + 1);
      pass_.copy(row,
                 View(own.data(), own.type(), row.shape(), own.strides().sub(1, own.rank()), own.device()));
    }
    result = pass_.run(*bound_, first + done, 1);
  }
  return result;
}

}  // namespace stencilc::runtime
