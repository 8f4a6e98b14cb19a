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
  /// For the compiler's own use.
  explicit Expr(std::shared_ptr<const ir::Node> node) : node_(std::move(node)) {}

  /// The expression with every access moved by `offset`: `u[{1, 0}]`, or `u[{1}]` in 1D.
  Expr operator[](const Dims& offset) const;
  /// A component of a field, or an element of a parameter table: `f(2)`, `f[{1, 0}](2)`.
  template <std::integral... Index>
  Expr operator()(Index... index) const {
    return component({static_cast<std::int64_t>(index)...});
  }
  /// A component or a table's element, for an index whose length is known only at run time.
  [[nodiscard]] Expr component(const Dims& index) const;

  /// The value at coordinates that are computed at run time: of a field, an expression or an array var.
  template <std::convertible_to<Expr>... Index>
  [[nodiscard]] Expr at(const Index&... index) const {
    return at(std::vector<Expr>{Expr(index)...});
  }
  /// The value at computed coordinates, which are given as a list.
  [[nodiscard]] Expr at(const std::vector<Expr>& index) const;

  /// Its value, rounded, if it is just a real number.
  [[nodiscard]] std::optional<double> number() const;
  /// Whether its value is a complex number.
  [[nodiscard]] bool is_complex() const;
  /// Whether it depends on the cells of its statement: by a field without `at`, a random draw, `index` or
  /// `extent`.
  [[nodiscard]] bool uses_cell() const;

  /// For the compiler's own use.
  [[nodiscard]] const std::shared_ptr<const ir::Node>& node() const { return node_; }

 private:
  static Expr integer(std::int64_t value);
  static Expr natural(std::uint64_t value);
  static Expr complex_number(double re, double im);

  std::shared_ptr<const ir::Node> node_;
};

/// The expression in the text language.
std::string to_string(const Expr& expr);

/// The negative.
Expr operator-(const Expr& x);
/// The sum.
Expr operator+(const Expr& a, const Expr& b);
/// The difference.
Expr operator-(const Expr& a, const Expr& b);
/// The product.
Expr operator*(const Expr& a, const Expr& b);
/// True division, also for integers.
Expr operator/(const Expr& a, const Expr& b);
/// The remainder of `floor_div`: it has the sign of `b`.
Expr operator%(const Expr& a, const Expr& b);
/// The quotient, rounded down: the language's `//`.
Expr floor_div(const Expr& a, const Expr& b);
/// The power: the language's `^`.
Expr pow(const Expr& base, const Expr& exponent);

/// The condition a < b. Like all comparisons, it is an expression and not a C++ bool.
Expr operator<(const Expr& a, const Expr& b);
/// The condition a <= b.
Expr operator<=(const Expr& a, const Expr& b);
/// The condition a > b.
Expr operator>(const Expr& a, const Expr& b);
/// The condition a >= b.
Expr operator>=(const Expr& a, const Expr& b);
/// The condition a == b. It does not compare the expressions themselves.
Expr operator==(const Expr& a, const Expr& b);
/// The condition a != b.
Expr operator!=(const Expr& a, const Expr& b);
/// The language's `and`.
Expr operator&&(const Expr& a, const Expr& b);
/// The language's `or`.
Expr operator||(const Expr& a, const Expr& b);
/// The language's `not`.
Expr operator!(const Expr& x);
/// `if_true` in the cells where the condition holds, and `if_false` in the others.
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);

