#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "analysis/cost.hpp"
#include "plan/buffers.hpp"

namespace stencilc::plan {

/// One stage as one pass over memory. Axes are in loop order.
struct Sweep {
  const passes::Stage* stage = nullptr;
  /// The stores that no ring makes needless.
  std::vector<passes::Store> stores;
  Dims order;
  CellsForm cells;
  /// The slots that it reads or writes.
  std::vector<int> slots;
  /// Those of them that hold no partial results.
  std::vector<int> array_slots;
  /// Whether some store is a reduction's.
  bool folds = false;

  /// Cells computed together: along the fastest axis, and along `row_axis`.
  int lanes = 1;
  int rows = 1;
  int row_axis = 0;

  /// CPU: cells in a tile along y and x, and whether stores bypass the cache.
  std::int64_t tile_y = 1;
  std::int64_t tile_x = 1;
  bool streaming = false;

  /// GPU.
  Indexing indexing = Indexing::automatic;
  Dim3 block;
  /// Offsets within an array need more than 32 bits.
  bool wide_offsets = false;
  /// Every array has stride 1 along the fastest axis.
  bool unit_stride = false;
  /// Some origin is not 0.
  bool placed = false;
  /// Some read lands further beyond a border than the array is long.
  bool far_borders = false;
  /// Even a read at offset 0 can be outside its array.
  bool strays = false;
  /// With one lane: threads start at a multiple of 32 cells, so that a warp stores whole sectors.
  bool aligned_warps = false;
  /// Whether a thread prefetches its new cells before it computes.
  bool fetch_first = false;
  /// For each of `slots`, the first that has the same shape, strides and origin.
  std::vector<int> like;
};

/// What both targets' planners start from.
struct SweepFacts {
  analysis::Work work;
  /// The region's counts, and how far the reads spread, along each axis.
  Dims counts;
  Dims spread;
  /// How far the reads of any one component spread. Only those find their cells in the cache again.
  Dims reuse;
  /// The bytes of the widest element in memory.
  int element = 1;
  /// Distinct components that are read.
  int streams = 0;
  bool rolled = false;
  /// A rolled sum moves along the fastest axis from turn to turn.
  bool rolls_along_x = false;
};

/// Fills in the first part of `sweep`. It has no stores if there is nothing to do.
SweepFacts start_sweep(const Request& request, const Buffers& buffers, const passes::Stage& stage,
                       Sweep& sweep);

/// These throw ScheduleError for a schedule that breaks a limit.
Sweep cpu_sweep(const Request& request, const Buffers& buffers, const passes::Stage& stage);
Sweep cuda_sweep(const Request& request, const Buffers& buffers, const passes::Stage& stage);

/// The bytes in one of a CPU's vector registers.
int register_bytes(Simd simd);

/// Checks what does not depend on the program.
void check_schedule(const Schedule& schedule, Backend backend);

}  // namespace stencilc::plan
