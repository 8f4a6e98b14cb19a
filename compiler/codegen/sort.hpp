#pragma once

#include <cstdint>
#include <string>

#include "stencilc/target.hpp"
#include "stencilc/type.hpp"

namespace stencilc::codegen {

struct SortForm {
  Backend backend = Backend::cpu;
  Type key = Type::u32;
  /// The size of the value that goes with each key; 0 for none.
  int value_bytes = 0;
  /// Counts are 32 or 64 bits wide.
  int count_bytes = 8;

  /// On a GPU: the keys for each thread, and a block's shared memory.
  [[nodiscard]] int items() const { return size_of(key) + value_bytes > 8 ? 10 : 16; }
  [[nodiscard]] std::int64_t shared_bytes() const;
};

/// The kernels of one pass of the radix sort.
std::string sort_source(const SortForm& form);

}  // namespace stencilc::codegen
