#include "reference/folds.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

namespace stencilc::reference {
namespace {

/// A whole number in base 2^32, from the lowest digit. Digits may have any size and sign until it is printed.
using Digits = std::array<__int128_t, 8>;

std::string in_hexadecimal(Digits digits) {
  std::string text;
  __int128_t carry = 0;
  for (const __int128_t digit : digits) {
    carry += digit;
    text.insert(0, fmt::format("{:08x}", static_cast<std::uint32_t>(carry)));
    carry >>= 32;
  }
  if (carry == 0) return "0x" + text;
  for (__int128_t& digit : digits) digit = -digit;
  return "-" + in_hexadecimal(digits);
}

/// Each value is rounded to a multiple of one unit, which the largest decides. Their exact sum is rounded
/// once.
double binned_sum(const std::vector<double>& values, bool of_f32) {
  double largest = 0;
  double special = 0;
  for (const double value : values) {
    largest = std::max(largest, std::abs(value));
    if (!std::isfinite(value)) special += value;
  }
  if (!std::isfinite(special)) return special;
  int bound = -925;
  while (largest >= std::ldexp(1.0, bound)) bound += 50;
  const int unit = bound - (of_f32 ? 99 : 149);
  Digits total{};
  for (const double value : values) {
    double units = std::nearbyint(std::ldexp(value, -unit));
    for (std::size_t i = 0; units != 0; ++i) {
      const double higher = std::trunc(units * 0x1p-32);
      total.at(i) += static_cast<std::int64_t>(units - higher * 0x1p32);
      units = higher;
    }
  }
  return std::strtod(fmt::format("{}p{}", in_hexadecimal(total), unit).c_str(), nullptr);
}

template <class T>
T in_order(Fold fold, const std::vector<T>& values) {
  using Limits = std::numeric_limits<T>;
  using Wrapping = std::conditional_t<Limits::has_infinity, T, std::uint64_t>;
  const T most = Limits::has_infinity ? Limits::infinity() : Limits::max();
  const T least = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  T total = fold == Fold::sum ? 0 : fold == Fold::product ? 1 : fold == Fold::min ? most : least;
  for (const T value : values) {
    if (fold == Fold::sum)
      total = static_cast<T>(static_cast<Wrapping>(total) + static_cast<Wrapping>(value));
    if (fold == Fold::product)
      total = static_cast<T>(static_cast<Wrapping>(total) * static_cast<Wrapping>(value));
    if (std::isnan(value) || (fold == Fold::min && value < total) || (fold == Fold::max && value > total))
      total = value;
  }
  // Either zero might have come first.
  return total == 0 && fold != Fold::product ? 0 : total;
}

}  // namespace

Scalar fold_values(Fold fold, Type type, const Column& values) {
  if (type == Type::u64) return in_order(fold, values);
  if (type == Type::i64) return in_order(fold, std::vector<std::int64_t>(values.begin(), values.end()));
  std::vector<double> floats;
  for (const std::uint64_t bits : values) {
    floats.push_back(type == Type::f32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                                       : std::bit_cast<double>(bits));
  }
  const double total = fold == Fold::sum ? binned_sum(floats, type == Type::f32) : in_order(fold, floats);
  return std::isnan(total) ? std::numeric_limits<double>::quiet_NaN() : total;
}

}  // namespace stencilc::reference
