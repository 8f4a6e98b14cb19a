// Complex arithmetic in real terms. A complex value is a *pair*: an `Op::complex` node of two real
// expressions.
//
//   (a + 2j) * complex(x, y)   =>   complex(a * x - 2 * y, a * y + 2 * x)
//
// A part that is known to be zero is written `0 * x`, where x is what would have been computed. It costs
// nothing, since the types pass drops it, but until then it gives both parts one type and the same fields.
#pragma once

#include <span>

#include "ir/node.hpp"

namespace stencilc::ir {

inline bool is_pair(const NodeRef& node) { return node->op == Op::complex; }

/// Whether it is a number, or a pair of numbers.
inline bool is_literal(const NodeRef& node) {
  return node->number || (is_pair(node) && node->args[0]->number && node->args[1]->number);
}

struct Parts {
  Expr re;
  Expr im;

  /// Those of a pair, or of a real expression.
  static Parts of(const NodeRef& node);
  [[nodiscard]] NodeRef pair() const;
  [[nodiscard]] const Expr& operator[](std::int64_t part) const { return part == 0 ? re : im; }
};

/// Whether it is the number 0, or a product that starts with it.
bool is_zero(const Expr& x);

/// What `node` gives for operands that are real expressions or pairs, as one of those. There must be a pair
/// among them, unless it is a shorthand or a cast to a complex type. Throws if it takes only real numbers.
NodeRef in_real_terms(const Node& node, std::span<const NodeRef> operands);

/// A shorthand other than `complex`, of real operands, in other operations.
Expr written_out(Op shorthand, const std::vector<Expr>& operands);

}  // namespace stencilc::ir
