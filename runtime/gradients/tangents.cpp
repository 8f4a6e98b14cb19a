// Runs a program together with its tangents, which is forward mode.
#include <fmt/format.h>

#include "gradients/sums.hpp"
#include "gradients/workspace.hpp"
#include "kernel_state.hpp"
#include "stencilc/gradient.hpp"

namespace stencilc {

TangentResult run_tangents(const Kernel& kernel, std::int64_t steps, const Arguments& arguments,
                           const Arguments& tangents, const Arguments& changes, std::int64_t first_step,
                           const LaunchOptions& launch, const PassProgress& progress) {
  using derivatives::tangent_name;
  const runtime::Compiled& compiled = *kernel.state().compiled;
  const Context& context = compiled.options.context;
  const Device device = Device::of(compiled.options.target);
  std::vector<std::string> wrt;
  for (const Argument& tangent : tangents) wrt.push_back(tangent.name);
  const std::shared_ptr<runtime::Compiled> both = kernel.state().derived.with_tangents(compiled, wrt);
  const auto array_in = [&](const Arguments& list, const std::string& name) {
    const auto found = std::ranges::find(list, name, &Argument::name);
    return found == list.end() ? std::nullopt : runtime::array_of(*found, device);
  };
  std::vector<Array> held;
  Arguments all = arguments;
  for (const Field& field : compiled.program.fields()) {
    const std::string& name = field.name();
    const std::optional<View> given = array_in(arguments, name);
    std::optional<View> change = array_in(tangents, name);
    if (given && change && is_half(given->type()) && change->type() == given->type())
      change = held.emplace_back(runtime::Sums(compiled.options).widened(*change, launch.stream));
    if (given && std::ranges::count(wrt, name) > 0 &&
        (!change || change->type() != unpacked_type(given->type()) || change->shape() != given->shape()))
      throw ArgumentError(fmt::format("the tangent of '{}' must be an array of {} with shape {}", name,
                                      name_of(unpacked_type(given->type())), to_string(given->shape())));
    if (given && compiled.program.writes(name) && is_float(part_type(given->type()))) {
      const std::optional<View> result = array_in(changes, name);
      if (!result) throw ArgumentError(fmt::format("no array was given for the changes of '{}'", name));
      change ? copy(*result, *change, launch.stream, context)
             : runtime::clear(*result, launch.stream, context);
      change = result;
    }
    const auto is_tangent = [&](const ir::ProgramField& own) { return own.decl->name == tangent_name(name); };
    if (!given || std::ranges::none_of(both->canonical.fields, is_tangent)) continue;
    if (!change)
      runtime::clear(
          *(change = held.emplace_back(Array::empty_like(runtime::derivative_form(*given), device, context))),
          launch.stream, context);
    all.emplace_back(tangent_name(name), *change,
                     std::ranges::find(arguments, name, &Argument::name)->origin);
  }
  for (const Argument& tangent : tangents) {
    if (std::ranges::count(compiled.canonical.params, tangent.name, &ir::ParamDecl::name) > 0)
      all.emplace_back(tangent).name = tangent_name(tangent.name);
  }
  RunOptions options{.first_step = first_step};
  if (progress) options.progress = [&](std::int64_t done) { return progress(done, steps), true; };
  const RunResult ran = BoundKernel::State(both, all, launch).run(steps, options);
  if (!held.empty()) synchronize(device, launch.stream, context);
  TangentResult result{{.steps = ran.steps}, {.steps = ran.steps}};
  for (const auto list : {&RunResult::reductions, &RunResult::states}) {
    for (const auto& [name, value] : ran.*list) {
      if (name.find('\'') != std::string::npos) continue;
      (result.values.*list).emplace_back(name, value);
      const auto change =
          std::ranges::find(ran.*list, tangent_name(name), &std::pair<std::string, Scalar>::first);
      if (!std::holds_alternative<std::int64_t>(value) && !std::holds_alternative<std::uint64_t>(value))
        (result.changes.*list).emplace_back(name, change == (ran.*list).end() ? Scalar(0.0) : change->second);
    }
  }
  return result;
}

}  // namespace stencilc
