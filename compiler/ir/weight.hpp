#pragma once

#include <cstdint>

#include "ir/node.hpp"

namespace stencilc::ir {

enum class Weight : std::uint8_t { zero, one, minus_one, general };

/// The one judge of which factors need no load or no multiply. Only exact 0 and ±1 count.
inline Weight classify(const NodeRef& node) {
  if (!node->number) return Weight::general;
  if (node->number->equals(0)) return Weight::zero;
  if (node->number->equals(1)) return Weight::one;
  return node->number->equals(-1) ? Weight::minus_one : Weight::general;
}

}  // namespace stencilc::ir
