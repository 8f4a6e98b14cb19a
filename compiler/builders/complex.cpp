// docs/reference/arithmetic.md states these formulas.
#include "builders/complex.hpp"

#include <fmt/format.h>

#include <limits>

#include "builders/build.hpp"
#include "ir/limits.hpp"
#include "ir/walk.hpp"
#include "ir/weight.hpp"

namespace stencilc {
namespace ir {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Expr zero_like(const Expr& x) { return is_zero(x) ? x : x.number() ? Expr(0) : 0 * x; }
Expr zero_if(bool known, const Expr& x) { return known ? zero_like(x) : x; }

Expr opposite(const Expr& a) { return is_zero(a) ? a : -a; }
Expr plus(const Expr& a, const Expr& b) { return zero_if(is_zero(a) && is_zero(b), a + b); }
Expr minus(const Expr& a, const Expr& b) { return zero_if(is_zero(a) && is_zero(b), a - b); }
Expr times(const Expr& a, const Expr& b) { return zero_if(is_zero(a) || is_zero(b), a * b); }
Expr divided(const Expr& a, const Expr& b) { return zero_if(is_zero(a), a / b); }

Parts chosen(const Expr& condition, const Parts& a, const Parts& b) {
  const auto part = [&](const Expr& x, const Expr& y) {
    return zero_if(is_zero(x) && is_zero(y), select(condition, x, y));
  };
  return {part(a.re, b.re), part(a.im, b.im)};
}

/// Both as floats of one type.
Parts joined(const Expr& re, const Expr& im) {
  const auto like = [](const Expr& x, const Expr& other) {
    return other.number() ? (x.number() ? x : plus(x, 0.0)) : plus(x, 0.0 * other);
  };
  return {like(re, im), like(im, re)};
}

Expr equal(const Parts& a, const Parts& b) { return a.re == b.re && a.im == b.im; }

Parts complex_product(const Parts& a, const Parts& b) {
  return {minus(times(a.re, b.re), times(a.im, b.im)), plus(times(a.re, b.im), times(a.im, b.re))};
}

/// Smith's method (CACM 5(8), 1962), which squares nothing and so seldom overflows.
Parts complex_quotient(const Parts& a, const Parts& b) {
  if (is_zero(b.im)) return {divided(a.re, b.re), divided(a.im, b.re)};
  if (is_zero(b.re)) return {divided(a.im, b.im), divided(opposite(a.re), b.im)};
  const Expr wide = abs(b.re) >= abs(b.im);
  const Expr larger = select(wide, b.re, b.im);
  const Expr smaller = select(wide, b.im, b.re);
  const Expr ratio = smaller / select(larger == 0, 1, larger);
  const Expr scale = 1 / (larger + smaller * ratio);
  const Expr c = select(wide, 1, ratio);
  const Expr d = select(wide, ratio, 1);
  return {times(plus(times(a.re, c), times(a.im, d)), scale),
          times(minus(times(a.im, c), times(a.re, d)), scale)};
}

/// `hypot` would give other bits on each target.
Expr modulus(const Parts& z) {
  if (is_zero(z.re) || is_zero(z.im)) return abs(z.re + z.im);
  const Expr x = abs(z.re);
  const Expr y = abs(z.im);
  const Expr larger = max(x, y);
  // The derivative of a tie goes to the first operand, so this must name the other one first.
  const Expr ratio = min(y, x) / select(larger == 0, 1, larger);
  return select(x == kInfinity || y == kInfinity, kInfinity, larger * sqrt(1 + ratio * ratio));
}

/// It changes signs by `select`, since `abs` and `copysign` would lose the derivative on the axes.
Parts complex_root(const Parts& z) {
  const Expr right = z.re >= 0;
  const Expr below = copysign(1, z.im) < 0;
  const auto mirrored = [&](const Expr& y) { return select(below, -y, y); };
  const Expr larger = sqrt(select(right, z.re, -z.re) / 2 + modulus(z) / 2);
  const Expr smaller = select(larger == 0 || abs(z.im) == kInfinity, larger, mirrored(z.im) / (2 * larger));
  return {select(right, larger, smaller), mirrored(select(right, smaller, larger))};
}

/// A function that is 1 at 0, such as `cos`, and one that is 0 there.
Expr even(std::string_view function, const Expr& x) { return is_zero(x) ? 1.0 + x : call(function, {x}); }
Expr odd(std::string_view function, const Expr& x) { return is_zero(x) ? x : call(function, {x}); }

Parts complex_exp(const Parts& z) {
  const Expr size = even("exp", z.re);
  return {times(size, even("cos", z.im)), times(size, odd("sin", z.im))};
}

Parts complex_log(const Parts& z) { return {log(modulus(z)), atan2(z.im, z.re)}; }

Parts hyperbolic(Op op, const Parts& z) {
  if (op == Op::tanh) {
    const Parts tangents{odd("tanh", z.re), odd("tan", z.im)};
    return complex_quotient(tangents, {1, times(tangents.re, tangents.im)});
  }
  const Expr cosine = even("cosh", z.re);
  const Expr sine = odd("sinh", z.re);
  return {times(op == Op::cosh ? cosine : sine, even("cos", z.im)),
          times(op == Op::cosh ? sine : cosine, odd("sin", z.im))};
}

/// cos z = cosh iz, sin z = -i sinh iz, and likewise for tan.
Parts circular(Op op, const Parts& z) {
  const Op other = op == Op::cos ? Op::cosh : op == Op::sin ? Op::sinh : Op::tanh;
  const Parts turned = hyperbolic(other, {opposite(z.im), z.re});
  return op == Op::cos ? turned : Parts{turned.im, opposite(turned.re)};
}

Parts whole_power(const Parts& z, std::int64_t exponent) {
  if (exponent < 0) return complex_quotient({1, 0}, whole_power(z, -exponent));
  if (exponent == 0) return {pow(z.re, 0.0), zero_like(z.im)};
  if (exponent == 1) return z;
  const Parts half = whole_power(z, exponent / 2);
  const Parts square = complex_product(half, half);
  return exponent % 2 == 0 ? square : complex_product(square, z);
}

Parts complex_power(const Parts& base, const Parts& exponent) {
  if (const std::optional<Number>& number = exponent.re.node()->number; number && is_zero(exponent.im)) {
    const std::int64_t whole = number->to_int().value_or(INT64_MAX);
    if (whole >= -limits::kLargestProduct && whole <= limits::kLargestProduct)
      return whole_power(base, whole);
    if ((*number + *number).equals(1)) return complex_root(base);
  }
  const Parts zero{0, 0};
  const Parts logarithm = complex_log(base);
  const Parts general = complex_exp(complex_product(exponent, logarithm));
  // A constant has no derivative, so it stands in only where the general form fails.
  const Parts of_zero = chosen(equal(exponent, {1, 0}), base, zero);
  return chosen(equal(exponent, zero) && !(abs(logarithm.re) < kInfinity), {1, 0},
                chosen(equal(base, zero) && exponent.re > 0, of_zero, general));
}

Parts direction_of(const Parts& z) {
  const Expr size = modulus(z);
  const Expr divisor = select(size == 0, 1, size);
  return {divided(z.re, divisor), divided(z.im, divisor)};
}

Expr with_operands(const Node& node, std::vector<NodeRef> operands) {
  Node copy = node;
  copy.args = std::move(operands);
  return Expr(share(std::move(copy)));
}

Parts complex_sum(const Node& node, std::span<const NodeRef> operands) {
  const std::span weights = operands.first(node.taps.size());
  const Parts x = Parts::of(operands.back());
  const auto part = [&](int of_weights, const Expr& operand) {
    std::vector<NodeRef> args;
    for (const NodeRef& weight : weights) args.push_back(Parts::of(weight)[of_weights].node());
    const bool none = std::ranges::all_of(args, [](const NodeRef& weight) { return is_zero(Expr(weight)); });
    args.push_back(operand.node());
    return zero_if(none || is_zero(operand), with_operands(node, std::move(args)));
  };
  if (std::ranges::none_of(weights, is_pair)) return {part(0, x.re), part(0, x.im)};
  return {minus(part(0, x.re), part(1, x.im)), plus(part(0, x.im), part(1, x.re))};
}

/// An operation that acts on each part of its first operand.
Parts by_parts(const Node& node, std::span<const NodeRef> operands) {
  const auto part = [&](const Expr& x) {
    std::vector<NodeRef> args(operands.begin(), operands.end());
    args[0] = x.node();
    return zero_if(is_zero(x), with_operands(node, std::move(args)));
  };
  const Parts z = Parts::of(operands[0]);
  return {part(z.re), part(z.im)};
}

[[noreturn]] void refuse_complex(const Node& node) {
  const OpInfo& op = info(node.op);
  const std::string name = node.op == Op::cast ? std::string(name_of(node.typed()))
                           : op.symbol.empty() ? std::string(op.name)
                                               : fmt::format("'{}'", op.symbol);
  const bool orders = op.op_class == OpClass::comparison || node.op == Op::min || node.op == Op::max ||
                      node.op == Op::fmin || node.op == Op::fmax || node.op == Op::clamp;
  fail(node.where,
       fmt::format("{} takes real numbers, not complex ones{}", name, orders ? ", which have no order" : ""),
       "give it real(z), imag(z) or abs(z)");
}

/// The operations whose result is real. Null for the others.
NodeRef real_result(const Node& node, const Parts& a, const Parts& b) {
  const auto of = [&](const Expr& part) { return written_out(node.op, {part}); };
  switch (node.op) {
    case Op::real: return a.re.node();
    case Op::imag: return a.im.node();
    case Op::abs: return modulus(a).node();
    case Op::angle: return atan2(a.im, a.re).node();
    case Op::eq: return equal(a, b).node();
    case Op::ne: return (!equal(a, b)).node();
    case Op::isnan:
    case Op::isinf: return (of(a.re) || of(a.im)).node();
    case Op::isfinite: return (of(a.re) && of(a.im)).node();
    case Op::cast: return node.type == Type::boolean ? (!equal(a, {0, 0})).node() : nullptr;
    default: return nullptr;
  }
}

Parts complex_result(const Node& node, std::span<const NodeRef> operands, const Parts& a, const Parts& b) {
  switch (node.op) {
    case Op::neg: return {opposite(a.re), opposite(a.im)};
    case Op::conj: return {a.re, opposite(a.im)};
    case Op::add: return {plus(a.re, b.re), plus(a.im, b.im)};
    case Op::sub: return {minus(a.re, b.re), minus(a.im, b.im)};
    case Op::mul: return complex_product(a, b);
    case Op::div: return complex_quotient(a, b);
    case Op::pow: return complex_power(a, b);
    case Op::sqrt: return complex_root(a);
    case Op::exp: return complex_exp(a);
    case Op::log: return complex_log(a);
    case Op::sign: return direction_of(a);
    case Op::sin:
    case Op::cos:
    case Op::tan: return circular(node.op, a);
    case Op::sinh:
    case Op::cosh:
    case Op::tanh: return hyperbolic(node.op, a);
    case Op::sum: return complex_sum(node, operands);
    case Op::shift:
    case Op::place:
    case Op::restriction:
    case Op::prolongation: return by_parts(node, operands);
    case Op::select:
      if (is_pair(operands[0]))
        fail(node.where, "a condition must be a comparison, not a complex number",
             "compare it, as in z != 0");
      return chosen(a.re, Parts::of(operands[1]), b);
    case Op::cast:
      if (!is_complex(node.typed())) refuse_complex(node);
      return by_parts({.op = Op::cast, .type = part_type(node.typed()), .where = node.where}, operands);
    default: refuse_complex(node);
  }
}

}  // namespace

bool is_zero(const Expr& x) {
  return classify(x.node()->op == Op::mul ? x.node()->args[0] : x.node()) == Weight::zero;
}

Parts Parts::of(const NodeRef& node) {
  if (is_pair(node)) return {Expr(node->args[0]), Expr(node->args[1])};
  return {Expr(node), zero_like(Expr(node))};
}

NodeRef Parts::pair() const {
  if (!re.number() || !im.number()) return make_op(Op::complex, {re.node(), im.node()});
  // A literal has one spelling: its parts are not integral, and its zeros have no sign.
  const auto spelled = [](const Expr& x) { return (is_zero(x) ? Expr(0.0) : x / 1).node(); };
  return make_op(Op::complex, {spelled(re), spelled(im)});
}

NodeRef in_real_terms(const Node& node, std::span<const NodeRef> operands) {
  const bool real_operands = std::ranges::none_of(operands, is_pair);
  if (real_operands && node.op == Op::complex) return joined(Expr(operands[0]), Expr(operands[1])).pair();
  if (real_operands && is_shorthand(node.op))
    return written_out(node.op, {operands.begin(), operands.end()}).node();
  if ((node.is_indexed() && is_pair(operands[0])) ||
      ((node.is_indexed() || node.op == Op::place) && std::ranges::any_of(operands.subspan(1), is_pair)))
    fail(node.where, "an index must be an integer, not a complex number");
  const Parts first = Parts::of(operands.front());
  const Parts last = Parts::of(operands.back());
  const NodeRef result = real_result(node, first, last);
  return result ? result : complex_result(node, operands, first, last).pair();
}

}  // namespace ir

bool Expr::is_complex() const {
  using ir::Op;
  std::unordered_set<const ir::Node*> found;
  const auto has = [&](const ir::NodeRef& node) { return found.contains(node.get()); };
  const auto holds = [&](const ir::Node& node) {
    const ir::FieldRef& field = node.op == Op::gather ? node.array : node.field;
    if (field) return stencilc::is_complex(field->options.type);
    if (node.param) return stencilc::is_complex(node.param->options.type.value_or(Type::f64));
    if (node.local) return node.local->complex;
    if (node.op == Op::cast) return stencilc::is_complex(node.typed());
    if (node.op == Op::complex) return true;
    const bool drops = node.op == Op::real || node.op == Op::imag || node.op == Op::abs ||
                       node.op == Op::angle || ir::info(node.op).op_class == ir::OpClass::comparison;
    return !drops && std::ranges::any_of(node.args, has);
  };
  for (const ir::NodeRef& node : ir::post_order(node_)) {
    if (holds(*node)) found.insert(node.get());
  }
  return has(node_);
}

}  // namespace stencilc