/// `x`, converted to another type.
Expr cast(Type type, const Expr& x);
/// Any function of the language, by name: `call("atan2", {y, x})`. Throws ProgramError for an unknown name or
/// the wrong number of arguments.
Expr call(std::string_view function, const std::vector<Expr>& arguments);
/// The absolute value.
inline Expr abs(const Expr& x) { return call("abs", {x}); }
/// The square root.
inline Expr sqrt(const Expr& x) { return call("sqrt", {x}); }
/// e to the power x.
inline Expr exp(const Expr& x) { return call("exp", {x}); }
/// The natural logarithm.
inline Expr log(const Expr& x) { return call("log", {x}); }
/// The sine, of radians.
inline Expr sin(const Expr& x) { return call("sin", {x}); }
/// The cosine, of radians.
inline Expr cos(const Expr& x) { return call("cos", {x}); }
/// The hyperbolic tangent.
inline Expr tanh(const Expr& x) { return call("tanh", {x}); }
/// Rounds down to a whole number.
inline Expr floor(const Expr& x) { return call("floor", {x}); }
/// Rounds up to a whole number.
inline Expr ceil(const Expr& x) { return call("ceil", {x}); }
/// Rounds towards 0.
inline Expr trunc(const Expr& x) { return call("trunc", {x}); }
/// Rounds to the nearest whole number, with ties to even.
inline Expr round(const Expr& x) { return call("round", {x}); }
/// 2 to the power x.
inline Expr exp2(const Expr& x) { return call("exp2", {x}); }
/// exp(x) - 1, accurate near 0.
inline Expr expm1(const Expr& x) { return call("expm1", {x}); }
/// The logarithm to the base 2.
inline Expr log2(const Expr& x) { return call("log2", {x}); }
/// The logarithm to the base 10.
inline Expr log10(const Expr& x) { return call("log10", {x}); }
/// log(1 + x), accurate near 0.
inline Expr log1p(const Expr& x) { return call("log1p", {x}); }
/// The cube root.
inline Expr cbrt(const Expr& x) { return call("cbrt", {x}); }
/// The error function.
inline Expr erf(const Expr& x) { return call("erf", {x}); }
/// 1 - erf(x), accurate for large x.
inline Expr erfc(const Expr& x) { return call("erfc", {x}); }
/// The tangent, of radians.
inline Expr tan(const Expr& x) { return call("tan", {x}); }
/// The inverse sine.
inline Expr asin(const Expr& x) { return call("asin", {x}); }
/// The inverse cosine.
inline Expr acos(const Expr& x) { return call("acos", {x}); }
/// The inverse tangent.
inline Expr atan(const Expr& x) { return call("atan", {x}); }
/// The hyperbolic sine.
inline Expr sinh(const Expr& x) { return call("sinh", {x}); }
/// The hyperbolic cosine.
inline Expr cosh(const Expr& x) { return call("cosh", {x}); }
/// The inverse hyperbolic sine.
inline Expr asinh(const Expr& x) { return call("asinh", {x}); }
/// The inverse hyperbolic cosine.
inline Expr acosh(const Expr& x) { return call("acosh", {x}); }
/// The inverse hyperbolic tangent.
inline Expr atanh(const Expr& x) { return call("atanh", {x}); }
/// An integer with all its bits flipped.
inline Expr bit_not(const Expr& x) { return call("bit_not", {x}); }
/// The number of an integer's bits that are 1.
inline Expr popcount(const Expr& x) { return call("popcount", {x}); }
/// The number of 0 bits above an integer's highest 1.
inline Expr leading_zeros(const Expr& x) { return call("leading_zeros", {x}); }
/// The number of 0 bits below an integer's lowest 1.
inline Expr trailing_zeros(const Expr& x) { return call("trailing_zeros", {x}); }
/// The lesser operand, or NaN if either is NaN.
inline Expr min(const Expr& a, const Expr& b) { return call("min", {a, b}); }
/// The greater operand, or NaN if either is NaN.
inline Expr max(const Expr& a, const Expr& b) { return call("max", {a, b}); }
/// The magnitude of `a` with the sign of `b`.
inline Expr copysign(const Expr& a, const Expr& b) { return call("copysign", {a, b}); }
/// sqrt(a^2 + b^2), without overflow on the way.
inline Expr hypot(const Expr& a, const Expr& b) { return call("hypot", {a, b}); }
/// The angle of the point whose y is `a` and whose x is `b`.
inline Expr atan2(const Expr& a, const Expr& b) { return call("atan2", {a, b}); }
/// The bits that are 1 in both integers.
inline Expr bit_and(const Expr& a, const Expr& b) { return call("bit_and", {a, b}); }
/// The bits that are 1 in either integer.
inline Expr bit_or(const Expr& a, const Expr& b) { return call("bit_or", {a, b}); }
/// The bits that are 1 in just one of the integers.
inline Expr bit_xor(const Expr& a, const Expr& b) { return call("bit_xor", {a, b}); }
/// `a`, shifted up by `b` bits.
inline Expr shift_left(const Expr& a, const Expr& b) { return call("shift_left", {a, b}); }
/// `a`, shifted down by `b` bits.
inline Expr shift_right(const Expr& a, const Expr& b) { return call("shift_right", {a, b}); }
/// a * b + c, rounded once.
inline Expr fma(const Expr& a, const Expr& b, const Expr& c) { return call("fma", {a, b, c}); }
/// -1, 0 or 1, as NumPy's `sign` gives.
inline Expr sign(const Expr& x) { return call("sign", {x}); }
/// min(max(x, low), high).
inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) { return call("clamp", {x, low, high}); }
/// The condition that x is NaN.
inline Expr isnan(const Expr& x) { return call("isnan", {x}); }
/// The condition that x is an infinity.
inline Expr isinf(const Expr& x) { return call("isinf", {x}); }
/// The condition that x is neither NaN nor an infinity.
inline Expr isfinite(const Expr& x) { return call("isfinite", {x}); }
/// The lesser operand, or the other one if one is NaN.
inline Expr fmin(const Expr& a, const Expr& b) { return call("fmin", {a, b}); }
/// The greater operand, or the other one if one is NaN.
inline Expr fmax(const Expr& a, const Expr& b) { return call("fmax", {a, b}); }
/// The complex number with these parts.
inline Expr make_complex(const Expr& re, const Expr& im) { return call("complex", {re, im}); }
/// The real part.
inline Expr real(const Expr& z) { return call("real", {z}); }
/// The imaginary part.
inline Expr imag(const Expr& z) { return call("imag", {z}); }
/// The complex conjugate.
inline Expr conj(const Expr& z) { return call("conj", {z}); }
/// The argument of a complex number, in radians.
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
  /// A table with one axis.
  Weights(std::initializer_list<Expr> row);
  /// A table with two axes, row by row.
  Weights(std::initializer_list<std::initializer_list<Expr>> rows);
  /// A table of any shape, from its values in C order.
  static Weights from(const Dims& shape, std::vector<Expr> values);

  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] const std::vector<Expr>& values() const { return values_; }

 private:
  Weights() = default;

  Dims shape_;
  std::vector<Expr> values_;
};

