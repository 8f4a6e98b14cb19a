#pragma once

#include <optional>

#include "stencilc/arrays.hpp"

namespace stencilc::arrays {

/// Dense 1D arrays of one length, in one place, that overlap nothing.
struct RadixJob {
  View keys;
  std::optional<View> sorted_keys;
  /// Without these, the values are the keys' positions.
  std::optional<View> values;
  std::optional<View> sorted_values;
};

/// A stable sort, from the lowest digit up.
void radix_sort(const RadixJob& job, const SortOptions& options);

}  // namespace stencilc::arrays
