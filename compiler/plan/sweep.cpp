#include "plan/sweep.hpp"

#include <fmt/format.h>

#include <bit>
#include <map>
#include <set>

#include "ir/walk.hpp"
#include "plan/rolled.hpp"

namespace stencilc::plan {

int register_bytes(Simd simd) { return simd == Simd::avx512 ? 64 : simd == Simd::avx2 ? 32 : 16; }

void check_schedule(const Schedule& schedule, Backend backend) {
  const auto within = [](std::string_view key, std::int64_t value, std::int64_t most) {
    if (value < 0 || value > most) {
      throw ScheduleError(fmt::format(
          "the schedule's {} is {}, but must be from 1 to {}, or 0 for the default", key, value, most));
    }
  };
  const bool gpu = backend == Backend::cuda;
  within("lanes", schedule.lanes, gpu ? 16 : 128);
  within("rows", schedule.rows, 16);
  within("depth", schedule.depth, 64);
  within("tile_y", schedule.tile_y, 1 << 30);
  within("tile_x", schedule.tile_x, 1 << 30);
  within("chunk", schedule.chunk, 1 << 30);
  within("max_registers", schedule.max_registers, 255);
  if (schedule.lanes != 0 && !std::has_single_bit(static_cast<unsigned>(schedule.lanes))) {
    throw ScheduleError(
        fmt::format("the schedule's lanes is {}, but must be a power of two", schedule.lanes));
  }
  if (schedule.max_registers != 0 && schedule.max_registers < 24) {
    throw ScheduleError(
        fmt::format("max_registers is {}, but a GPU thread needs at least 24", schedule.max_registers));
  }
  const bool manual = schedule.indexing != Indexing::automatic;
  if (backend == Backend::cpu &&
      (manual || schedule.block || !schedule.range_check || schedule.max_registers != 0)) {
    throw ScheduleError(
        "indexing, block, range_check and max_registers are for the cuda target, not for cpu");
  }
  if (gpu && !manual && !schedule.range_check) {
    throw ScheduleError(
        "only linear3d, blockwise4d, block and flat can omit the range check, not the indexing auto");
  }
  if (gpu && manual && (schedule.lanes > 1 || schedule.rows > 1 || schedule.depth > 1)) {
    throw ScheduleError(fmt::format(
        "the indexing {} has one cell and one step for each thread, so lanes, rows and depth must be 1",
        name_of(schedule.indexing)));
  }
}

SweepFacts start_sweep(const Request& request, const Buffers& buffers, const passes::Stage& stage,
                       Sweep& sweep) {
  sweep.stage = &stage;
  sweep.order = loop_order(request, stage.rank);
  sweep.cells = request.problem.cells[stage.assignment];
  SweepFacts facts;
  std::set<int> slots;
  std::vector<ir::NodeRef> values;
  for (const passes::Store& store : stage.stores) {
    if (buffers.destination[store.field] < 0) continue;
    sweep.stores.push_back(store);
    // What a reduction widens for its sum does not stay in registers.
    const bool folds = request.field(store.field).decl->fold.has_value();
    sweep.folds = sweep.folds || folds;
    values.push_back(folds && store.value->op == ir::Op::cast ? store.value->args[0] : store.value);
    slots.insert(buffers.destination[store.field]);
  }
  facts.work = analysis::work_of(values);

  analysis::Margin reach = analysis::Margin::none(stage.rank);
  std::map<std::pair<int, int>, std::pair<Dims, Dims>> streams;
  for (const analysis::Read& read : stage.reads) {
    slots.insert(read.field);
    auto& [low, high] = streams.try_emplace({read.field, read.component}, read.low, read.high).first->second;
    for (int axis = 0; axis < stage.rank; ++axis) {
      low[axis] = std::min(low[axis], read.low[axis]);
      high[axis] = std::max(high[axis], read.high[axis]);
    }
    reach.include(read.low);
    reach.include(read.high);
  }
  facts.streams = static_cast<int>(streams.size());
  for (const std::int64_t entry : sweep.order) {
    const int axis = static_cast<int>(entry);
    facts.counts.push_back(sweep.cells.box.count(axis));
    facts.spread.push_back(reach.low[axis] + reach.high[axis]);
    std::int64_t most = 0;
    for (const auto& [stream, ends] : streams) most = std::max(most, ends.second[axis] - ends.first[axis]);
    facts.reuse.push_back(most);
  }
  sweep.slots.assign(slots.begin(), slots.end());
  for (const int slot : slots) {
    if (request.field(buffers.slots[slot].field).decl->fold) continue;
    sweep.array_slots.push_back(slot);
    facts.element = std::max(facts.element, size_of(request.options(buffers.slots[slot].field).type));
  }
  for (const ir::NodeRef& node : ir::post_order(values)) {
    const std::optional<RolledSum> rolled = roll(*node);
    if (!rolled) continue;
    facts.rolled = true;
    for (const RolledSum::Run& run : rolled->runs) {
      facts.rolls_along_x = facts.rolls_along_x || run.shift[static_cast<int>(sweep.order.back())] != 0;
    }
  }
  return facts;
}

}  // namespace stencilc::plan
