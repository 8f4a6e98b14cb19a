#include "plan/pipeline.hpp"

#include <set>

namespace stencilc::plan {
namespace {

using Window = Pipeline::Window;

/// Forwards: a task runs as early as the planes and rows that it reads allow.
void add_task(Pipeline& pipeline, int phase, int level, Timing timing) {
  const Dataflow::Phase& work = pipeline.flow.phases[phase];
  std::vector<int>& window_of = pipeline.window_of[level];
  Window made{.task = static_cast<int>(pipeline.tasks.size())};
  for (const auto& [value, offset] : work.uses) {
    const Window& read = pipeline.windows[window_of[value]];
    const int wait = (read.task < 0 ? timing.prefetch : 0) + (timing.late_rows && offset[kY] != 0 ? 1 : 0);
    made.lag = std::max(made.lag, read.lag + offset[kZ] + wait);
    made.lag_y = std::max(made.lag_y, read.lag_y + offset[kY]);
  }
  for (const int output : work.outputs) {
    made.value = output;
    window_of[output] = static_cast<int>(pipeline.windows.size());
    pipeline.windows.push_back(made);
  }
  pipeline.tasks.push_back({phase, level});
}

/// Backwards: a window keeps and covers what its readers need.
void note_reads(Pipeline& pipeline, int task) {
  const Dataflow::Phase& work = pipeline.flow.phases[pipeline.tasks[task].phase];
  const std::vector<int>& window_of = pipeline.window_of[pipeline.tasks[task].level];
  Window own = pipeline.windows[window_of[work.outputs[0]]];
  for (const int output : work.outputs) {
    for (int which = kZ; which <= kX; ++which) {
      own.need_low.at(which) =
          std::max(own.need_low.at(which), pipeline.windows[window_of[output]].need_low.at(which));
      own.need_high.at(which) =
          std::max(own.need_high.at(which), pipeline.windows[window_of[output]].need_high.at(which));
    }
  }
  for (const int output : work.outputs) {
    pipeline.windows[window_of[output]].need_low = own.need_low;
    pipeline.windows[window_of[output]].need_high = own.need_high;
  }
  for (const auto& [value, offset] : work.uses) {
    Window& read = pipeline.windows[window_of[value]];
    const int age = own.lag - offset[kZ] - read.lag;
    read.planes = std::max(read.planes, age + 1);
    read.first_reader = task;
    const auto youngest = [&](int& known, bool applies) {
      known = !applies || (known >= 0 && known < age) ? known : age;
    };
    youngest(read.age_y, offset[kY] != 0);
    youngest(read.age_x, offset[kX] != 0);
    youngest(read.age_xy, offset[kY] != 0 && offset[kX] != 0);
    for (int which = kZ; which <= kX; ++which) {
      read.reach_low.at(which) = std::max(read.reach_low.at(which), -offset.at(which));
      read.reach_high.at(which) = std::max(read.reach_high.at(which), offset.at(which));
      read.need_low.at(which) = std::max(read.need_low.at(which), own.need_low.at(which) - offset.at(which));
      read.need_high.at(which) =
          std::max(read.need_high.at(which), own.need_high.at(which) + offset.at(which));
    }
  }
}

/// Neighbouring tiles still read a changing field's old values, so its new ones go elsewhere.
void add_spares(const Request& request, Pipeline& pipeline) {
  const Dataflow& flow = pipeline.flow;
  pipeline.buffers = plain_buffers(request);
  for (int field = 0; field < std::ssize(request.problem.arrays); ++field) {
    const FieldOptions& options = request.options(field);
    if (options.temp) pipeline.buffers.slots[field].owned = false;
    const auto changing = std::ranges::count_if(flow.values, [&](const Dataflow::Value& value) {
      return value.field == field && value.successor >= 0;
    });
    if (changing == 0) continue;
    // A pass writes every cell of the components that change.
    const Dims none = Dims::filled(options.rank, 0);
    const Dims all = request.problem.arrays[field].shape.sub(0, options.rank);
    pipeline.buffers.add_spare(
        field,
        {none, changing == options.components.product() ? all : none, Dims::filled(options.rank, 1), {}});
  }
}

}  // namespace

std::int64_t Pipeline::tiles() const {
  std::int64_t count = flow.batch;
  for (int which = kZ; which <= kX; ++which) count *= ceil_div(flow.extent.at(which), tile.at(which));
  return count;
}

Pipeline unroll_steps(const Request& request, const Dataflow& flow, int depth, Timing timing) {
  Pipeline pipeline{.flow = flow, .depth = depth};
  for (int level = 0; level < depth; ++level) {
    std::vector<int>& window_of = pipeline.window_of.emplace_back(flow.values.size(), -1);
    for (int value = 0; value < std::ssize(flow.values); ++value) {
      if (!flow.values[value].input) continue;
      const int successor = flow.values[value].successor;
      window_of[value] = level == 0 ? static_cast<int>(pipeline.windows.size())
                                    : pipeline.window_of[level - 1][successor >= 0 ? successor : value];
      if (level == 0) pipeline.windows.push_back({.value = value, .lag = -timing.prefetch});
    }
    for (int phase = 0; phase < std::ssize(flow.phases); ++phase) add_task(pipeline, phase, level, timing);
  }
  for (int task = static_cast<int>(pipeline.tasks.size()) - 1; task >= 0; --task) note_reads(pipeline, task);
  for (const Window& window : pipeline.windows) {
    for (int which = kZ; which <= kX; ++which) {
      pipeline.halo_low.at(which) = std::max(pipeline.halo_low.at(which), window.need_low.at(which));
      pipeline.halo_high.at(which) = std::max(pipeline.halo_high.at(which), window.need_high.at(which));
    }
  }
  for (int which = kZ; which <= kX; ++which) {
    for (const Dataflow::Phase& phase : flow.phases) {
      int reach = 0;
      for (const Dataflow::Use& use : phase.uses) reach = std::max(reach, std::abs(use.offset.at(which)));
      pipeline.step_reach.at(which) += reach;
    }
    pipeline.step_reach.at(which) = std::min(
        pipeline.step_reach.at(which), std::max(pipeline.halo_low.at(which), pipeline.halo_high.at(which)));
  }
  add_spares(request, pipeline);
  return pipeline;
}

bool has_temps(const Request& request) {
  return std::ranges::any_of(request.staged.regions.footprints, [&](const analysis::Footprint& footprint) {
    return request.options(footprint.field).temp;
  });
}

int element_bytes(const Request& request, const Pipeline& pipeline, const Pipeline::Window& window) {
  return size_of(request.options(pipeline.flow.values[window.value].field).type);
}

std::int64_t pass_bytes(const Request& request, const Dataflow& flow) {
  std::int64_t bytes = 0;
  for (const Dataflow::Value& value : flow.values)
    bytes += value.input || value.result ? size_of(request.options(value.field).type) : 0;
  return bytes;
}

std::int64_t sweep_bytes(const Request& request) {
  const Buffers buffers = sweep_buffers(request);
  std::int64_t bytes = 0;
  for (const passes::Stage& stage : request.staged.stages) {
    std::set<std::pair<int, int>> streams;
    for (const analysis::Read& read : stage.reads) {
      if (streams.emplace(read.field, read.component).second)
        bytes += size_of(request.options(read.field).type);
    }
    for (const passes::Store& store : stage.stores) {
      bytes += buffers.destination[store.field] < 0 ? 0 : size_of(request.options(store.field).type);
    }
  }
  return bytes;
}

}  // namespace stencilc::plan
