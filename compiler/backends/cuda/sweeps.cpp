// Shapes a GPU's sweep: the cells of a thread, the threads of a block, and what the code may assume.
#include <bit>
#include <set>

#include "backends/cuda/cuda.hpp"
#include "ir/walk.hpp"
#include "plan/indexing.hpp"
#include "plan/rolled.hpp"

namespace stencilc::backends::cuda {
namespace {

using plan::ArrayForm;
using plan::Buffers;
using plan::Request;
using plan::RolledSum;
using plan::Sweep;

constexpr std::int64_t kThreadsOfCore = 2048;
/// A view or a strip with at most this share of the cells has no say in a sweep's shape.
constexpr double kSmallShare = 0.5;
/// The share of its turns that a scheduler can fill.
constexpr double kIssueShare = 0.8;
/// With more outputs than this, as in a lattice rule, the memory's rate depends on how their rows are cut.
constexpr std::size_t kFewOutputs = 8;

struct SweepFacts {
  analysis::Work work;
  /// The region's counts, and how far the reads spread, along each axis.
  Dims counts;
  Dims spread;
  /// The bytes of the widest element in memory.
  int element = 1;
  /// Distinct components that are read.
  int streams = 0;
  /// Those that are read and written, for one cell.
  double bytes = 0;
  /// An array has two components side by side, which go in one word.
  bool pairs = false;
  /// What the gaps between cells along x add to the time, in bytes.
  double gap_bytes = 0;
  /// A loop of kernels that cannot fill the GPU. Each takes as long as one of its threads.
  bool small = false;
  bool rolled = false;
  /// It reads strips that it lies mostly outside of.
  bool strips = false;
  /// A rolled sum moves along the fastest axis from turn to turn.
  bool rolls_along_x = false;
  /// It has many outputs, and a warp cannot start at a sector in all their rows.
  bool ragged = false;
};

/// Fills in the first part of `sweep`.
SweepFacts start_sweep(const Request& request, const Buffers& buffers, const passes::Stage& stage,
                       Sweep& sweep) {
  sweep.assignment = stage.assignment;
  sweep.order = loop_order(request, stage.rank);
  sweep.cells = request.problem.cells[stage.assignment];
  SweepFacts facts;
  std::set<int> slots;
  std::vector<ir::NodeRef> values;
  const auto add_bytes = [&](int slot, double share) {
    const int size = size_of(request.options(buffers.slots[slot].field).type);
    facts.bytes += share * size;
    facts.pairs =
        facts.pairs || pack_of_pairs(request, buffers, slot, static_cast<int>(sweep.order.back())) > 0;
    facts.gap_bytes +=
        share * size * gap_cost(buffers.slots[slot].form.strides[static_cast<int>(sweep.order.back())], size);
  };
  for (const passes::Store& store : stage.stores) {
    if (buffers.destination[store.field] < 0) continue;
    sweep.stores.push_back(store);
    // What a reduction widens for its sum does not stay in registers.
    const bool folds = request.field(store.field).decl->fold.has_value();
    sweep.folds = sweep.folds || folds;
    values.push_back(folds && store.value->op == ir::Op::cast ? store.value->args[0] : store.value);
    slots.insert(buffers.destination[store.field]);
    if (!folds) add_bytes(buffers.destination[store.field], 1);
  }
  facts.work = analysis::work_of(values);

  analysis::Margin reach = analysis::Margin::none(stage.rank);
  std::set<std::pair<int, int>> streams;
  for (const analysis::Read& read : stage.reads) {
    slots.insert(read.field);
    const double share = array_share(request, read.field, static_cast<double>(sweep.cells.box.cells()));
    if (streams.emplace(read.field, read.component).second) {
      add_bytes(read.field, share);
      facts.streams += share > kSmallShare ? 1 : 0;
    }
    facts.strips = facts.strips || (share <= kSmallShare && request.is_strip(read.field));
    if (share <= kSmallShare) continue;
    reach.include(read.low);
    reach.include(read.high);
  }
  for (const std::int64_t entry : sweep.order) {
    const int axis = static_cast<int>(entry);
    facts.counts.push_back(sweep.cells.box.count(axis));
    facts.spread.push_back(reach.low[axis] + reach.high[axis]);
  }
  sweep.slots.assign(slots.begin(), slots.end());
  for (const int slot : slots) {
    if (request.field(buffers.slots[slot].field).decl->fold) continue;
    if (!request.is_off_grid(buffers.slots[slot].field)) sweep.array_slots.push_back(slot);
    if (request.field(buffers.slots[slot].field).decl->varies_along(static_cast<int>(sweep.order.back())))
      facts.element = std::max(facts.element, size_of(request.options(buffers.slots[slot].field).type));
  }
  for (const ir::NodeRef& node : ir::post_order(values)) {
    const std::optional<RolledSum> rolled = plan::roll(*node);
    if (!rolled) continue;
    facts.rolled = true;
    for (const RolledSum::Run& run : rolled->runs) {
      facts.rolls_along_x = facts.rolls_along_x || run.shift[static_cast<int>(sweep.order.back())] != 0;
    }
  }
  return facts;
}

void find_assumptions(const Request& request, const Buffers& buffers, const passes::Stage& stage,
                      Sweep& sweep) {
  const int rank = sweep.order.size();
  const int x = static_cast<int>(sweep.order.back());
  const bool any_size = request.problem.any_size;
  sweep.unit_stride = true;
  sweep.wide_offsets = any_size;
  sweep.far_borders = any_size;
  for (const int slot : sweep.slots) {
    const std::vector<const ArrayForm*> forms = buffers.forms_of(slot);
    for (const ArrayForm* form : forms) {
      if (request.is_off_grid(buffers.slots[slot].field))
        sweep.wide_offsets = sweep.wide_offsets || needs_wide_offsets(*form);
      if (std::ranges::count(sweep.array_slots, slot) == 0) continue;
      sweep.unit_stride = sweep.unit_stride && (form->strides[x] == 1 || form->shape[x] == 1 ||
                                                pack_of_pairs(request, buffers, slot, x) > 0);
      sweep.placed =
          sweep.placed || form->origin != Dims::filled(rank, 0) || (any_size && buffers.slots[slot].owned);
      sweep.wide_offsets = sweep.wide_offsets || needs_wide_offsets(*form);
    }
    const auto alike = [&](int other) {
      const auto same = [&](const ArrayForm* form) { return same_geometry(*form, *forms[0]); };
      const bool fixed = !any_size || (!buffers.slots[slot].owned && !buffers.slots[other].owned);
      return other == slot || (fixed && std::ranges::all_of(forms, same) &&
                               std::ranges::all_of(buffers.forms_of(other), same));
    };
    sweep.like.push_back(static_cast<int>(std::ranges::find_if(sweep.slots, alike) - sweep.slots.begin()));
  }
  const analysis::Box& box = sweep.cells.box;
  for (int axis = 0; axis < rank; ++axis) {
    sweep.wide_offsets =
        sweep.wide_offsets || box.step[axis] > 1024 || box.high[axis] > 1 << 30 || box.low[axis] < -(1 << 30);
    for (const passes::Store& store : sweep.stores) {
      sweep.far_borders =
          sweep.far_borders || (!store.offset.empty() &&
                                std::abs(store.offset[axis]) > buffers.slots[store.field].form.shape[axis]);
    }
    for (const analysis::Read& read : stage.reads) {
      if (request.is_off_grid(read.field) || !analysis::has_border(request.field(read.field).borders[axis]))
        continue;
      const ArrayForm& form = buffers.slots[read.field].form;
      const std::int64_t beyond =
          std::max(form.origin[axis] - box.low[axis] - read.low[axis],
                   box.high[axis] + read.high[axis] - form.origin[axis] - form.shape[axis]);
      sweep.outside_reads = sweep.outside_reads || box.low[axis] < form.origin[axis] ||
                            box.high[axis] > form.origin[axis] + form.shape[axis];
      // The idle lanes of a pack reach a little further.
      sweep.far_borders = sweep.far_borders || beyond + (axis == x ? 16 : 0) >= form.shape[axis];
    }
  }
}

int widest_pack(const Request& request, const Buffers& buffers, const SweepFacts& facts, const Sweep& sweep) {
  const int x = static_cast<int>(sweep.order.back());
  if (request.problem.any_size || !sweep.unit_stride || sweep.placed || facts.rolls_along_x) return 1;
  // A pack that is stored at an offset would go cell by cell, and each store would touch all the warp's
  // sectors.
  for (const passes::Store& store : sweep.stores) {
    if (!store.offset.empty() && store.offset[x] != 0) return 1;
    if (pack_of_pairs(request, buffers, buffers.destination[store.field], x) > 0 &&
        partner_of(sweep.stores, store) < 0)
      return 1;
  }
  int lanes = sweep.cells.box.low[x] < 0 ? 1 : 16 / facts.element;
  for (const int slot : sweep.array_slots) {
    const int size = size_of(request.options(buffers.slots[slot].field).type);
    const int pairs = pack_of_pairs(request, buffers, slot, x);
    for (const ArrayForm* form : buffers.forms_of(slot)) {
      lanes = std::min(lanes, pairs > 0 ? pairs : pack_of(*form, size, x));
      if (sweep.cells.box.low[x] < 0 || sweep.cells.box.high[x] > form->shape[x]) return 1;
    }
  }
  return lanes;
}

void choose_registers(const Request& request, const Buffers& buffers, const SweepFacts& facts, Sweep& sweep) {
  const int rank = facts.counts.size();
  const int most_lanes = widest_pack(request, buffers, facts, sweep);
  const std::int64_t live = std::max<std::int64_t>(facts.streams, std::ssize(sweep.stores));
  const int words = std::max(facts.work.widest / 4, 1);
  sweep.lanes = std::min(most_lanes, 8);
  // Loads narrower than 16 bytes cost a sixth of the memory's rate, so lanes go last. Inputs die as they are
  // used.
  const std::int64_t held =
      std::max<std::int64_t>({facts.streams / 2, std::ssize(sweep.stores),
                              2 * std::min<std::int64_t>(facts.work.divisions, kDivisionsAtOnce)});
  // Cells of 2 bytes are worth twice the registers, for loads of 8 bytes.
  while (sweep.lanes > 1 && held * sweep.lanes * words > (facts.element == 2 && sweep.lanes <= 4 ? 80 : 36))
    sweep.lanes /= 2;
  if (facts.small) sweep.lanes = 1;
  if (request.schedule.lanes != 0) sweep.lanes = std::min(request.schedule.lanes, most_lanes);

  sweep.row_axis = rank > 2 && facts.spread[rank - 3] > 0 ? rank - 3 : std::max(rank - 2, 0);
  // Each thread should have some 64 bytes in flight, and more rows share more of their loads.
  const bool narrow = sweep.lanes * facts.element * (facts.pairs && sweep.unit_stride ? 2 : 1) < 16;
  const bool heavy = facts.work.loads > std::int64_t{8} * facts.streams;
  const bool dense = rank == 2 && facts.work.loads > std::int64_t{32} * facts.streams && !facts.rolled;
  const bool along_z = rank > 2 && sweep.row_axis == rank - 3;
  sweep.rows = dense || (narrow && (heavy || !along_z)) ? 8 : heavy || along_z ? 4 : 2;
  // A thread ends a reduction with no loads in flight, so it should take more cells first.
  if (sweep.folds && facts.streams <= 2) sweep.rows = std::max(sweep.rows, 4);
  const std::int64_t instructions = facts.rolled ? 32 : facts.work.instructions + 12 * facts.work.divisions;
  while (sweep.rows > 1 &&
         (live * sweep.lanes * words * sweep.rows > 48 || instructions * sweep.lanes * sweep.rows > 1600)) {
    sweep.rows /= 2;
  }
  // Values that wait for another use take registers in each row, so rows beyond the reach do not pay.
  while (along_z && sweep.rows > std::max<std::int64_t>(facts.spread[sweep.row_axis] / 2, 1) &&
         facts.work.live * sweep.lanes * words * sweep.rows > 96)
    sweep.rows /= 2;
  // A light sweep has the registers for more still.
  const bool light = !heavy && facts.streams == 1 && sweep.stores.size() <= 2;
  if (sweep.folds && light && rank == 2 && facts.work.instructions <= 24 && facts.work.divisions <= 1)
    sweep.rows = 8;
  // The terms of strips stay live through the rest, and their branches want more warps to hide behind.
  while (facts.strips && sweep.rows > 1 && (sweep.lanes + 1) * sweep.rows * words > 10) sweep.rows /= 2;
  // Sums over boxes have so much to compute for each load that their loads would start late, as would those
  // behind the branches of strips.
  sweep.fetch_first = facts.strips || (!facts.rolled && facts.work.loads > std::int64_t{25} * facts.streams);
  // After a spill, the registers go to fewer cells.
  if (request.problem.missed_registers > 0 && request.schedule.lanes == 0) sweep.lanes = sweep.rows = 1;
  if (facts.small) sweep.rows = 1;
  if (request.schedule.rows != 0) sweep.rows = request.schedule.rows;
  while (sweep.rows > 1 && sweep.rows > facts.counts[sweep.row_axis]) sweep.rows /= 2;
  if (rank == 1 || request.problem.any_size) sweep.rows = 1;
  // A reduction takes a light 3D sweep just past 64 registers, which would cost a quarter of its warps.
  sweep.few_registers = sweep.folds && along_z && light && instructions <= 16 &&
                        sweep.lanes * sweep.rows * words <= 16 && request.schedule.max_registers == 0;
}

Dim3 choose_block(const SweepFacts& facts, const Sweep& sweep) {
  const Dim3 threads = threads_needed(sweep);
  const auto fit = [](std::int64_t needed, std::int64_t most) {
    return std::min(most, static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(needed))));
  };
  constexpr std::int64_t kThreads = 256;
  const int rank = facts.counts.size();
  // Where threads along y read each other's rows, a block should span several.
  const bool shares_rows = rank > 2 && sweep.row_axis == rank - 3 && facts.spread[rank - 2] > 0;
  // Blocks that met within a row would each fetch the sector between them.
  if (facts.ragged) {
    const std::int64_t row =
        plan::round_up(plan::ceil_div(threads.x, plan::ceil_div(threads.x, plan::kLongestRow)), kWarp);
    return {row, fit(threads.y, std::max<std::int64_t>(kThreads / row, 1))};
  }
  Dim3 block;
  block.x = fit(threads.x, rank == 1                                                    ? kThreads
                           : shares_rows && (facts.small || facts.spread[rank - 2] > 2) ? 32
                           : shares_rows                                                ? 64
                                                                                        : 128);
  // A warp pays for a strip if any of its threads meets one, so it should span few cells of a short row.
  constexpr std::int64_t kShortRow = 8 * kWarp;
  const std::int64_t line = std::clamp(128 / (sweep.lanes * facts.element), 1, kWarp);
  if (facts.strips && !sweep.folds && shares_rows && threads.x < kShortRow)
    return {line, fit(threads.y, kThreads / 2 / line)};
  // Their terms take so many registers that a larger block might be alone on its multiprocessor.
  if (facts.strips && !sweep.folds && !facts.small && rank > 1 && sweep.row_axis == rank - 2) {
    block.x = fit(threads.x, std::max(kThreads / 2 / sweep.lanes, std::int64_t{kWarp}));
    return {block.x, fit(threads.y, kThreads / 2 / block.x)};
  }
  // Unaligned rows share a sector with the blocks on both sides, so a light stencil takes more of them at
  // once.
  if (shares_rows && sweep.lanes == 1 && sweep.rows == 4 && facts.streams == 1 &&
      facts.spread[rank - 2] <= 2 && facts.work.live <= 8 && !sweep.folds && threads.x >= kThreads)
    return {kThreads / 2, fit(threads.y, 4)};
  // A short row is taken whole, if blocks of that width would leave many threads idle.
  if (!sweep.folds && threads.x > kWarp && threads.x <= kThreads / 2 &&
      4 * plan::round_up(threads.x, block.x) > 5 * threads.x)
    block.x = threads.x;
  // Threads with many rows take many registers, and smaller blocks leave fewer of them idle.
  const bool halved = (shares_rows && facts.small) || (sweep.folds && sweep.rows >= 8);
  block.y = fit(threads.y, kThreads / block.x / (halved ? 2 : 1));
  block.z = fit(threads.z, std::min<std::int64_t>(64, kThreads / block.x / block.y));
  while (sweep.folds && block.product() < 32) block.x *= 2;
  return block;
}

