// The two passes of a gradient.
#include <fmt/format.h>

#include "bind/faces.hpp"
#include "gradients/replay.hpp"
#include "gradients/reversal.hpp"

namespace stencilc {
namespace {

using runtime::array_named;
using Action = runtime::Revolve::Action;

std::shared_ptr<const runtime::CompiledAdjoint> adjoint_for(const Kernel& kernel, const Arguments& arguments,
                                                            const GradientOptions& options) {
  const runtime::Compiled& compiled = *kernel.state().compiled;
  runtime::refuse_origins(arguments);
  const auto usual = kernel.state().derived.adjoint(compiled, options.wrt, {}, options.parts.has_value());
  const std::int64_t depth = usual->adjoint.mirror_depth;
  std::map<std::string, Dims> short_grids;
  std::map<int, std::pair<std::string, Dims>> grids;
  for (int field = 0; field < std::ssize(compiled.canonical.fields); ++field) {
    const ir::FieldDecl& decl = *compiled.canonical.fields[field].decl;
    if (ir::is_hidden(decl) || ir::is_strip(decl) || ir::is_profile(decl) ||
        (decl.options.temp && decl.options.shape.empty()))
      continue;
    const Dims entries = decl.options.temp
                             ? decl.options.shape
                             : array_named(arguments, decl.name, Device::of(compiled.options.target)).shape();
    if (entries.size() < decl.options.rank) continue;
    const Dims cells = options.parts && options.parts->shape().size() == decl.options.rank
                           ? options.parts->shape()
                           : sum_of(entries.sub(0, decl.options.rank), runtime::face_counts(decl), -1);
    const auto& [name, shape] =
        grids.try_emplace(compiled.regions.group[field], decl.name, cells).first->second;
    if (shape != cells && !decl.options.shape.empty())
      throw ArgumentError(
          fmt::format("there is no derivative for a statement with both '{}' and '{}', whose shapes differ",
                      name, decl.name));
    if (depth == 0 || std::ranges::min(cells) > depth) continue;
    for (std::int64_t& count : short_grids[decl.name] = cells) count = std::min(count, depth + 1);
  }
  return short_grids.empty()
             ? usual
             : kernel.state().derived.adjoint(compiled, options.wrt, short_grids, options.parts.has_value());
}

/// The actions of the forward pass, which end where the first step is taken back.
std::span<const Action> forward_actions(const runtime::Revolve& plan) {
  return {plan.actions.begin(), std::ranges::find(plan.actions, Action::Kind::reverse, &Action::kind)};
}

std::int64_t steps_of(std::span<const Action> actions) {
  std::int64_t steps = 0;
  for (const Action& action : actions) {
    if (action.kind != Action::Kind::store && action.kind != Action::Kind::restore)
      steps += action.stop - action.first;
  }
  return steps;
}

}  // namespace

Gradient::State::State(const Kernel& kernel, std::int64_t count, const Arguments& arguments,
                       GradientOptions given)
    : compiled(kernel.state().compiled),
      steps(count),
      options(std::move(given)),
      derived(adjoint_for(kernel, arguments, options)),
      layout(*compiled, derived->adjoint, steps, arguments, options),
      sums(compiled->options) {}

Gradient::Gradient(const Kernel& kernel, std::int64_t steps, const Arguments& arguments,
                   const GradientOptions& options) {
  constexpr std::int64_t kMostSteps = std::int64_t{1} << 31;
  if (steps < 0 || steps > kMostSteps || std::abs(options.first_step / 2) > runtime::kFarthest)
    throw ArgumentError(
        fmt::format("cannot take the gradient of {} steps from step {}", steps, options.first_step));
  state_ = std::make_shared<State>(kernel, steps, arguments, options);
}

std::int64_t Gradient::workspace_bytes() const { return state_->layout.bytes; }

RunResult Gradient::forward(const Arguments& arguments, const Arguments& outputs, const View& workspace,
                            Stream stream, const PassProgress& progress) const {
  const std::span<const Action> actions = forward_actions(state_->layout.plan);
  runtime::StepCount count{progress, steps_of(actions)};
  const runtime::GradientPass pass(*state_, arguments, workspace, stream, count);
  Arguments now = arguments;
  for (const Field& field : pass.kernel.program.fields()) {
    const std::string& name = field.name();
    if (!pass.kernel.program.writes(name)) continue;
    const View output = array_named(outputs, name, pass.device, "output");
    runtime::check_like(output, pass.argument(name), name, "output");
    pass.copy(output, pass.argument(name));
    runtime::put(now, {name, output});
  }
  runtime::Replay replay(pass, std::move(now));
  replay.check();
  for (const Action& action : actions) {
    if (action.kind != Action::Kind::restore) replay.take(action);
  }
  replay.result.steps = state_->steps;
  return replay.result;
}

std::vector<std::pair<std::string, Scalar>> Gradient::backward(
    const Arguments& arguments, const Arguments& cotangents, const Arguments& gradients,
    const View& workspace, Stream stream, bool again, const PassProgress& progress) const {
  const runtime::Revolve& plan = state_->layout.plan;
  // If an earlier backward pass has overwritten the checkpoints, the forward pass is taken again.
  const auto actions =
      std::span(plan.actions).subspan(again && plan.repeated > 0 ? 0 : forward_actions(plan).size());
  runtime::StepCount count{progress, steps_of(actions)};
  const runtime::GradientPass pass(*state_, arguments, workspace, stream, count);
  Arguments now = arguments;
  for (const auto& [name, place] : pass.layout.replayed) runtime::put(now, {name, place.in(workspace)});
  runtime::Replay replay(pass, std::move(now));
  runtime::Reversal reversal(pass, cotangents, gradients);
  for (const Action& action : actions)
    action.kind == Action::Kind::reverse ? reversal.take(action) : replay.take(action);
  return reversal.harvest();
}

std::string Gradient::explain() const {
  const runtime::Workspace& layout = state_->layout;
  return fmt::format(
      "the gradient of {} steps takes {} of them again\n  tapes: up to {} steps of {} bytes\n  checkpoints: "
      "up to {} of "
      "{} bytes\n  the workspace: {} bytes\n",
      state_->steps, layout.plan.repeated, layout.plan.rows, layout.sizes.row, layout.plan.slots,
      layout.sizes.checkpoint, layout.bytes);
}

}  // namespace stencilc
