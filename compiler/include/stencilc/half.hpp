#pragma once

#include <algorithm>
#include <limits>

#include "stencilc/type.hpp"

namespace stencilc {

/// An element of an f16 or a bf16 array. It has no arithmetic of its own, and converts to `float` exactly.
/// No conversion depends on the thread's rounding or flush mode.
template <int FractionBits>
struct Half {
  /// The stored bits of the significand.
  static constexpr int kFractionBits = FractionBits;

  /// The value as it lies in memory.
  std::uint16_t bits = 0;

  Half() = default;
  /// Rounds to nearest, with ties to even. What is too large becomes infinite.
  constexpr explicit Half(float value) : bits(rounded(std::bit_cast<std::uint32_t>(value), 23, 127)) {}
  constexpr explicit Half(double value) : bits(rounded(std::bit_cast<std::uint64_t>(value), 52, 1023)) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  constexpr explicit Half(T value) : Half(static_cast<double>(value)) {}

  constexpr operator float() const {  // NOLINT(google-explicit-constructor): it loses nothing.
    if constexpr (kBias == 127) return std::bit_cast<float>(std::uint32_t{bits} << 16);
    const std::uint32_t size = bits & 0x7fffU;
    const std::uint32_t rebased = (size >= kInfinity ? 255 - 31 : 127 - 15) << 23;
    const float value = size >> FractionBits == 0 ? static_cast<float>(size) * 0x1p-24F
                                                  : std::bit_cast<float>((size << 13) + rebased);
    return size == bits ? value : -value;
  }

 private:
  static constexpr int kBias = (1 << (14 - FractionBits)) - 1;
  static constexpr std::uint64_t kInfinity = (2 * kBias + 1) << FractionBits;

  /// From the bits of a wider format.
  static constexpr std::uint16_t rounded(std::uint64_t wide, int fraction_bits, int bias) {
    const std::uint64_t one = std::uint64_t{1} << fraction_bits;
    const std::uint64_t size = wide % (one * 2 * (bias + 1));
    const std::uint64_t sign = size == wide ? 0 : 0x8000;
    if (size > one * (2 * bias + 1)) return static_cast<std::uint16_t>(sign | 0x7fff);
    const std::uint64_t digits = size < one ? size : one + size % one;
    const int exponent = std::max(static_cast<int>(size / one), 1) - bias + kBias;
    const int cut = std::min(fraction_bits - FractionBits + std::max(1 - exponent, 0), 63);
    const std::uint64_t kept = (digits + (std::uint64_t{1} << (cut - 1)) - 1 + (digits >> cut & 1)) >> cut;
    // The leading digit, and any carry out of it, adds to the exponent.
    const std::uint64_t below = std::max(exponent - 1, 0);
    return static_cast<std::uint16_t>(sign | std::min((below << FractionBits) + kept, kInfinity));
  }
};

/// An element of an f16 array: IEEE 754's binary16.
using Float16 = Half<10>;
/// An element of a bf16 array: the upper half of a `float`.
using BFloat16 = Half<7>;

/// The digits of a float's significand, with the leading one.
template <class T>
constexpr int kFloatDigits = std::numeric_limits<T>::digits;
template <int FractionBits>
constexpr int kFloatDigits<Half<FractionBits>> = FractionBits + 1;

/// As `visit_type`, but it takes f16 and bf16 too.
template <class Visitor>
decltype(auto) visit_stored_type(Type type, Visitor&& visitor) {
  if (type == Type::f16) return visitor(Float16{});
  if (type == Type::bf16) return visitor(BFloat16{});
  return visit_type(type, visitor);
}

}  // namespace stencilc
