#pragma once

#include <string>

#include "backends/cpu/instruction_sets.hpp"

namespace stencilc::cpu {

/// The widest vectors that this processor has.
Simd host_simd();
const backends::cpu::Architecture& host_architecture();
/// Its product name.
std::string host_name();
/// Fills in the vector width and the cache sizes. Only a named processor needs LLVM.
Target resolve(Target target);

}  // namespace stencilc::cpu
