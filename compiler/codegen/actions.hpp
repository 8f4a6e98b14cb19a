#pragma once

#include "kernel_source.hpp"
#include "plan/each.hpp"

namespace stencilc::codegen {

/// The body of the function that runs a plan's actions, for one cell or for a vector of them. It adds a site
/// to `launch` for each index that may be wrong.
std::string print_actions(const plan::Request& request, const plan::Buffers& buffers, const plan::Each& each,
                          KernelLaunch& launch, Needs& needs);

}  // namespace stencilc::codegen
