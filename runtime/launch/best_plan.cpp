// Plans each form of a program that its arrays allow, and picks the one that the cost model likes best.
#include <fmt/format.h>

#include "backends/backend.hpp"
#include "bind/problem.hpp"
#include "bind/staged.hpp"
#include "launch/compiled.hpp"

namespace stencilc::runtime {
namespace {

/// A plan that computes values again must promise this much, since long expressions run below the model's
/// rate.
constexpr double kWorthRepeating = 0.9;

std::int64_t kept_values(const passes::Staged& staged) {
  return std::ranges::count_if(staged.program.assignments,
                               [](const ir::Assignment& line) { return line.field->is_layer; });
}

std::int64_t stored_values(const passes::Staged& staged, const plan::Plan& plan) {
  std::int64_t count = 0;
  for (const plan::Slot& slot : plan.buffers.slots) {
    const ir::FieldDecl& field = *staged.program.fields[slot.field].decl;
    count += slot.owned && field.is_layer ? field.options.components.product() : 0;
  }
  return count;
}

/// Whether some stage over a list is in a group with others.
bool shares_passes(const plan::Plan& plan, const passes::Staged& staged) {
  return std::ranges::any_of(plan.groups, [&](const plan::Group& group) {
    return group.first < group.last && std::any_of(
                                           &staged.stages[group.first], &staged.stages[group.last] + 1,
                                           [&](const passes::Stage& stage) {
                                             const Region* region =
                                                 staged.program.assignments[stage.assignment].region.get();
                                             return region != nullptr && region->cells;
                                           });
  });
}

/// Whether there are stages of an integrator or staggered statements, and all are large enough to lose a rim.
bool has_rims(const ir::Program& canonical, const Binding& binding) {
  bool any = false;
  for (std::size_t i = 0; i < canonical.assignments.size(); ++i) {
    const ir::Assignment& line = canonical.assignments[i];
    const bool staggered = !line.layers.empty() && !line.order;
    if (!staggered && !passes::is_integrator_stage(*line.field)) continue;
    const analysis::Box& box = binding.cells[i].box;
    for (int axis = 0; axis < box.low.size(); ++axis) {
      if (box.high[axis] - box.low[axis] <= (staggered ? passes::kMostUnshared : 0)) return false;
    }
    any = true;
  }
  return any;
}

}  // namespace

std::shared_ptr<const passes::Staged> Compiled::staged(const passes::Staging& staging) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const passes::Staged>& known = staged_[staging];
  if (!known) known = std::make_shared<const passes::Staged>(stage_program(canonical, regions, staging));
  return known;
}

passes::Staging Compiled::staging_for(const Binding& binding) const {
  const bool uniform = is_uniform(canonical, regions, binding);
  return {.prices = placements(canonical, options.target, options.schedule).front(),
          .uniform = uniform,
          .unviewable =
              binding.window ? binding.window->unviewable : find_unviewable(canonical, regions, binding),
          .stages_snapshots = uniform};
}

std::pair<Executable, Binding> Compiled::describe(const Binding& binding, std::int64_t steps,
                                                  const passes::Staging& staging) {
  passes::Staging for_steps = staging;
  for_steps.carries_reductions = is_many(steps) && staging.uniform && staging.prices &&
                                 std::ranges::any_of(canonical.assignments, [](const ir::Assignment& line) {
                                   return line.field->fold.has_value();
                                 });
  for_steps.step_tables = is_many(steps) && staging.uniform && staging.views;
  Executable executable{.staged = staged(for_steps), .schedule = options.schedule};
  Binding own = rebind(executable.staged->program, executable.staged->regions, canonical, binding);
  executable.problem =
      problem_of(*executable.staged, own, options.target.backend == Backend::cpu ? options.threads : 1);
  executable.problem.many_steps = is_many(steps);
  executable.problem.halo_steps = binding.window ? binding.window->halo_steps : 0;
  return {std::move(executable), std::move(own)};
}