/// How a table of weights lies on the array.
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

/// Which derivative `diff` takes, and how.
struct DiffOptions {
  /// The axis to differentiate along.
  int axis = 0;
  /// 1 for the first derivative, 2 for the second, and so on.
  int derivative = 1;
  /// The order of accuracy. Only the forward and backward forms have odd orders.
  int order = 2;
  /// The distance between neighbouring cells.
  Expr spacing = 1;
  DiffForm form = DiffForm::central;
};

/// A finite difference with exact rational weights.
Expr diff(const Expr& x, const DiffOptions& options = {});
/// A mixed derivative, as one weighted sum: a difference along each of several axes.
Expr diff(const Expr& x, const std::vector<DiffOptions>& parts);

/// The differences that `gradient` and `divergence` take.
struct VectorOptions {
  /// The order of accuracy.
  int order = 2;
  /// The distance between neighbouring cells: one for all axes, or one for each.
  std::vector<Expr> spacing{1};
  DiffForm form = DiffForm::central;
  /// The axes that count. By default all do.
  Dims axes;
};

/// The first difference along each axis.
std::vector<Expr> gradient(const Expr& x, const VectorOptions& options = {});
/// The divergence of a vector with one entry for each axis, or of one field with a component for each.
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

/// A random number from [0, 1) that depends on the integer `seed`, the cell and the step, and on nothing
/// else.
Expr uniform(const Expr& seed);
/// A random number like `uniform`'s, but from the standard normal distribution.
Expr normal(const Expr& seed);

/// The central second differences along `axes`, or along all, as one weighted sum. There is one spacing for
/// all of them, or one for each.
Expr laplacian(const Expr& x, int order = 2, const std::vector<Expr>& spacing = {1}, const Dims& axes = {});

}  // namespace stencilc
