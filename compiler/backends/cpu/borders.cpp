// Before:  the cells along a border are copied to buffers, with the border written out, and computed there.
// After:   they are computed where they lie. A row beyond an array is another row of it, or a row of the
//          constant, and the vectors at a row's ends take their outer lanes from the border.
#include <set>

#include "analysis/cost.hpp"
#include "backends/cpu/cpu.hpp"

namespace stencilc::backends::cpu {
namespace {

using plan::Wavefront;

/// The instructions that take one end of a row through a buffer.
constexpr std::int64_t kInstructionsPerBufferedRow = 30;
/// Those that a load across a border adds: for one cell, and for several.
constexpr std::int64_t kInstructionsPerBorderCell = 1;
constexpr std::int64_t kInstructionsPerBorderVector = 3;
/// A second copy of the point function must save this share of a row's instructions.
constexpr double kWorthACopy = 0.1;

/// What the borders ask of a group of rows.
struct Crossings {
  /// Whether the machine has all the loads under masks that they take.
  bool possible = true;
  /// The rows that are read or written, and the instructions that the borders add to a vector.
  std::int64_t rows = 0;
  std::int64_t instructions = 0;
};

Crossings crossings_of(const plan::Request& request, const plan::Machine& machine, const Wavefront& wavefront,
                       const Wavefront::Loop& loop) {
  const passes::Stage& stage = request.staged.stages[loop.stage];
  const int x = static_cast<int>(wavefront.order.back());
  Crossings found;
  std::set<std::tuple<int, int, Dims>> rows;
  std::set<std::tuple<int, int, Dims>> loads;
  for (const analysis::Read& read : stage.reads) {
    if (request.is_off_grid(read.field)) continue;
    const plan::ArrayForm& form = request.problem.arrays[read.field];
    const std::vector<Sides<Border>>& borders = request.field(read.field).borders;
    const int bytes = size_of(request.options(read.field).type);
    found.possible = found.possible && (request.options(read.field).temp || form.strides[x] == 1);
    for (const Dims& logical : read.offsets) {
      const bool meets_border = logical[x] != 0 && analysis::has_border(borders[x]);
      if (meets_border && masks_of(request) == Masks::words)
        found.possible = found.possible && bytes >= 4 && bytes * wavefront.lanes >= machine.vector_bytes;
      Dims offset = plan::in_order(logical, wavefront.order);
      for (int row = 0; row < loop.rows; ++row, ++offset[std::max(wavefront.y(), 0)]) {
        rows.emplace(read.field, read.component, offset.sub(0, wavefront.x()));
        if (meets_border && loads.emplace(read.field, read.component, offset).second)
          found.instructions +=
              std::abs(logical[x]) == 1 ? kInstructionsPerBorderCell : kInstructionsPerBorderVector;
      }
    }
  }
  found.rows = std::ssize(rows) + std::ssize(loop.stores) * loop.rows;
  return found;
}

}  // namespace

bool meets_borders(const plan::Request& request, const Wavefront::Loop& loop) {
  const passes::Stage& stage = request.staged.stages[loop.stage];
  const analysis::Box& box = request.problem.cells[stage.assignment].box;
  return std::ranges::any_of(stage.reads, [&](const analysis::Read& read) {
    const plan::ArrayForm& form = request.problem.arrays[read.field];
    for (int axis = 0; axis < stage.rank && !request.is_off_grid(read.field); ++axis) {
      if (analysis::has_border(request.field(read.field).borders[axis]) &&
          (box.low[axis] + read.low[axis] < form.origin[axis] ||
           box.high[axis] + read.high[axis] > form.origin[axis] + form.shape[axis]))
        return true;
    }
    return false;
  });
}

void choose_borders(const plan::Request& request, const plan::Machine& machine, Wavefront& wavefront) {
  if (masks_of(request) == Masks::none || request.problem.standalone || wavefront.products ||
      wavefront.lanes > 64)
    return;
  for (Wavefront::Loop& loop : wavefront.loops) {
    const passes::Stage& stage = request.staged.stages[loop.stage];
    const plan::CellsForm& cells = request.problem.cells[stage.assignment];
    const std::vector<ir::NodeRef> values = stage.values();
    if (cells.listed || loop.interleaves || loop.bounds_strips || !meets_borders(request, loop) ||
        is_rolled(values))
      continue;
    const Crossings crossings = crossings_of(request, machine, wavefront, loop);
    if (!crossings.possible) continue;
    const analysis::Work work = analysis::work_of(values);
    const std::int64_t registers = plan::ceil_div(work.widest * wavefront.lanes, machine.vector_bytes);
    const std::int64_t vectors = plan::ceil_div(
        cells.box.count(static_cast<int>(wavefront.order.back())) * loop.step, wavefront.lanes);
    const std::int64_t point = work.instructions * loop.rows * registers;
    // What a row takes more, with masks in all its vectors and with buffers at its ends. Under masks, a load
    // cannot keep to whole cache lines.
    const std::int64_t in_all =
        (crossings.instructions + (loop.shuffles ? work.loads : 0)) * registers * vectors;
    const std::int64_t buffered = 2 * crossings.rows * kInstructionsPerBufferedRow;
    // A single step's code must not depend on the rows' length, so that one kernel serves all sizes.
    const std::int64_t saved = request.problem.many_steps ? std::min(in_all, buffered) : in_all;
    loop.peels = point <= kMostCopiedInstructions &&
                 static_cast<double>(saved) > kWorthACopy * static_cast<double>(point * vectors);
    loop.crosses = loop.peels || in_all <= buffered;
    loop.shuffles = loop.shuffles && (loop.peels || !loop.crosses);
  }
}

}  // namespace stencilc::backends::cpu
