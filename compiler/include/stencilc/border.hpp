#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "stencilc/region.hpp"

namespace stencilc {

/// The cell that a read of coordinate `i` takes on an axis of `n` cells, 1 or more, where `mode` is the
/// border on that side. Outside the axis, only wrap, reflect, symmetric and edge copy a cell; the rest give
/// nothing.
constexpr std::optional<std::int64_t> border_position(BorderMode mode, std::int64_t i, std::int64_t n) {
  if (i >= 0 && i < n) return i;
  const auto within = [&](std::int64_t period) { return (i % period + period) % period; };
  switch (mode) {
    case BorderMode::wrap: return within(n);
    case BorderMode::edge: return i < 0 ? 0 : n - 1;
    case BorderMode::symmetric: return std::min(within(2 * n), 2 * n - 1 - within(2 * n));
    case BorderMode::reflect: return n == 1 ? 0 : std::min(within(2 * n - 2), 2 * n - 2 - within(2 * n - 2));
    default: return std::nullopt;
  }
}

}  // namespace stencilc
