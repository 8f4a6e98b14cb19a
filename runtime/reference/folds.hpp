#pragma once

#include "reference/arithmetic.hpp"
#include "stencilc/kernel.hpp"

namespace stencilc::reference {

/// A reduction of values of f32, f64, i64 or u64.
Scalar fold_values(Fold fold, Type type, const Column& values);

}  // namespace stencilc::reference