bool is_ragged(const Request& request, const Buffers& buffers, const Sweep& sweep) {
  const int x = static_cast<int>(sweep.order.back());
  if (sweep.stores.size() <= kFewOutputs || sweep.lanes > 1 || !sweep.cells.dense() || !sweep.unit_stride ||
      sweep.folds || request.problem.standalone || sweep.cells.box.count(x) < 3 * kWarp)
    return false;
  return std::ranges::any_of(sweep.stores, [&](const passes::Store& store) {
    const ArrayForm& form = buffers.slots[buffers.destination[store.field]].form;
    std::int64_t bits = store.offset.empty() ? 0 : store.offset[x];
    for (int axis = 0; axis < form.shape.size(); ++axis)
      bits |= axis != x && form.shape[axis] > 1 ? form.strides[axis] : 0;
    return bits * size_of(request.options(store.field).type) % kSector != 0;
  });
}

bool is_in_place(const Buffers& buffers, const passes::Stage& stage, const Sweep& sweep) {
  return std::ranges::any_of(sweep.stores, [&](const passes::Store& store) {
    return std::ranges::any_of(stage.reads, [&](const analysis::Read& read) {
      return buffers.slot_of(read.field, read.version) == buffers.destination[store.field];
    });
  });
}

void shape_sweep(const Request& request, const Buffers& buffers, const passes::Stage& stage,
                 SweepFacts& facts, Sweep& sweep) {
  sweep.outside_reads = facts.rolled;
  find_assumptions(request, buffers, stage, sweep);
  sweep.indexing = sweep.cells.listed ? Indexing::flat : request.schedule.indexing;
  if (sweep.indexing != Indexing::automatic) return plan::check_indexing(sweep.indexing, stage.rank);
  if (sweep.cells.dense()) choose_registers(request, buffers, facts, sweep);
  const int x = static_cast<int>(sweep.order.back());
  const auto whole_sectors = [&](int slot) {
    const plan::Slot& own = buffers.slots[slot];
    const int size = size_of(request.options(own.field).type);
    if (2 * pack_of_pairs(request, buffers, slot, x) * size >= 16) return true;
    return pack_of(own.form, size, x) * size >= 16;
  };
  facts.ragged = is_ragged(request, buffers, sweep);
  // A store to a part of a sector fetches the rest from memory. In place, a load has done that already.
  if (facts.ragged && !is_in_place(buffers, stage, sweep)) {
    sweep.shared_cells = kSector / 4;
  } else if (facts.ragged && facts.element == 8 && stage.rank > 1 && facts.counts[sweep.row_axis] > 1 &&
             !facts.small && request.problem.missed_registers == 0 && request.schedule.rows == 0 &&
             request.schedule.max_registers == 0) {
    sweep.rows = 2;
    sweep.all_registers = true;
  }
  sweep.aligned_warps = !facts.ragged && sweep.lanes == 1 && sweep.cells.dense() && sweep.unit_stride &&
                        !sweep.placed && !request.problem.standalone && sweep.cells.box.low[x] % 32 != 0 &&
                        sweep.cells.box.count(x) >= 96 &&
                        std::ranges::all_of(sweep.array_slots, whole_sectors);
  sweep.block = choose_block(facts, sweep);
}

