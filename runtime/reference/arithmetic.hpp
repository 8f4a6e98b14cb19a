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

/// A gather's coordinates at one of the cells.
inline Dims index_of(std::span<const Column* const> operands, std::size_t cell) {
  Dims index;
  for (const Column* column : operands.first(operands.size() - 1))
    index.push_back(static_cast<std::int64_t>((*column)[cell]));
  return index;
}

}  // namespace stencilc::reference
