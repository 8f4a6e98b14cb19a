// Before:  v = flux - flux[-1] computes the flux twice for each cell.
// After:   the flux is kept, so it is computed once and read twice.
#pragma once

#include <cstdint>
#include <set>

#include "graph/values.hpp"

namespace stencilc::graph {

/// Chooses the values under `roots` that are worth keeping for neighbouring cells: those that then save a
/// cell at least `price` instructions. All others are inlined.
std::set<int> choose_kept(const ValueGraph& graph, const std::vector<Use>& roots, std::int64_t price,
                          const std::function<bool(int value)>& may_keep);

/// What it takes to compute `value` from `sources`: the uses of those and of fields.
std::vector<Use> inputs_of(const ValueGraph& graph, const std::vector<Use>& operands,
                           const std::set<int>& kept);

/// The kept values that one loop computes, in layers: each reads only the layers after it. Values share a
/// layer, and with it their loads, where that makes none of them read a field further out than before.
std::vector<std::vector<int>> layers_of(const ValueGraph& graph, const std::vector<Use>& roots,
                                        const std::set<int>& kept);

}  // namespace stencilc::graph
