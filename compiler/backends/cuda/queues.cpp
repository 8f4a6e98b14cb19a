// Before:  each stage of each step goes over the whole array.
// After:   each is a task that computes one plane in a turn, as late as its readers allow, so that queues are
// short.
#include <climits>

#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {
namespace {

using plan::Dataflow;
using plan::kX;
using plan::kY;
using plan::kZ;
using plan::Pipeline;
using Queue = Pipeline::Queue;

void add_queues(Pipeline& pipeline) {
  const Dataflow& flow = pipeline.flow;
  for (int level = 0; level < pipeline.depth; ++level) {
    std::vector<int>& queue_of = pipeline.queue_of.emplace_back(flow.values.size(), -1);
    for (int value = 0; value < std::ssize(flow.values); ++value) {
      if (!flow.values[value].input) continue;
      const int successor = flow.values[value].successor;
      queue_of[value] = level == 0 ? static_cast<int>(pipeline.queues.size())
                                   : pipeline.queue_of[level - 1][successor >= 0 ? successor : value];
      if (level == 0) pipeline.queues.push_back({.value = value});
    }
    for (int stage = 0; stage < std::ssize(flow.stages); ++stage) {
      for (const int output : flow.stages[stage].outputs) {
        queue_of[output] = static_cast<int>(pipeline.queues.size());
        pipeline.queues.push_back({.value = output, .task = static_cast<int>(pipeline.tasks.size())});
      }
      pipeline.tasks.push_back({stage, level});
    }
  }
}

/// The turns until a new plane can be read. Other warps' rows arrive after the barrier that ends the turn.
int wait_for(const Dataflow& flow, const Queue& queue, const plan::Triple& offset, int prefetch) {
  return (queue.task < 0 && !flow.is_stashed(queue.value) ? prefetch : 0) + (offset[kY] != 0 ? 1 : 0);
}

/// The plane that a use reads, from the one that its task computes in that turn.
int plane_of(const Pipeline& pipeline, const Dataflow::Use& use) {
  return use.offset[kZ] + (pipeline.partial_sums ? use.early : 0);
}

/// Backwards: a task runs as late, and as far out, as its readers need.
void place_task(Pipeline& pipeline, int task, int prefetch) {
  const Dataflow::Stage& stage = pipeline.flow.stages[pipeline.tasks[task].stage];
  const std::vector<int>& queue_of = pipeline.queue_of[pipeline.tasks[task].level];
  Queue own;
  for (const int output : stage.outputs) {
    const Queue& queue = pipeline.queues[queue_of[output]];
    own.lag = std::min(own.lag, queue.lag);
    for (int which = kZ; which <= kX; ++which) {
      own.need_low.at(which) = std::max(own.need_low.at(which), queue.need_low.at(which));
      own.need_high.at(which) = std::max(own.need_high.at(which), queue.need_high.at(which));
    }
  }
  for (const int output : stage.outputs) {
    Queue& queue = pipeline.queues[queue_of[output]];
    std::tie(queue.lag, queue.need_low, queue.need_high) = std::tie(own.lag, own.need_low, own.need_high);
  }
  for (const Dataflow::Use& use : stage.uses) {
    const plan::Triple& offset = use.offset;
    Queue& read = pipeline.queues[queue_of[use.value]];
    read.lag = std::min(read.lag,
                        own.lag - plane_of(pipeline, use) - wait_for(pipeline.flow, read, offset, prefetch));
    read.first_reader = task;
    for (int which = kZ; which <= kX; ++which) {
      read.reach_low.at(which) = std::max(read.reach_low.at(which), -offset.at(which));
      read.reach_high.at(which) = std::max(read.reach_high.at(which), offset.at(which));
      read.need_low.at(which) = std::max(read.need_low.at(which), own.need_low.at(which) - offset.at(which));
      read.need_high.at(which) =
          std::max(read.need_high.at(which), own.need_high.at(which) + offset.at(which));
    }
  }
}

/// A task that only stores to a view runs as early as it can, so that no queue waits for it.
void hasten(Pipeline& pipeline, const Pipeline::Task& task, int prefetch) {
  const Dataflow::Stage& stage = pipeline.flow.stages[task.stage];
  const std::vector<int>& queue_of = pipeline.queue_of[task.level];
  if (!stage.patch || !pipeline.flow.values[stage.outputs[0]].direct || stage.uses.empty()) return;
  int lag = INT_MIN;
  for (const Dataflow::Use& use : stage.uses) {
    const Queue& read = pipeline.queues[queue_of[use.value]];
    lag = std::max(lag, read.lag + use.offset[kZ] + wait_for(pipeline.flow, read, use.offset, prefetch));
  }
  for (const int output : stage.outputs) pipeline.queues[queue_of[output]].lag = lag;
}

void note_ages(Pipeline& pipeline, const Pipeline::Task& task) {
  const Dataflow::Stage& stage = pipeline.flow.stages[task.stage];
  const std::vector<int>& queue_of = pipeline.queue_of[task.level];
  const int lag = pipeline.queues[queue_of[stage.outputs[0]]].lag;
  for (const Dataflow::Use& use : stage.uses) {
    const plan::Triple& offset = use.offset;
    Queue& read = pipeline.queues[queue_of[use.value]];
    const int age = lag - plane_of(pipeline, use) - read.lag;
    read.planes = std::max(read.planes, age + 1);
    const auto youngest = [&](int& known) { known = known < 0 ? age : std::min(known, age); };
    if (offset[kY] != 0) youngest(read.age_y), read.oldest_y = std::max(read.oldest_y, age);
    if (offset[kX] != 0) youngest(read.age_x), read.oldest_x = std::max(read.oldest_x, age);
    if (offset[kY] != 0 && offset[kX] != 0) youngest(read.age_xy);
  }
}

}  // namespace

