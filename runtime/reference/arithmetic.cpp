// The definition of each operation, one value at a time.
#include "reference/arithmetic.hpp"

#include <cmath>
#include <cstring>
#include <limits>

#include "stencilc/half.hpp"

namespace stencilc::reference {
namespace {

using ir::Op;

template <class T>
T from_bits(std::uint64_t bits) {
  if constexpr (std::is_same_v<T, bool>) return (bits & 0xff) != 0;
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
std::uint64_t to_bits(T value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class To, class From>
To convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    if (std::isnan(x)) return 0;
    if (static_cast<long double>(x) <= std::numeric_limits<To>::min()) return std::numeric_limits<To>::min();
    if (static_cast<long double>(x) >= std::numeric_limits<To>::max()) return std::numeric_limits<To>::max();
  }
  return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): i8 is a number.
}

/// With more digits than any target has, so that it can judge their errors.
long double transcendental(Op op, long double a, long double b) {
  switch (op) {
    case Op::pow: return std::pow(a, b);
    case Op::exp: return std::exp(a);
    case Op::exp2: return std::exp2(a);
    case Op::expm1: return std::expm1(a);
    case Op::log: return std::log(a);
    case Op::log2: return std::log2(a);
    case Op::log10: return std::log10(a);
    case Op::log1p: return std::log1p(a);
    case Op::cbrt: return std::cbrt(a);
    case Op::hypot: return std::hypot(a, b);
    case Op::erf: return std::erf(a);
    case Op::erfc: return std::erfc(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::tan: return std::tan(a);
    case Op::asin: return std::asin(a);
    case Op::acos: return std::acos(a);
    case Op::atan: return std::atan(a);
    case Op::atan2: return std::atan2(a, b);
    case Op::sinh: return std::sinh(a);
    case Op::cosh: return std::cosh(a);
    case Op::tanh: return std::tanh(a);
    case Op::asinh: return std::asinh(a);
    case Op::acosh: return std::acosh(a);
    case Op::atanh: return std::atanh(a);
    default: throw InternalError("the interpreter met an operation that floats do not have");
  }
}

template <std::floating_point T>
T arithmetic(Op op, T a, T b, T c) {
  switch (op) {
    case Op::neg: return -a;
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::fma: return std::fma(a, b, c);
    case Op::floor_div: {
      // The quotient may have been rounded up to a whole number.
      const T whole = std::floor(a / b);
      const T rest = whole == 0 ? a : std::fma(-whole, b, a);
      return (b < 0 ? rest > 0 : rest < 0) ? whole - 1 : whole;
    }
    case Op::mod: {
      const T rest = std::fmod(a, b);
      return rest == 0 ? std::copysign(T{0}, b) : (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Op::min: return std::isnan(a) ? a : std::isnan(b) || b < a ? b : a;
    case Op::max: return std::isnan(a) ? a : std::isnan(b) || a < b ? b : a;
    case Op::abs: return std::fabs(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::trunc: return std::trunc(a);
    case Op::round: return std::nearbyint(a);
    // The sign of a NaN differs between targets, so it counts as positive.
    case Op::copysign: return std::copysign(a, std::isnan(b) ? T{1} : b);
    default: return static_cast<T>(transcendental(op, a, b));
  }
}

int count_bits(Op op, std::uint64_t word, int width) {
  int count = 0;
  for (int i = 0; i < width; ++i) {
    const bool set = (word >> (op == Op::leading_zeros ? width - 1 - i : i) & 1) != 0;
    if (set && op != Op::popcount) break;
    count += set || op != Op::popcount ? 1 : 0;
  }
  return count;
}

template <std::integral T>
T arithmetic(Op op, T a, T b, T /*c*/) {
  // 128 bits hold every exact result but that of a product, which wraps alike.
  __extension__ using Wide = __int128;
  const Wide x = a;  // NOLINT(bugprone-signed-char-misuse): i8 is a number.
  const Wide y = b;  // NOLINT(bugprone-signed-char-misuse)
  const auto quotient = [&] { return x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0); };
  const bool shifts_out = y < 0 || y >= Wide{8} * sizeof(T);
  switch (op) {
    case Op::neg: return static_cast<T>(-x);
    case Op::add: return static_cast<T>(x + y);
    case Op::sub: return static_cast<T>(x - y);
    case Op::mul: return static_cast<T>(static_cast<std::uint64_t>(x) * static_cast<std::uint64_t>(y));
    case Op::floor_div: return static_cast<T>(y == 0 ? 0 : quotient());
    case Op::mod: return static_cast<T>(y == 0 ? 0 : x - quotient() * y);
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::abs: return static_cast<T>(x < 0 ? -x : x);
    case Op::logical_and:
    case Op::bit_and: return static_cast<T>(x & y);
    case Op::logical_or:
    case Op::bit_or: return static_cast<T>(x | y);
    case Op::logical_not: return x == 0;
    case Op::bit_xor: return static_cast<T>(x ^ y);
    case Op::bit_not: return static_cast<T>(~x);
    case Op::shift_left: return static_cast<T>(shifts_out ? 0 : static_cast<std::uint64_t>(x) << y);
    case Op::shift_right: return static_cast<T>(x >> (shifts_out ? 100 : y));
    case Op::popcount:
    case Op::leading_zeros:
    case Op::trailing_zeros:
      return static_cast<T>(count_bits(op, static_cast<std::uint64_t>(x), 8 * sizeof(T)));
    default: throw InternalError("the interpreter met an operation that integers do not have");
  }
}

template <class T>
bool compare(Op op, T a, T b) {
  switch (op) {
    case Op::lt: return a < b;
    case Op::le: return a <= b;
    case Op::gt: return a > b;
    case Op::ge: return a >= b;
    case Op::eq: return a == b;
    default: return a != b;
  }
}

/// Between a half and f32, or from f64 to a half. No other operation has halves.
std::uint64_t half_cast(std::uint64_t bits, Type from, Type to) {
  const auto converted = [&]<class T>(T half) {
    if (from == Type::f32) return to_bits(T(from_bits<float>(bits)).bits);
    if (from == Type::f64) return to_bits(T(from_bits<double>(bits)).bits);
    half.bits = static_cast<std::uint16_t>(bits);
    return to_bits<float>(half);
  };
  return from == Type::f16 || to == Type::f16 ? converted(Float16()) : converted(BFloat16());
}

template <class T>
void weighted_sum(std::span<const Column* const> operands, Math math, Column& result) {
  const std::size_t taps = operands.size() / 2;
  const bool fused = std::is_floating_point_v<T> && math == Math::reproducible;
  for (std::size_t tap = 0; tap < taps; ++tap) {
    for (std::size_t i = 0; i < result.size(); ++i) {
      const T weight = from_bits<T>((*operands[tap])[i]);
      const T term = from_bits<T>((*operands[taps + tap])[i]);
      const T product = arithmetic(Op::mul, weight, term, T{});
      const T sum = from_bits<T>(result[i]);
      result[i] = to_bits(tap == 0 ? product
                          : fused  ? arithmetic(Op::fma, weight, term, sum)
                                   : arithmetic(Op::add, sum, product, T{}));
    }
  }
}

}  // namespace

void compute(const ir::Node& node, std::span<const Column* const> operands, Math math, Column& result) {
  const Column& a = *operands[0];
  const Column& b = *operands[std::min<std::size_t>(1, operands.size() - 1)];
  const Column& c = *operands.back();
  const auto each = [&](auto value) {
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = value(i);
  };
  if (node.op == Op::select) {
    each([&](std::size_t i) { return from_bits<bool>(a[i]) ? b[i] : c[i]; });
    return;
  }
  if (is_half(node.typed()) || is_half(node.args[0]->typed())) {
    each([&](std::size_t i) { return half_cast(a[i], node.args[0]->typed(), node.typed()); });
    return;
  }
  visit_type(node.args[0]->typed(), [&]<class T>(T) {
    if (node.op == Op::sum) {
      weighted_sum<T>(operands, math, result);
    } else if (node.op == Op::cast) {
      visit_type(node.typed(), [&]<class To>(To) {
        each([&](std::size_t i) { return to_bits(convert<To>(from_bits<T>(a[i]))); });
      });
    } else if (ir::info(node.op).op_class == ir::OpClass::comparison) {
      each([&](std::size_t i) { return to_bits(compare(node.op, from_bits<T>(a[i]), from_bits<T>(b[i]))); });
    } else {
      each([&](std::size_t i) {
        return to_bits(arithmetic(node.op, from_bits<T>(a[i]), from_bits<T>(b[i]), from_bits<T>(c[i])));
      });
    }
  });
}

}  // namespace stencilc::reference
