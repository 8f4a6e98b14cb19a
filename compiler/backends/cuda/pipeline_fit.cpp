// Completes a pipeline for one shape of its blocks, or finds the limit of the GPU that this shape breaks.
#include <fmt/format.h>

#include <cmath>

#include "backends/cuda/pipeline_model.hpp"

namespace stencilc::backends::cuda {
namespace {

using plan::ceil_div;
using plan::Dataflow;
using plan::kX;
using plan::kY;
using plan::kZ;

/// The arrays and stages that fit the 32 KiB of a kernel's arguments.
constexpr std::size_t kMostArguments = 100;
/// The instructions of a task that are worth a branch.
constexpr int kWorthABranch = 48;
/// For addresses, bounds and the values of the cell in hand; for divisions that are under way; and for
/// mirrors.
constexpr int kOtherRegisters = 28;
constexpr int kDivisionRegisters = 20;
constexpr int kMirrorRegisters = 20;
/// Another resident block is not worth a spill.
constexpr int kSlackRegisters = 18;
/// The instructions of a turn above which a second copy of it would only overflow that cache.
constexpr std::int64_t kLongestCopiedTurn = 1500;
constexpr int kMostStashBytes = 1024;
/// A strip without a queue is tested against its box in each load, for each of a thread's cells and in each
/// copy of the turn. With a few hundred such loads NVRTC takes minutes.
constexpr std::int64_t kMostStripLoads = 64;

}  // namespace

std::string PipelineModel::fit(Pipeline& pipeline, Shape shape) const {
  pipeline.lanes = shape.lanes;
  pipeline.rows = shape.rows;
  pipeline.warps = shape.warps;
  if (shape.warps * kWarp > plan::kMostThreads)
    return fmt::format("a block has at most {} threads", plan::kMostThreads);
  if (flow_.periodic[kX] && flow_.extent[kX] < shape.lanes)
    return "a row that wraps is shorter than a thread's lanes";
  if (arguments_ > kMostArguments) return "the kernel would have too many arguments";
  if (request_.schedule.depth <= 1 &&
      strip_loads_ * shape.lanes * shape.rows * pipeline.depth > kMostStripLoads)
    return "a thread would load too many cells of strips";
  find_assumptions(pipeline);
  const auto is_narrow = [&](const Queue& queue) {
    return pipeline.is_loaded(queue) && bytes_of(queue) * pipeline.pack < 4;
  };
  if (pipeline.staged > 0 && std::ranges::any_of(pipeline.queues, is_narrow))
    return "a copy to shared memory takes at least four bytes";
  if (!cut_tiles(request_, pipeline)) return "the halo would fill the whole tile";
  place_in_shared(request_, shape.rings, pipeline);
  if (pipeline.shared_bytes > machine_.shared_bytes) {
    return fmt::format("a block would need {} bytes of shared memory, and the GPU has {}",
                       pipeline.shared_bytes, machine_.shared_bytes);
  }
  // A stash must stay in the first cache.
  if (pipeline.stash_bytes > kMostStashBytes && request_.schedule.depth <= 1)
    return "a thread would stash too many values of strips";
  const int needed = registers(pipeline) + request_.problem.missed_registers;
  // Each of so many cells passes through a spare register on its way to the next step's queue.
  if (pipeline.lanes * element_ > 16 && request_.schedule.depth <= 1 && request_.schedule.lanes == 0 &&
      flow_.axes[kZ] >= 0 && needed + needed / 4 > kMostRegisters)
    return fmt::format("a thread would need about {} registers, and may have {}", needed + needed / 4,
                       kMostRegisters);
  const int asked = request_.schedule.max_registers;
  const int threads = shape.warps * kWarp;
  const int allowed = std::min(asked != 0 ? asked : kMostRegisters, machine_.registers / threads);
  // After a spill, the loads of several stages wait in shared memory unless the registers are clearly
  // enough.
  if (request_.problem.missed_registers > 0 && flow_.has_y() && flow_.stages.size() > 1 &&
      pipeline.staged == 0 && request_.target.sm >= kFirstAsyncCopies && needed > allowed)
    return fmt::format("a thread would need about {} registers, and may have {}", needed, allowed);
  // The estimate is rough, so a depth that was asked for gets the benefit of the doubt.
  if (needed > (request_.schedule.depth > 1 ? allowed * 3 / 2 : allowed + plan::harmless_spill(allowed) / 4))
    return fmt::format("a thread would need about {} registers, and may have {}", needed, allowed);
  pipeline.resident =
      std::clamp(machine_.registers / (threads * (asked != 0 ? allowed : needed + kSlackRegisters)), 1,
                 std::max(48 / shape.warps, 1));
  if (pipeline.shared_bytes > 0)
    pipeline.resident = static_cast<int>(
        std::min<std::int64_t>(pipeline.resident, machine_.shared_bytes / pipeline.shared_bytes));

  // Unrolling turns the queues' shifts into new names for the same registers.
  const std::int64_t turn = instructions_ * shape.lanes * shape.rows * pipeline.depth;
  const int longest = std::ranges::max(pipeline.queues, {}, &Queue::planes).planes;
  // The compiler overlaps more of a turn that has no branch. That takes registers, which several results or
  // queues of two packs do not leave.
  pipeline.predicated = !flow_.has_y() && flow_.axes[kZ] >= 0 && pipeline.unit_stride &&
                        pipeline.partners.empty() && pipeline.interleaved.empty() &&
                        flow_.stages.size() == 1 && slots_.size() == 2 &&
                        (pipeline.partial_sums || shape.lanes * element_ <= 16);
  pipeline.unroll = turn > kLongestCopiedTurn || strip_arrays_ > 0 ? 0
                    : flow_.axes[kZ] < 0                           ? 1
                    : flow_.has_y() || turn > 400 || divides_      ? 2
                    : pipeline.predicated && longest <= 6          ? 3
                    : longest > 8                                  ? 4
                                                                   : 6;
  for (Pipeline::Task& task : pipeline.tasks) {
    task.skips = !flow_.stages[task.stage].patch && busy_warps(pipeline, task) < shape.warps &&
                 flow_.stages[task.stage].work.instructions * shape.lanes * shape.rows >= kWorthABranch;
  }
  choose_chunk(pipeline);
  return "";
}

int PipelineModel::registers(const Pipeline& pipeline) const {
  int most_passing = 0;
  int most_read = 0;
  int kept = 0;
  for (const Queue& queue : pipeline.queues) {
    if (flow_.is_stashed(queue.value)) continue;
    const int sides =
        queue.ring > 0 && queue.age_x >= queue.age_y ? 0 : queue.reach_low[kX] + queue.reach_high[kX];
    const int ends = queue.ring > 0 ? 0 : queue.reach_low[kY] + queue.reach_high[kY];
    const int own = pipeline.lanes * pipeline.rows;
    // A computed plane takes the place of one that has just died, but all loads start with the turn.
    // Neighbours' cells stay until the last read at an offset, which in a star is also the first.
    const int corners = queue.age_xy >= 0 ? queue.oldest_y - queue.age_xy : 0;
    kept += words(queue) * (own * (queue.planes - (queue.task >= 0             ? 1
                                                   : pipeline.is_loaded(queue) ? pipeline.staged
                                                                               : 0)) +
                            sides * pipeline.rows * (queue.oldest_x - queue.age_x) +
                            ends * pipeline.lanes * (queue.oldest_y - queue.age_y) + sides * ends * corners);
    most_passing =
        std::max(most_passing, words(queue) * (own + sides * pipeline.rows + ends * pipeline.lanes));
    most_read = std::max(most_read,
                         words(queue) * (own + (queue.reach_low[kX] + queue.reach_high[kX]) * pipeline.rows +
                                         (queue.reach_low[kY] + queue.reach_high[kY]) * pipeline.lanes));
  }
  // A task makes its new partial sums while it still has the old ones.
  for (const Dataflow::Stage& stage : flow_.stages)
    kept += pipeline.partial_sums
                ? stage.partial_words * pipeline.lanes * pipeline.rows * (pipeline.depth + 1)
                : 0;
  // A wide stencil fetches all of a plane's neighbours at once.
  kept += is_wide(pipeline) || (pipeline.partial_sums && flow_.has_y()) ? most_read / 2 : 0;
  return kept + most_passing / 2 + kOtherRegisters +
         static_cast<int>(std::ranges::count_if(flow_.values,
                                                [&](const Dataflow::Value& value) {
                                                  return !value.direct && !(value.strip && flow_.stashes);
                                                })) /
             2 +
         (divides_ ? kDivisionRegisters : 0) + (loads_mirrors() ? kMirrorRegisters : 0) +
         (pipeline.packed || flow_.has_y() || pipeline.staged > 0 ? 0 : 12);
}

bool PipelineModel::loads_mirrors() const {
  return flow_.has_y() && std::ranges::any_of(flow_.values, [&](const Dataflow::Value& value) {
           return value.loads_mirrors && is_mirrored_along_x(request_, flow_, value);
         });
}

bool PipelineModel::is_covered(int which) const {
  if (flow_.axes.at(which) < 0) return false;
  const int axis = flow_.axis(which);
  const auto whole = [&](const Dataflow::Stage& stage) {
    const analysis::Box& box = request_.problem.cells[stage.assignment].box;
    return stage.patch || (box.low[axis] == 0 && box.high[axis] == flow_.extent.at(which));
  };
  const auto constant = [&](const Dataflow::Value& value) {
    const Sides<Border>& sides = request_.field(value.field).borders[axis];
    return !request_.is_off_grid(value.field) &&
           (sides.low.mode == BorderMode::constant || sides.high.mode == BorderMode::constant);
  };
  return std::ranges::all_of(flow_.stages, whole) && std::ranges::none_of(flow_.values, constant);
}

void PipelineModel::find_assumptions(Pipeline& pipeline) const {
  pipeline.covered = {is_covered(kZ), is_covered(kY), is_covered(kX)};
  pipeline.element = element_;
  pipeline.packed = pipeline.unit_stride = pipeline.same_strides = true;
  const int pack = std::min(pipeline.lanes, 16 / widest_cell(pipeline));
  std::optional<Dims> strides;
  for (const auto& [slot, value] : slots_) {
    const FieldOptions& options = request_.options(buffers_.slots[slot].field);
    for (const plan::ArrayForm* form : buffers_.forms_of(slot)) {
      pipeline.wide_offsets = pipeline.wide_offsets || needs_wide_offsets(*form);
      if (pipeline.partners.contains(value)) continue;
      if (pipeline.interleaved_with(value) >= 0) {
        plan::ArrayForm cells{
            form->shape.sub(0, options.rank), form->strides.sub(0, options.rank), {}, form->alignment};
        cells.strides[flow_.axis(kX)] = 1;
        pipeline.packed = pipeline.packed && pack_of(cells, size_of(options.type), flow_.axis(kX)) >= pack;
        continue;
      }
      pipeline.packed = pipeline.packed && pack_of(*form, size_of(options.type), flow_.axis(kX)) >= pack;
      pipeline.unit_stride = pipeline.unit_stride && form->strides[flow_.axis(kX)] == 1;
      const Dims own =
          plan::in_order(form->strides, flow_.order).sub(std::max(flow_.axes[kZ], 0), options.rank);
      pipeline.same_strides = pipeline.same_strides && strides.value_or(own) == own;
      strides = own;
    }
  }
  for (const Dataflow::Value& value : flow_.values)
    pipeline.wide_offsets = pipeline.wide_offsets || (request_.is_off_grid(value.field) &&
                                                      needs_wide_offsets(buffers_.slots[value.field].form));
  pipeline.packed = pipeline.packed && pipeline.unit_stride && !flow_.some_short(kX);
  pipeline.pack = pipeline.packed ? pack : 1;
}

void PipelineModel::choose_chunk(Pipeline& pipeline) const {
  const std::int64_t n = flow_.extent[kZ];
  if (request_.schedule.chunk != 0) {
    pipeline.tile[kZ] = std::min(request_.schedule.chunk, n);
    return;
  }
  double least = INFINITY;
  std::int64_t chosen = n;
  for (std::int64_t parts = 1; parts <= n; parts += 1 + parts / 64) {
    pipeline.tile[kZ] = ceil_div(n, parts);
    if (const double time = turns(pipeline); time < least)
      std::tie(least, chosen) = std::pair(time, pipeline.tile[kZ]);
  }
  pipeline.tile[kZ] = chosen;
}

}  // namespace stencilc::backends::cuda
