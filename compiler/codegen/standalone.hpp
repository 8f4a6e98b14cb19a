#pragma once

#include <string>

#include "codegen/backend_traits.hpp"
#include "kernel_source.hpp"

namespace stencilc::codegen {

/// A C function that runs one step of `source` on dense arrays, to go after its text. The source must
/// be made of sweeps. If the problem is not for any size, the function takes no sizes. `groups` are those
/// of the canonical program, so that the arguments do not depend on the plan.
std::string entry_point(const BackendTraits& backend, const plan::Request& request,
                        const KernelSource& source, const std::vector<int>& groups, const std::string& name,
                        const plan::GeometryRequest& geometry);

}  // namespace stencilc::codegen
