// Frameworks keep single numbers in arrays, and often on the GPU. Kernels take and give them on the host.
#pragma once

#include "stencilc/kernel.hpp"

namespace stencilc::frameworks {

/// The values, on the host.
Array fetch(const View& array, Stream stream, const Context& context);
/// The value of an array with no axes.
Scalar load_scalar(const View& array, Stream stream, const Context& context);
/// Converts the value to the array's type. Throws ArgumentError for an integer that does not fit.
void store_scalar(const Argument& target, const Scalar& value, Stream stream, const Context& context);

}  // namespace stencilc::frameworks
