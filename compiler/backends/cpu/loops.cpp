// Turns nests into loops, and chooses what each holds in registers.
#include <set>

#include "analysis/bounds.hpp"
#include "backends/cpu/cpu.hpp"
#include "ir/walk.hpp"
#include "plan/rolled.hpp"

namespace stencilc::backends::cpu {
namespace {

using plan::Wavefront;

/// Up to this step, computing all cells of a row costs less than picking out the region's.
constexpr std::int64_t kLongestMaskedStep = 8;

constexpr double kMinorShare = 0.2;
/// Short rows are computed several at a time if that saves this share of the loads.
constexpr double kWorthSharing = 0.25;
constexpr int kShortRowsTogether = 4;
/// Sorting a cell's components takes the square of their number.
constexpr std::int64_t kMostInterleaved = 32;

constexpr std::size_t kPointerRegisters = 11;
constexpr std::int64_t kCellsWorthOwnCode = 1 << 20;

struct Shape {
  int lanes = 1;
  int rows = 1;
};

/// A reduction widens its values only to add them, so those do not stay in registers.
std::vector<ir::NodeRef> live_values(const plan::Request& request, const Wavefront::Loop& loop) {
  std::vector<ir::NodeRef> values;
  for (const passes::Store& store : loop.stores) {
    const bool widened = request.field(store.field).decl->fold && store.value->op == ir::Op::cast;
    values.push_back(widened ? store.value->args[0] : store.value);
  }
  return values;
}

/// The share of a stage's loads that goes when so many neighbouring rows are computed together.
double shared_loads(const passes::Stage& stage, int axis, int rows) {
  std::set<std::tuple<int, int, Dims>> together;
  std::size_t apart = 0;
  for (const analysis::Read& read : stage.reads) {
    for (Dims offset : read.offsets) {
      for (int row = 0; row < rows; ++row, ++offset[axis], ++apart)
        together.emplace(read.field, read.component, offset);
    }
  }
  return apart == 0 ? 0 : 1 - static_cast<double>(together.size()) / static_cast<double>(apart);
}

Shape choose_shape(const plan::Request& request, const plan::Machine& machine, const Wavefront& wavefront,
                   const Wavefront::Loop& loop) {
  const passes::Stage& stage = request.staged.stages[loop.stage];
  const std::vector<ir::NodeRef> values = live_values(request, loop);
  const analysis::Work work = analysis::work_of(values);
  const bool rolled = is_rolled(values);
  const int row_axis = std::max(wavefront.x() - 1, 0);
  const int along_rows = static_cast<int>(wavefront.order[row_axis]);
  int element = 1;
  bool shares_rows = false;
  std::int64_t streams = 0;
  for (const analysis::Read& read : stage.reads) {
    // A view's row stays in the first cache, and most cells are far from any strip.
    streams += request.is_off_grid(read.field) ? 0 : 1;
    if (request.field(read.field).decl->varies_along(static_cast<int>(wavefront.order.back())))
      element = std::max(element, size_of(unpacked_type(request.options(read.field).type)));
    shares_rows = shares_rows || read.low[along_rows] != read.high[along_rows];
  }
  for (const ir::NodeRef& value : values)
    element = std::max(element, size_of(value->field ? value->typed() : Type::u8));
  for (const passes::Store& store : loop.stores) {
    if (!request.field(store.field).decl->fold)
      element = std::max(element, size_of(request.options(store.field).type));
  }

  // A whole cache line at a time suits streaming stores and halves the loads of pointers, unless so many
  // values are live that they spill.
  const int native = machine.vector_bytes;
  streams = std::max<std::int64_t>(streams, 1);
  const bool crowded =
      4 * std::ssize(values) > machine.registers ||
      (!rolled && values.size() > 1 && work.instructions > std::int64_t{8} * machine.registers);
  const int bytes = rolled    ? 2 * native
                    : crowded ? native
                              : std::max(native, std::min(kLineBytes, 2 * native));
  Shape shape{std::max(1, std::min(bytes / element, 2 * bytes / work.widest)), 1};
  // Rows in registers pay where loads, not memory, are the limit, and neighbouring rows share them.
  if (stage.rank > 1 && 2 * (streams + std::ssize(values)) <= machine.registers &&
      (rolled || ((shares_rows || wavefront.rings_hold_fronts) && work.loads > 16 * streams)))
    shape.rows = work.instructions <= 64 || rolled ? 4 : work.instructions <= 256 ? 2 : 1;
  // Eight chains of sums keep the multipliers busy. Laid along the row, they open few streams. But the loops
  // of a nest have one width between them, so there the chains are rows.
  const plan::CellsForm& cells = request.problem.cells[stage.assignment];
  const std::int64_t width = cells.box.count(static_cast<int>(wavefront.order.back()));
  if (shape.rows > 1 && !rolled && wavefront.rings_hold_fronts) {
    shape.rows *= shape.lanes * element > native ? 1 : 2;
  } else if (shape.rows > 1 && !rolled && width * element >= std::int64_t{32} * native) {
    shape = {4 * native / std::max(element, work.widest), 2};
  }
  // Between steps, rows come from the second cache. Vectors of a whole line wait for it, unless rows share
  // loads.
  if (native == kLineBytes && request.problem.many_steps && stage.rank == 2 && shape.rows == 1 &&
      shares_rows && 4 * (streams + std::ssize(values)) <= machine.registers &&
      work.instructions <= machine.registers && width * element >= std::int64_t{32} * native)
    shape = {2 * native / std::max(element, work.widest), 2};
  if (shape.rows == 1 && has_short_rows(request, wavefront, loop, element) && !loop.in_place &&
      kShortRowsTogether * (streams + std::ssize(values)) <= machine.registers / 2 &&
      work.instructions <= machine.registers &&
      shared_loads(stage, along_rows, kShortRowsTogether) >= kWorthSharing &&
      cells.box.count(along_rows) >= kShortRowsTogether)
    shape.rows = kShortRowsTogether;
  // A row that is shorter than a vector goes through buffers.
  if (!request.problem.any_size && !cells.listed && width < shape.lanes && width * element >= native)
    shape.lanes = native / element;

  if (loop.bounds_strips) shape.rows = 1;
  if (loop.interleaves) shape.lanes = std::min(shape.lanes, std::max(native / element, 1));

  if (request.schedule.lanes != 0) shape.lanes = request.schedule.lanes;
  if (request.schedule.rows != 0) shape.rows = request.schedule.rows;
  if (wavefront.y() < 0 || !cells.dense() || wavefront.products || loop.interleaves) shape.rows = 1;
  return shape;
}

Wavefront::Loop make_loop(const plan::Request& request, const plan::Buffers& buffers, const Dims& order,
                          int stage, const analysis::Margin& need) {
  const passes::Stage& own = request.staged.stages[stage];
  Wavefront::Loop loop{.stage = stage,
                       .need = {plan::in_order(need.low, order), plan::in_order(need.high, order)}};
  for (const passes::Store& store : own.stores) {
    const int slot = buffers.destination[store.field];
    if (slot < 0) continue;
    loop.stores.push_back(store);
    loop.in_place = loop.in_place || std::ranges::any_of(own.reads, [&](const analysis::Read& read) {
                      return buffers.slot_of(read.field, read.version) == slot;
                    });
  }
  const auto reads_strip = [&](const analysis::Read& read) { return request.is_strip(read.field); };
  const auto has_gaps = [&](const analysis::Read& read) {
    return reads_strip(read) &&
           std::ranges::any_of(buffers.forms_of(read.field), [&](const plan::ArrayForm* form) {
             return form->strides[static_cast<int>(order.back())] != 1;
           });
  };
  // Their masks count cells in 32 bits.
  const auto is_near = [&](const analysis::Read& read) {
    const int x = static_cast<int>(order.back());
    const plan::ArrayForm& form = request.problem.arrays[read.field];
    const analysis::Box& box = request.problem.cells[own.assignment].box;
    return std::max({form.origin[x] + form.shape[x], -box.low[x], box.high[x], -read.low[x], read.high[x]}) <
           1 << 28;
  };
  loop.bounds_strips = std::ranges::all_of(own.reads, is_near) &&
                       std::ranges::any_of(own.reads, reads_strip) &&
                       std::ranges::none_of(own.reads, has_gaps) && !is_rolled(own.values());
  const plan::CellsForm& cells = request.problem.cells[own.assignment];
  loop.thin = own.rank > 1 && !cells.listed && !request.problem.any_size &&
              std::ranges::any_of(own.reads, [&](const analysis::Read& read) {
                const int x = static_cast<int>(order.back());
                const std::int64_t width = cells.box.high[x] - cells.box.low[x];
                return width * size_of(request.options(read.field).type) <= 2 * kLineBytes &&
                       4 * width < request.problem.arrays[read.field].shape[x];
              });
  // The region itself, not its cells: an empty one has lost its steps, and emitted code serves other sizes.
  if (const Region* region = request.staged.regions.footprints[own.assignment].domain.region.get();
      region != nullptr && !region->cells) {
    const std::int64_t step = region->slices[order.back()].step;
    loop.step = step <= kLongestMaskedStep ? static_cast<int>(step) : 1;
    loop.period = region->parity && loop.step % 2 == 1 ? 2 * loop.step : loop.step;
  }
  loop.in_place = loop.in_place || loop.period > 1;
  return loop;
}

bool uses_table(const plan::Request& request, const passes::Stage& stage) {
  const auto is_table = [&](int field) {
    const std::optional<ir::ArrayView>& view = request.field(field).decl->view;
    return view && view->find(ir::ArrayView::Axis::Kind::entry) >= 0;
  };
  return std::ranges::any_of(stage.reads, is_table, &analysis::Read::field) ||
         std::ranges::any_of(stage.stores, is_table, &passes::Store::field);
}

/// Each row that a loop touches takes a pointer, and those that get no register are loaded again for each
/// vector. Constant strides cure that, but tie the code to one shape, so they are for long runs on large
/// arrays, or with a depth that was asked for.
bool gains_by_fixed_strides(const plan::Request& request, const plan::Buffers& buffers,
                            const Wavefront& wavefront, const Wavefront::Loop& loop) {
  const passes::Stage& stage = request.staged.stages[loop.stage];
  if (!request.problem.many_steps || stage.rank < 3 || request.problem.cells[stage.assignment].listed ||
      (request.schedule.depth <= 1 &&
       request.problem.cells[stage.assignment].box.cells() < kCellsWorthOwnCode))
    return false;
  std::set<std::tuple<int, int, Dims>> rows;
  std::set<int> slots;
  for (const analysis::Read& read : stage.reads) {
    slots.insert(read.field);
    for (Dims offset : read.offsets) {
      offset[static_cast<int>(wavefront.order.back())] = 0;
      rows.emplace(read.field, read.component, offset);
    }
  }
  for (const passes::Store& store : loop.stores) slots.insert(buffers.destination[store.field]);
  const auto keeps_strides = [&](int slot) {
    return std::ranges::all_of(buffers.forms_of(slot), [&](const plan::ArrayForm* form) {
      return form->strides == buffers.slots[slot].form.strides;
    });
  };
  // A rolled sum looks its rows up in a table.
  return rows.size() + loop.stores.size() > kPointerRegisters && std::ranges::all_of(slots, keeps_strides) &&
         !is_rolled(stage.values());
}

/// The slots with their components last that all the loops can take as whole cells.
std::set<int> find_interleaved(const plan::Request& request, const plan::Buffers& buffers,
                               const Wavefront& wavefront) {
  std::set<int> slots;
  for (int slot = 0; slot < std::ssize(buffers.slots) && !request.problem.standalone; ++slot) {
    const int field = buffers.slots[slot].field;
    const FieldOptions& options = request.options(field);
    const std::int64_t count = options.components.product();
    const auto is_last = [&](const plan::ArrayForm* form) {
      return form->strides[static_cast<int>(wavefront.order.back())] == count &&
             form->strides.sub(options.rank, form->strides.size()) == dense_strides(options.components);
    };
    const auto allows = [&](const Wavefront::Loop& loop) {
      const passes::Stage& stage = request.staged.stages[loop.stage];
      const auto stored = std::ranges::count_if(
          loop.stores, [&](const passes::Store& store) { return buffers.destination[store.field] == slot; });
      return loop.by_cells || ((stored == 0 || (stored == count && loop.period == 1 && !stage.pushes())) &&
                               !is_rolled(stage.values()));
    };
    if (count > 1 && count <= kMostInterleaved && options.rank == wavefront.order.size() && !options.temp &&
        !request.is_off_grid(field) && std::ranges::all_of(buffers.forms_of(slot), is_last) &&
        std::ranges::all_of(wavefront.loops, allows))
      slots.insert(slot);
  }
  return slots;
}

/// A ring holds the planes from the one that is being filled back to the oldest that is still read.
void size_rings(const plan::Request& request, const Wavefront::Nest& nest, Wavefront& wavefront) {
  const int z = wavefront.z();
  std::map<std::pair<int, int>, std::int64_t> lead;
  for (int n = nest.first_loop; n <= nest.last_loop; ++n) {
    const Wavefront::Loop& loop = wavefront.loops[n];
    const passes::Stage& stage = request.staged.stages[loop.stage];
    for (const analysis::Read& read : stage.reads) {
      const auto filled = lead.find({read.field, read.component});
      if (filled == lead.end() || stage.rank == 1 || wavefront.rings_hold_fronts) continue;
      const analysis::Margin reach =
          with_mirrors(reach_of(read, analysis::Margin::none(stage.rank)), request.field(read.field));
      const std::int64_t oldest = loop.need.high[z] - reach.low[static_cast<int>(wavefront.order[z])];
      int& planes = wavefront.rings.at(filled->first);
      planes = std::max(planes, static_cast<int>(filled->second - oldest + 1));
    }
    for (const passes::Store& store : n < nest.last_loop ? loop.stores : std::vector<passes::Store>()) {
      lead[{store.field, store.component}] = loop.need.high[z];
      wavefront.rings[{store.field, store.component}] = 1;
    }
  }
}

}  // namespace

bool is_rolled(const std::vector<ir::NodeRef>& values) {
  return std::ranges::any_of(ir::post_order(values),
                             [](const auto& node) { return plan::roll(*node).has_value(); });
}

double cells_of(const plan::Request& request, const passes::Stage& stage) {
  const plan::CellsForm& cells = request.problem.cells[stage.assignment];
  return static_cast<double>(cells.listed.value_or(cells.box.cells())) /
         static_cast<double>(request.staged.program.assignments[stage.assignment].period);
}

Wavefront make_loops(const plan::Request& request, const plan::Machine& machine, const plan::Buffers& buffers,
                     std::span<const plan::Nest> nests, const Outline& outline) {
  const int rank = nests[0].whole.rank;
  const Dims zeros = Dims::filled(rank, 0);
  Wavefront wavefront{.order = loop_order(request, rank),
                      .rings_hold_fronts = outline.rings_hold_fronts,
                      .written_back = outline.written_back,
                      .step_lag = zeros,
                      .step_rise = zeros,
                      .wraps = zeros,
                      .seam_margin = zeros};
  double most_cells = 0;
  for (const plan::Nest& nest : nests) {
    const int first = static_cast<int>(wavefront.loops.size());
    for (int stage = nest.first; stage <= nest.last; ++stage)
      wavefront.loops.push_back(
          make_loop(request, buffers, wavefront.order, stage, nest.needs[stage - nest.first]));
    size_rings(
        request,
        wavefront.nests.emplace_back(Wavefront::Nest{first, first + nest.last - nest.first, zeros, zeros}),
        wavefront);
    const bool listed = request.problem.cells[nest.whole.assignment].listed.has_value();
    wavefront.listed = listed && !outline.skewed;
    wavefront.loops.back().by_cells = listed && (outline.skewed || uses_table(request, nest.whole));
    most_cells = std::max(most_cells, cells_of(request, nest.whole));
    for (const passes::Store& store : nest.whole.stores) {
      const std::optional<Fold> fold = request.field(store.field).decl->fold;
      wavefront.folds = wavefront.folds || fold;
      wavefront.products = wavefront.products || fold == Fold::product;
    }
  }
  for (const passes::Store& store : wavefront.loops.back().stores) {
    if (outline.written_back.contains(store.field))
      wavefront.rings[{buffers.destination[store.field], store.component}] = 1;
  }
  wavefront.interleaved = find_interleaved(request, buffers, wavefront);
  wavefront.lanes = INT32_MAX;
  for (Wavefront::Loop& loop : wavefront.loops) {
    const auto is_interleaved = [&](int slot) { return wavefront.interleaved.contains(slot); };
    loop.interleaves = !loop.by_cells && (std::ranges::any_of(request.staged.stages[loop.stage].reads,
                                                              [&](const analysis::Read& read) {
                                                                return is_interleaved(buffers.slot_of(
                                                                    read.field, read.version));
                                                              }) ||
                                          std::ranges::any_of(loop.stores, [&](const passes::Store& store) {
                                            return is_interleaved(buffers.destination[store.field]);
                                          }));
    if (loop.interleaves)
      std::ranges::sort(loop.stores, {},
                        [](const passes::Store& store) { return std::pair(store.field, store.component); });
    const Shape shape = choose_shape(request, machine, wavefront, loop);
    // A stage on few cells, such as a wall, a strip or a list, has no say in the width of the vectors.
    if (cells_of(request, request.staged.stages[loop.stage]) >= kMinorShare * most_cells)
      wavefront.lanes = std::min(wavefront.lanes, shape.lanes);
    loop.rows = shape.rows;
    loop.fixed_strides = gains_by_fixed_strides(request, buffers, wavefront, loop);
  }
  choose_alignment(request, machine, buffers, wavefront);
  choose_borders(request, machine, wavefront);
  return wavefront;
}

}  // namespace stencilc::backends::cpu