std::tuple<Executable, plan::Plan, double> Compiled::best_placement(
    const Binding& binding, std::int64_t steps, const Schedule& schedule, passes::Staging staging,
    const std::function<void(plan::Problem&)>& adjust) {
  const auto request = [&](const Executable& own) {
    return plan::Request{*own.staged, own.problem, schedule, options.target, options.math};
  };
  std::vector<std::pair<Executable, plan::Plan>> plans;
  std::exception_ptr refusal;
  for (const std::optional<passes::Prices>& prices : placements(canonical, options.target, schedule)) {
    staging.prices = prices;
    Executable executable = describe(binding, steps, staging).first;
    const std::int64_t kept = kept_values(*executable.staged);
    if (!plans.empty() && kept == kept_values(*plans.back().first.staged)) continue;
    executable.schedule = schedule;
    adjust(executable.problem);
    try {
      plan::Plan plan = make_plan(request(executable));
      const bool enough = schedule.fuse == true && stored_values(*executable.staged, plan) == 0;
      if (enough) plans.clear();
      plans.emplace_back(std::move(executable), std::move(plan));
      if (enough) break;
    } catch (const ScheduleError&) {
      if (!refusal) refusal = std::current_exception();
    }
    if (kept == 0) break;
  }
  if (plans.empty()) std::rethrow_exception(refusal);
  // The first plan keeps the most. It gets the benefit of the doubt, unless its rings outgrow a core's
  // caches.
  const std::string_view shared_cache =
      backends::CodeGenerator::of(options.target).machine(options.target, 1).levels[2].name;
  const bool favoured = std::ranges::none_of(plans.front().second.groups, [&](const plan::Group& group) {
    return group.estimate.limit == shared_cache;
  });
  const auto price = [&](const auto& each) {
    return each.second.cycles() * (favoured && &each == &plans.front() ? kWorthRepeating : 1) *
           (1 + plan::kTempCharge * static_cast<double>(stored_values(*each.first.staged, each.second)));
  };
  auto& chosen = *std::ranges::min_element(plans, {}, price);
  const double charged = price(chosen);
  auto& [best, plan] = chosen;
  for (const auto& [other, its_plan] : plans) {
    if (&other == &best) continue;
    const std::int64_t kept = kept_values(*other.staged);
    plan.rejected.push_back(plan::slower(fmt::format("keeping {} value{}", kept, kept == 1 ? "" : "s"),
                                         its_plan.cycles(), plan.cycles()));
  }
  return {std::move(best), std::move(plan), charged};
}

Executable Compiled::choose(const Binding& binding, std::int64_t steps, const Schedule& schedule,
                            const std::function<void(plan::Problem&)>& adjust, bool standalone) {
  passes::Staging staging = staging_for(binding);
  if (standalone) {
    staging.views = staging.stages_snapshots = false;
    staging.uniform =
        staging.uniform && std::ranges::none_of(canonical.fields, [](const ir::ProgramField& field) {
          return ir::is_strip(*field.decl);
        });
  }
  std::optional<std::tuple<Executable, plan::Plan, double>> best;
  std::exception_ptr refusal;
  for (const bool lists : {false, true}) {
    staging.lists_points = lists;
    if (lists && (standalone || !staging.uniform || binding.lists.empty() ||
                  staged(staging)->program.point_lists.empty()))
      break;
    try {
      auto other = best_placement(binding, steps, schedule, staging, adjust);
      // Lists only add work, unless they let more stages or steps share a pass.
      if (!best || (shares_passes(std::get<1>(other), *std::get<0>(other).staged) &&
                    std::get<2>(other) < std::get<2>(*best)))
        best = std::move(other);
    } catch (const ScheduleError&) {
      refusal = std::current_exception();
    }
  }
  staging.lists_points = best && !std::get<0>(*best).staged->program.point_lists.empty();
  staging.lean = true;
  if (!standalone && staging.uniform && schedule.fuse != false && has_rims(canonical, binding) &&
      staged(staging)->lean) {
    try {
      auto other = best_placement(binding, steps, schedule, staging, adjust);
      if (!best || schedule.fuse == true || std::get<2>(other) < std::get<2>(*best)) best = std::move(other);
    } catch (const ScheduleError&) {
      refusal = std::current_exception();
    }
  }
  if (!best) std::rethrow_exception(refusal);
  auto& [executable, plan, price] = *best;
  executable.source =
      lower({*executable.staged, executable.problem, schedule, options.target, options.math}, plan);
  return std::move(executable);
}

}  // namespace stencilc::runtime
