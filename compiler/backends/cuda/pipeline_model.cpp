#include "backends/cuda/pipeline_model.hpp"

#include <set>

namespace stencilc::backends::cuda {

using plan::Dataflow;
using plan::kY;

PipelineModel::PipelineModel(const plan::Request& request, const plan::Machine& machine,
                             const plan::Buffers& buffers, const Dataflow& flow)
    : request_(request), machine_(machine), buffers_(buffers), flow_(flow) {
  std::set<int> arguments;
  for (const Dataflow::Value& value : flow.values) {
    if (value.input || value.direct) arguments.insert(value.field);
    if (value.result()) arguments.insert(value.destination);
    const int size = size_of(request.options(value.field).type);
    if (const auto& view = request.field(value.field).decl->view; view && view->time_axis() >= 0)
      step_bytes_ += size * array_share(request, value.field, static_cast<double>(flow.cells())) /
                     static_cast<double>(std::max<std::int64_t>(view->axes[view->time_axis()].value, 1));
    if (value.direct) continue;
    element_ = std::max(element_, size);
    pass_bytes_ += value.input || value.result()
                       ? size * array_share(request, value.field, static_cast<double>(flow.cells()))
                       : 0;
    strip_arrays_ += value.strip && !flow.stashes && (value.input || value.result()) ? 1 : 0;
    if (value.strip) continue;
    const auto number = static_cast<int>(&value - flow.values.data());
    if (value.input) slots_.emplace_back(value.field, number);
    if (value.result()) slots_.emplace_back(value.destination, number);
  }
  arguments_ = arguments.size() + 2 * flow.stages.size() / 3;
  for (const Dataflow::Stage& stage : flow.stages) {
    instructions_ += stage.rare ? 0 : stage.work.instructions;
    divides_ = divides_ || stage.work.divisions > 0;
  }
  for (const passes::Stage& stage : request.staged.stages) {
    if (std::ranges::count(flow.stages, stage.assignment, &Dataflow::Stage::assignment) == 0) continue;
    for (const analysis::Read& read : stage.reads) {
      const bool direct = std::ranges::any_of(flow.values, [&](const Dataflow::Value& value) {
        return value.field == read.field && value.direct;
      });
      if (direct && request.is_strip(read.field) && read.moved()) strip_loads_ += std::ssize(read.offsets);
    }
  }
}

bool PipelineModel::is_wide(const Pipeline& pipeline) const {
  return flow_.has_y() && flow_.stages.size() == 1 && pipeline.depth > 1 && slots_.size() == 2 &&
         (pipeline.partial_sums || std::ranges::max(pipeline.queues, {}, &Queue::ring).ring > 0);
}

int PipelineModel::widest_cell(const Pipeline& pipeline) const {
  int widest = element_;
  for (const auto& [value, partner] : pipeline.partners)
    widest = std::max(widest, 2 * size_of(request_.options(flow_.values[value].field).type));
  return widest;
}

int PipelineModel::busy_warps(const Pipeline& pipeline, const Pipeline::Task& task) const {
  const Queue& made = pipeline.queues[pipeline.queue_of[task.level][flow_.stages[task.stage].outputs[0]]];
  return pipeline.warps - (pipeline.halo_low[kY] - made.need_low[kY]) / pipeline.rows -
         (pipeline.halo_high[kY] - made.need_high[kY]) / pipeline.rows;
}

}  // namespace stencilc::backends::cuda
