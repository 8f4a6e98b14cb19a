#pragma once

#include <map>
#include <vector>

#include "plan/buffers.hpp"
#include "plan/dataflow.hpp"

namespace stencilc::plan {

/// How a GPU takes several stages, or several steps, in one pass over memory.
///
/// A block streams along z. At each turn every task computes one plane, `lag` planes behind the front, from
/// the few planes that its inputs keep. Tiles overlap, so none waits for another.
struct Pipeline {
  /// The last few planes of one value at one time level. A thread has its own cells of them in registers.
  struct Queue {
    int value = 0;
    /// The task that fills it, or -1 for a load from memory.
    int task = -1;
    int lag = 0;
    /// A plane has age 0 in the turn that makes it. Ages below this are kept.
    int planes = 1;
    /// How far beyond a tile it must be right.
    Triple need_low{};
    Triple need_high{};
    /// How far from a cell it is read.
    Triple reach_low{};
    Triple reach_high{};
    /// The youngest age that is read at an offset along y, along x, and along both; or -1.
    int age_y = -1;
    int age_x = -1;
    int age_xy = -1;
    /// The oldest that are.
    int oldest_y = -1;
    int oldest_x = -1;
    /// The first task that reads it, or -1.
    int first_reader = -1;
    /// The planes of its ring in shared memory, from which other warps' rows are read. With none, warps trade
    /// just their outer rows there, and keep them in registers.
    int ring = 0;
    std::int64_t shared_place = 0;
    std::int64_t staging_place = 0;
  };

  /// One stage at one time level.
  struct Task {
    int stage = 0;
    int level = 0;
    /// Whether the warps that lie wholly in its halo branch around it.
    bool skips = false;
  };

  /// An array whose components lie side by side, and which goes through shared memory in whole cells.
  struct Interleaved {
    std::vector<int> values;

    int components = 0;
    /// The least of their lags.
    int lag = 0;
    /// The planes that are on their way in, or 0 for a result.
    int slots = 0;
    std::int64_t shared_place = 0;
  };

  Dataflow flow;
  int depth = 1;
  std::vector<Queue> queues;
  std::vector<Task> tasks;
  std::vector<Interleaved> interleaved;
  /// For each value that is loaded or stored in one word with the other component of its cells, that other.
  std::map<int, int> partners;
  /// For each time level, the queue of each value.
  std::vector<std::vector<int>> queue_of;
  /// The most that any queue needs beyond a tile.
  Triple halo_low{};
  Triple halo_high{};
  /// The most that one step reaches along z.
  int step_reach = 0;
  /// The turns before the front is at a tile's first plane, and the least lag. The greatest is 0.
  int lead_in = 0;
  int first_lag = 0;

  /// Whether sums take each plane as it arrives, if their stage allows it.
  bool partial_sums = false;
  /// The turns that a load spends on its way to shared memory, or 0 if loads go to registers.
  int staged = 0;
  /// Whether stores go without a branch.
  bool predicated = false;

  /// The cells that a tile is responsible for.
  std::array<std::int64_t, 3> tile{};
  /// The further cells that the first and the last tile along an axis take, since they need less of a halo.
  Triple gain_low{};
  Triple gain_high{};
  /// A thread's cells along x and y, a block's warps, and the blocks that should share a multiprocessor.
  int lanes = 1;
  int rows = 1;
  int warps = 1;
  int resident = 1;
  /// The turns in one round of the inner loop. With 0, all turns go through the code that tests for the ends.
  int unroll = 1;
  /// The cells of a row before the tile.
  int margin = 0;
  /// The bytes of the widest element, and the cells of one aligned load or store.
  int element = 1;
  int pack = 1;
  /// Whether rows are made of aligned packs.
  bool packed = false;
  /// Along z, y and x, whether no cell needs to keep its value or a constant border's.
  std::array<bool, 3> covered{};
  bool wide_offsets = false;
  bool unit_stride = false;
  /// Whether all arrays have the same strides.
  bool same_strides = false;
  /// Of shared memory: for the queues, and in all.
  std::int64_t exchange_bytes = 0;
  std::int64_t shared_bytes = 0;
  /// Of each thread's stack.
  int stash_bytes = 0;

  /// Whether a queue is filled from an array of the grid.
  [[nodiscard]] bool is_loaded(const Queue& queue) const {
    return queue.task < 0 && !flow.values[queue.value].strip;
  }

  /// The value's place in `interleaved`, or -1.
  [[nodiscard]] int interleaved_with(int value) const {
    for (int array = 0; array < std::ssize(interleaved); ++array) {
      if (std::ranges::count(interleaved[array].values, value) > 0) return array;
    }
    return -1;
  }

  [[nodiscard]] std::int64_t tiles_along(int which) const {
    const std::int64_t rest = flow.extent.at(which) - gain_low.at(which) - gain_high.at(which);
    return ceil_div(std::max<std::int64_t>(rest, 1), tile.at(which));
  }
  [[nodiscard]] std::int64_t tiles() const {
    return flow.batch * tiles_along(kZ) * tiles_along(kY) * tiles_along(kX);
  }
};

}  // namespace stencilc::plan
