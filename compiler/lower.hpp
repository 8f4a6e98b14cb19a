#pragma once

#include <functional>
#include <string_view>

#include "kernel_source.hpp"
#include "plan/plan.hpp"

namespace stencilc {

/// Sees the program after each pass.
using PassObserver = std::function<void(std::string_view pass, const passes::Staged& staged)>;

/// The prices at which a program's values may be placed under this schedule, with the likeliest first.
/// Nothing stands for the program as it is written.
std::vector<std::optional<passes::Prices>> placements(const ir::Program& canonical, const Target& target,
                                                      const Schedule& schedule);

/// The passes between the canonical form and the planner.
passes::Staged stage_program(const ir::Program& canonical, const analysis::Regions& regions,
                             const passes::Staging& staging, const PassObserver& observe = {});

/// Throws ScheduleError if no plan meets the schedule.
plan::Plan make_plan(const plan::Request& request);

/// Prints a plan's code. The same request gives the same bytes.
KernelSource lower(const plan::Request& request, const plan::Plan& plan);

}  // namespace stencilc
