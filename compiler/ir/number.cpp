#include "ir/number.hpp"

// GCC sees uninitialised limbs in Boost's small-integer storage where there are none.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <array>
#include <bit>
#include <boost/multiprecision/cpp_int.hpp>
#include <charconv>
#include <cmath>
#include <limits>

#include "ir/limits.hpp"
#include "stencilc/error.hpp"

namespace stencilc::ir {

using Integer = boost::multiprecision::cpp_int;
using Rational = boost::multiprecision::cpp_rational;

struct Number::Value {
  enum class Kind : std::uint8_t { finite, infinite, nan };

  Kind kind = Kind::finite;
  /// Also set for -0.0 and -inf.
  bool negative = false;
  bool integral = true;
  /// In lowest terms, with the sign. Zero unless finite.
  Integer top = 0;
  Integer bottom = 1;

  [[nodiscard]] bool nan() const { return kind == Kind::nan; }
  [[nodiscard]] bool infinite() const { return kind == Kind::infinite; }
  [[nodiscard]] bool zero() const { return kind == Kind::finite && top.is_zero(); }
  [[nodiscard]] bool whole() const { return kind == Kind::finite && bottom == 1; }
};

namespace {

using Value = Number::Value;
using ValueRef = std::shared_ptr<const Value>;

[[noreturn]] void too_long() {
  throw ProgramError("an exact constant needs more than " + std::to_string(limits::kNumberBits) + " bits");
}

std::size_t width(const Integer& x) { return x.is_zero() ? 0 : msb(Integer(abs(x))) + 1; }

ValueRef not_finite(Value::Kind kind, bool negative = false) {
  return std::make_shared<const Value>(Value{kind, negative, false});
}

ValueRef exact(Integer top, Integer bottom, bool integral, bool negative_if_zero = false) {
  if (bottom < 0) {
    top = -top;
    bottom = -bottom;
  }
  if (bottom != 1) {
    const Rational reduced(top, bottom);
    top = numerator(reduced);
    bottom = denominator(reduced);
  }
  if (width(top) > limits::kNumberBits || width(bottom) > limits::kNumberBits) too_long();
  const bool negative = top.is_zero() ? negative_if_zero && !integral : top < 0;
  return std::make_shared<const Value>(
      Value{Value::Kind::finite, negative, integral, std::move(top), std::move(bottom)});
}

Integer raise(const Integer& base, std::uint64_t exponent) {
  if (width(base) <= 1) return exponent == 0 ? Integer(1) : exponent % 2 == 0 ? Integer(base * base) : base;
  if (exponent > limits::kNumberBits / (width(base) - 1)) too_long();
  return pow(base, static_cast<unsigned>(exponent));
}

/// The bits of the nearest IEEE 754 value. Integer arithmetic keeps the host's modes out of it.
std::uint64_t round_to_format(const Value& value, int fraction_bits, int exponent_bits) {
  const std::uint64_t sign = std::uint64_t{value.negative} << (fraction_bits + exponent_bits);
  const std::uint64_t infinity = ((std::uint64_t{1} << exponent_bits) - 1) << fraction_bits;
  if (value.nan()) return infinity | std::uint64_t{1} << (fraction_bits - 1);
  if (value.infinite()) return sign | infinity;
  if (value.zero()) return sign;

  Integer top = abs(value.top);
  Integer bottom = value.bottom;
  int exponent = static_cast<int>(width(top)) - static_cast<int>(width(bottom));
  if (exponent >= 0 ? top < Integer(bottom << exponent) : Integer(top << -exponent) < bottom) --exponent;
  const int bias = (1 << (exponent_bits - 1)) - 1;
  if (exponent > bias) return sign | infinity;
  exponent = std::max(exponent, 1 - bias);

  const int scale = fraction_bits - exponent;
  (scale >= 0 ? top : bottom) <<= std::abs(scale);
  Integer quotient;
  Integer rest;
  divide_qr(top, bottom, quotient, rest);
  auto significand = quotient.convert_to<std::uint64_t>();
  rest <<= 1;
  if (rest > bottom || (rest == bottom && significand % 2 == 1)) ++significand;
  // The leading bit, and any carry out of it, adds to the exponent field.
  return sign | ((static_cast<std::uint64_t>(exponent + bias - 1) << fraction_bits) + significand);
}

std::optional<Integer> parse_digits(std::string_view digits, int base) {
  if (digits.empty()) return std::nullopt;
  if (digits.size() > limits::kNumberBits) too_long();
  Integer result = 0;
  for (const char& c : digits) {
    int digit = 0;
    if (std::from_chars(&c, &c + 1, digit, base).ec != std::errc()) return std::nullopt;
    result *= base;
    result += digit;
  }
  return result;
}

/// A positive value as a decimal, if it has a short one.
std::optional<std::string> short_decimal(const Integer& top, Integer bottom) {
  const auto twos = static_cast<unsigned>(lsb(bottom));
  bottom >>= twos;
  unsigned fives = 0;
  for (; bottom % 5 == 0; bottom /= 5) ++fives;
  if (bottom != 1) return std::nullopt;

  const unsigned places = std::max(twos, fives);
  const Integer scale = pow(Integer(5), places - fives);
  std::string digits = Integer(Integer(top * scale) << (places - twos)).str();
  const int before_point = static_cast<int>(digits.size()) - static_cast<int>(places);
  digits.erase(digits.find_last_not_of('0') + 1);
  const auto count = static_cast<int>(digits.size());
  if (count > 40) return std::nullopt;

  if (before_point < -4 || before_point > 17) {
    if (count > 1) digits.insert(1, ".");
    return digits + "e" + std::to_string(before_point - 1);
  }
  if (before_point <= 0) return "0." + std::string(-before_point, '0') + digits;
  if (before_point >= count) return digits + std::string(before_point - count, '0') + ".0";
  return digits.insert(before_point, ".");
}

}  // namespace

Number::Number() : value_(std::make_shared<const Value>()) {}

Number Number::from_int(std::int64_t value) { return Number(exact(value, 1, true)); }

Number Number::from_uint(std::uint64_t value) { return Number(exact(value, 1, true)); }

Number Number::from_double(double value) {
  if (std::isnan(value)) return Number(not_finite(Value::Kind::nan));
  if (std::isinf(value)) return Number(not_finite(Value::Kind::infinite, value < 0));
  std::array<char, 32> buffer{};
  char* const first = buffer.data();
  const char* last =
      std::to_chars(first, first + buffer.size(), std::abs(value), std::chars_format::scientific).ptr;
  const Number magnitude = parse(std::string_view(first, last)).value();
  return std::signbit(value) ? -magnitude : magnitude;
}

std::optional<Number> Number::parse(std::string_view literal) {
  if (literal.starts_with("0x") || literal.starts_with("0X")) {
    const std::optional<Integer> value = parse_digits(literal.substr(2), 16);
    if (!value) return std::nullopt;
    return Number(exact(*value, 1, true));
  }
  const std::size_t e = literal.find_first_of("eE");
  std::string mantissa(literal.substr(0, e));
  const std::size_t point = mantissa.find('.');
  Integer exponent = 0;
  if (point != std::string::npos) exponent -= mantissa.erase(point, 1).size() - point;
  const std::optional<Integer> digits = parse_digits(mantissa, 10);
  if (!digits) return std::nullopt;
  if (e != std::string_view::npos) {
    std::string_view tail = literal.substr(e + 1);
    const bool down = tail.starts_with('-');
    if (down || tail.starts_with('+')) tail.remove_prefix(1);
    const std::optional<Integer> written = parse_digits(tail, 10);
    if (!written) return std::nullopt;
    exponent += down ? Integer(-*written) : *written;
  }
  const bool integral = e == std::string_view::npos && point == std::string::npos;
  if (digits->is_zero() || exponent.is_zero()) return Number(exact(*digits, 1, integral));
  if (width(exponent) > 32) too_long();
  const Integer scale = raise(10, Integer(abs(exponent)).convert_to<std::uint64_t>());
  return Number(exponent < 0 ? exact(*digits, scale, false) : exact(*digits * scale, 1, false));
}

bool Number::integral() const { return value_->integral; }

bool Number::finite() const { return value_->kind == Value::Kind::finite; }

int Number::sign() const {
  if (value_->nan() || value_->zero()) return 0;
  return value_->negative ? -1 : 1;
}

bool Number::equals(std::int64_t value) const { return value_->whole() && value_->top == value; }

std::optional<std::int64_t> Number::to_int() const {
  if (!fits(Type::i64)) return std::nullopt;
  return value_->top.convert_to<std::int64_t>();
}

double Number::to_double() const { return std::bit_cast<double>(bits(Type::f64)); }

float Number::to_float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits(Type::f32))); }

