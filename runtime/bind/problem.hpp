// What the planner is told of a binding.
#pragma once

#include "bind/binding.hpp"

namespace stencilc::runtime {

/// The forms of the arrays and the cells of a staged program's binding, and the threads that its work is
/// worth.
plan::Problem problem_of(const passes::Staged& staged, const Binding& binding, int most_threads);

/// Whether all arrays of one rank, lists aside, lie on one grid from the origin 0.
bool is_uniform(const ir::Program& canonical, const analysis::Regions& regions, const Binding& binding);

}  // namespace stencilc::runtime
