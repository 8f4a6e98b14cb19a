#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "stencilc/type.hpp"

namespace stencilc::ir {

/// An exact compile-time number: a rational, or -0.0, an infinity or NaN.
///
/// A number is "integral" when it was spelled as an integer or came from integers without `/`.
/// So 2 is integral, while 2.0 and 4/2 are not and need a float type.
class Number {
 public:
  Number();
  static Number from_int(std::int64_t value);
  static Number from_uint(std::uint64_t value);
  /// The shortest decimal that rounds to `value`. Never integral.
  static Number from_double(double value);
  /// An unsigned literal: "12", "0x1f", "1.5e-3". Nothing if it is malformed.
  static std::optional<Number> parse(std::string_view literal);

  [[nodiscard]] bool integral() const;
  [[nodiscard]] bool finite() const;
  /// -1, 0 or 1. Both zeros and NaN give 0.
  [[nodiscard]] int sign() const;
  /// Whether the value is exactly `value`, however it was spelled.
  [[nodiscard]] bool equals(std::int64_t value) const;
  /// The value, if it is whole and in range, however it was spelled.
  [[nodiscard]] std::optional<std::int64_t> to_int() const;
  /// Rounded once, to nearest even.
  [[nodiscard]] double to_double() const;
  [[nodiscard]] float to_float() const;
  /// Whether the value is whole and within the range of an integer type or bool.
  [[nodiscard]] bool fits(Type type) const;
  /// The bytes of the value as a `type`, in the low end of the word. Floats round once; integers,
  /// which must be whole, wrap.
  [[nodiscard]] std::uint64_t bits(Type type) const;
  /// Text that the language reads back as this number: "3", "-0.25", "2.0", "1/3", "inf".
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::size_t hash() const;
  /// The bits that numerator and denominator take, which is what arithmetic on them costs.
  [[nodiscard]] std::size_t length() const;
  /// The same value and the same spelling class; NaN is the same as NaN, -0.0 is not 0.0.
  [[nodiscard]] bool same(const Number& other) const;

  // Exact, with IEEE 754's rules for zeros, infinities and NaN. A result too long to keep is a
  // ProgramError.
  friend Number operator-(const Number& x);
  friend Number operator+(const Number& a, const Number& b);
  friend Number operator-(const Number& a, const Number& b);
  friend Number operator*(const Number& a, const Number& b);
  friend Number operator/(const Number& a, const Number& b);
  friend bool operator<(const Number& a, const Number& b);
  /// The greatest whole number that is not above this one, in the same spelling class.
  [[nodiscard]] Number floor() const;
  [[nodiscard]] Number power(std::int64_t exponent) const;
  /// The same whole value, counted as integral.
  [[nodiscard]] Number as_integral() const;

  struct Value;

 private:
  explicit Number(std::shared_ptr<const Value> value) : value_(std::move(value)) {}

  std::shared_ptr<const Value> value_;
};

}  // namespace stencilc::ir
