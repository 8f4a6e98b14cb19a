#include "derivatives/masks.hpp"

#include <fmt/format.h>

namespace stencilc::derivatives {
namespace {

/// The coordinates [low, high) with some step. A bound that is not set is the array's own end.
struct Span {
  std::optional<Expr> low;
  std::optional<Expr> high;
  std::int64_t step = 1;
};

Span span_of(const Slice& slice, const Expr& size) {
  const auto coordinate = [&](const Expr& bound) {
    return select(ir::counts_from_end(bound) ? bound <= 0 : bound < 0, size + bound, bound);
  };
  Span span{.step = slice.step};
  if (slice.start && slice.start->number() != 0) span.low = coordinate(*slice.start);
  if (slice.stop) span.high = coordinate(*slice.stop);
  if (slice.plane) span.high = span.low.value_or(0) + 1;
  return span;
}

std::optional<Expr> holds(const Span& span, int axis) {
  std::optional<Expr> mask;
  if (span.low) mask = index(axis) >= *span.low;
  if (span.high) mask = both(mask, index(axis) < *span.high);
  return span.step == 1 ? mask : both(mask, (index(axis) - span.low.value_or(0)) % span.step == 0);
}

void pick_planes(ir::Planes planes, const Expr& size, Span& span) {
  const Expr low = span.low.value_or(0);
  const Expr high = span.high.value_or(size);
  if (planes == ir::Planes::first) span.high = min(low + 1, high);
  if (planes == ir::Planes::last) span.low = max(high - 1, low);
  if (planes == ir::Planes::but_first) span.low = low + 1;
  if (planes == ir::Planes::but_last) span.high = high - 1;
}

Expr listed(const ForwardStep& step, Draft& draft, std::size_t place) {
  const ir::Assignment& line = step.program.assignments[place];
  const int list = step.program.field_index(line.region->cells->name());
  if (step.regions.written(list))
    refuse(line.where, fmt::format("the list '{}', which the program changes", step.decl(list).name));
  const Field mask = draft.temp("listed", Type::boolean, step.regions.footprints[place].field, {}, true);
  draft.prologue.push_back(assign(mask, 0));
  draft.prologue.push_back(over({.cells = draft.input(list)}, {assign(mask, 1)}));
  return mask;
}

}  // namespace

std::optional<Expr> both(const std::optional<Expr>& a, const std::optional<Expr>& b) {
  return !a ? b : !b ? a : *a && *b;
}

Expr last_entry(const ForwardStep& step, int field, int axis) {
  return step.program.fields[field].extra_faces()[axis] != 0 ? extent(axis) : extent(axis) - 1;
}

std::optional<Expr> mask_of(const ForwardStep& step, Draft& draft, std::size_t place) {
  const analysis::Footprint& own = step.regions.footprints[place];
  const analysis::Domain& domain = own.domain;
  const Region* const region = domain.region.get();
  const analysis::Margin reach = step.reach(place);
  std::optional<Expr> mask;
  Expr colour = 0;
  for (int axis = 0; axis < domain.faces.size(); ++axis) {
    const Expr size = domain.faces[axis] != 0 ? extent(axis) + 1 : extent(axis);
    const std::int64_t below = step.is_marker(place) ? -reach.low[axis] : domain.ghost.low[axis];
    const std::int64_t above = step.is_marker(place) ? -reach.high[axis] : domain.ghost.high[axis];
    Span span;
    if (below > 0) span.low = below;
    if (above > 0) span.high = size - above;
    if (region != nullptr && !region->cells) span = span_of(region->slices[axis], size);
    if (axis == domain.axis) pick_planes(domain.planes, size, span);
    if (!domain.derived && step.overhangs(own.field, axis))
      span = {span.low.value_or(0), span.high.value_or(size), span.step};
    mask = both(mask, holds(span, axis));
    if (!domain.within.empty() && !ir::is_strip(step.decl(own.field)))
      mask = both(mask, holds(span_of(domain.within[axis], size), axis));
    colour = axis == 0 ? index(axis) : colour + index(axis);
  }
  if (region != nullptr && region->parity) mask = both(mask, bit_and(colour, 1) == *region->parity);
  const bool has_ghosts_alone =
      region == nullptr && !domain.derived && domain.axis < 0 && !step.is_marker(place) &&
      domain.faces == Dims::filled(domain.faces.size(), 0) &&
      (domain.within.empty() || ir::is_strip(step.decl(own.field))) && !step.decl(own.field).options.temp;
  if (mask && has_ghosts_alone) {
    const auto known =
        std::ranges::find(draft.interiors, domain.ghost, &std::pair<analysis::Margin, Expr>::first);
    if (known != draft.interiors.end()) return known->second;
    draft.interiors.emplace_back(domain.ghost, *mask);
  }
  return region != nullptr && region->cells ? both(mask, listed(step, draft, place)) : mask;
}

}  // namespace stencilc::derivatives
