#pragma once

#include "stencilc/kernel.hpp"

namespace stencilc {

/// The fields that lie on a program's grid, strips and movies included. On a part of the grid they take that
/// part's cells, and all other arguments are given whole. Throws ProgramError if the grid cannot be split.
std::vector<std::string> grid_fields(const Kernel& kernel);

/// The entries that statements see of a field of the grid, or of each row of a movie. A field on faces has
/// one more than there are cells, unless it wraps there.
Dims entries_on(const Kernel& kernel, const std::string& field, const Dims& grid);

/// One box of a grid, computed from a copy of the cells around it, with the bits that the whole grid would
/// give. It serves grids that are too large for memory, and schedulers such as Dask.
class Patch {
 public:
  /// For the cells [low, high) after `steps` steps. The program may have no reduction and record no series.
  /// Where a field has an entry beyond the last cell, the box and the ranges may take that in too.
  Patch(const Kernel& kernel, const Dims& shape, const Dims& low, const Dims& high, std::int64_t steps = 1);

  /// The cells that the arrays must hold along an axis: one half-open range, or two to be put side by side. A
  /// strip's array has those that lie in its box, and a movie has them in each row. Any other array has those
  /// that are among its `entries_on` the grid.
  [[nodiscard]] std::vector<Sides<std::int64_t>> ranges(int axis) const;
  /// Where the box starts in those arrays.
  [[nodiscard]] Dims start() const;
  /// Throws as `run` would before it writes.
  void check(const Arguments& arguments, std::int64_t first_step = 0) const;
  /// Runs in place. Outside the box the arrays are left with values that mean nothing. `draw_offset` comes
  /// from `Kernel::take_draws`, and is the same for all the patches of a run. The result has the states.
  RunResult run(const Arguments& arguments, std::int64_t first_step = 0, Stream stream = {},
                std::int64_t draw_offset = 0) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace stencilc
