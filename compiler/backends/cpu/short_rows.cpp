// Before:  each row of a small block is set up on its own, and ends in a vector that is partly wasted.
// After:   the rows of a plane are one long row, whose ghost cells are computed but not stored.
#include "analysis/cost.hpp"
#include "backends/cpu/cpu.hpp"
#include "ir/walk.hpp"

namespace stencilc::backends::cpu {
namespace {

using plan::Wavefront;

/// The instructions that start a row, and those that find the mask of a vector in joined rows.
constexpr std::int64_t kInstructionsPerRow = 32;
constexpr std::int64_t kInstructionsPerMask = 4;
/// A stencil with more loads gains more from several rows that share them.
constexpr std::int64_t kMostLoadsOfOneRow = 16;

/// Whether a stage computes the same at any cell of a plane, from arrays that all have these strides.
bool is_joinable(const plan::Request& request, const plan::Buffers& buffers, const Wavefront& wavefront,
                 const Wavefront::Loop& loop, const Dims& strides) {
  const passes::Stage& stage = request.staged.stages[loop.stage];
  const int x = static_cast<int>(wavefront.order.back());
  const int y = static_cast<int>(wavefront.order[wavefront.y()]);
  const auto suits = [&](int slot, int component) {
    const int field = buffers.slots[slot].field;
    return !request.is_off_grid(field) && !request.field(field).decl->fold &&
           !wavefront.rings.contains({slot, component}) &&
           std::ranges::all_of(buffers.forms_of(slot), [&](const plan::ArrayForm* form) {
             return form->strides.sub(0, stage.rank) == strides && strides[x] == 1;
           });
  };
  const auto counts_cells = [&](const ir::NodeRef& node) {
    return node->op == ir::Op::index && (node->axis == x || node->axis == y);
  };
  const std::vector<ir::NodeRef> values = stage.values();
  return std::ranges::all_of(stage.reads,
                             [&](const analysis::Read& read) {
                               return suits(buffers.slot_of(read.field, read.version), read.component);
                             }) &&
         std::ranges::all_of(loop.stores,
                             [&](const passes::Store& store) {
                               return suits(buffers.destination[store.field], store.component);
                             }) &&
         !stage.pushes() && !is_rolled(values) && std::ranges::none_of(ir::post_order(values), counts_cells);
}

}  // namespace

bool has_short_rows(const plan::Request& request, const Wavefront& wavefront, const Wavefront::Loop& loop,
                    int element) {
  const plan::CellsForm& cells = request.problem.cells[request.staged.stages[loop.stage].assignment];
  return !request.problem.any_size && wavefront.y() >= 0 && cells.dense() &&
         cells.box.count(static_cast<int>(wavefront.order.back())) * element < kShortRowBytes;
}

bool gains_by_joining(const plan::Request& request, const plan::Buffers& buffers, const Wavefront& wavefront,
                      const Wavefront::Loop& loop) {
  if (masks_of(request) != Masks::all || request.problem.standalone || loop.stores.empty() ||
      loop.period > 1 || request.schedule.rows > 1 || (wavefront.lanes != 8 && wavefront.lanes != 16) ||
      meets_borders(request, loop))
    return false;
  const passes::Stage& stage = request.staged.stages[loop.stage];
  const int field = loop.stores.front().field;
  if (!has_short_rows(request, wavefront, loop, std::max(size_of(request.options(field).type), 4)) ||
      request.field(field).decl->fold || request.is_off_grid(field))
    return false;
  const std::int64_t width =
      request.problem.cells[stage.assignment].box.count(static_cast<int>(wavefront.order.back()));
  const Dims strides = buffers.slots[buffers.destination[field]].form.strides.sub(0, stage.rank);
  const std::int64_t pitch = strides[static_cast<int>(wavefront.order[wavefront.y()])];
  if (width < wavefront.lanes || pitch < width || pitch > width + wavefront.lanes ||
      !is_joinable(request, buffers, wavefront, loop, strides))
    return false;
  const analysis::Work work = analysis::work_of(stage.values());
  if (loop.rows > 1 && work.loads > kMostLoadsOfOneRow) return false;
  const std::int64_t vector = work.instructions + work.loads;
  // Apart, the rows' loads straddle cache lines, and so count twice.
  const std::int64_t apart =
      plan::ceil_div(width, wavefront.lanes) * (vector + work.loads) + kInstructionsPerRow;
  return work.instructions <= kMostCopiedInstructions &&
         pitch * (vector + kInstructionsPerMask) < apart * wavefront.lanes;
}

}  // namespace stencilc::backends::cpu
