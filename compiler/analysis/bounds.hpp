// A statement that must be right for `need` layers around a box reads `need` plus its offsets around that
// box. Tiles, rings and the halos of ranks all work backwards by this one step.
#pragma once

#include "analysis/regions.hpp"

namespace stencilc::analysis {

inline bool is_mirror(BorderMode mode) {
  return mode == BorderMode::reflect || mode == BorderMode::symmetric || mode == BorderMode::edge;
}

/// The layers around a box that `read` takes, if its statement runs `need` layers around that box.
Margin reach_of(const Read& read, const Margin& need);

/// `reach`, with the cells that a mirror of the field can send a read to: those on the cell's other side.
Margin with_mirrors(Margin reach, const ir::ProgramField& field);

/// Grows `margin` to hold `other`.
void cover(Margin& margin, const Margin& other);

}  // namespace stencilc::analysis
