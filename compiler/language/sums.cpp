// Reads the functions that stand for weighted sums.
#include <fmt/format.h>

#include "builders/build.hpp"
#include "language/expressions.hpp"

namespace stencilc::language {

using ir::fail;

std::vector<Expr> ExpressionParser::entries() {
  const Value given = value();
  const Table* table = std::get_if<Table>(&given);
  return table != nullptr ? (*table)->values() : std::vector<Expr>{std::get<Expr>(given)};
}

DiffForm ExpressionParser::difference_form() {
  constexpr std::array<std::string_view, 5> kForms = {"central", "forward", "backward", "staggered_forward",
                                                      "staggered_backward"};
  const auto* form = std::ranges::find(kForms, in_.peek().text);
  if (form == kForms.end()) in_.unexpected(fmt::format("one of {}", fmt::join(kForms, ", ")));
  in_.take();
  return static_cast<DiffForm>(form - kForms.begin());
}

Dims ExpressionParser::tuple() { return in_.accept("(") ? integers(")") : Dims{integer()}; }

Expr ExpressionParser::correlation(const ir::Location& where) {
  const Expr x = expression();
  in_.expect(",");
  if (in_.accept("{")) {
    std::map<Dims, Expr> taps;
    do {
      const ir::Location tap = in_.where();
      in_.expect("[");
      const Dims offset = integers("]");
      in_.expect(":");
      if (!taps.emplace(offset, expression()).second) fail(tap, "this offset is given twice");
    } while (in_.accept(",") && !in_.at("}"));
    in_.expect("}");
    in_.expect(")");
    return build(where, [&] { return ir::weighted_sum(x, taps); });
  }
  const ir::Location weights_where = in_.where();
  const Value given = value();
  const Weights weights = build_at(weights_where, [&] {
    if (const Table* table = std::get_if<Table>(&given)) return **table;
    const ir::ParamRef& param = std::get<Expr>(given).node()->param;
    if (!param) fail({}, "expected a table of weights", "write one as [[0, 1, 0], [1, 0, 1], [0, 1, 0]]");
    return Param(param->name, param->options).weights();
  });
  CorrelateOptions options;
  keyword_arguments(
      {{"center", [&] { options.center = tuple(); }}, {"axes", [&] { options.axes = tuple(); }}});
  return build(where, [&] { return correlate(x, weights, options); });
}

Expr ExpressionParser::difference(const ir::Location& where) {
  const Expr x = expression();
  Dims axes{0};
  Dims derivatives{1};
  VectorOptions options;
  keyword_arguments({{"axis", [&] { axes = tuple(); }},
                     {"derivative", [&] { derivatives = tuple(); }},
                     {"order", [&] { options.order = small_integer(); }},
                     {"spacing", [&] { options.spacing = entries(); }},
                     {"form", [&] { options.form = difference_form(); }}});
  const int spacings = static_cast<int>(options.spacing.size());
  for (const int count : {derivatives.size(), spacings}) {
    if (count != 1 && count != axes.size())
      fail(where, "give one derivative and one spacing, or one for each of the axes that are named");
  }
  const auto small = [](std::int64_t number) {
    return static_cast<int>(std::clamp<std::int64_t>(number, -99999, 99999));
  };
  std::vector<DiffOptions> parts;
  parts.reserve(axes.size());
  for (int i = 0; i < axes.size(); ++i) {
    parts.push_back({small(axes[i]), small(derivatives[i % derivatives.size()]), options.order,
                     options.spacing[i % spacings], options.form});
  }
  return build(where, [&] { return parts.size() == 1 ? diff(x, parts[0]) : diff(x, parts); });
}

Expr ExpressionParser::laplace(const ir::Location& where) {
  const Expr x = expression();
  VectorOptions options;
  keyword_arguments({{"order", [&] { options.order = small_integer(); }},
                     {"spacing", [&] { options.spacing = entries(); }},
                     {"axes", [&] { options.axes = tuple(); }}});
  return build(where, [&] { return laplacian(x, options.order, options.spacing, options.axes); });
}

Value ExpressionParser::vector_difference(bool is_gradient, const ir::Location& where) {
  const std::vector<Expr> x = is_gradient ? std::vector{expression()} : entries();
  VectorOptions options;
  keyword_arguments({{"order", [&] { options.order = small_integer(); }},
                     {"spacing", [&] { options.spacing = entries(); }},
                     {"form", [&] { options.form = difference_form(); }},
                     {"axes", [&] { options.axes = tuple(); }}});
  if (!is_gradient) return build(where, [&] { return divergence(x, options); });
  const std::vector<Expr> parts = build_at(where, [&] { return gradient(x[0], options); });
  return std::make_shared<const Weights>(Weights::from({std::ssize(parts)}, parts));
}

Expr ExpressionParser::transfer(bool restricts, const ir::Location& where) {
  const Expr x = expression();
  Centering centering = Centering::node;
  const auto read_centering = [&] {
    if (!in_.at("node") && !in_.at("cell")) in_.unexpected("node or cell");
    centering = in_.take().text == "node" ? Centering::node : Centering::cell;
  };
  keyword_arguments({{"centering", read_centering}});
  return build(where, [&] { return restricts ? restriction(x, centering) : prolongation(x, centering); });
}

}  // namespace stencilc::language
