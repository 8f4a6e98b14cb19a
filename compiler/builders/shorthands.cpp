// Functions that stand for a few comparisons and selects. They add nothing, so no fused multiply-add can
// change them.
#include <limits>

#include "builders/complex.hpp"

namespace stencilc::ir {

Expr written_out(Op shorthand, const std::vector<Expr>& operands) {
  const Expr& x = operands.front();
  const Expr& y = operands.back();
  const Expr infinity = std::numeric_limits<double>::infinity();
  switch (shorthand) {
    case Op::real:
    case Op::conj: return x;
    case Op::imag: return Parts::of(x.node()).im;
    case Op::angle: return atan2(Parts::of(x.node()).im, x);
    // x^0 is 1 in the type of x. A plain -1 would not fit an unsigned one.
    case Op::sign: return select(x > 0, 1, select(x < 0, -pow(x, 0), abs(x)));
    case Op::clamp: return min(max(x, operands[1]), y);
    case Op::isnan: return x != x;  // NOLINT(misc-redundant-expression)
    case Op::isinf: return abs(x) == infinity;
    case Op::isfinite: return abs(x) < infinity;
    case Op::fmin: return select(y < x || written_out(Op::isnan, {x}), y, x);
    case Op::fmax: return select(y > x || written_out(Op::isnan, {x}), y, x);
    default: throw InternalError("this operation is not a shorthand for real ones");
  }
}

}  // namespace stencilc::ir
