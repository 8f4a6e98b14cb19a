#pragma once

#include "stencilc/dims.hpp"

namespace stencilc {

/// a + factor * b, for each of a's axes.
inline Dims sum_of(Dims a, const Dims& b, std::int64_t factor = 1) {
  for (int axis = 0; axis < a.size(); ++axis) a[axis] += factor * b[axis];
  return a;
}

}  // namespace stencilc