bool Number::fits(Type type) const {
  if (!value_->whole() || is_float(type)) return false;
  const Integer& x = value_->top;
  if (type == Type::boolean) return x == 0 || x == 1;
  const std::uint64_t all = std::numeric_limits<std::uint64_t>::max() >> (64 - 8 * size_of(type));
  if (is_unsigned_integer(type)) return x >= 0 && x <= all;
  const auto most = static_cast<std::int64_t>(all / 2);
  return x >= -most - 1 && x <= most;
}

std::uint64_t Number::bits(Type type) const {
  if (type == Type::f16) return round_to_format(*value_, 10, 5);
  if (type == Type::bf16) return round_to_format(*value_, 7, 8);
  if (type == Type::f32) return round_to_format(*value_, 23, 8);
  if (type == Type::f64) return round_to_format(*value_, 52, 11);
  if (type == Type::boolean) return value_->zero() ? 0 : 1;
  if (!value_->whole()) throw InternalError(text() + " has no value as " + std::string(name_of(type)));
  const std::uint64_t all = std::numeric_limits<std::uint64_t>::max() >> (64 - 8 * size_of(type));
  const auto low = Integer(Integer(abs(value_->top)) & Integer(all)).convert_to<std::uint64_t>();
  return (value_->negative ? 0 - low : low) & all;
}

