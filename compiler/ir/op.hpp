#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace stencilc::ir {

// clang-format off
enum class Op : std::uint8_t {
  number, param, access, index, extent, step, size, origin,
  gather, local, place, restriction, prolongation, tridiagonal, uniform, normal, let, shift, sum, cast, select,
  neg, add, sub, mul, floor_div, mod, min, max, abs, pow,
  div, fma, sqrt, floor, ceil, trunc, round, copysign,
  lt, le, gt, ge, eq, ne,
  logical_and, logical_or, logical_not,
  bit_and, bit_or, bit_xor, bit_not, shift_left, shift_right, popcount, leading_zeros, trailing_zeros,
  exp, exp2, expm1, log, log2, log10, log1p, cbrt, hypot, erf, erfc,
  sin, cos, tan, asin, acos, atan, atan2, sinh, cosh, tanh, asinh, acosh, atanh,
  complex, real, imag, conj, angle, sign, clamp, isnan, isinf, isfinite, fmin, fmax,
};
// clang-format on

/// Whether it is only written. The pairs pass puts other operations in its place.
constexpr bool is_shorthand(Op op) { return op >= Op::complex; }

/// What an operation does with the types of its operands.
enum class OpClass : std::uint8_t {
  leaf,
  special,         ///< Has rules of its own.
  arithmetic,      ///< Integers or floats, giving their common type.
  floating,        ///< Converts to a float type; the same bits on every target.
  transcendental,  ///< Converts to a float type; within a stated error bound.
  comparison,
  logical,
  bitwise,
};

struct OpInfo {
  Op op;
  /// Its name as a function, in the language (if `callable`) and in generated code.
  std::string_view name;
  /// Its operator in the language, if it has one.
  std::string_view symbol;
  int arity;
  OpClass op_class;
  bool callable;
};

const OpInfo& info(Op op);
std::span<const OpInfo> all_ops();
std::optional<Op> find_function(std::string_view name);

}  // namespace stencilc::ir
