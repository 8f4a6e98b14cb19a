#pragma once

#include <memory>

#include "analysis/spread.hpp"
#include "plan/geometry.hpp"
#include "plan/machine.hpp"

namespace stencilc::plan {

/// An irregular stage, as the same actions for each cell. Axes are in the program's order.
struct Each {
  int assignment = 0;
  /// Its reads and writes are all gathers. `spreads` points into them.
  std::shared_ptr<const std::vector<ir::Action>> actions;
  std::vector<int> slots;
  /// The axes from the slowest loop to the fastest.
  Dims order;
  /// CPU: neighbouring cells that run together, under a mask.
  int lanes = 1;
  analysis::Spreads spreads;
  /// It reads the values that `next` has stored.
  bool late = false;
  bool checked = true;
  bool wide_offsets = true;
};

/// It has no actions if the stage writes nothing.
Each plan_each(const Request& request, const Machine& machine, const Buffers& buffers,
               const passes::Stage& stage);

/// One bit for each axis that has stride 1 in all the arrays that pass through a slot.
unsigned unit_axes(const Buffers& buffers, int slot);

/// All that `plan_each` asks of an array, or of a block's cells, so that many problems share their code.
ArrayForm coarse(const ArrayForm& form);
CellsForm coarse(const CellsForm& cells);

/// One thread for each cell. `block` is the caller's wish, and `most_threads` the kernel's limit.
Geometry each_geometry(const CellsForm& cells, const Dims& order, const std::optional<Dim3>& block,
                       std::int64_t most_threads);

}  // namespace stencilc::plan
