#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "plan/buffers.hpp"

namespace stencilc::plan {

/// The most threads of a block that takes a row whole.
inline constexpr std::int64_t kLongestRow = 384;

/// A sweep can store `next` values in place, if it leaves the cells that other blocks read in the spare
/// arrays. A second kernel then copies just those home. Axes are in loop order.
struct Seams {
  int assignment = 0;
  Dims order;
  /// The fields and components that go in place.
  std::vector<std::pair<int, int>> components;
  /// The cells of a block along each axis, and those on each side of its ends that lie in a seam.
  Dims tile;
  Dims width;
  int lanes = 1;
  bool wide_offsets = false;
};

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
  /// Every array has its cells side by side along the fastest axis, as single values or as pairs.
  bool unit_stride = false;
  /// Some origin is not 0.
  bool placed = false;
  /// Some read lands further beyond a border than the array is long.
  bool far_borders = false;
  /// Even a read at offset 0 can be outside its array.
  bool outside_reads = false;
  /// With one lane: threads start at a multiple of 32 cells, so that a warp stores whole sectors.
  bool aligned_warps = false;
  /// With one lane, where no start suits all the rows that are written: the cells that a warp shares with
  /// the next. Each sector is stored by the warp in whose own cells it starts.
  int shared_cells = 0;
  /// Whether a thread prefetches its new cells before it computes.
  bool fetch_first = false;
  /// It is held to the registers with which a multiprocessor takes 1024 threads.
  bool few_registers = false;
  /// It may take all the registers of a block of `kLongestRow` threads, and so has more loads under way.
  bool all_registers = false;
  /// For each of `slots`, the first that has the same shape, strides and origin.
  std::vector<int> like;
  /// If it works in place. A block then goes through its rows in turns.
  std::optional<Seams> seams;
};

}  // namespace stencilc::plan
