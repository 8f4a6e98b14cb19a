#include "ir/move.hpp"

#include <fmt/format.h>

#include "ir/limits.hpp"

namespace stencilc::ir {

NodeRef Mover::operator()(const NodeRef& root, const Dims& offset) {
  const auto rule = [this, offset](const NodeRef& node, std::vector<NodeRef> args) {
    Node moved = *node;
    moved.args = std::move(args);
    if (node->op == Op::index && node->axis < offset.size()) moved.distance += offset[node->axis];
    if (node->local && offset != Dims::filled(offset.size(), 0)) {
      fail(node->where, fmt::format("'{}' belongs to one cell, so it has no neighbours", node->local->name),
           "define it with let before the 'each' block");
    }
    if (node->op != Op::access) return intern_(std::move(moved));
    if (node->offset.size() != offset.size()) {
      fail(node->where, fmt::format("'{}' is {}D, but is moved by {} offsets", node->field->name,
                                    node->offset.size(), offset.size()));
    }
    for (int axis = 0; axis < offset.size(); ++axis) {
      moved.offset[axis] += node->field->varies_along(axis) ? offset[axis] : 0;
      if (std::abs(moved.offset[axis]) > limits::kOffset) {
        fail(node->where, fmt::format("the offsets of '{}' add up to more than the limit of {}",
                                      node->field->name, limits::kOffset));
      }
    }
    return intern_(std::move(moved));
  };
  return by_offset_.try_emplace(offset, rule).first->second(root);
}

}  // namespace stencilc::ir
