#pragma once

#include <memory>

#include "filters/sweep.hpp"

// The CPU's ways to filter a tile that has been loaded.

namespace stencilc::filters {

enum class Algorithm : std::uint8_t {
  lines,
  sums,
  fourier,
  heights,
  runs,
  small_median,
  network,
  histogram,
  sliding,
};

/// A stage's algorithm, and the tiles that suit it.
struct Choice {
  Algorithm algorithm = Algorithm::lines;
  Frame frame;
  /// For each cell of the array.
  double cycles = 1;
  /// The results of a tile, in pixels.
  i64 rows = 1;
  i64 cols = 1;
  /// Of a Fourier transform.
  i64 side = 0;
};

Choice choose(const Sweep& sweep, const Stage& stage, const Executor& executor);

/// How a tile and its halo lie in memory. The strides count cells.
struct BufferForm {
  Contents contents;
  i64 bytes = 8;
  i64 pitch = 0;
  i64 plane = 0;
  i64 planes = 1;
  /// The bytes that a tile's results take at this pitch.
  i64 result_bytes = 0;
};

struct Tile {
  i64 y = 0;
  i64 x = 0;
  i64 rows = 0;
  i64 cols = 0;
  std::byte* cells = nullptr;
  std::byte* spare = nullptr;
  bool has_nan = false;
};

struct Method {
  i64 spare_bytes = 0;
  /// Returns where the results are. Threads share it.
  std::function<std::byte*(const Tile&)> run;
};

/// It refers to its arguments.
Method make_method(const Sweep& sweep, const Stage& stage, const Choice& choice, const BufferForm& form,
                   Executor& executor);
/// The same, for the algorithms from `runs` on.
Method make_order_method(const Stage& stage, const Choice& choice, const BufferForm& form,
                         const kernels::Loops& loops);
/// A line's minima, in place. The patch has the size of the result.
void least_along(const kernels::KeyLoops& loops, kernels::Patch patch, i64 step, i64 size);
/// The rows that a network makes at a time.
i64 network_rows(const Stage& stage, const Frame& frame);

inline const kernels::KeyLoops& key_loops_for(const kernels::Loops& loops, i64 bytes) {
  return loops.keys[std::countr_zero(static_cast<unsigned>(bytes))];
}

}  // namespace stencilc::filters
