#include "passes/magnitudes.hpp"

#include <algorithm>
#include <cmath>

namespace stencilc::passes {
namespace {

std::optional<double> unclamped_magnitude(const ir::Node& node, std::span<const double> x) {
  using enum ir::Op;
  switch (node.op) {
    case neg:
    case abs:
    case floor_div:
    case shift_right: return x[0];
    case mod: return x[1];
    case add:
    case sub: return x[0] + x[1];
    case mul: return x[0] * x[1];
    case pow: return std::pow(std::max(x[0], 1.0), x[1]);
    case shift_left: return x[0] * std::exp2(std::min(x[1], 64.0));
    case min:
    case max:
    case select: return std::max(x[x.size() - 2], x.back());
    case bit_not: return x[0] + 1;
    case bit_and:
    case bit_or:
    case bit_xor: return 2 * std::max(x[0], x[1]);
    case popcount:
    case leading_zeros:
    case trailing_zeros: return 64;
    case sum: {
      double total = 0;
      for (std::size_t tap = 0; tap < node.taps.size(); ++tap) total += x[tap] * x[node.taps.size() + tap];
      return total;
    }
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<double> narrow_magnitude(Type type) {
  if (type == Type::boolean) return 1;
  if (!is_integer(type) || size_of(type) >= 4) return std::nullopt;
  const int bits = 8 * size_of(type);
  return is_signed_integer(type) ? 1 << (bits - 1) : (1 << bits) - 1;
}

std::optional<double> magnitude_of(const ir::Node& node, std::span<const double> operands) {
  const std::optional<double> bound = unclamped_magnitude(node, operands);
  return bound ? std::optional(std::min(*bound, 0x1p64)) : std::nullopt;
}

bool may_overflow(ir::Op op) {
  using enum ir::Op;
  return op == add || op == sub || op == mul || op == pow || op == sum || op == shift_left || op == neg ||
         op == abs || op == floor_div;
}

}  // namespace stencilc::passes
