#include "lower.hpp"

#include <fmt/format.h>

#include "backends/backend.hpp"
#include "passes/views.hpp"

namespace stencilc {

std::vector<std::optional<passes::Prices>> placements(const ir::Program& canonical, const Target& target,
                                                      const Schedule& schedule) {
  if (schedule.fuse == false) return {std::nullopt};
  std::vector<std::optional<passes::Prices>> all;
  // Past this, computing a value again would take too long to compile, let alone run.
  constexpr std::int64_t kDearest = 4000;
  for (std::optional<passes::Prices> prices :
       backends::CodeGenerator::of(target).placements(canonical, target)) {
    if (schedule.fuse == true && !prices) continue;
    if (schedule.fuse == true) prices = {prices->keep < prices->store ? prices->keep : kDearest, kDearest};
    all.emplace_back(prices);
  }
  return all;
}

passes::Staged stage_program(const ir::Program& canonical, const analysis::Regions& regions,
                             const passes::Staging& staging, const PassObserver& observe) {
  passes::Staged staged{.program = canonical, .regions = regions, .uniform = staging.uniform};
  if (staging.lists_points) passes::list_points(staged);
  if (staging.stages_snapshots) passes::snapshot_stages(staged);
  for (int field = 0; staging.uniform && field < std::ssize(canonical.fields); ++field) {
    if (ir::is_strip(*canonical.fields[field].decl)) staged.strips.insert(field);
  }
  if (staging.views) passes::make_views(staged, staging.unviewable);
  if (staging.step_tables) passes::step_tables(staged);
  if (staging.lean) passes::lean_stages(staged);
  if (staging.lean) passes::share_cells(staged);
  passes::feed_reductions(staged);
  if (observe) observe("views", staged);
  if (staging.prices) passes::place_values(staged, *staging.prices);  // A temp that is gone splits no stage.
  if (observe) observe("place_values", staged);
  if (staging.carries_reductions) passes::carry_reductions(staged);
  passes::group_stages(staged);
  if (observe) observe("group_stages", staged);
  return staged;
}

plan::Plan make_plan(const plan::Request& request) {
  backends::check_schedule(request.schedule, request.target);
  plan::Plan plan = backends::CodeGenerator::of(request.target).plan(request);
  plan::size_point_tables(request, plan.depth, plan.buffers);
  return plan;
}

KernelSource lower(const plan::Request& request, const plan::Plan& plan) {
  const backends::CodeGenerator& generator = backends::CodeGenerator::of(request.target);
  KernelSource source{.buffers = plan.buffers,
                      .depth = plan.depth,
                      .rotates_each_step = plan.rotates_each_step,
                      .rejected = plan.rejected};
  std::vector<codegen::Kernel> kernels;
  for (const plan::Group& group : plan.groups) {
    kernels.push_back(generator.print(request, plan.buffers, group, static_cast<int>(kernels.size())));
    KernelLaunch& launch = kernels.back().launch;
    launch.estimate = group.estimate;
    launch.statements = kernels.back().needs.statements;
    const ir::Assignment& line = request.staged.program.assignments[launch.assignments[0]];
    launch.whole_pass = line.block && line.block->whole_pass;
    launch.last_assignment = request.staged.stages[group.last].assignment;
    if (!launch.in_columns) launch.planes = line.order;
    launch.opens = launch.assignments[0] < request.staged.opening;
    for (int& slot : launch.slots) slot = group.moved.contains(slot) ? group.moved.at(slot) : slot;
  }
  source.text = codegen::source_file(generator, request, kernels);
  for (codegen::Kernel& kernel : kernels) {
    if (!kernel.flag.empty() && std::ranges::count(source.flags, kernel.flag) == 0)
      source.flags.push_back(kernel.flag);
    source.launches.push_back(std::move(kernel.launch));
  }
  if (request.schedule.max_registers != 0)
    source.flags.push_back(fmt::format("--maxrregcount={}", request.schedule.max_registers));
  return source;
}

}  // namespace stencilc
