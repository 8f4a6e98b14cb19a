// A load that straddles two cache lines takes several times as long as one that does not, and where a
// register is a whole line, nearly every load of a neighbour would. So a loop may load whole lines and
// shuffle them.
#include <set>

#include "analysis/cost.hpp"
#include "backends/cpu/cpu.hpp"

namespace stencilc::backends::cpu {
namespace {

using plan::Wavefront;

/// Rows of different arrays stay in step if their strides agree modulo this many cells.
constexpr std::int64_t kPeriod = 16;
/// The instructions that could run in the time of a load that straddles, beside its shuffle. In 3D most
/// rows come from the second cache, where it waits for both its lines.
constexpr std::int64_t kInstructionsPerSplit = 4;
constexpr std::int64_t kInstructionsPerFarSplit = 12;
/// There, several rows leave few registers for the lines.
constexpr std::int64_t kInstructionsPerCrowdedSplit = 3;
/// Masked ends take as long as so many instructions, and again for each row that is written.
constexpr std::int64_t kInstructionsPerMaskedRow = 40;
/// With this many loads from one row, shuffles pay even if the row is not where it was expected.
constexpr std::int64_t kWideLine = 4;
/// A gap that is shorter than a page shares its pages with cells.
constexpr std::int64_t kPageBytes = 4096;

/// Whether all addresses from a component's first cell to its last can be read.
bool is_solid(const plan::ArrayForm& form, const Dims& order, int bytes) {
  std::int64_t span = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    const int axis = static_cast<int>(order[i]);
    const std::int64_t gap = form.strides[axis] - span;
    if (gap < 0 || gap * bytes >= (i + 1 == order.size() ? 1 : kPageBytes)) return false;
    span += (form.shape[axis] - 1) * form.strides[axis];
  }
  return true;
}

std::int64_t component_offset(const plan::Request& request, const plan::Slot& slot, int component) {
  const FieldOptions& options = request.options(slot.field);
  const Dims index = unravel(component, options.components);
  std::int64_t offset = 0;
  for (int axis = 0; axis < index.size(); ++axis)
    offset += index[axis] * slot.form.strides[options.rank + axis];
  return offset;
}

const passes::Store* first_stored(const plan::Request& request, const Wavefront::Loop& loop) {
  const auto found = std::ranges::find_if(
      loop.stores, [&](const passes::Store& store) { return !request.field(store.field).decl->fold; });
  return found == loop.stores.end() ? nullptr : &*found;
}

bool may_overread(const plan::Request& request, const plan::Buffers& buffers, const Wavefront& wavefront,
                  const Wavefront::Loop& loop) {
  return std::ranges::all_of(request.staged.stages[loop.stage].reads, [&](const analysis::Read& read) {
    if (request.field(read.field).decl->view || (loop.bounds_strips && request.is_strip(read.field)))
      return true;
    return std::ranges::all_of(buffers.forms_of(read.field), [&](const plan::ArrayForm* form) {
      return is_solid(*form, wavefront.order, size_of(request.options(read.field).type));
    });
  });
}

/// The loads of a group of rows that shuffles would take the place of.
std::int64_t split_loads(const plan::Request& request, const plan::Buffers& buffers,
                         const Wavefront& wavefront, int number) {
  const Wavefront::Loop& loop = wavefront.loops[number];
  std::map<std::tuple<int, int, Dims>, std::set<std::int64_t>> lines;
  for (const analysis::Read& read : request.staged.stages[loop.stage].reads) {
    for (const Dims& logical : read.offsets) {
      Dims offset = plan::in_order(logical, wavefront.order);
      const std::int64_t x = std::exchange(offset[wavefront.x()], 0);
      for (int row = 0; row < loop.rows; ++row, ++offset[std::max(wavefront.y(), 0)])
        lines[{buffers.slot_of(read.field, read.version), read.component, offset}].insert(x);
    }
  }
  std::int64_t count = 0;
  for (const auto& [line, taps] : lines) {
    const auto& [slot, component, offset] = line;
    const std::optional<int> phase = phase_of(request, buffers, wavefront, number,
                                              {slot, component, offset, *taps.rbegin() - *taps.begin() + 1});
    const int cells = kLineBytes / size_of(request.options(buffers.slots[slot].field).type);
    for (const std::int64_t x : taps) count += phase && (*phase + x) % cells != 0 ? 1 : 0;
  }
  return count;
}

}  // namespace

