#pragma once

#include <cstdint>
#include <span>

#include "ir/node.hpp"

namespace stencilc::analysis {

/// What some canonical expressions take for one cell.
struct Work {
  /// A fused multiply-add counts as two.
  std::int64_t operations = 0;
  /// Roughly, on a machine with fused multiply-adds.
  std::int64_t instructions = 0;
  std::int64_t loads = 0;
  /// With square roots.
  std::int64_t divisions = 0;
  /// The most values that wait for another use, and the few in hand.
  int live = 0;
  /// The bytes of the widest value.
  int widest = 1;
  /// The instructions that widen a load of f16 or bf16.
  std::int64_t widenings = 0;
};

/// For one operation, without its operands.
std::int64_t instructions_of(const ir::Node& node);

Work work_of(std::span<const ir::NodeRef> values);

}  // namespace stencilc::analysis
