#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/node.hpp"
#include "stencilc/target.hpp"

namespace stencilc::reference {

/// One value for each of some cells, each in the low end of its word.
using Column = std::vector<std::uint64_t>;

/// Computes a canonical node that has operands. `result` has their length.
void compute(const ir::Node& node, std::span<const Column* const> operands, Math math, Column& result);

}  // namespace stencilc::reference
