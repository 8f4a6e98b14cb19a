#pragma once

#include "launch/compiled.hpp"

namespace stencilc::runtime {

/// Keeps the points of a window's binding to those that concern it. `whole` is the program's binding on the
/// whole grid.
///
/// An injection's tables then have only the cells that the arrays hold, in the arrays' coordinates.
void place_points(const ir::Program& canonical, const Binding& whole, const Options& options, Binding& part);

}  // namespace stencilc::runtime
