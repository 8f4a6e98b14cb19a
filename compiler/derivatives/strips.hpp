// Keeps the few cells of strips from costing the adjoint passes over the whole grid.
#pragma once

#include "derivatives/gathers.hpp"

namespace stencilc::derivatives {

/// What a strip can read in place of an array with `value`, if that takes just one load at each tap.
std::optional<Expr> without_temp(const ForwardStep& step, const Reading& reading, const Dims& offset,
                                 const Expr& value);

/// The same statements, in an order in which more of them share a loop:
///
///   t = f(u);  work = a * q;  next u = g(t, work);  next q = b * q
///   =>  work = a * q;  next q = b * q;  t = f(u);  next u = g(t, work)
std::vector<Statement> around_strips(std::vector<Statement> body);

}  // namespace stencilc::derivatives