std::optional<int> phase_of(const plan::Request& request, const plan::Buffers& buffers,
                            const Wavefront& wavefront, int number, const ReadRow& row) {
  const Wavefront::Loop& loop = wavefront.loops[number];
  if (!loop.shuffles) return std::nullopt;
  const auto nest = std::ranges::lower_bound(wavefront.nests, number, {}, &Wavefront::Nest::last_loop);
  const passes::Store* const leader = first_stored(request, wavefront.loops[nest->last_loop]);
  const passes::Store* const own_leader = first_stored(request, loop);
  const plan::Slot& slot = buffers.slots[row.slot];
  const int bytes = size_of(request.options(slot.field).type);
  if (leader == nullptr || own_leader == nullptr || request.is_off_grid(slot.field) ||
      request.is_off_grid(leader->field) || bytes < 4 || wavefront.lanes * bytes < kLineBytes ||
      bytes != size_of(request.options(own_leader->field).type))
    return std::nullopt;
  // A ring's rows are aligned as those of the array that its nest writes.
  const plan::Slot& written = buffers.slots[buffers.destination[leader->field]];
  const bool in_ring = wavefront.rings.contains({row.slot, row.component});
  const std::int64_t cells = kLineBytes / bytes;
  std::int64_t phase = in_ring ? 0
                               : component_offset(request, slot, row.component) -
                                     component_offset(request, written, leader->component);
  bool by_strides = !in_ring && (row.component != 0 || leader->component != 0) &&
                    (row.component != leader->component || slot.field != written.field);
  for (int i = 0; i < wavefront.x(); ++i) {
    const int axis = static_cast<int>(wavefront.order[i]);
    if (!in_ring && (slot.form.strides[axis] - written.form.strides[axis]) % cells != 0) return std::nullopt;
    phase += row.offset[i] * written.form.strides[axis];
    by_strides = by_strides || row.offset[i] != 0;
  }
  // Only a time loop is worth compiling again for other strides.
  if (!by_strides || request.problem.many_steps) return static_cast<int>(phase & (cells - 1));
  return row.width >= kWideLine ? std::optional(0) : std::nullopt;
}

void choose_alignment(const plan::Request& request, const plan::Machine& machine,
                      const plan::Buffers& buffers, Wavefront& wavefront) {
  if (masks_of(request) != Masks::all || request.problem.standalone || wavefront.lanes > 64) return;
  for (int number = 0; number < std::ssize(wavefront.loops); ++number) {
    Wavefront::Loop& loop = wavefront.loops[number];
    const passes::Stage& stage = request.staged.stages[loop.stage];
    const plan::CellsForm& cells = request.problem.cells[stage.assignment];
    if (cells.listed || loop.interleaves || !may_overread(request, buffers, wavefront, loop)) continue;
    if (gains_by_joining(request, buffers, wavefront, loop)) {
      loop.joins_rows = loop.masked = true;
      loop.fixed_strides = false;
      loop.rows = 1;
      continue;
    }
    const std::int64_t width = cells.box.count(static_cast<int>(wavefront.order.back())) * loop.step;
    const std::vector<ir::NodeRef> values = stage.values();
    // The cores that have a fast last cache also take such a load in halves, of which only one straddles.
    loop.shuffles = request.target.slow_l3 && request.staged.uniform && width >= 2 * wavefront.lanes &&
                    !is_rolled(values);
    const std::int64_t splits = split_loads(request, buffers, wavefront, number);
    const std::int64_t worth = stage.rank < 3   ? kInstructionsPerSplit
                               : loop.rows == 1 ? kInstructionsPerFarSplit
                                                : kInstructionsPerCrowdedSplit;
    // Most cells skip the terms of strips.
    const std::int64_t instructions = analysis::work_of(values).instructions / (loop.bounds_strips ? 2 : 1);
    loop.shuffles = splits * worth > instructions * loop.rows &&
                    splits * worth * width >=
                        kInstructionsPerMaskedRow * (1 + std::ssize(values) * loop.rows) * wavefront.lanes;
    // Vectors that overlap would take many outputs through the stack, or store their ends cell by cell.
    const bool crowded = 4 * std::ssize(loop.stores) > machine.registers && loop.rows == 1;
    loop.masked = loop.shuffles || width < wavefront.lanes || crowded;
    loop.realigns =
        crowded && !loop.in_place && std::ranges::all_of(loop.stores, [&](const passes::Store& store) {
          const int bytes = size_of(request.options(store.field).type);
          return request.field(store.field).decl->fold ||
                 (bytes >= 4 && bytes * wavefront.lanes == kLineBytes);
        });
  }
}

void match_strides(const plan::Request& request, plan::Buffers& buffers) {
  for (plan::Slot& slot : buffers.slots) {
    const int model = slot.owned ? plan::model_of(request.staged.program, buffers, slot) : -1;
    if (model < 0 || request.is_off_grid(slot.field) || request.is_off_grid(model) ||
        request.problem.standalone || slot.form.shape.product() == 0)
      continue;
    const plan::ArrayForm& other = buffers.slots[model].form;
    const int rank = request.options(slot.field).rank;
    const Dims order = loop_order(request, rank);
    const int x = static_cast<int>(order.back());
    if (other.strides[x] != 1 || slot.form.shape[x] < 8 * kPeriod || !is_solid(slot.form, order, 1) ||
        (slot.form.shape == other.shape && slot.form.strides == other.strides))
      continue;
    std::int64_t span = slot.form.shape[x];
    const auto place = [&](int axis, std::int64_t like) {
      slot.form.strides[axis] = span + ((like - span) & (kPeriod - 1));
      span = slot.form.strides[axis] * slot.form.shape[axis];
    };
    for (int i = rank - 2; i >= 0; --i)
      place(static_cast<int>(order[i]), other.strides[static_cast<int>(order[i])]);
    for (int axis = slot.form.shape.size() - 1; axis >= rank; --axis)
      place(axis, model == slot.field ? other.strides[axis] : 0);
  }
}

}  // namespace stencilc::backends::cpu
