// Chooses the plan that a run starts on while its best one compiles.
#include "analysis/products.hpp"
#include "backends/backend.hpp"
#include "launch/quick_start.hpp"

namespace stencilc::runtime {
namespace {

/// Compile times are counted in statements of one lane, each of which takes NVRTC about a millisecond.
constexpr std::int64_t kKernelEffort = 40;
constexpr std::int64_t kPipelineEffort = 600;
/// A best plan that takes no more than this is worth waiting for.
constexpr std::int64_t kShortWait = 300;

std::int64_t compile_effort(const KernelSource& source) {
  std::int64_t effort = 0;
  for (const KernelLaunch& launch : source.launches) {
    effort += launch.pipelined ? kPipelineEffort + launch.statements * launch.lanes * source.depth
                               : kKernelEffort + launch.statements * launch.lanes;
  }
  return effort;
}

std::int64_t owned_bytes(const Executable& executable) {
  std::int64_t bytes = 0;
  for (const plan::Slot& slot : executable.source.buffers.slots) {
    const Type type = executable.staged->program.fields[slot.field].decl->options.type;
    bytes += slot.owned ? slot.form.shape.product() * size_of(type) : 0;
  }
  return bytes;
}

}  // namespace

bool Compiled::has_quick_plans() const {
  return (always_quick || (options.context.state().starts_quickly() && options.schedule == Schedule())) &&
         backends::CodeGenerator::of(options.target).quick_schedule() &&
         options.target.device < options.context.cuda_devices() && !analysis::has_products(canonical);
}

std::optional<Executable> Compiled::build_quick(const Binding& binding, const Executable& best) {
  const std::int64_t full_effort = compile_effort(best.source);
  if (full_effort <= kShortWait && !always_quick) return std::nullopt;
  passes::Staging staging = staging_for(binding);
  staging.prices = placements(canonical, options.target, {}).back();
  Executable quick = describe(binding, 1, staging).first;
  quick.schedule = backends::CodeGenerator::of(options.target).quick_schedule().value_or(Schedule());
  // Runs of any length share the code of a long one, which takes no step in place.
  quick.problem.quick = quick.problem.many_steps = true;
  const plan::Request request{*quick.staged, quick.problem, quick.schedule, options.target, options.math};
  quick.source = lower(request, make_plan(request));
  if (3 * compile_effort(quick.source) > 2 * full_effort && !always_quick) return std::nullopt;
  quick.job = job_for(quick.source);
  quick.job.name += " (quick)";
  try {
    quick.binary = options.context.state().build(quick.job);
  } catch (const ArgumentError&) {
    return std::nullopt;  // With its temps, a kernel has too many arguments.
  }
  quick.interim = std::make_shared<Interim>();
  quick.interim->extra_bytes = owned_bytes(quick) - owned_bytes(best);
  return quick;
}

}  // namespace stencilc::runtime
