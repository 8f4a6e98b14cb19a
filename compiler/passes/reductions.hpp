#pragma once

#include "ir/program.hpp"

namespace stencilc::passes {

/// For a program that has just been typed: a reduction of f32 values takes them as they are, and its temp has
/// that type. The result stays an f64.
void narrow_reductions(ir::Program& program);

}  // namespace stencilc::passes
