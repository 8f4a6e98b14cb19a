#include "language/expressions.hpp"

#include "stencilc/solver.hpp"

#include <fmt/format.h>

#include <limits>
#include <numbers>

#include "builders/build.hpp"
#include "ir/limits.hpp"
#include "language/precedence.hpp"

namespace stencilc::language {
namespace {

using ir::fail;
using ir::Op;

Expr scalar(const Value& value, const ir::Location& where) {
  if (const Expr* expr = std::get_if<Expr>(&value)) return *expr;
  fail(where, "this is a table, where a single value is needed", "pick an entry, as in w[0]");
}

std::optional<Op> binary_operator(const Token& token) {
  if (token.kind != Token::Kind::symbol && !is_keyword(token.text)) return std::nullopt;
  for (const ir::OpInfo& op : ir::all_ops()) {
    if (op.arity == 2 && op.op != Op::pow && op.symbol == token.text) return op.op;
  }
  return std::nullopt;
}

bool takes_component(const Value* value) {
  const Expr* expr = std::get_if<Expr>(value);
  if (expr == nullptr) return false;
  const ir::Node& node = *expr->node();
  const ir::FieldRef& field = node.field ? node.field : node.array;
  return field ? !field->options.components.empty() : node.param && !node.param->options.shape.empty();
}

Value entry(const Weights& table, const Dims& index) {
  const Dims& shape = table.shape();
  bool inside = !index.empty() && index.size() <= shape.size();
  for (int axis = 0; inside && axis < index.size(); ++axis)
    inside = index[axis] >= 0 && index[axis] < shape[axis];
  if (!inside) {
    fail({}, fmt::format("a table of shape {} has no entry [{}]", to_string(shape), fmt::join(index, ", ")));
  }
  const Dims rest = shape.sub(index.size(), shape.size());
  const auto first = table.values().begin() + ravel(index, shape.sub(0, index.size())) * rest.product();
  if (rest.empty()) return *first;
  return std::make_shared<const Weights>(Weights::from(rest, {first, first + rest.product()}));
}

}  // namespace

Expr ExpressionParser::build(const ir::Location& where, const std::function<Expr()>& builder) {
  Expr built = build_at(where, builder);
  if (built.node()->number) return built;
  nodes_ += 1 + built.node()->taps.size();
  if (nodes_ > 2 * limits::kNodes) {
    fail(where, fmt::format("the program has more than {} operations when written out", limits::kNodes));
  }
  ir::Node node = *built.node();
  node.where = where;
  return Expr(ir::share(std::move(node)));
}

Value ExpressionParser::value() { return binary(0); }

Expr ExpressionParser::expression() {
  const ir::Location where = in_.where();
  return scalar(value(), where);
}

Expr ExpressionParser::reference() {
  const ir::Location where = in_.where();
  return scalar(postfix(), where);
}

std::int64_t ExpressionParser::integer() {
  const ir::Location where = in_.where();
  const Expr expr = expression();
  const std::optional<ir::Number>& number = expr.node()->number;
  const std::optional<std::int64_t> whole = number ? number->to_int() : std::nullopt;
  if (!whole) {
    fail(where, "expected a whole number of up to 63 bits that is known at compile time",
         "use numbers, constants and loop variables; an element at a computed index is u.at(i, j)");
  }
  return *whole;
}

int ExpressionParser::small_integer() {
  const ir::Location where = in_.where();
  const std::int64_t whole = integer();
  if (whole > limits::kOffset || whole < -limits::kOffset) fail(where, fmt::format("{} is too large", whole));
  return static_cast<int>(whole);
}

Dims ExpressionParser::integers(std::string_view closing) {
  Dims result;
  do {
    if (in_.at(closing) && !result.empty()) break;
    if (result.size() == Dims::kCapacity)
      fail(in_.where(), fmt::format("too many axes; ranks run up to {}", kMaxRank));
    result.push_back(integer());
  } while (in_.accept(","));
  in_.expect(closing);
  return result;
}

Range ExpressionParser::range() {
  const ir::Location where = in_.where();
  bool literal = true;
  const auto bound = [&] {
    const std::size_t sign = in_.at("-") ? 1 : 0;
    const std::size_t after_number = in_.position() + sign + 1;
    literal = literal && in_.peek(sign).kind == Token::Kind::number;
    Expr read = expression();
    literal = literal && in_.position() == after_number;
    return read;
  };
  Range read{bound(), 0};
  in_.expect("..");
  read.stop = bound();
  // Bounds that are worked out, as in `for j in i + 2..n`, may leave nothing to do.
  if (!literal && ir::runs_backwards(read)) read.stop = read.first;
  ir::check_forwards(read, where);
  return read;
}

ExpressionParser::Loop ExpressionParser::loop(bool constant) {
  const ir::Location where = in_.where();
  const std::string variable = in_.expect_name("the loop's variable");
  in_.expect("in");
  const std::size_t start = in_.position();
  Loop read{variable, where, range()};
  if (constant || (read.range.first.number() && read.range.stop.number())) {
    in_.rewind(start);
    const std::int64_t first = integer();
    in_.expect("..");
    read.turns = {first, integer()};
  }
  read.reverse = in_.accept("reverse");
  return read;
}

void ExpressionParser::unroll(const Loop& loop, std::string_view opening, const std::function<void()>& body) {
  const Cursor::Nested nested(in_);
  const auto [first, stop] = loop.turns.value();
  const std::size_t start = in_.position();
  const std::size_t visible = scope_.names().size();
  for (std::int64_t i = first; i < stop; ++i) {
    in_.rewind(start);
    in_.expect(opening);
    scope_.define(loop.variable, Expr(loop.reverse ? stop - 1 - (i - first) : i), loop.where);
    body();
    scope_.keep(visible);
  }
  if (first >= stop) {
    in_.expect(opening);
    in_.skip_to_closing();
  }
}

Value ExpressionParser::binary(int least_precedence) {
  const Cursor::Nested nested(in_);
  const ir::Location start = in_.where();
  Value left = unary();
  bool compared = false;
  for (;;) {
    const std::optional<Op> op = binary_operator(in_.peek());
    if (!op || precedence(*op) < least_precedence) return left;
    const ir::Location where = in_.where();
    const bool comparison = ir::info(*op).op_class == ir::OpClass::comparison;
    if (comparison && compared) fail(where, "comparisons do not chain", "write a < b and b < c");
    compared = comparison;
    in_.take();
    const ir::Location right_start = in_.where();
    const std::vector<Expr> operands{scalar(left, start), scalar(binary(precedence(*op) + 1), right_start)};
    left = build(where, [&] { return ir::apply(*op, operands); });
  }
}

Value ExpressionParser::unary() {
  const ir::Location where = in_.where();
  if (in_.accept("+")) return binary(precedence(Op::neg));
  if (in_.at("-") || in_.at("not")) {
    const Op op = in_.take().text == "-" ? Op::neg : Op::logical_not;
    const Expr operand = scalar(binary(precedence(op)), where);
    return build(where, [&] { return ir::apply(op, {operand}); });
  }
  Value base = postfix();
  const ir::Location power = in_.where();
  if (!in_.accept("^") && !in_.accept("**")) return base;
  const std::vector<Expr> operands{scalar(base, where), scalar(binary(precedence(Op::neg)), power)};
  return build(power, [&] { return ir::apply(Op::pow, operands); });
}

Value ExpressionParser::postfix() {
  const ir::Location where = in_.where();
  Value result = primary();
  while (in_.at("[") || in_.at("(") || in_.at(".")) {
    if (in_.accept(".")) {
      result = member(scalar(result, where), where);
      continue;
    }
    const Expr* expr = std::get_if<Expr>(&result);
    const bool square = in_.at("[");
    const auto has_components = [](const ir::Node& node) {
      return node.field || node.array || node.param || (node.op == ir::Op::shift && node.args[0]->field);
    };
    if (!square && (expr == nullptr || !has_components(*expr->node()))) {
      fail(in_.where(), "only fields and parameter tables have components",
           expr == nullptr ? "a table's entries go in square brackets" : "a product needs *");
    }
    if (square && expr != nullptr && (expr->node()->number || expr->node()->param)) {
      fail(in_.where(), "a number or a parameter has no neighbours",
           "the entries of a parameter table go in round brackets");
    }
    in_.take();
    const Dims index = integers(square ? "]" : ")");
    if (expr == nullptr) {
      result = build_at(where, [&] { return entry(*std::get<Table>(result), index); });
    } else {
      result = build(where, [&] { return square ? (*expr)[index] : expr->component(index); });
    }
  }
  return result;
}

Expr ExpressionParser::member(const Expr& object, const ir::Location& where) {
  if (!in_.at("at") && !in_.at("extent") && !in_.at("origin")) in_.unexpected("at, extent or origin");
  const std::string_view name = in_.take().text;
  in_.expect("(");
  if (name == "at") {
    const std::vector<Expr> index = arguments();
    return build(where, [&] { return object.at(index); });
  }
  const int axis = small_integer();
  in_.expect(")");
  const ir::FieldRef& decl = object.node()->field;
  if (!decl) fail(where, fmt::format("only a field has an {}", name));
  const Field field(decl->name, decl->options);
  return build(where, [&] { return name == "extent" ? field.extent(axis) : field.origin(axis); });
}

std::vector<Expr> ExpressionParser::arguments() {
  std::vector<Expr> all;
  while (!in_.at(")")) {
    all.push_back(expression());
    if (!in_.accept(",")) break;
  }
  in_.expect(")");
  return all;
}

Value ExpressionParser::primary() {
  if (in_.peek().kind == Token::Kind::number) return number();
  if (in_.peek().kind == Token::Kind::name) return named();
  if (in_.at("[")) return table();
  if (!in_.accept("(")) in_.unexpected("a value");
  Value inner = value();
  in_.expect(")");
  return inner;
}

Expr ExpressionParser::number() {
  const ir::Location where = in_.where();
  const std::string_view text = in_.take().text;
  const bool imaginary = (text.back() | 0x20) == 'j';
  const std::optional<ir::Number> parsed =
      build_at(where, [&] { return ir::Number::parse(text.substr(0, text.size() - (imaginary ? 1 : 0))); });
  if (!parsed) {
    fail(where, fmt::format("'{}' is not a number", text.substr(0, limits::kNameBytes)),
         "numbers take no suffix but the j of an imaginary one, and a product needs *");
  }
  const Expr magnitude(ir::make_number(*parsed));
  return imaginary ? make_complex(0, magnitude) : magnitude;
}

Value ExpressionParser::named() {
  const ir::Location where = in_.where();
  if (in_.accept("step")) return build(where, step);
  if (in_.accept("inf")) return Expr(std::numeric_limits<double>::infinity());
  if (in_.accept("nan")) return Expr(std::numeric_limits<double>::quiet_NaN());
  if (in_.at("true") || in_.at("false")) return Expr(in_.take().text == "true") != 0;
  if (in_.at("(", 1) && in_.accept("let")) return shared_parts();
  if (is_keyword(in_.peek().text)) in_.unexpected("a value");
  if (in_.at("(", 1) && (in_.at("scan") || parse_atomic(in_.peek().text)))
    fail(where, fmt::format("{} must be the whole right side of its statement", in_.peek().text));

  const std::string name(in_.take().text);
  const bool callable = ir::find_function(name) || parse_type(name) || is_special_function(name);
  const bool hidden = callable && !ir::is_reserved_function(name) &&
                      (scope_.function(name) != nullptr || takes_component(scope_.find(name)));
  if (callable && !hidden && in_.accept("(")) return function(name, where);
  if (Function* own = scope_.function(name)) return invoke(*own, name, where);
  if (const Value* known = scope_.find(name)) {
    const Expr* expr = std::get_if<Expr>(known);
    // A function's argument is shared, and keeps the place where it was written.
    if (expr == nullptr || (!expr->node()->args.empty() && !expr->node()->let)) return *known;
    return build(where, [&] { return *expr; });
  }
  if (name == "tridiagonal" && in_.accept("(")) return solve(where);
  if (name == "pi") return Expr(std::numbers::pi);
  if ((name == "median" || name == "rank") && in_.accept("(")) return ranked(name == "median", where);
  if (callable) fail(where, fmt::format("'{}' is a function, and needs its arguments in brackets", name));

  if (name == "where" && in_.at("("))
    fail(where, "there is no function 'where'", "choose with select(condition, a, b)");

  if (name == "i" || name == "j" || name == "k") {
    fail(where, fmt::format("unknown name '{}'", name),
         "declare it first; or if it means the cell, write u[i-1, j] as u[-1, 0], and i alone as index(0)");
  }

  std::vector<std::string> candidates = scope_.names();
  candidates.insert(candidates.end(),
                    {"correlate", "laplacian", "diff", "index", "extent", "sum", "field", "param", "const",
                     "temp", "next", "ghost", "boundary", "over", "let", "state", "tridiagonal"});
  for (const ir::OpInfo& op : ir::all_ops()) {
    if (op.callable) candidates.emplace_back(op.name);
  }
  const std::string hint = suggest(name, candidates);
  fail(where, fmt::format("unknown name '{}'", name.substr(0, limits::kNameBytes)),
       hint.empty() ? "declare it first, with field, temp, param, const or let" : hint);
}

Value ExpressionParser::table() {
  const ir::Location start = in_.where();
  in_.expect("[");
  std::vector<Expr> values;
  Dims row_shape;
  std::int64_t rows = 0;
  do {
    if (in_.at("]") && rows > 0) break;
    const ir::Location where = in_.where();
    const Value row = value();
    const Table* nested = std::get_if<Table>(&row);
    const Dims shape = nested != nullptr ? (*nested)->shape() : Dims();
    if (rows++ > 0 && shape != row_shape) fail(where, "the rows of a table differ in length");
    row_shape = shape;
    if (nested != nullptr) {
      values.insert(values.end(), (*nested)->values().begin(), (*nested)->values().end());
    } else {
      values.push_back(std::get<Expr>(row));
    }
    if (shape.size() == kMaxRank || std::ssize(values) > limits::kTableEntries) {
      fail(start, fmt::format("a table has at most {} axes and {} entries", kMaxRank, limits::kTableEntries));
    }
  } while (in_.accept(","));
  in_.expect("]");
  return std::make_shared<const Weights>(Weights::from(Dims{rows}.concat(row_shape), std::move(values)));
}

Value ExpressionParser::function(const std::string& name, const ir::Location& where) {
  if (name == "sum" || name == "product") return fold_loop(name == "product");
  if (name == "correlate") return correlation(where);
  if (name == "diff") return difference(where);
  if (name == "laplacian") return laplace(where);
  if (name == "gradient" || name == "divergence") return vector_difference(name == "gradient", where);
  if (name == "restriction" || name == "prolongation") return transfer(name == "restriction", where);
  if (name == "inject" || name == "record")
    fail(where, fmt::format("{} is a statement, and has no value", name));
  if (name == "index" || name == "extent") {
    const int axis = small_integer();
    in_.expect(")");
    return build(where, [&] { return name == "index" ? index(axis) : extent(axis); });
  }
  const std::vector<Expr> given = arguments();
  return build(where, [&] { return call(name, given); });
}

Expr ExpressionParser::solve(const ir::Location& where) {
  constexpr std::size_t kOperands = 4;
  std::vector<Expr> x{expression()};
  while (x.size() < kOperands && !in_.at("=", 2) && in_.accept(",")) x.push_back(expression());
  std::optional<int> axis;
  if (x.size() == kOperands) keyword_arguments({{"axis", [&] { axis = small_integer(); }}});
  if (!axis)
    fail(where, "tridiagonal takes four values and an axis",
         "write tridiagonal(lower, diagonal, upper, rhs, axis=2)");
  return build(where, [&] { return tridiagonal(x[0], x[1], x[2], x[3], *axis); });
}

Expr ExpressionParser::fold_loop(bool product) {
  std::optional<Expr> total;
  unroll(loop(true), ":", [&] {
    const ir::Location where = in_.where();
    const Expr term = expression();
    total = total ? build(where, [&] { return product ? *total * term : *total + term; }) : term;
  });
  in_.expect(")");
  return total.value_or(product ? 1 : 0);
}

void ExpressionParser::keyword_arguments(const Keywords& keywords) {
  std::vector<std::string> names;
  for (const auto& [name, read] : keywords) names.push_back(name);
  std::vector<std::string> given;
  while (in_.accept(",") && !in_.at(")")) {
    const ir::Location where = in_.where();
    const auto keyword = keywords.find(std::string(in_.peek().text));
    if (keyword == keywords.end()) in_.unexpected(fmt::format("one of {}=", fmt::join(names, "=, ")));
    if (std::ranges::count(given, keyword->first) > 0)
      fail(where, fmt::format("{} is given twice", keyword->first));
    given.push_back(keyword->first);
    in_.take();
    in_.expect("=");
    keyword->second();
  }
  in_.expect(")");
}

}  // namespace stencilc::language
