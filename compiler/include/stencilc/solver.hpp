#pragma once

#include <string>

#include "stencilc/each.hpp"

namespace stencilc {

/// `reduce name: op = value`. Listed among the statements, it combines the value over the region, as f64, i64
/// or u64. As an expression it is the result, for later statements.
class Reduction : public Expr {
 public:
  Reduction(std::string name, Fold op, const Expr& value);
  operator Statement() const { return line_; }  // NOLINT(google-explicit-constructor): it stands in lists.

 private:
  Statement line_;
};

// `points` is a 1D float field with a component for each axis, which holds coordinates in cells. `series` is
// a field of shape (steps, points), or of shape (steps) to give all points one series.

/// Adds this step's value of the series at each point, spread linearly over the cells around it and
/// multiplied by `scale` there. If `target` takes `next` writes, it adds to those.
Statement inject(const Expr& target, const Field& series, const Field& points, const Expr& scale = 1);
/// Stores `value`, interpolated linearly at each point, in this step's row of the series.
Statement record(const Field& series, const Expr& value, const Field& points);

}  // namespace stencilc
