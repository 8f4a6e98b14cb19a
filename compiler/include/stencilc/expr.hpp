#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stencilc/dims.hpp"
#include "stencilc/type.hpp"

namespace stencilc {

namespace ir {
struct Node;
}

/// An immutable expression over fields, parameters and numbers. Cheap to copy.
///
/// Numbers are exact: `Expr(1) / 3` is a third, and the double 0.1 is the decimal 0.1, as in the
/// text language. They are rounded once, to the type that they meet.
class Expr {
 public:
  // NOLINTBEGIN(google-explicit-constructor): numbers mix freely with expressions.
  template <std::integral T>
  Expr(T value)
      : Expr(std::is_signed_v<T> ? integer(static_cast<std::int64_t>(value))
                                 : natural(static_cast<std::uint64_t>(value))) {}
  Expr(double value);
  template <Complex T>
  Expr(const T& value) : Expr(complex_number(value.real(), value.imag())) {}
  // NOLINTEND(google-explicit-constructor)
  explicit Expr(std::shared_ptr<const ir::Node> node) : node_(std::move(node)) {}

  /// The expression with every access moved by `offset`: `u[{1, 0}]`, or `u[{1}]` in 1D.
  Expr operator[](const Dims& offset) const;
  /// A component of a field, or an element of a parameter table: `f(2)`, `f[{1, 0}](2)`.
  template <std::integral... Index>
  Expr operator()(Index... index) const {
    return component({static_cast<std::int64_t>(index)...});
  }
  [[nodiscard]] Expr component(const Dims& index) const;

  /// The value at coordinates that are computed at run time: of a field, an expression or an array var.
  template <std::convertible_to<Expr>... Index>
  [[nodiscard]] Expr at(const Index&... index) const {
    return at(std::vector<Expr>{Expr(index)...});
  }
  [[nodiscard]] Expr at(const std::vector<Expr>& index) const;

  /// Its value, rounded, if it is just a real number.
  [[nodiscard]] std::optional<double> number() const;
  [[nodiscard]] bool is_complex() const;

  [[nodiscard]] const std::shared_ptr<const ir::Node>& node() const { return node_; }

 private:
  static Expr integer(std::int64_t value);
  static Expr natural(std::uint64_t value);
  static Expr complex_number(double re, double im);

  std::shared_ptr<const ir::Node> node_;
};

/// The expression in the text language.
std::string to_string(const Expr& expr);

Expr operator-(const Expr& x);
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
/// True division, also for integers.
Expr operator/(const Expr& a, const Expr& b);
/// The remainder of `floor_div`: it has the sign of `b`.
Expr operator%(const Expr& a, const Expr& b);
Expr floor_div(const Expr& a, const Expr& b);
Expr pow(const Expr& base, const Expr& exponent);

Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr operator==(const Expr& a, const Expr& b);
Expr operator!=(const Expr& a, const Expr& b);
Expr operator&&(const Expr& a, const Expr& b);
Expr operator||(const Expr& a, const Expr& b);
Expr operator!(const Expr& x);
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);

Expr cast(Type type, const Expr& x);
/// Any function of the language, by name: `call("atan2", {y, x})`. Those below are short for it.
Expr call(std::string_view function, const std::vector<Expr>& arguments);
inline Expr abs(const Expr& x) { return call("abs", {x}); }
inline Expr sqrt(const Expr& x) { return call("sqrt", {x}); }
inline Expr exp(const Expr& x) { return call("exp", {x}); }
inline Expr log(const Expr& x) { return call("log", {x}); }
inline Expr sin(const Expr& x) { return call("sin", {x}); }
inline Expr cos(const Expr& x) { return call("cos", {x}); }
inline Expr tanh(const Expr& x) { return call("tanh", {x}); }
inline Expr floor(const Expr& x) { return call("floor", {x}); }
inline Expr ceil(const Expr& x) { return call("ceil", {x}); }
inline Expr trunc(const Expr& x) { return call("trunc", {x}); }
inline Expr round(const Expr& x) { return call("round", {x}); }
inline Expr exp2(const Expr& x) { return call("exp2", {x}); }
inline Expr expm1(const Expr& x) { return call("expm1", {x}); }
inline Expr log2(const Expr& x) { return call("log2", {x}); }
inline Expr log10(const Expr& x) { return call("log10", {x}); }
inline Expr log1p(const Expr& x) { return call("log1p", {x}); }
inline Expr cbrt(const Expr& x) { return call("cbrt", {x}); }
inline Expr erf(const Expr& x) { return call("erf", {x}); }
inline Expr erfc(const Expr& x) { return call("erfc", {x}); }
inline Expr tan(const Expr& x) { return call("tan", {x}); }
inline Expr asin(const Expr& x) { return call("asin", {x}); }
inline Expr acos(const Expr& x) { return call("acos", {x}); }
inline Expr atan(const Expr& x) { return call("atan", {x}); }
inline Expr sinh(const Expr& x) { return call("sinh", {x}); }
inline Expr cosh(const Expr& x) { return call("cosh", {x}); }
inline Expr asinh(const Expr& x) { return call("asinh", {x}); }
inline Expr acosh(const Expr& x) { return call("acosh", {x}); }
inline Expr atanh(const Expr& x) { return call("atanh", {x}); }
inline Expr bit_not(const Expr& x) { return call("bit_not", {x}); }
inline Expr popcount(const Expr& x) { return call("popcount", {x}); }
inline Expr leading_zeros(const Expr& x) { return call("leading_zeros", {x}); }
inline Expr trailing_zeros(const Expr& x) { return call("trailing_zeros", {x}); }
inline Expr min(const Expr& a, const Expr& b) { return call("min", {a, b}); }
inline Expr max(const Expr& a, const Expr& b) { return call("max", {a, b}); }
inline Expr copysign(const Expr& a, const Expr& b) { return call("copysign", {a, b}); }
inline Expr hypot(const Expr& a, const Expr& b) { return call("hypot", {a, b}); }
inline Expr atan2(const Expr& a, const Expr& b) { return call("atan2", {a, b}); }
inline Expr bit_and(const Expr& a, const Expr& b) { return call("bit_and", {a, b}); }
inline Expr bit_or(const Expr& a, const Expr& b) { return call("bit_or", {a, b}); }
inline Expr bit_xor(const Expr& a, const Expr& b) { return call("bit_xor", {a, b}); }
inline Expr shift_left(const Expr& a, const Expr& b) { return call("shift_left", {a, b}); }
inline Expr shift_right(const Expr& a, const Expr& b) { return call("shift_right", {a, b}); }
inline Expr fma(const Expr& a, const Expr& b, const Expr& c) { return call("fma", {a, b, c}); }
inline Expr sign(const Expr& x) { return call("sign", {x}); }
inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) { return call("clamp", {x, low, high}); }
inline Expr isnan(const Expr& x) { return call("isnan", {x}); }
inline Expr isinf(const Expr& x) { return call("isinf", {x}); }
inline Expr isfinite(const Expr& x) { return call("isfinite", {x}); }
inline Expr fmin(const Expr& a, const Expr& b) { return call("fmin", {a, b}); }
inline Expr fmax(const Expr& a, const Expr& b) { return call("fmax", {a, b}); }
inline Expr make_complex(const Expr& re, const Expr& im) { return call("complex", {re, im}); }
inline Expr real(const Expr& z) { return call("real", {z}); }
inline Expr imag(const Expr& z) { return call("imag", {z}); }
inline Expr conj(const Expr& z) { return call("conj", {z}); }
inline Expr angle(const Expr& z) { return call("angle", {z}); }

