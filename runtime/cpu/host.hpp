#pragma once

#include <string>

#include "stencilc/target.hpp"

namespace stencilc::cpu {

/// The widest vectors that this processor has.
Simd host_simd();
/// Its product name.
std::string host_name();
/// Fills in the vector width and the cache sizes. Only a named processor needs LLVM.
Target resolve(Target target);

}  // namespace stencilc::cpu
