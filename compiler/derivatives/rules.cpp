#include "derivatives/rules.hpp"

#include <numbers>

#include "stencilc/error.hpp"

namespace stencilc::derivatives {
namespace {

using ir::Op;

Expr slope_of_function(Op op, const std::function<Expr(int)>& value) {
  using std::numbers::ln10;
  using std::numbers::ln2;
  const auto x = [&] { return value(0); };
  const auto y = [&] { return value(-1); };
  switch (op) {
    case Op::sqrt: return 0.5 / y();
    case Op::cbrt: return 1 / (3 * y() * y());
    case Op::exp: return y();
    case Op::exp2: return ln2 * y();
    case Op::expm1: return y() + 1;
    case Op::log: return 1 / x();
    case Op::log2: return 1 / (ln2 * x());
    case Op::log10: return 1 / (ln10 * x());
    case Op::log1p: return 1 / (1 + x());
    case Op::erf: return 2 * std::numbers::inv_sqrtpi * exp(-x() * x());
    case Op::erfc: return -2 * std::numbers::inv_sqrtpi * exp(-x() * x());
    case Op::sin: return cos(x());
    case Op::cos: return -sin(x());
    case Op::tan: return 1 + y() * y();
    case Op::asin: return 1 / sqrt(1 - x() * x());
    case Op::acos: return -1 / sqrt(1 - x() * x());
    case Op::atan: return 1 / (1 + x() * x());
    case Op::sinh: return cosh(x());
    case Op::cosh: return sinh(x());
    case Op::tanh: return 1 - y() * y();
    case Op::asinh: return 1 / hypot(x(), 1);
    case Op::acosh: return 1 / sqrt(x() * x() - 1);
    case Op::atanh: return 1 / (1 - x() * x());
    default: throw InternalError("there is no derivative for " + std::string(ir::info(op).name));
  }
}

}  // namespace

bool carries(const ir::Node& node, std::size_t operand) {
  switch (node.op) {
    case Op::gather:
    case Op::local:
    case Op::uniform:
    case Op::normal:
    case Op::floor_div:
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round: return false;
    case Op::place:
    case Op::copysign: return operand == 0;
    case Op::select: return operand > 0;
    case Op::cast: return is_float(node.typed());
    default: return ir::info(node.op).op_class < ir::OpClass::comparison;
  }
}

Slope slope_of(Op op, std::size_t operand, const std::function<Expr(int)>& value) {
  const bool first = operand == 0;
  const int own = static_cast<int>(operand);
  switch (op) {
    case Op::add: return {};
    case Op::neg: return {-1};
    case Op::sub: return {first ? 1 : -1};
    case Op::mul: return {value(1 - own)};
    case Op::fma: return {operand == 2 ? Expr(1) : value(1 - own)};
    case Op::div: return {first ? 1 / value(1) : -value(-1) / value(1)};
    case Op::mod: return {first ? Expr(1) : -floor_div(value(0), value(1))};
    case Op::select: return {1, operand == 1 ? value(0) : !value(0)};
    // A tie goes to the first operand.
    case Op::min: return {1, first ? !(value(1) < value(0)) : value(1) < value(0)};
    case Op::max: return {1, first ? !(value(0) < value(1)) : value(0) < value(1)};
    case Op::abs: return {copysign(1, value(0)), value(0) != 0};
    case Op::copysign: return {copysign(1, value(0)) * copysign(1, value(1)), value(0) != 0};
    case Op::hypot: return {value(own) / value(-1), value(-1) != 0};
    case Op::atan2: {
      // Squares would leave the range of small floats, and of integer operands.
      const Expr radius = hypot(value(0), value(1));
      const Expr size = value(1 - own) / radius / radius;
      return {first ? size : -size, radius != 0};
    }
    case Op::pow:
      if (first) return {value(1) * pow(value(0), value(1) - 1), value(1) != 0};
      return {value(-1) * log(value(0)), value(0) != 0};
    default: return {slope_of_function(op, value)};
  }
}

bool is_singular(Op op) {
  return op == Op::div || op == Op::sqrt || ir::info(op).op_class == ir::OpClass::transcendental;
}

Expr share_in(Fold fold, const Expr& cell, const std::function<Expr(Fold, const Expr&)>& reduce) {
  if (fold != Fold::product) {
    // Cells that tie for the extreme get equal shares.
    const Expr is_best = cell == reduce(fold, cell);
    return select(is_best, 1 / cast(Type::f64, reduce(Fold::sum, select(is_best, 1, 0))), 0);
  }
  const Expr others = reduce(Fold::product, select(cell == 0, 1, cell));
  const Expr zeros = reduce(Fold::sum, select(cell == 0, 1, 0));
  return select(zeros == 0, others / cell, select(zeros == 1 && cell == 0, others, 0));
}

}  // namespace stencilc::derivatives
