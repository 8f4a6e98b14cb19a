#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stencilc/each.hpp"

namespace stencilc {

/// `reduce name: op = value`. Listed among the statements, it combines the value over the region, as f64, i64
/// or u64. As an expression it is the result, for later statements.
class Reduction : public Expr {
 public:
  Reduction(std::string name, Fold op, const Expr& value);
  /// The statement that computes it.
  operator Statement() const { return line_; }  // NOLINT(google-explicit-constructor): it stands in lists.

 private:
  Statement line_;
};

// `points` is a 1D float field with a component for each axis, which holds coordinates in cells. `series` is
// a field of shape (steps, points), or of shape (steps) to give all points one series.
//
// In a batch, the grid's first axis counts shots. `points` then has the shape (shots, points) and a component
// for each other axis, and `series` has the shape (steps, shots, points). Sources may leave the last axes of
// that out, and receivers that all shots share may be a 1D field.

/// Adds this step's value of the series at each point, spread linearly over the cells around it and
/// multiplied by `scale` there. If `target` takes `next` writes, it adds to those.
Statement inject(const Expr& target, const Field& series, const Field& points, const Expr& scale = 1);
/// Stores `value`, interpolated linearly at each point, in this step's row of the series.
Statement record(const Field& series, const Expr& value, const Field& points);
/// Stores `value` on the whole grid in row k of `movie` in step k * `every`. The movie has one more axis than
/// the grid, first. Cells at which the value would read outside an array keep what they held.
Statement record(const Field& movie, const Expr& value, std::int64_t every = 1);

/// Takes the planes along an axis in order from the first, and runs all of `body` on each. A read sees what
/// the planes before have been given, and the old values of those that are still to come.
Statement forward(int axis, std::vector<Statement> body);
/// As `forward`, but from the last plane to the first.
Statement backward(int axis, std::vector<Statement> body);

/// The x for which `lower * x[-1] + diagonal * x + upper * x[1] = rhs` along an axis. It must be the whole
/// value of an `assign` or a `next`. The system is cyclic if that target wraps; otherwise the first `lower`
/// and the last `upper` are not used.
Expr tridiagonal(const Expr& lower, const Expr& diagonal, const Expr& upper, const Expr& rhs, int axis);

/// An explicit Runge-Kutta method.
enum class Method : std::uint8_t { euler, heun, ssprk3, rk4 };

/// Its name in the language.
std::string_view name_of(Method method);
/// The method with this name in the language, if there is one.
std::optional<Method> parse_method(std::string_view name);

/// One step of size `dt` for the fields and states that `body` gives a `rate`. The body runs once for each of
/// the method's stages, on that stage's values.
Statement integrate(Method method, const Expr& dt, std::vector<Statement> body);
/// `rate target = value`, or with `adds`, `rate target += value`.
Statement rate(const Expr& target, const Expr& value, bool adds = false);

}  // namespace stencilc
