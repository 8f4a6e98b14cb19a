#include "lower.hpp"

#include <fmt/format.h>

namespace stencilc {

passes::Staged stage_program(const ir::Program& canonical, const analysis::Regions& regions,
                             const Schedule& schedule, bool uniform, const PassObserver& observe) {
  passes::Staged staged{.program = canonical, .regions = regions, .uniform = uniform};
  passes::inline_temps(staged, schedule.fuse);  // First: a temp that is gone splits no stage.
  if (observe) observe("inline_temps", staged);
  passes::group_stages(staged);
  if (observe) observe("group_stages", staged);
  return staged;
}

KernelSource lower(const plan::Request& request) {
  const bool gpu = request.target.backend == Backend::cuda;
  plan::check_schedule(request.schedule, request.target.backend);
  KernelSource source;
  std::vector<codegen::Kernel> kernels;

  std::optional<plan::Pipeline> pipeline;
  if (!request.problem.standalone && !request.staged.stages.empty()) {
    pipeline = (gpu ? plan::cuda_pipeline : plan::cpu_pipeline)(request, source.why_sweeps);
  }
  if (pipeline) {
    kernels.push_back(codegen::pipeline_kernel(request, *pipeline));
    source.buffers = pipeline->buffers;
    source.depth = pipeline->depth;
    source.pipelined = true;
  } else {
    source.buffers = plan::sweep_buffers(request);
    for (const passes::Stage& stage : request.staged.stages) {
      if (const auto& block = request.staged.program.assignments[stage.assignment].block;
          block && block->finishes) {
        kernels.push_back(codegen::finish_kernel(request, stage, static_cast<int>(kernels.size())));
        continue;
      }
      if (stage.irregular) {
        if (const plan::Each each = plan::plan_each(request, source.buffers, stage); each.actions)
          kernels.push_back(
              codegen::each_kernel(request, source.buffers, stage, each, static_cast<int>(kernels.size())));
        continue;
      }
      const plan::Sweep sweep = (gpu ? plan::cuda_sweep : plan::cpu_sweep)(request, source.buffers, stage);
      if (!sweep.stores.empty())
        kernels.push_back(
            codegen::sweep_kernel(request, source.buffers, sweep, static_cast<int>(kernels.size())));
    }
  }

  source.text = codegen::source_file(request, kernels);
  // A block that runs one cell at a time may have loops of its own that vectors serve.
  if (!gpu && std::ranges::any_of(kernels, [](const auto& kernel) {
        return kernel.needs.scalars && kernel.launch.lanes == 1;
      }))
    source.flags.emplace_back("-vectorize-loops");
  for (codegen::Kernel& kernel : kernels) source.launches.push_back(std::move(kernel.launch));
  if (request.schedule.max_registers != 0)
    source.flags.push_back(fmt::format("--maxrregcount={}", request.schedule.max_registers));
  return source;
}

}  // namespace stencilc
