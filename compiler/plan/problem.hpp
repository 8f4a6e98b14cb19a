#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/stages.hpp"
#include "stencilc/schedule.hpp"
#include "stencilc/target.hpp"

namespace stencilc::plan {

/// All that planners know of an array.
struct ArrayForm {
  /// Spatial axes, then components.
  Dims shape;
  Dims strides;
  Dims origin;
  /// The largest power of two, up to 16, that divides its address.
  int alignment = 16;

  bool operator==(const ArrayForm&) const = default;
};

struct CellsForm {
  analysis::Box box;
  /// The length of the list, if they are one.
  std::optional<std::int64_t> listed;

  [[nodiscard]] bool dense() const {
    return !listed && !box.parity && box.step == Dims::filled(box.step.size(), 1);
  }
  /// Whether a list is small enough for a table of its rows, by which tiles find its cells.
  [[nodiscard]] bool has_row_table() const {
    constexpr std::int64_t kMostEntries = 1 << 28;
    return listed && *listed <= kMostEntries && box.cells() <= 16 * kMostEntries &&
           std::ranges::all_of(box.high, [](std::int64_t high) { return high <= kMostEntries; });
  }
  bool operator==(const CellsForm&) const = default;
};

/// What a staged program is to run on. The code depends only on coarse properties of these numbers,
/// so problems of many sizes share it.
struct Problem {
  /// One per field. A temp's strides are left to the planner.
  std::vector<ArrayForm> arrays;
  /// One per assignment.
  std::vector<CellsForm> cells;
  int threads = 1;
  /// Whether a run takes enough steps for temporal blocking.
  bool many_steps = false;
  /// If the arrays have halos around the cells that are wanted: the most steps of a pass that they serve.
  int halo_steps = 0;
  /// Added to the estimate of a GPU kernel's registers. It is raised when they spill.
  int missed_registers = 0;
  /// The caller gives the GPU's block or grid, which a pipeline has in its code.
  bool own_launch = false;
  /// The code should compile fast, since it only runs until the best plan's has compiled.
  bool quick = false;
  /// For source that stands alone.
  bool standalone = false;
  /// The sizes are only an example: the code must work for dense arrays of any size and address.
  bool any_size = false;

  bool operator==(const Problem&) const = default;
};

/// The inputs of every planner.
struct Request {
  const passes::Staged& staged;
  const Problem& problem;
  const Schedule& schedule;
  const Target& target;
  Math math;

  [[nodiscard]] const ir::ProgramField& field(int index) const { return staged.program.fields[index]; }
  [[nodiscard]] bool is_strip(int index) const { return staged.strips.contains(index); }
  /// Whether it is a view or a strip, whose array does not have the grid's shape.
  [[nodiscard]] bool is_off_grid(int index) const { return field(index).decl->view || is_strip(index); }
  [[nodiscard]] const FieldOptions& options(int index) const { return field(index).decl->options; }
};

inline std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
inline std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

/// 0, 1, 2, ...
Dims program_order(int rank);

/// The spatial axes of a rank, from the slowest loop to the fastest.
Dims loop_order(const Request& request, int rank);

/// `logical`, with its axes in loop order.
Dims in_order(const Dims& logical, const Dims& order);

/// Dense, with the axes in `order` from the slowest to the fastest.
Dims strides_in_order(const Dims& shape, const Dims& order);

}  // namespace stencilc::plan
