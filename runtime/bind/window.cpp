#include "bind/window.hpp"

namespace stencilc::runtime {

Dims Brick::shape() const {
  Dims sizes = high;
  for (int axis = 0; axis < low.size(); ++axis)
    sizes[axis] = std::max<std::int64_t>(high[axis] - low[axis], 0);
  return sizes;
}

bool Brick::holds(const Dims& cell) const {
  for (int axis = 0; axis < low.size(); ++axis) {
    if (cell[axis] < low[axis] || cell[axis] >= high[axis]) return false;
  }
  return true;
}

Brick Brick::within(const Brick& other) const {
  Brick common = *this;
  for (int axis = 0; axis < low.size(); ++axis) {
    common.low[axis] = std::max(low[axis], other.low[axis]);
    common.high[axis] = std::min(high[axis], other.high[axis]);
  }
  return common;
}

Brick Brick::from(const Dims& origin) const {
  Brick moved = *this;
  for (int axis = 0; axis < low.size(); ++axis) {
    moved.low[axis] -= origin[axis];
    moved.high[axis] -= origin[axis];
  }
  return moved;
}

std::vector<Brick> rim_of(Brick outer, const Brick& inner) {
  if (inner.empty()) return {outer};
  std::vector<Brick> slabs;
  for (int axis = 0; axis < outer.low.size(); ++axis) {
    if (inner.low[axis] > outer.low[axis]) slabs.emplace_back(outer).high[axis] = inner.low[axis];
    if (inner.high[axis] < outer.high[axis]) slabs.emplace_back(outer).low[axis] = inner.high[axis];
    outer.low[axis] = inner.low[axis];
    outer.high[axis] = inner.high[axis];
  }
  return slabs;
}

Brick GridWindow::entries(const Dims& extra) const {
  return {Dims::filled(whole.size(), 0), sum_of(sum_of(whole, faces, -1), extra)};
}

std::int64_t GridWindow::position(int axis, std::int64_t coordinate) const {
  const std::int64_t moved = coordinate - offset[axis];
  return std::clamp<std::int64_t>(moved, 0, junction[axis]) +
         std::clamp<std::int64_t>(moved - gap[axis] - junction[axis], 0, shape[axis] - junction[axis]);
}

Brick GridWindow::in_arrays(const Brick& cells) const {
  Brick own = cells;
  for (int axis = 0; axis < shape.size(); ++axis) {
    own.low[axis] = position(axis, cells.low[axis]);
    own.high[axis] = position(axis, cells.high[axis]);
  }
  return own;
}

/// The gap is a multiple of every step, and of 2 if there is a parity.
analysis::Box GridWindow::in_arrays(const analysis::Box& box, bool clipped) const {
  analysis::Box own = box;
  for (int axis = 0; axis < shape.size(); ++axis) {
    std::int64_t first = position(axis, box.low[axis]);
    std::int64_t stop = position(axis, box.high[axis]);
    if (clipped && offset[axis] > 0) first = std::max(first, clip.low[axis]);
    if (clipped && offset[axis] + shape[axis] + gap[axis] < whole[axis])
      stop = std::min(stop, shape[axis] - clip.high[axis]);
    const std::int64_t step = box.step[axis];
    first += ((box.low[axis] - offset[axis] - first) % step + step) % step;
    own.low[axis] = first;
    own.high[axis] = stop > first ? first + (stop - first - 1) / step * step + 1 : first;
    if (own.parity) *own.parity ^= static_cast<int>(offset[axis] & 1);
  }
  return own;
}

std::optional<Dims> GridWindow::in_arrays(const Dims& cell, bool clipped) const {
  analysis::Box one{cell, cell, Dims::filled(cell.size(), 1), {}};
  for (std::int64_t& end : one.high) ++end;
  one = in_arrays(one, clipped);
  return one.empty() ? std::nullopt : std::optional(one.low);
}

}  // namespace stencilc::runtime
