#pragma once

#include <cstdint>
#include <vector>

#include "plan/buffers.hpp"

namespace stencilc::plan {

/// How a GPU takes one stage in one pass over memory. Axes are in loop order.
struct Sweep {
  int assignment = 0;
  /// The stores that no rotation makes needless.
  std::vector<passes::Store> stores;
  Dims order;
  CellsForm cells;
  /// The slots that it reads or writes.
  std::vector<int> slots;
  /// Those of them that have the grid's shape and hold no partial results.
  std::vector<int> array_slots;
  /// Whether some store is a reduction's.
  bool folds = false;

  /// Cells computed together: along the fastest axis, and along `row_axis`.
  int lanes = 1;
  int rows = 1;
  int row_axis = 0;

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
  bool outside_reads = false;
  /// With one lane: threads start at a multiple of 32 cells, so that a warp stores whole sectors.
  bool aligned_warps = false;
  /// Whether a thread prefetches its new cells before it computes.
  bool fetch_first = false;
  /// For each of `slots`, the first that has the same shape, strides and origin.
  std::vector<int> like;
};

}  // namespace stencilc::plan
