// Before:  laplacian(z(0)) and laplacian(z(1)) each sort their part out of five vectors of pairs.
// After:   the Laplacian is taken of the pairs as they lie, and only its result is sorted.
#pragma once

#include <functional>
#include <unordered_map>

#include "ir/walk.hpp"

namespace stencilc::codegen {

/// An expression of one component of some pairs, which is also computed of the other.
struct Twin {
  int component = 0;
  /// The expression of component 0.
  ir::NodeRef first;
};

/// The twins under `values` that read enough cells to gain. The values come from `intern`. `is_pair` says
/// whether an access reads one of two components that lie side by side.
std::unordered_map<ir::NodeRef, Twin> find_twins(std::span<const ir::NodeRef> values,
                                                 const std::function<bool(const ir::Node&)>& is_pair,
                                                 ir::Interner& intern);

}  // namespace stencilc::codegen