plan::Estimate estimate(const plan::Machine& machine, const SweepFacts& facts, const Sweep& sweep) {
  const auto cells = static_cast<double>(sweep.cells.listed.value_or(sweep.cells.box.cells()));
  const auto instructions = static_cast<double>(facts.work.instructions);
  const double work =
      std::max((issue_slots(facts.work) + static_cast<double>(facts.work.loads) / sweep.lanes) / kIssueShare /
                   (machine.instructions_per_cycle * kWarp),
               static_cast<double>(facts.work.loads) * facts.element / machine.levels[1].bytes_per_cycle / 2);
  const bool cached = cells * facts.bytes < machine.levels[2].bytes * machine.cores;
  const plan::Machine::Level& level = cached ? machine.levels[2] : machine.memory();
  const double gaps = sweep.unit_stride ? 0 : facts.gap_bytes;
  const double traffic = facts.bytes / level.bytes_per_cycle + gaps / machine.memory().bytes_per_cycle;
  return {overlapped(work, traffic) * cells / machine.cores + (cells > 0 ? machine.launch_cycles : 0),
          cached ? 0.0 : facts.bytes, instructions, work > traffic ? "arithmetic" : level.name};
}

}  // namespace

plan::Group plan_sweep(const Request& request, const plan::Machine& machine, const Buffers& buffers,
                       int stage) {
  Sweep sweep;
  SweepFacts facts = start_sweep(request, buffers, request.staged.stages[stage], sweep);
  facts.small = request.problem.many_steps && sweep.cells.box.cells() <= kThreadsOfCore * machine.cores;
  shape_sweep(request, buffers, request.staged.stages[stage], facts, sweep);
  const plan::Estimate expected = estimate(machine, facts, sweep);
  return {stage, stage, std::move(sweep), expected};
}

}  // namespace stencilc::backends::cuda
