// The cells of a forward statement as a condition, since the adjoint's statements run on whole arrays.
#pragma once

#include "derivatives/draft.hpp"

namespace stencilc::derivatives {

/// Nothing if the assignment has all its target's entries. A list of cells adds a temp to the draft's
/// prologue.
std::optional<Expr> mask_of(const ForwardStep& step, Draft& draft, std::size_t place);

/// The coordinate of a field's last entry along an axis.
Expr last_entry(const ForwardStep& step, int field, int axis);

/// Both, where nothing stands for true.
std::optional<Expr> both(const std::optional<Expr>& a, const std::optional<Expr>& b);

inline Expr only_where(const std::optional<Expr>& mask, const Expr& value) {
  return mask ? select(*mask, value, 0) : value;
}

}  // namespace stencilc::derivatives