std::string Number::text() const {
  const Value& x = *value_;
  if (x.nan()) return "nan";
  if (x.integral) return x.top.str();
  const std::string sign = x.negative ? "-" : "";
  if (x.infinite()) return sign + "inf";
  if (x.zero()) return sign + "0.0";
  if (const auto decimal = short_decimal(abs(x.top), x.bottom)) return sign + *decimal;
  return x.top.str() + (x.whole() ? ".0" : "/" + x.bottom.str());
}

std::size_t Number::hash() const {
  constexpr std::uint64_t kPrime = (std::uint64_t{1} << 61) - 1;
  const std::uint64_t top = integer_modulus(value_->top, kPrime);
  const std::uint64_t bottom = integer_modulus(value_->bottom, kPrime);
  return (top * 0x9e3779b97f4a7c15U + bottom) * 2 + (value_->negative ? 1 : 0);
}

std::size_t Number::length() const { return width(value_->top) + width(value_->bottom); }

bool Number::same(const Number& other) const {
  const Value& a = *value_;
  const Value& b = *other.value_;
  return a.kind == b.kind && a.negative == b.negative && a.integral == b.integral && a.top == b.top &&
         a.bottom == b.bottom;
}

Number operator-(const Number& x) {
  const Value& a = *x.value_;
  if (a.nan() || (a.integral && a.zero())) return x;
  return Number(std::make_shared<const Value>(Value{a.kind, !a.negative, a.integral, -a.top, a.bottom}));
}

Number operator+(const Number& a, const Number& b) {
  const Value& x = *a.value_;
  const Value& y = *b.value_;
  if (x.nan() || y.nan() || (x.infinite() && y.infinite() && x.negative != y.negative)) {
    return Number(not_finite(Value::Kind::nan));
  }
  if (x.infinite() || y.infinite()) return x.infinite() ? a : b;
  return Number(exact(x.top * y.bottom + y.top * x.bottom, x.bottom * y.bottom, x.integral && y.integral,
                      x.negative && y.negative));
}

Number operator-(const Number& a, const Number& b) {
  // An integral zero has no negative, yet -0.0 - 0 is -0.0.
  return b.integral() && b.sign() == 0 ? a : a + -b;
}

Number operator*(const Number& a, const Number& b) {
  const Value& x = *a.value_;
  const Value& y = *b.value_;
  const bool negative = x.negative != y.negative;
  const bool infinite = x.infinite() || y.infinite();
  if (x.nan() || y.nan() || (infinite && (x.zero() || y.zero()))) return Number(not_finite(Value::Kind::nan));
  if (infinite) return Number(not_finite(Value::Kind::infinite, negative));
  return Number(exact(x.top * y.top, x.bottom * y.bottom, x.integral && y.integral, negative));
}

Number operator/(const Number& a, const Number& b) {
  const Value& x = *a.value_;
  const Value& y = *b.value_;
  const bool negative = x.negative != y.negative;
  if (x.nan() || y.nan() || (x.infinite() && y.infinite()) || (x.zero() && y.zero())) {
    return Number(not_finite(Value::Kind::nan));
  }
  if (x.infinite() || y.zero()) return Number(not_finite(Value::Kind::infinite, negative));
  if (y.infinite()) return Number(exact(0, 1, false, negative));
  return Number(exact(x.top * y.bottom, x.bottom * y.top, false, negative));
}

bool operator<(const Number& a, const Number& b) {
  const Value& x = *a.value_;
  const Value& y = *b.value_;
  if (x.nan() || y.nan()) return false;
  if (x.infinite() || y.infinite()) return (x.infinite() ? a.sign() : 0) < (y.infinite() ? b.sign() : 0);
  return Integer(x.top * y.bottom) < Integer(y.top * x.bottom);
}

Number Number::floor() const {
  if (!finite() || value_->whole()) return *this;
  return Number(exact(value_->top / value_->bottom - (value_->negative ? 1 : 0), 1, false));
}

Number Number::power(std::int64_t exponent) const {
  const Value& x = *value_;
  if (exponent == 0) return Number(exact(1, 1, x.integral));
  if (x.nan()) return *this;
  const bool negative = x.negative && exponent % 2 != 0;
  const auto count = static_cast<std::uint64_t>(exponent);
  const std::uint64_t times = exponent < 0 ? 0 - count : count;
  const Number raised(x.infinite()
                          ? not_finite(Value::Kind::infinite, negative)
                          : exact(raise(x.top, times), raise(x.bottom, times), x.integral, negative));
  return exponent < 0 ? from_int(1) / raised : raised;
}

Number Number::as_integral() const {
  if (!value_->whole()) throw InternalError(text() + " is not a whole number");
  return Number(exact(value_->top, 1, true));
}

}  // namespace stencilc::ir