/// The cell's coordinate along `axis`. Here and wherever an axis is given, -1 is the last.
Expr index(int axis);
/// The size, along `axis`, of the array that the statement writes.
Expr extent(int axis);
/// The number of the time step, from 0.
Expr step();

/// A table of weights in C order: `{1, -2, 1}`, `{{0, 1}, {1, 0}}`, or a shape and its values.
class Weights {
 public:
  Weights(std::initializer_list<Expr> row);
  Weights(std::initializer_list<std::initializer_list<Expr>> rows);
  static Weights from(const Dims& shape, std::vector<Expr> values);

  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] const std::vector<Expr>& values() const { return values_; }

 private:
  Weights() = default;

  Dims shape_;
  std::vector<Expr> values_;
};

struct CorrelateOptions {
  /// The entry of the table that lies on the cell. By default size / 2 on each axis.
  Dims center;
  /// The array axis that each axis of the table runs along. By default the table has them all.
  Dims axes;
};

/// The sum of `weights[q] * x[q - center]`, added up in C order of the offsets.
Expr correlate(const Expr& x, const Weights& weights, const CorrelateOptions& options = {});

/// Which cells a difference reads.
enum class DiffForm : std::uint8_t {
  central,
  forward,             ///< The cell and those above it.
  backward,            ///< The cell and those below it.
  staggered_forward,   ///< Central about the point half a cell up.
  staggered_backward,  ///< Central about the point half a cell down.
};

struct DiffOptions {
  int axis = 0;
  int derivative = 1;
  /// The order of accuracy. Only the forward and backward forms have odd orders.
  int order = 2;
  Expr spacing = 1;
  DiffForm form = DiffForm::central;
};

/// A finite difference with exact rational weights.
Expr diff(const Expr& x, const DiffOptions& options = {});
/// A mixed derivative, as one weighted sum: a difference along each of several axes.
Expr diff(const Expr& x, const std::vector<DiffOptions>& parts);

struct VectorOptions {
  int order = 2;
  /// One for all axes, or one for each.
  std::vector<Expr> spacing{1};
  DiffForm form = DiffForm::central;
  /// The axes that count. By default all do.
  Dims axes;
};

/// The first difference along each axis.
std::vector<Expr> gradient(const Expr& x, const VectorOptions& options = {});
/// Of a vector with one entry for each axis, or of one field with a component for each.
Expr divergence(const std::vector<Expr>& vector, const VectorOptions& options = {});

/// Where a coarse grid's values lie among a fine one's.
enum class Centering : std::uint8_t {
  node,  ///< On every second one: n of them stand for 2n - 1.
  cell,  ///< Between pairs: n of them stand for 2n.
};

/// For a statement on the coarse grid: the weighted mean of the fine values around its cell.
Expr restriction(const Expr& fine, Centering centering = Centering::node);
/// For a statement on the fine grid: the coarse values, interpolated linearly.
Expr prolongation(const Expr& coarse, Centering centering = Centering::node);

/// A draw from [0, 1) that depends on the integer `seed`, the cell and the step, and on nothing else.
Expr uniform(const Expr& seed);
/// The same, from the standard normal distribution.
Expr normal(const Expr& seed);

/// The central second differences along `axes`, or along all, as one weighted sum. There is one spacing for
/// all of them, or one for each.
Expr laplacian(const Expr& x, int order = 2, const std::vector<Expr>& spacing = {1}, const Dims& axes = {});

}  // namespace stencilc
