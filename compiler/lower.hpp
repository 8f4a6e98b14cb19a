#pragma once

#include <functional>
#include <string_view>

#include "emit/kernel.hpp"
#include "kernel_source.hpp"

namespace stencilc {

/// Sees the program after each pass.
using PassObserver = std::function<void(std::string_view pass, const passes::Staged& staged)>;

/// The passes between the canonical form and the planners. `uniform` is Staged's.
passes::Staged stage_program(const ir::Program& canonical, const analysis::Regions& regions,
                             const Schedule& schedule, bool uniform, const PassObserver& observe = {});

/// Plans a staged program and prints its code. The same request gives the same bytes.
KernelSource lower(const plan::Request& request);

}  // namespace stencilc
