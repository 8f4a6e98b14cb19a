// Searches for the depth and the shape of a pipeline that the cost model likes best.
#include "backends/cuda/pipeline_model.hpp"

namespace stencilc::backends::cuda {

using plan::ceil_div;
using plan::Dataflow;
using plan::kY;
using plan::kZ;
using plan::Pipeline;

std::optional<std::pair<Pipeline, plan::Estimate>> best_pipeline(
    const plan::Request& request, const plan::Machine& machine, const plan::Buffers& buffers,
    const Dataflow& flow, const std::vector<int>& depths, std::string& why) {
  const PipelineModel model(request, machine, buffers, flow);
  const Schedule& schedule = request.schedule;
  const auto choices = [](std::int64_t asked, std::vector<int> usual) {
    return asked != 0 ? std::vector{static_cast<int>(asked)} : std::move(usual);
  };
  const int pack = std::min(16 / model.element(), 4);
  // Trading rows is cheaper than a ring, but takes registers for each row that is read.
  const bool far = std::ranges::any_of(flow.stages, [](const Dataflow::Stage& stage) {
    return std::ranges::any_of(stage.uses,
                               [](const Dataflow::Use& use) { return std::abs(use.offset[kY]) > 1; });
  });
  std::vector<PipelineModel::Shape> shapes;
  for (int lanes = schedule.lanes != 0 ? schedule.lanes
                   : flow.axes[kZ] < 0 ? 2 * pack
                   : flow.has_y()      ? pack
                                       : 4;
       lanes >= std::max(schedule.lanes, 1); lanes /= 2) {
    for (const int rows : flow.has_y() ? choices(schedule.rows, {4, 3, 2, 1}) : std::vector{1}) {
      for (const int warps : choices(schedule.block ? ceil_div(schedule.block->product(), kWarp) : 0,
                                     flow.has_y() ? std::vector{16, 12, 8} : std::vector{4}))
        shapes.push_back({lanes, rows, warps, far});
    }
  }
  std::optional<std::pair<Pipeline, plan::Estimate>> chosen;
  for (const int depth : depths) {
    std::vector<Pipeline> forms;
    for (const Supply& supply : supplies(request, flow, depth, far))
      forms.push_back(unroll_steps(flow, depth, supply));
    for (Pipeline& form : forms) find_interleaved(request, buffers, form);
    std::ranges::stable_sort(forms, {}, [](const Pipeline& form) { return form.interleaved.empty(); });
    bool fits = false;
    for (const PipelineModel::Shape& shape : shapes) {
      for (Pipeline& pipeline : forms) {
        if (std::string limit = model.fit(pipeline, shape); !limit.empty()) {
          why = std::move(limit);
          continue;
        }
        fits = true;
        const plan::Estimate estimate = model.estimate(pipeline);
        if (!chosen || estimate.cycles < 0.99 * chosen->second.cycles) chosen = {pipeline, estimate};
        break;
      }
    }
    if (!fits) break;
  }
  return chosen;
}

}  // namespace stencilc::backends::cuda
