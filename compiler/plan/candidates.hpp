#pragma once

#include <vector>

#include "kernel_source.hpp"

namespace stencilc::plan {

/// Schedules that each differ from the request's, which gave `source`, in one or two choices. The likeliest
/// gains come first. Some may be illegal.
std::vector<Schedule> neighbours(const Request& request, const KernelSource& source);

}  // namespace stencilc::plan
