// The transpose of reads at offsets. Each entry gathers from the cells that have read it, also through
// borders.
#pragma once

#include "derivatives/terms.hpp"

namespace stencilc::derivatives {

/// A statement's reads of one field.
struct Reading {
  /// The statement's target, and how far beyond that it runs.
  int model = 0;
  analysis::Margin reach;
  int field = 0;
  /// An axis along which no read meets a border, or -1.
  int clear_axis = -1;
  /// Whether the statement is in an ordered block, where a temp has only the planes that have been reached.
  bool ordered = false;
};

/// What the reader's cell at `-offset` from an entry gives it: `weight * cells` where `near` holds.
struct Tap {
  Expr weight;
  std::optional<Expr> near;
  /// A field, which is 0 where the statement does not run.
  Expr cells;
  Dims offset;
};

/// How many entries beyond an end a read may land.
std::int64_t depth_of(const ForwardStep& step, const Reading& reading, const Dims& offset, int axis,
                      bool high);

/// The borders that a tap's cells need. Nothing if no read at an offset can find them.
std::optional<Borders> tap_borders(const ForwardStep& step, const Reading& reading, const Dims& offset);

/// How far a read may land in a mirror that shows more than the last entry.
std::int64_t mirror_depth(const ForwardStep& step, const Reading& reading, const Dims& offset, int axis);

/// The sum of the taps at each of the field's entries.
Expr gathered(const ForwardStep& step, Draft& draft, const Reading& reading, const std::vector<Tap>& taps);

}  // namespace stencilc::derivatives
