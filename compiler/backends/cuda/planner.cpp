// Chooses between one pipeline for whole steps, and a pipeline or sweeps for each nest.
#include <fmt/format.h>

#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {
namespace {

using plan::Group;
using plan::Nest;
using plan::Plan;

/// A pipeline must promise this much over sweeps, whose time is much the surer.
constexpr double kWorthwhile = 0.9;

/// Why this request gets no pipelines at all, or nothing.
std::string obstacle(const plan::Request& request) {
  if (request.schedule.indexing != Indexing::automatic)
    return fmt::format("the indexing is {}", name_of(request.schedule.indexing));
  if (request.problem.own_launch) return "the launch has a block or a grid of its own";
  return request.problem.any_size ? "the source serves arrays of any size" : "";
}

Plan by_nests(const plan::Request& request, const plan::Machine& machine) {
  const bool pipelines = obstacle(request).empty() && request.schedule.fuse != false;
  std::vector<Nest> nests = find_nests(request, pipelines);
  Plan plan{in_place_buffers(request, nests)};
  std::vector<Nest> taken;
  for (Nest& nest : nests) {
    if (nest.whole.irregular) {
      if (std::optional<Group> group = irregular_group(request, machine, plan.buffers, nest.last))
        plan.groups.push_back(std::move(*group));
      continue;
    }
    Plan sweeps;
    for (int stage = nest.first; stage <= nest.last; ++stage) {
      Group group = plan_sweep(request, machine, plan.buffers, stage);
      if (!std::get<plan::Sweep>(group.traversal).stores.empty()) sweeps.groups.push_back(std::move(group));
    }
    std::string why;
    const auto flow = nest.has_rings() && !sweeps.groups.empty()
                          ? nest_dataflow(request, plan.buffers, nest, why)
                          : std::nullopt;
    auto best = flow ? best_pipeline(request, machine, plan.buffers, *flow, {1}, why) : std::nullopt;
    if (best && (request.schedule.fuse == true || best->second.cycles < sweeps.cycles())) {
      plan.rejected.push_back(plan::slower("temps in arrays", sweeps.cycles(), best->second.cycles));
      plan.groups.push_back({nest.first, nest.last, std::move(best->first), best->second});
      taken.push_back(std::move(nest));
      continue;
    }
    if (nest.has_rings())
      plan.rejected.push_back(best ? plan::slower("temps on the chip", best->second.cycles, sweeps.cycles())
                                   : "temps on the chip: " + why);
    std::ranges::move(sweeps.groups, std::back_inserter(plan.groups));
    for (int stage = nest.first; stage <= nest.last; ++stage) taken.push_back(nest_of(request, stage));
  }
  free_ring_temps(request, taken, plan.buffers);
  return plan;
}

std::optional<Plan> by_steps(const plan::Request& request, const plan::Machine& machine,
                             const std::vector<int>& depths, std::string& why) {
  why = obstacle(request);
  const auto flow = why.empty() ? step_dataflow(request, depths.back() > 1, why) : std::nullopt;
  if (!flow) return std::nullopt;
  Plan plan{spare_buffers(request, *flow)};
  auto best = best_pipeline(request, machine, plan.buffers, *flow, depths, why);
  if (!best) return std::nullopt;
  // After one step the new values are in the spare arrays, and must be copied home.
  for (const plan::Rotation& rotation :
       request.problem.many_steps ? std::vector<plan::Rotation>() : plan.buffers.rotations) {
    const plan::Slot& slot = plan.buffers.slots[rotation.slots[0]];
    best->second.cycles += 2.0 * static_cast<double>(slot.form.shape.product()) *
                           size_of(request.options(slot.field).type) /
                           (machine.memory().bytes_per_cycle * machine.cores);
  }
  plan.depth = best->first.depth;
  plan.rotates_each_step = false;
  plan.groups.push_back(
      {0, static_cast<int>(request.staged.stages.size()) - 1, std::move(best->first), best->second});
  return plan;
}

}  // namespace

Plan choose_plan(const plan::Request& request, const plan::Machine& machine) {
  if (request.staged.stages.empty()) return by_nests(request, machine);
  const int asked = request.schedule.depth;
  const bool many = request.problem.many_steps;
  std::string why;
  if (many && asked > 1) {
    std::optional<Plan> plan = by_steps(request, machine, {asked}, why);
    if (!plan) throw ScheduleError(fmt::format("a depth of {} cannot be had: {}", asked, why));
    return std::move(*plan);
  }
  Plan best = by_nests(request, machine);
  const auto weigh = [&](const std::vector<int>& depths, const std::string& name) {
    std::optional<Plan> other = by_steps(request, machine, depths, why);
    if (!other) return best.rejected.push_back(name + ": " + why);
    const bool wins = other->cycles() < kWorthwhile * best.cycles();
    if (wins) std::swap(best, *other);
    best.rejected.push_back(plan::slower(!wins                      ? name
                                         : other->groups.size() > 1 ? "a kernel for each stage"
                                                                    : "one step in a pass",
                                         other->cycles(), best.cycles()));
  };
  if (asked != 1 && best.groups.size() > 1 && request.schedule.fuse != false && !request.problem.standalone)
    weigh({1}, "all stages in one kernel");
  if (many && asked == 0) weigh({2, 3, 4, 5, 6, 8, 10, 12, 16}, "several steps in a pass");
  return best;
}

}  // namespace stencilc::backends::cuda
