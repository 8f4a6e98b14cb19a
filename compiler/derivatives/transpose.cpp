// Makes the adjoint of a program, with the smaller of two choices of tapes.
#include <fmt/format.h>

#include "derivatives/lean.hpp"
#include "derivatives/transposer.hpp"
#include "passes/canonical.hpp"

namespace stencilc::derivatives {
namespace {

std::int64_t bytes_per_cell(const std::vector<Taped>& taped) {
  std::int64_t bytes = 0;
  for (const Taped& own : taped) bytes += own.model < 0 ? 0 : size_of(own.tape->options.type);
  return bytes;
}

}  // namespace

Adjoint transpose(const ir::Program& written, const std::vector<std::string>& wrt, Math math,
                  const AdjointOptions& options, bool lean) {
  const ForwardStep step(written, wrt, options.grids.value_or(std::map<std::string, Dims>()));
  for (const std::string& name : wrt) {
    const auto is_it = [&](const ir::ProgramField& field) { return field.decl->name == name; };
    if (std::ranges::none_of(step.program.fields, is_it)) continue;
    const int field = step.program.field_index(name);
    if (step.is_series(field) && step.regions.written(field))
      throw ArgumentError(
          fmt::format("there is no derivative for the first values of '{}', which is recorded", name));
  }
  const auto is_plain = [](const analysis::Footprint& own) { return !own.irregular() && !own.domain.region; };
  const auto is_given_back = [&](const std::string& name) {
    return std::ranges::any_of(step.program.assignments,
                               [&](const ir::Assignment& line) { return passes::writes(line, name); });
  };
  if (options.once &&
      (!std::ranges::all_of(step.regions.footprints, is_plain) || std::ranges::any_of(wrt, is_given_back)))
    throw ArgumentError("an adjoint for 'once' takes plain statements that leave their inputs as they are");
  Transposer by_operands(step, true, options);
  Transposer by_fields(step, false, options);
  by_operands.run();
  by_fields.run();
  Transposer& best = bytes_per_cell(by_operands.primal.taped) <= bytes_per_cell(by_fields.primal.taped)
                         ? by_operands
                         : by_fields;
  if (lean) {
    keep_to_interior(step, wrt, best.draft);
    negate_time_levels(wrt, best.draft);
  }
  return {best.draft.finish(), best.draft.arrays,
          best.draft.scalars,  with_tapes(step, best.primal.taped, math),
          step.regions.ghosts, best.deepest_mirror};
}

}  // namespace stencilc::derivatives

stencilc::Program stencilc::Program::adjoint(const std::vector<std::string>& wrt,
                                             const AdjointOptions& options) const {
  return derivatives::transpose(*ir_, wrt, Math::exact, options).program;
}
