// Reads `median` and `rank`.
#include "language/expressions.hpp"
#include "stencilc/selection.hpp"

namespace stencilc::language {

Expr ExpressionParser::ranked(bool is_median, const ir::Location& where) {
  const std::int64_t k = is_median ? 0 : integer();
  if (!is_median) in_.expect(",");
  std::vector<Expr> values = entries();
  Table footprint;
  while (!footprint && in_.at(",") && !in_.at(")", 1) && !in_.at("=", 2)) {
    in_.take();
    const ir::Location place = in_.where();
    const Value next = value();
    if (const Expr* single = std::get_if<Expr>(&next)) {
      values.push_back(*single);
    } else if (values.size() == 1) {
      footprint = std::get<Table>(next);
    } else {
      ir::fail(place, "a footprint follows one expression");
    }
  }
  Dims size;
  CorrelateOptions options;
  keyword_arguments({{"size", [&] { size = tuple(); }},
                     {"center", [&] { options.center = tuple(); }},
                     {"axes", [&] { options.axes = tuple(); }}});
  return build(where, [&] {
    const bool has_window = footprint || !size.empty();
    if (has_window ? values.size() > 1 || (footprint && !size.empty())
                   : !options.center.empty() || !options.axes.empty())
      ir::fail({}, "give several values, or one expression with a size or a footprint");
    if (has_window)
      values =
          footprint ? window_values(values[0], *footprint, options) : box_values(values[0], size, options);
    return is_median ? median(values) : rank(values, k);
  });
}

}  // namespace stencilc::language
