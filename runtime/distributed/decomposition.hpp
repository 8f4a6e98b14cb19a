#pragma once

#include "bind/window.hpp"
#include "distributed/communicator.hpp"

namespace stencilc::runtime {

inline Brick brick_of(const Decomposition& parts, std::optional<int> rank = {}) {
  return {parts.low(rank), parts.high(rank)};
}

/// What must be the same on all ranks, for `agree`.
std::string facts_of(const Decomposition& parts);

/// The shape of the array that this is the part of. Throws, on all ranks, unless all have their parts of one.
Dims agree_on_parts(const std::string& name, const View& part, const Decomposition& parts);

}  // namespace stencilc::runtime
