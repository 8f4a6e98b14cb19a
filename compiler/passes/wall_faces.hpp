#pragma once

#include <algorithm>

#include "ir/program.hpp"

namespace stencilc::passes {

/// Whether some end entries of a field lie on a Dirichlet wall, which gives them their values.
inline bool has_wall_faces(const ir::ProgramField& field) {
  return std::ranges::any_of(field.face_axes(), [&](std::int64_t axis) {
    const Sides<Border>& sides = field.borders[axis];
    return sides.low.mode == BorderMode::dirichlet || sides.high.mode == BorderMode::dirichlet;
  });
}

}  // namespace stencilc::passes
