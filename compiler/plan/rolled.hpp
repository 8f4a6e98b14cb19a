#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/node.hpp"

namespace stencilc::plan {

/// A large sum as a loop. Each turn adds one run of neighbouring taps, in the sum's own order.
struct RolledSum {
  struct Run {
    /// From the first run.
    Dims shift;
    /// For each place in the run, the sum's tap, or -1.
    std::vector<int> taps;
  };

  /// The axis that the runs lie along, and their first cell's offset from the first term's.
  int axis = 0;
  std::int64_t start = 0;
  std::vector<Run> runs;
  bool holes = false;
};

/// Nothing for a small or sparse sum, or one whose terms and weights are not plain.
std::optional<RolledSum> roll(const ir::Node& sum);

}  // namespace stencilc::plan
