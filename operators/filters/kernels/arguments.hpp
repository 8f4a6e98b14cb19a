#pragma once

#include "cells.hpp"

// The argument of the kernels in tiles/. Tables lie in one array of words, and are named by their places in
// it.

namespace stencilc::filters::kernels {

constexpr int kTileThreads = 256;
/// A thread makes this many neighbouring results, and keeps the cells that they share in registers.
constexpr int kChunk = 8;
/// The same for a selection network.
constexpr int kNetworkChunk = 4;
/// A thread of `long_box` makes up to this many chunks.
constexpr int kLongChunks = 96;

struct TileAxis {
  i64 size;
  /// The strides of the input and of the output, in cells.
  i64 from;
  i64 to;
};

struct TileReach {
  int window;
  int before;
  /// The cell that each place before the axis and after it takes, or -1 for the constant. One more follows.
  i64 border;
};

struct TileLine {
  int along_y;
  int size;
  /// 1 or -1 if weights pair up, else 0.
  int symmetry;
  /// Whether the next line has a constant border.
  int refill;
  i64 weights;
};

struct TileStage {
  TileReach y;
  TileReach x;
  TileReach outer[kAxes];
  /// The windows along y and x, less one.
  int halo_y;
  int halo_x;
  int planes;
  int line_count;
  TileLine lines[2];
  /// For a window that is no line.
  i64 runs;
  int run_count;
  i64 weights;
  int rank;
  IntegerRange range;
  /// The bits of the constant: in the keys' type, or as f64.
  u64 fill;
  /// What keys are xor-ed with. For a maximum with heights it is not 0.
  u64 flip;
  /// Whether the result is squared, whether the output counts, and which of the two is negated.
  bool squares;
  bool adds;
  bool negates_result;
  bool negates_output;
  bool root;
};

struct TileJob {
  const void* in;
  void* out;
  const i64* tables;
  /// The buffers of all blocks, if they do not fit in shared memory.
  void* spill;
  TileAxis y;
  TileAxis x;
  TileAxis outer[kAxes];
  int outer_count;
  int channels;
  /// The results of a tile.
  int rows;
  int cols;
  /// In cells: between rows, between planes, to the second buffer, and to the next block's.
  int pitch;
  int plane;
  int second;
  i64 buffer;
  i64 tiles_x;
  i64 tiles_y;
  i64 tiles;
  int stage_count;
  TileStage stages[2];
};

}  // namespace stencilc::filters::kernels
