#pragma once

#include "workloads.hpp"

namespace stencilc::bench {

/// A workload's arrays with their first values, and the arguments that borrow them.
std::pair<std::vector<Array>, Arguments> arguments_for(const Workload& workload, const Options& options);

}  // namespace stencilc::bench
