#include "distributed/shell.hpp"

namespace stencilc::runtime {
namespace {

/// Adds a box to some that are disjoint or repeat each other, and joins those that make one box.
void join(std::vector<Brick>& bricks, Brick fresh) {
  for (auto other = bricks.begin(); other != bricks.end(); ++other) {
    for (int axis = 0; axis < fresh.low.size(); ++axis) {
      Brick level = *other;
      level.low[axis] = fresh.low[axis];
      level.high[axis] = fresh.high[axis];
      if (level != fresh || other->low[axis] > fresh.high[axis] || fresh.low[axis] > other->high[axis])
        continue;
      fresh.low[axis] = std::min(fresh.low[axis], other->low[axis]);
      fresh.high[axis] = std::max(fresh.high[axis], other->high[axis]);
      bricks.erase(other);
      return join(bricks, fresh);
    }
  }
  bricks.push_back(fresh);
}

}  // namespace

std::vector<Brick> Shell::slabs(int rank) const {
  const Brick part = brick_of(parts_, rank);
  if (part.empty()) return {};
  return whole_parts_ ? std::vector{part} : rim_of(part, windows_.core_of(part, halos));
}

std::vector<int> Shell::neighbours(int rank) const {
  const Brick own = brick_of(parts_, rank);
  std::vector<int> found;
  for (int other = 0; other < parts_.communicator().size(); ++other) {
    const Brick part = brick_of(parts_, other);
    bool near = other != rank;
    for (int axis = 0; near && axis < own.low.size(); ++axis) {
      std::int64_t apart = std::max(part.low[axis] - own.high[axis], own.low[axis] - part.high[axis]);
      const std::int64_t span =
          std::max(part.high[axis], own.high[axis]) - std::min(part.low[axis], own.low[axis]);
      if (windows_.locality.wraps[axis] != 0) apart = std::min(apart, parts_.shape()[axis] - span);
      near = apart < std::max(halos.window.low[axis], halos.window.high[axis]);
    }
    if (near) found.push_back(other);
  }
  return found;
}

std::vector<Brick> Shell::beyond(const Brick& slab, const Dims& depth) const {
  std::vector<Brick> bricks{slab};
  for (int axis = 0; axis < depth.size(); ++axis) {
    if (depth[axis] == 0) continue;
    const std::int64_t size = parts_.shape()[axis];
    const std::int64_t length = std::min(std::abs(depth[axis]), size);
    const std::int64_t first = depth[axis] < 0 ? slab.low[axis] - length : slab.high[axis];
    std::vector<Brick> cut;
    for (const std::int64_t turn : {-size, std::int64_t{0}, size}) {
      for (Brick brick : bricks) {
        brick.low[axis] = std::max<std::int64_t>(first + turn, 0);
        brick.high[axis] = std::min(first + length + turn, size);
        if (!brick.empty() && (turn == 0 || windows_.locality.wraps[axis] != 0)) cut.push_back(brick);
      }
    }
    bricks = std::move(cut);
  }
  return bricks;
}

std::vector<Piece> Shell::pieces(int taker, int giver, const std::vector<int>& fields) const {
  const std::vector<Brick> all = slabs(taker);
  std::vector<Piece> found;
  for (std::size_t slab = 0; slab < all.size(); ++slab) {
    for (const int field : fields) {
      const Brick given = brick_of(parts_, giver).within(cells_of(whole_, field));
      std::vector<Brick> bricks;
      for (const Dims& depth : halos.fields[field].pieces()) {
        for (const Brick& brick : beyond(all[slab], depth)) {
          if (!brick.within(given).empty()) join(bricks, brick.within(given));
        }
      }
      for (const Brick& brick : bricks) found.push_back({slab, field, brick});
    }
  }
  return found;
}

}  // namespace stencilc::runtime
