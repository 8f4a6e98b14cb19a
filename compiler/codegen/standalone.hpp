#pragma once

#include <string>

#include "codegen/backend_traits.hpp"
#include "kernel_source.hpp"

namespace stencilc::codegen {

/// A C function that runs one step of `source` on dense arrays, to go after its text. The source must
/// be made of sweeps. If the problem is not for any size, the function takes no sizes.
std::string entry_point(const BackendTraits& backend, const plan::Request& request,
                        const KernelSource& source, const std::string& name,
                        const plan::GeometryRequest& geometry);

}  // namespace stencilc::codegen
