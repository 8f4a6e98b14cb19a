// Before:  temp t = f(u);  v = t[1] - t[-1]   are two sweeps, and t is an array.
// After:   one nest, which computes t just ahead of v, in a ring of a few planes.
#pragma once

#include "plan/problem.hpp"

namespace stencilc::plan {

/// A stage, and the stages just before it whose temps nothing else reads. Tiles each compute their own copy
/// of those temps, so they depend on each other no more than if the temps were inlined.
struct Nest {
  int first = 0;
  int last = 0;
  /// For each stage from `first` on: how far around the last one's cells it is needed.
  std::vector<analysis::Margin> needs;
  /// The last stage, with all the nest's reads of arrays as if they were its own.
  passes::Stage whole;

  [[nodiscard]] bool has_rings() const { return first != last; }
};

/// All stages, in order. Without `rings`, each is a nest of its own.
std::vector<Nest> find_nests(const Request& request, bool rings);

/// The nest of one stage.
Nest nest_of(const Request& request, int stage);

}  // namespace stencilc::plan
