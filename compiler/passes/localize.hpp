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

/// A canonical program for arrays that hold only some of the grid's cells, at the origin 0. Coordinates and
/// sizes are still the grid's. Reductions, points and computed indices keep to the cells that the wanted box
/// needs. The fields and the assignments are the same, in the same order.
ir::Program localize(const ir::Program& canonical, const analysis::Regions& regions,
                     const analysis::Locality& locality, const Dims& cut);

}  // namespace stencilc::passes
