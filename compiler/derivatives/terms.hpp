// Reverse mode within expressions.
#pragma once

#include "derivatives/primal.hpp"

namespace stencilc::derivatives {

/// A part of a node's adjoint: `weight * value` where `near` and `guard` hold, and else 0. Only the last two
/// need the cell's own data, so all the taps of a stencil can share them.
struct Term {
  /// The same at all cells.
  Expr weight = 1;
  /// A condition on the coordinates alone.
  std::optional<Expr> near;
  std::optional<Expr> guard;
  Expr value = 0;
  /// It is applied once a slope might be infinite: where the statement's own adjoint is 0, so is the term.
  std::optional<Expr> unless_zero;

  [[nodiscard]] Expr whole() const;
};

/// Adds to a sum that may still be the number 0.
Expr plus(const Expr& a, const Expr& b);

/// Whether it reads no field at the cell, and no coordinate.
bool is_uniform(const Expr& value);

/// The reads and the parameters under some values of the assignment at `place`, each with its adjoint.
using Leaves = std::vector<std::pair<ir::NodeRef, std::vector<Term>>>;
Leaves pull_back(const ForwardStep& step, Primal& primal, std::size_t place,
                 const std::vector<std::pair<ir::NodeRef, Term>>& roots);

}  // namespace stencilc::derivatives
