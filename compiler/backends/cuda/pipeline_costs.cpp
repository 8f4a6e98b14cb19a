// The cost model of a pipeline.
#include <cmath>

#include "backends/cuda/pipeline_model.hpp"

namespace stencilc::backends::cuda {
namespace {

using plan::ceil_div;
using plan::Dataflow;
using plan::kX;
using plan::kY;
using plan::kZ;

/// The instructions that a multiprocessor's cache holds. A longer loop fetches some of its own on each round.
constexpr double kCachedInstructions = 2048;
constexpr double kFetchCost = 0.45;
/// The warps, of one cell a thread, at which waiting takes as long as working: if they meet at a barrier in
/// each turn, and if they work alone.
constexpr double kWarpsToHideBarriers = 10;
constexpr double kWarpsToHideLatency = 3;
/// The width of a load at which its fixed cost equals the rest.
constexpr double kNarrowBytes = 1.3;
/// What it costs the memory if a thread's part of a row takes several loads and stores.
constexpr double kSplitRowCost = 1.2;

/// What a wide 3D stencil takes of the times that the model gives its arithmetic and its memory.
constexpr double kWideShare = 0.8;

/// What a turn near a rare patch takes beyond one that is not, and what one near a stashed strip does: its
/// branches leave a warp no independent work.
constexpr double kPatchCost = 1;
constexpr double kStashCost = 4;

}  // namespace

plan::Estimate PipelineModel::estimate(const Pipeline& pipeline) const {
  const auto cells = static_cast<double>(flow_.cells());
  const auto warps = static_cast<double>(std::min<std::int64_t>(
      pipeline.resident * pipeline.warps,
      ceil_div(pipeline.tiles(), machine_.cores) * (flow_.has_y() ? pipeline.warps : 1)));
  const double own = pipeline.lanes * pipeline.rows;
  const double redundancy = turns(pipeline) * machine_.cores * warps * kWarp * own / cells;
  const double turn = turn_instructions(pipeline);
  const double overflow = std::max(turn * std::max(pipeline.unroll, 1) / kCachedInstructions - 1, 0.0);
  const double instructions = turn / own / pipeline.depth * redundancy;
  const double work = instructions * (1 + kFetchCost * overflow) *
                      (1 + patch_cost(pipeline) * patch_share(pipeline)) /
                      (machine_.instructions_per_cycle * kWarp);
  // The cache catches most of what neighbouring tiles both read.
  double bytes = pass_bytes_ * (0.85 + 0.15 * redundancy) / pipeline.depth + step_bytes_;
  for (const auto& [slot, value] : slots_) {
    const int size = size_of(request_.options(flow_.values[value].field).type);
    if (pipeline.interleaved_with(value) < 0 && !pipeline.partners.contains(value))
      bytes += size * gap_cost(buffers_.slots[slot].form.strides[flow_.axis(kX)], size) / pipeline.depth;
  }
  // An unaligned row is moved a cell at a time. In 3D that is slow only if a thread has 16 bytes of it, and
  // the step has no other stage whose work hides the wait.
  const int row_bytes = pipeline.lanes * element_;
  const bool unaligned = !pipeline.packed && pipeline.lanes > 1 &&
                         (!flow_.has_y() || (row_bytes == 16 && flow_.stages.size() == 1));
  const bool is_split = flow_.axes[kZ] >= 0 && (row_bytes > 16 || unaligned);
  const double memory = bytes / machine_.memory().bytes_per_cycle * (is_split ? kSplitRowCost : 1);
  // A thread's cells hide each other's latency, as warps do, unless each has divisions that branch.
  const double together = divides_ && element_ < 8 ? 1 : std::min(own, 4.0);
  const double waiting =
      (flow_.has_y() ? kWarpsToHideBarriers : kWarpsToHideLatency) / warps / std::sqrt(together);
  // Loads from rings and from memory cost the same for 4 bytes as for 16.
  const double narrow = flow_.has_y() ? kNarrowBytes / (pipeline.lanes * element_) : 0;
  const double share = (flow_.has_y() ? 0.7 : 0.8) + waiting + narrow;
  // A wide stencil has so many independent terms that few warps will do. But they all move their planes at
  // the barrier, and compute between, so the two times add up.
  const double both = is_wide(pipeline) ? kWideShare * (work + memory) : overlapped(work, memory) * share;
  return {both * cells / machine_.cores + machine_.launch_cycles / pipeline.depth, bytes, instructions,
          work > memory ? "arithmetic" : machine_.memory().name};
}

double PipelineModel::turn_instructions(const Pipeline& pipeline) const {
  constexpr double kLoop = 14;
  constexpr double kExchange = 3;
  constexpr double kPatchTest = 12;
  const double own = pipeline.lanes * pipeline.rows;
  // An address and a load or a store, and more for the way through shared memory.
  double count =
      kLoop + static_cast<double>(slots_.size()) * (pipeline.staged > 0 ? 5 : 1.5) * own / pipeline.pack;
  // An unaligned row is sorted on its way out, and each of its cells is tested.
  count += !pipeline.packed && !flow_.has_y() && pipeline.lanes > 1 ? 5 * own : 0;
  count += kPatchTest * strip_arrays_ * own / pipeline.pack;
  for (const Queue& queue : pipeline.queues) {
    const int ends = queue.reach_low[kY] + queue.reach_high[kY];
    count +=
        kExchange * words(queue) *
        ((queue.reach_low[kX] + queue.reach_high[kX]) * (pipeline.rows + (queue.age_xy >= 0 ? ends : 0)) +
         ends * pipeline.lanes);
  }
  for (const Pipeline::Task& task : pipeline.tasks) {
    // In 3D every cell is tested for its region.
    const Dataflow::Stage& stage = flow_.stages[task.stage];
    const double cell = issue_slots(stage.work) + (flow_.has_y() ? 2 : 0);
    if (stage.rare && strip_arrays_ == 0) continue;
    if (stage.patch) {
      const plan::CellsForm& cells = request_.problem.cells[stage.assignment];
      const auto share = static_cast<double>(cells.listed.value_or(cells.box.cells())) /
                         static_cast<double>(flow_.cells()) /
                         static_cast<double>(request_.staged.program.assignments[stage.assignment].period);
      count += (strip_arrays_ > 0 ? kPatchTest : 0) + std::min(2 * share, 1.0) * (cell + kPatchTest) * own;
      continue;
    }
    count += cell * own * (task.skips ? busy_warps(pipeline, task) : pipeline.warps) / pipeline.warps;
  }
  return count;
}

double PipelineModel::patch_cost(const Pipeline& pipeline) {
  return pipeline.stash_bytes > 0 ? kStashCost : kPatchCost;
}

double PipelineModel::longest_patch(const Pipeline& pipeline) const {
  std::int64_t planes = 0;
  for (const Dataflow::Stage& stage : flow_.stages) {
    if (stage.rare && flow_.axes[kZ] >= 0)
      planes = std::max(planes, request_.problem.cells[stage.assignment].box.count(flow_.axis(kZ)));
  }
  return std::min(static_cast<double>(planes) / static_cast<double>(pipeline.tile[kZ]), 1.0);
}

double PipelineModel::patch_share(const Pipeline& pipeline) const {
  std::vector<analysis::Box> boxes;
  double total = 0;
  for (const Dataflow::Stage& stage : flow_.stages) {
    const analysis::Box& box = request_.problem.cells[stage.assignment].box;
    if (!stage.rare || box.empty() || std::ranges::count(boxes, box) > 0) continue;
    boxes.push_back(box);
    double share = 1;
    for (int which = kZ; which <= kX; ++which) {
      if (flow_.axes.at(which) < 0) continue;
      const std::int64_t cells =
          box.count(flow_.axis(which)) + (which == kZ ? -pipeline.first_lag : pipeline.tile.at(which));
      share *= std::min(static_cast<double>(cells) / static_cast<double>(flow_.extent.at(which)), 1.0);
    }
    total += share;
  }
  return std::min(total, 1.0);
}

double PipelineModel::turns(const Pipeline& pipeline) const {
  const std::int64_t at_once =
      std::int64_t{machine_.cores} * pipeline.resident * (flow_.has_y() ? 1 : pipeline.warps);
  // Warps that work alone run at uneven speeds, so their waves blur and the last one drags.
  const double waves =
      flow_.has_y()
          ? static_cast<double>(ceil_div(pipeline.tiles(), at_once))
          : std::max(static_cast<double>(pipeline.tiles()) / static_cast<double>(at_once), 0.5) + 0.5;
  // Tiles with patches take longer, and one of them may be among the last.
  return (waves + kPatchCost * longest_patch(pipeline)) *
         static_cast<double>(pipeline.tile[kZ] + (flow_.axes[kZ] < 0 ? 0 : pipeline.lead_in + 3));
}

}  // namespace stencilc::backends::cuda
