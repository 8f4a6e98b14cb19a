#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <vector>

#include "plan/problem.hpp"

namespace stencilc::plan {

/// How a CPU takes a group: in skewed tiles, in the arrays themselves. With one nest and one step nothing is
/// skewed, and it is a sweep. Axes are in loop order; templates/cpu/tiles.in has the traversal.
struct Wavefront {
  /// One stage.
  struct Loop {
    int stage = 0;
    /// Those that no rotation makes needless.
    std::vector<passes::Store> stores;
    /// How far around its nest's cells it runs.
    analysis::Margin need;
    /// The rows that are computed together.
    int rows = 1;
    /// Along x: the region's step, and the distance between its cells. A long step counts as 1, and its cells
    /// are taken one by one.
    int step = 1;
    int period = 1;
    /// It reads cells that it writes, or must leave some cells of a vector as they are.
    bool in_place = false;
    /// It has a second form with the arrays' strides as constants, in which one pointer serves a whole array.
    bool fixed_strides = false;
    /// All its vectors are aligned. Those at a row's ends read beyond it, and are stored under a mask.
    bool masked = false;
    /// It loads whole cache lines, and shuffles them into the vectors that it needs.
    bool shuffles = false;
    /// It has so many outputs that it streams each by that one's own cache lines.
    bool realigns = false;
    /// It tests its loads of strips against their ends. Otherwise they go through buffers.
    bool bounds_strips = false;
    /// It reads through borders where the arrays lie, with loads under masks. Otherwise it takes buffers.
    bool crosses = false;
    /// Only the vectors at a row's ends take those masks, in a second copy of the point function.
    bool peels = false;
    /// It takes the short rows of a plane as one long row.
    bool joins_rows = false;
    /// It touches some interleaved slot.
    bool interleaves = false;
    /// It takes a few cells from each long row of some array, as a wall or a strip across x does.
    bool thin = false;
    /// It takes the cells of its list one at a time.
    bool by_cells = false;
  };

  /// Loops that fill rings, and then one that writes arrays.
  struct Nest {
    int first_loop = 0;
    int last_loop = 0;
    /// How far it trails the first nest of its step, and how far it must stay from the low end of a piece.
    Dims lag;
    Dims rise;
  };

  Dims order;
  std::vector<Loop> loops;
  std::vector<Nest> nests;
  /// The planes in the ring of each slot and component that has one.
  std::map<std::pair<int, int>, int> rings;
  /// In 2D, a ring's planes are single rows, which leaves a loop no rows to compute together. So each ring
  /// may instead hold a whole front with its halo, as one plane. The next front computes that halo again.
  bool rings_hold_fronts = false;
  /// The fields whose next values go through rings back to their own arrays. Their spares hold only the rims
  /// of the tiles.
  std::set<int> written_back;
  /// The slots whose components lie side by side, and are sorted in registers.
  std::set<int> interleaved;
  int lanes = 1;
  /// It is a sweep over a list, and has no tiles.
  bool listed = false;
  bool folds = false;
  /// Some reduction is a product, whose order must not depend on the threads.
  bool products = false;

  int depth = 1;
  /// What each step adds to the lags and the rises.
  Dims step_lag;
  Dims step_rise;
  /// 1 for the axes along which written values wrap, and how far from those ends the first seam starts.
  Dims wraps;
  Dims seam_margin;

  /// The planes of a front, and a tile's cells along y and x.
  std::array<std::int64_t, 3> tile{1, 1, 1};
  /// The pieces along z, or of a list. 0 stands for one for each thread.
  std::int64_t slabs = 1;
  /// How many tiles there are in all. A reduction leaves a partial result for each.
  std::int64_t tiles = 1;
  /// The cells in a row and in a plane of a ring, and the rows and cells before a tile's first.
  std::int64_t pitch = 0;
  std::int64_t plane = 0;
  std::array<std::int64_t, 2> ring_margin{};
  /// Whether rows are fetched ahead of their use.
  bool prefetches = false;
  /// Whether each front fetches the next one's new planes.
  bool fetches_fronts = false;
  bool may_stream = false;
  bool streaming = false;

  [[nodiscard]] bool skewed() const { return depth > 1 || nests.size() > 1; }
  [[nodiscard]] bool joins_rows() const { return std::ranges::any_of(loops, &Loop::joins_rows); }
  /// The axis that tiles stream along.
  [[nodiscard]] int z() const { return std::max(order.size() - 3, 0); }
  /// The axis of the rows that a loop takes in one call. It has none if that is the axis of a ring's planes.
  [[nodiscard]] int y() const {
    return order.size() == 2 && !rings.empty() && !rings_hold_fronts ? -1 : order.size() - 2;
  }
  [[nodiscard]] int x() const { return order.size() - 1; }
};

}  // namespace stencilc::plan
