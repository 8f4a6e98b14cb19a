#pragma once

#include "stencilc/array.hpp"

namespace stencilc::runtime {

/// The first byte of a view that is not empty, and how many lie from there to its last.
const char* first_byte(const View& view);
std::size_t span_bytes(const View& view);

/// Whether two indices of a view name the same element, as with a stride of 0.
bool overlaps_itself(const View& view);

}  // namespace stencilc::runtime
