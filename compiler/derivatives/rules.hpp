// The derivative of each operation, for forward and reverse mode alike.
#pragma once

#include <functional>

#include "ir/node.hpp"

namespace stencilc::derivatives {

/// Whether a change in an operand can change a node by a small amount.
bool carries(const ir::Node& node, std::size_t operand);

/// How a result changes with one operand: by `factor`, or where `when` does not hold, not at all.
struct Slope {
  Expr factor = 1;
  std::optional<Expr> when;
};

/// For an operation that `carries` the operand. `value` gives an operand's value, or for -1 the result, and
/// is asked only for those that are needed.
Slope slope_of(ir::Op op, std::size_t operand, const std::function<Expr(int)>& value);

/// Whether its slope may be infinite or NaN where its operands are finite.
bool is_singular(ir::Op op);

/// How a product, a minimum or a maximum changes with one cell's value. `reduce` combines an expression over
/// the same cells.
Expr share_in(Fold fold, const Expr& cell, const std::function<Expr(Fold, const Expr&)>& reduce);

}  // namespace stencilc::derivatives