std::vector<Supply> supplies(const plan::Request& request, const Dataflow& flow, int depth, bool rings) {
  if (flow.axes[kZ] < 0) return {{}};
  std::vector<Supply> all;
  const bool one_stage = flow.stages.size() == 1;
  // Several sums of the same planes would keep more than those planes.
  const bool partial_sums =
      std::ranges::any_of(flow.stages,
                          [](const Dataflow::Stage& stage) { return !stage.partial_sums.empty(); }) &&
      std::ranges::all_of(flow.stages, [](const Dataflow::Stage& stage) {
        return stage.partial_sums.size() <= stage.stores.size();
      });
  all.push_back({flow.has_y() ? 1 : 2, false, partial_sums});
  if (request.target.sm < kFirstAsyncCopies) return all;
  // A warp that works alone has only its own loads to keep memory busy, and the shorter its turns the more it
  // needs. A block uses shared memory for them only if its registers would not do, or if it has rings, whose
  // reads would hold up its loads.
  const int ahead = flow.has_y() ? 1 : partial_sums && one_stage && depth == 1 ? 7 : 3;
  all.insert(!flow.has_y() || (rings && one_stage && depth > 1) ? all.begin() : all.end(),
             {ahead, true, partial_sums});
  return all;
}

Pipeline unroll_steps(const Dataflow& flow, int depth, Supply supply) {
  const int prefetch = supply.prefetch;
  Pipeline pipeline{.flow = flow,
                    .depth = depth,
                    .partial_sums = supply.partial_sums,
                    .staged = supply.staged ? prefetch : 0};
  add_queues(pipeline);
  for (int task = static_cast<int>(pipeline.tasks.size()) - 1; task >= 0; --task)
    place_task(pipeline, task, prefetch);
  for (const Pipeline::Task& task : pipeline.tasks) hasten(pipeline, task, prefetch);
  for (const Pipeline::Task& task : pipeline.tasks) note_ages(pipeline, task);
  for (const Queue& queue : pipeline.queues) {
    for (int which = kZ; which <= kX; ++which) {
      pipeline.halo_low.at(which) = std::max(pipeline.halo_low.at(which), queue.need_low.at(which));
      pipeline.halo_high.at(which) = std::max(pipeline.halo_high.at(which), queue.need_high.at(which));
    }
    pipeline.lead_in = std::max(pipeline.lead_in, queue.need_low[kZ] - queue.lag);
    pipeline.first_lag = std::min(pipeline.first_lag, queue.lag);
  }
  for (const Dataflow::Stage& stage : flow.stages) {
    int reach = 0;
    for (const Dataflow::Use& use : stage.uses) reach = std::max(reach, std::abs(use.offset[kZ]));
    pipeline.step_reach += reach;
  }
  pipeline.step_reach =
      std::min(pipeline.step_reach, std::max(pipeline.halo_low[kZ], pipeline.halo_high[kZ]));
  return pipeline;
}

}  // namespace stencilc::backends::cuda
