#include "stencilc/periodic.hpp"

#include <fmt/format.h>

#include <utility>

namespace stencilc {

Program periodic_copy(const Field& given, const std::vector<Dims>& directions,
                      const PeriodicOptions& options) {
  // With its faces, the wrap below would take the array's last entry for a repeat of the first.
  FieldOptions form = given.options();
  const Dims faces = std::exchange(form.faces, {});
  const Field field(given.name(), form);
  const std::int64_t layers = options.ghost_layers;
  const std::int64_t thickness = options.thickness == 0 ? layers : options.thickness;
  if (layers < 1 || thickness < 1 || thickness > layers) {
    throw ArgumentError(fmt::format("cannot fill {} of {} ghost layers", thickness, layers));
  }
  // Seen through a wrap, the source lies twice the ghost layers beyond the destination, whatever the size.
  std::vector<Statement> statements{boundary(field, BorderMode::wrap)};
  for (const Dims& direction : directions) {
    const bool valid =
        direction.size() == form.rank && direction != Dims::filled(form.rank, 0) &&
        std::ranges::all_of(direction, [](std::int64_t entry) { return entry >= -1 && entry <= 1; });
    if (!valid) {
      throw ArgumentError(
          fmt::format("the direction {} must have -1, 0 or 1 for each of {} axes, and not all 0",
                      to_string(direction), form.rank));
    }
    Region region;
    Dims offset;
    for (const std::int64_t entry : direction) {
      const std::optional<Expr> top =
          thickness == layers ? std::nullopt : std::optional<Expr>(thickness - layers);
      region.slices.push_back(entry > 0   ? Slice{-layers, top}
                              : entry < 0 ? Slice{layers - thickness, layers}
                                          : Slice{layers, -layers});
      // Both end faces lie inside the layers, and are one place.
      offset.push_back((2 * layers + std::ranges::count(faces, offset.size())) * entry);
    }
    std::vector<Statement> copies;
    for (std::int64_t flat = 0; flat < form.components.product(); ++flat) {
      const Expr cell =
          form.components.empty() ? Expr(field) : field.component(unravel(flat, form.components));
      copies.push_back(assign(cell, cell[offset]));
    }
    statements.push_back(over(region, copies));
  }
  return {statements, "periodic_copy"};
}

std::vector<Dims> all_directions(int rank) {
  if (rank < 1 || rank > kMaxRank)
    throw ArgumentError(fmt::format("ranks run from 1 to {}, so {} has no directions", kMaxRank, rank));
  std::vector<Dims> directions;
  const Dims choices = Dims::filled(rank, 3);
  for (std::int64_t flat = 0; flat < choices.product(); ++flat) {
    Dims direction = unravel(flat, choices);
    for (std::int64_t& entry : direction) --entry;
    if (direction != Dims::filled(rank, 0)) directions.push_back(direction);
  }
  return directions;
}

}  // namespace stencilc
