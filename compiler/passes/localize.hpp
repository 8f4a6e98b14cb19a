#pragma once

#include "analysis/locality.hpp"

namespace stencilc::passes {

/// The i64 parameters that `localize` adds for each axis that is cut, in this order.
enum class Placing : std::uint8_t {
  extent,    ///< The cells of the whole grid.
  offset,    ///< The grid's coordinate of the arrays' first cell.
  junction,  ///< From this cell of the arrays on,
  gap,       ///< the grid's coordinates are further on by this much.
  low,       ///< The box whose cells are wanted.
  high,
};
inline constexpr int kPlacings = 6;

/// The windows that a program is localized for.
struct Cuts {
  /// For each axis, whether a window may hold only some of it.
  Dims axes;
  /// The most steps that it takes before its halos are filled again.
  std::int64_t steps = 1;
  /// Whether a window may have a gap, where its axis wraps.
  bool gaps = true;
};

/// A canonical program for arrays that hold only some of the grid's cells, at the origin 0. Coordinates and
/// sizes are still the grid's. Reductions, recordings and computed indices keep to the cells that the wanted
/// box needs. An injection's cells and a movie's are the arrays'. The fields and the assignments are the
/// same, in the same order.
ir::Program localize(const ir::Program& canonical, const analysis::Regions& regions,
                     const analysis::Locality& locality, const Cuts& cuts);

/// Whether this is what `localize` adds to a coordinate of the arrays to get the grid's.
bool is_window_offset(const ir::Node& node);

}  // namespace stencilc::passes
