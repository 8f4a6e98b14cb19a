#pragma once

#include <array>

#include "filters/arguments.hpp"

// A sweep goes over an array once, a tile at a time. A tile has rows along an axis x, stacked along y, and a
// plane of those for each place that the window has along the other axes. It is loaded with its halo and its
// borders into a dense buffer, so that the window is a list of offsets.

namespace stencilc::filters {

/// A step that has been checked, or one axis of a box.
struct Pass {
  Operation operation;
  Placed window;
  std::array<BorderMode, Dims::kCapacity> modes;
  std::span<const double> weights;
  i64 rank = 0;
  /// The axis of a line. Other windows have none.
  int axis = -1;

  /// Whether it only picks among the cells, and so can work on keys.
  [[nodiscard]] bool picks() const { return operation >= Operation::minimum && weights.empty(); }
};

/// How a window lies along an axis.
struct Reach {
  i64 size = 1;
  i64 before = 0;
  BorderMode mode = BorderMode::edge;
};

/// What is done to a tile between a load and a store: one pass, two lines along x and y, or nothing.
struct Stage {
  std::vector<Pass> passes;
  Merge merge = Merge::assign;
  bool root = false;

  [[nodiscard]] Reach reach(int axis) const;
  /// Whether it is no more than lines.
  [[nodiscard]] bool separable() const { return passes.empty() || passes[0].axis >= 0; }
};

struct Sweep {
  View in;
  View out;
  /// Up to two, which merge into the output in turn.
  std::vector<Stage> stages;
  long double constant = 0;
};

/// What a stage's buffers hold.
struct Contents {
  /// Keys for values of `type`, or else f64.
  bool keyed = false;
  Type type = Type::f64;
  u64 flip = 0;
  /// The bits of the constant, as `type`.
  u64 fill = 0;
};

Contents contents_of(const Sweep& sweep, const Stage& stage);
/// Whether a type has this very number.
bool holds(Type type, long double value);
kernels::IntegerRange range_of(Type type);

struct Axis {
  i64 size = 1;
  /// The strides of the input and of the output.
  i64 from = 0;
  i64 to = 0;
  /// The array's axis, or -1 if no window lies along it.
  int number = -1;
};

struct Frame {
  Axis y;
  Axis x;
  /// Each pixel of a row has this many adjacent cells, which no window mixes.
  i64 channels = 1;
  std::vector<Axis> outer;

  [[nodiscard]] i64 batch() const;
  [[nodiscard]] i64 planes(const Stage& stage) const;
  /// What a step along each of the array's axes is in a buffer. The first outer axis is the fastest of them.
  [[nodiscard]] Dims buffer_strides(const Stage& stage, i64 pitch, i64 plane) const;
};

/// Rows follow memory, unless they would be very short. With `plain_rows` they have no channels, and go along
/// an axis where the window is long.
Frame frame_of(const Sweep& sweep, bool plain_rows = false);

/// The cells of a window that count, in its C order, and the weights that the kernels take for them.
struct TapList {
  std::vector<i64> offsets;
  std::vector<double> weights;
};

TapList taps_of(const Pass& pass, const Dims& strides, Type input);
/// Joins neighbours in the list that are `step` apart.
std::vector<kernels::Run> runs_of(const std::vector<i64>& offsets, i64 step);
/// 1 or -1 if a line's weights are equal or opposite in pairs, by SciPy's test; else 0.
int symmetry_of(std::span<const double> weights);
/// Throws if a buffer would have too many cells.
void check_buffer(const Stage& stage, double cells);

void run_on_cpu(const Sweep& sweep, Executor& executor);
void run_on_gpu(const Sweep& sweep, Executor& executor);

}  // namespace stencilc::filters
