#pragma once

#include <string>

#include "launch/compiled.hpp"

namespace stencilc::runtime {

/// What one step costs if each array is read or written once.
Cost cost_of(const Compiled& compiled, const Binding& binding);

/// `executable` is that of a run of `steps` steps, or null for the interpreter.
std::string explain(const Compiled& compiled, const Binding& binding, const Executable* executable,
                    const std::vector<LaunchShape>& shapes, std::int64_t steps);

/// "wavefront for u, v"
std::string group_name(const Executable& executable, const KernelLaunch& launch);

}  // namespace stencilc::runtime
