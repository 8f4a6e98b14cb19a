#include "ir/op.hpp"

#include <array>

namespace stencilc::ir {
namespace {

using enum OpClass;

constexpr OpInfo node(Op op, std::string_view name, int arity, OpClass op_class) {
  return {op, name, "", arity, op_class, false};
}
constexpr OpInfo infix(Op op, std::string_view name, std::string_view symbol, int arity, OpClass op_class) {
  return {op, name, symbol, arity, op_class, false};
}
constexpr OpInfo function(Op op, std::string_view name, int arity, OpClass op_class = transcendental) {
  return {op, name, "", arity, op_class, true};
}

constexpr std::array kOps = {
    node(Op::number, "number", 0, leaf),
    node(Op::param, "param", 0, leaf),
    node(Op::access, "access", 0, leaf),
    node(Op::index, "index", 0, leaf),
    node(Op::extent, "extent", 0, leaf),
    node(Op::step, "step", 0, leaf),
    node(Op::size, "extent", 0, leaf),
    node(Op::origin, "origin", 0, leaf),
    node(Op::gather, "at", 1, special),
    node(Op::local, "local", 1, special),
    node(Op::place, "at", 1, special),
    node(Op::restriction, "restriction", 1, special),
    node(Op::prolongation, "prolongation", 1, special),
    node(Op::tridiagonal, "tridiagonal", 4, special),
    function(Op::uniform, "uniform", 1, special),
    function(Op::normal, "normal", 1, special),
    node(Op::let, "let", 1, special),
    node(Op::shift, "shift", 1, special),
    node(Op::sum, "sum", 1, special),
    node(Op::cast, "cast", 1, special),
    function(Op::select, "select", 3, special),
    infix(Op::neg, "neg", "-", 1, arithmetic),
    infix(Op::add, "add", "+", 2, arithmetic),
    infix(Op::sub, "sub", "-", 2, arithmetic),
    infix(Op::mul, "mul", "*", 2, arithmetic),
    infix(Op::floor_div, "floor_div", "//", 2, arithmetic),
    infix(Op::mod, "mod", "%", 2, arithmetic),
    function(Op::min, "min", 2, arithmetic),
    function(Op::max, "max", 2, arithmetic),
    function(Op::abs, "abs", 1, arithmetic),
    OpInfo{Op::pow, "pow", "^", 2, transcendental, true},
    infix(Op::div, "div", "/", 2, floating),
    function(Op::fma, "fma", 3, floating),
    function(Op::sqrt, "sqrt", 1, floating),
    function(Op::floor, "floor", 1, floating),
    function(Op::ceil, "ceil", 1, floating),
    function(Op::trunc, "trunc", 1, floating),
    function(Op::round, "round", 1, floating),
    function(Op::copysign, "copysign", 2, floating),
    infix(Op::lt, "lt", "<", 2, comparison),
    infix(Op::le, "le", "<=", 2, comparison),
    infix(Op::gt, "gt", ">", 2, comparison),
    infix(Op::ge, "ge", ">=", 2, comparison),
    infix(Op::eq, "eq", "==", 2, comparison),
    infix(Op::ne, "ne", "!=", 2, comparison),
    infix(Op::logical_and, "logical_and", "and", 2, logical),
    infix(Op::logical_or, "logical_or", "or", 2, logical),
    infix(Op::logical_not, "logical_not", "not", 1, logical),
    function(Op::bit_and, "bit_and", 2, bitwise),
    function(Op::bit_or, "bit_or", 2, bitwise),
    function(Op::bit_xor, "bit_xor", 2, bitwise),
    function(Op::bit_not, "bit_not", 1, bitwise),
    function(Op::shift_left, "shift_left", 2, bitwise),
    function(Op::shift_right, "shift_right", 2, bitwise),
    function(Op::popcount, "popcount", 1, bitwise),
    function(Op::leading_zeros, "leading_zeros", 1, bitwise),
    function(Op::trailing_zeros, "trailing_zeros", 1, bitwise),
    function(Op::exp, "exp", 1),
    function(Op::exp2, "exp2", 1),
    function(Op::expm1, "expm1", 1),
    function(Op::log, "log", 1),
    function(Op::log2, "log2", 1),
    function(Op::log10, "log10", 1),
    function(Op::log1p, "log1p", 1),
    function(Op::cbrt, "cbrt", 1),
    function(Op::hypot, "hypot", 2),
    function(Op::erf, "erf", 1),
    function(Op::erfc, "erfc", 1),
    function(Op::sin, "sin", 1),
    function(Op::cos, "cos", 1),
    function(Op::tan, "tan", 1),
    function(Op::asin, "asin", 1),
    function(Op::acos, "acos", 1),
    function(Op::atan, "atan", 1),
    function(Op::atan2, "atan2", 2),
    function(Op::sinh, "sinh", 1),
    function(Op::cosh, "cosh", 1),
    function(Op::tanh, "tanh", 1),
    function(Op::asinh, "asinh", 1),
    function(Op::acosh, "acosh", 1),
    function(Op::atanh, "atanh", 1),
    function(Op::complex, "complex", 2, floating),
    function(Op::real, "real", 1, arithmetic),
    function(Op::imag, "imag", 1, arithmetic),
    function(Op::conj, "conj", 1, arithmetic),
    function(Op::angle, "angle", 1),
    function(Op::sign, "sign", 1, arithmetic),
    function(Op::clamp, "clamp", 3, arithmetic),
    function(Op::isnan, "isnan", 1, comparison),
    function(Op::isinf, "isinf", 1, comparison),
    function(Op::isfinite, "isfinite", 1, comparison),
    function(Op::fmin, "fmin", 2, arithmetic),
    function(Op::fmax, "fmax", 2, arithmetic),
};

constexpr bool in_enum_order() {
  for (std::size_t i = 0; i < kOps.size(); ++i) {
    if (static_cast<std::size_t>(kOps[i].op) != i) return false;
  }
  return kOps.back().op == Op::fmax;
}
static_assert(in_enum_order());

}  // namespace

const OpInfo& info(Op op) { return kOps[static_cast<std::size_t>(op)]; }

std::span<const OpInfo> all_ops() { return kOps; }

std::optional<Op> find_function(std::string_view name) {
  for (const OpInfo& op : kOps) {
    if (op.callable && op.name == name) return op.op;
  }
  return std::nullopt;
}

}  // namespace stencilc::ir
