#include "analysis/pushes.hpp"

#include "analysis/bounds.hpp"

namespace stencilc::analysis {

bool follows_write(const Read& read, const Footprint& writer) {
  return writer.push ? read.low == writer.push->low && read.high == writer.push->high : !read.moved();
}

bool is_own_element(const Read& read, const Footprint& writer, const ir::ProgramField& field) {
  if (!follows_write(read, writer)) return false;
  for (int axis = 0; axis < read.low.size(); ++axis) {
    // Where the write is dropped, a mirror shows another cell's element, and a constant stays as it is.
    const BorderMode mode = border_ahead(field.borders[axis], read.low[axis]);
    if (is_mirror(mode) || (mode == BorderMode::constant && read.version > writer.version)) return false;
  }
  return true;
}

Box filled_by(const Box& cells, const Dims& offset, const Box& array, const ir::ProgramField& field) {
  Box box = cells;
  for (int axis = 0; axis < offset.size(); ++axis) {
    const bool spans = cells.low[axis] == array.low[axis] && cells.high[axis] == array.high[axis];
    if (spans && border_ahead(field.borders[axis], offset[axis]) == BorderMode::wrap) continue;
    box.low[axis] = std::clamp(cells.low[axis] + offset[axis], array.low[axis], array.high[axis]);
    box.high[axis] = std::clamp(cells.high[axis] + offset[axis], box.low[axis], array.high[axis]);
  }
  return box;
}

}  // namespace stencilc::analysis
