#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "stencilc/field.hpp"

namespace stencilc {

/// What a read outside the array gives. The names are NumPy's.
enum class BorderMode : std::uint8_t {
  none,       ///< Nothing: the side is left to ghost layers.
  constant,   ///< k k | a b c
  wrap,       ///< b c | a b c
  reflect,    ///< c b | a b c
  symmetric,  ///< b a | a b c
  edge,       ///< a a | a b c
  dirichlet,  ///< The value is k halfway to the next cell out: 2k-b 2k-a | a b c
  neumann,    ///< It rises by k for each cell outwards there: b+3k a+k | a b c
  robin,      ///< A weighted sum of that value and that rise is k.
};

/// Its name in the language.
std::string_view name_of(BorderMode mode);
/// The mode with this name in the language, if there is one.
std::optional<BorderMode> parse_border_mode(std::string_view name);

/// What reads beyond one side of an array give.
struct Border {
  // NOLINTNEXTLINE(google-explicit-constructor): a mode alone is a border.
  Border(BorderMode border_mode = BorderMode::none) : mode(border_mode) {}
  /// `k` is an expression of parameters, states, coordinates and fields, taken at the nearest cell of the
  /// array.
  Border(BorderMode border_mode, Expr k) : mode(border_mode), value(std::move(k)) {}
  /// All cells beyond the side are `fill`.
  static Border constant(Expr fill) { return {BorderMode::constant, std::move(fill)}; }
  /// The value at the wall is `k`.
  static Border dirichlet(Expr k) { return {BorderMode::dirichlet, std::move(k)}; }
  /// The value rises by `k` for each cell outwards.
  static Border neumann(Expr k) { return {BorderMode::neumann, std::move(k)}; }
  /// `a` times the value at the wall, plus `b` times the rise for each cell outwards, is `c`.
  static Border robin(Expr a, Expr b, Expr c) {
    Border border(BorderMode::robin, std::move(c));
    border.weights = {std::move(a), std::move(b)};
    return border;
  }

  /// Whether the mode uses `value`.
  [[nodiscard]] bool has_value() const {
    return mode == BorderMode::constant || mode >= BorderMode::dirichlet;
  }

  BorderMode mode;
  /// The `k` of the mode.
  Expr value = 0;
  /// For robin: a and b.
  std::vector<Expr> weights;
};

/// Something for each end of an axis. One value serves both.
template <class T>
struct Sides {
  Sides() = default;
  template <std::convertible_to<T> Both>
  Sides(const Both& both) : low(both), high(both) {}  // NOLINT(google-explicit-constructor)
  Sides(T low_side, T high_side) : low(std::move(low_side)), high(std::move(high_side)) {}

  T low{};
  T high{};
};

/// The cells that some statements run at: a box, one colour of a box, or a list.
struct Region {
  /// One per axis.
  std::vector<Slice> slices;
  /// Only the cells whose coordinates add up to an even (0) or odd (1) number.
  std::optional<int> parity;
  /// In place of slices: a 1D integer field with one component per axis.
  std::optional<Field> cells;
};

}  // namespace stencilc
