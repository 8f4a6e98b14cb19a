// A push is a write at an offset, as in `f[1,0](q) = ...`. Past a side that wraps it lands at the other end,
// and past any other border it is dropped. So no two cells of a statement write the same element.
#pragma once

#include "analysis/regions.hpp"

namespace stencilc::analysis {

/// The border that an offset may cross, or `none` for the offset 0.
inline BorderMode border_ahead(const Sides<Border>& sides, std::int64_t offset) {
  return offset < 0 ? sides.low.mode : offset > 0 ? sides.high.mode : BorderMode::none;
}

/// Whether all of a read's offsets are that of the write.
bool follows_write(const Read& read, const Footprint& writer);

/// Whether a read of the component that `writer` writes gives each cell just the element that it writes
/// itself. Only then can the two share a loop.
bool is_own_element(const Read& read, const Footprint& writer, const ir::ProgramField& field);

/// A box of `array` that the dense box `cells` is sure to fill, if it writes at `offset`.
Box filled_by(const Box& cells, const Dims& offset, const Box& array, const ir::ProgramField& field);

}  // namespace stencilc::analysis
