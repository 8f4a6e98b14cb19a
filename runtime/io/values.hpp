#pragma once

#include <vector>

#include "stencilc/array.hpp"
#include "stencilc/half.hpp"

namespace stencilc::io {

/// A copy on the host, in C order.
inline Array in_c_order(const View& array, const Context& context) {
  Array dense = Array::empty(array.type(), array.shape(), {.context = context});
  copy(dense, array, {}, context);
  return dense;
}

/// Its elements in C order.
inline std::vector<double> numbers_of(const View& array, const Context& context) {
  if (is_complex(array.type())) {
    throw ArgumentError("a picture takes real numbers, not " + std::string(name_of(array.type())) +
                        "; draw their absolute values or their real parts");
  }
  const Array dense = in_c_order(array, context);
  return visit_stored_type(dense.type(), [&]<class T>(T) {
    const T* const first = static_cast<const T*>(dense.data());
    return std::vector<double>(first, first + dense.size());
  });
}

}  // namespace stencilc::io
