#include <fmt/format.h>

#include <unordered_set>

#include "builders/build.hpp"
#include "builders/complex.hpp"
#include "ir/limits.hpp"
#include "ir/program.hpp"
#include "ir/walk.hpp"

namespace stencilc {
namespace ir {
namespace {

std::optional<Number> fold_arithmetic(Op op, const Number& a, const Number& b) {
  if (op == Op::neg) return -a;
  if (op == Op::add) return a + b;
  if (op == Op::sub) return a - b;
  if (op == Op::mul) return a * b;
  if (op == Op::div) return a / b;
  if (!a.finite() || !b.finite()) return std::nullopt;
  const auto spelled = [&](const Number& x) {
    return a.integral() && b.integral() ? x.as_integral() : x / Number::from_int(1);
  };
  const auto quotient = [&] { return spelled(b.sign() == 0 ? Number() : (a / b).floor()); };
  const bool float_by_zero = b.sign() == 0 && !(a.integral() && b.integral());
  if (float_by_zero && op == Op::floor_div) return a / b;
  if (float_by_zero && op == Op::mod) return Number() / b;  // NaN.
  switch (op) {
    case Op::floor_div: return quotient();
    case Op::mod: return b.sign() == 0 ? spelled(Number()) : a - quotient() * b;
    case Op::min: return spelled(b < a ? b : a);
    case Op::max: return spelled(a < b ? b : a);
    case Op::abs: return a.sign() == 0 ? spelled(Number()) : a.sign() < 0 ? -a : a;
    case Op::pow: {
      const std::optional<std::int64_t> exponent = b.to_int();
      if (!exponent) return std::nullopt;
      return b.integral() ? a.power(*exponent) : a.power(*exponent) / Number::from_int(1);
    }
    default: return std::nullopt;
  }
}

std::optional<bool> fold_comparison(Op op, const Number& a, const Number& b) {
  if (!a.finite() || !b.finite()) return std::nullopt;
  switch (op) {
    case Op::lt: return a < b;
    case Op::le: return !(b < a);
    case Op::gt: return b < a;
    case Op::ge: return !(a < b);
    case Op::eq: return !(a < b) && !(b < a);
    case Op::ne: return a < b || b < a;
    case Op::logical_and: return a.sign() != 0 && b.sign() != 0;
    case Op::logical_or: return a.sign() != 0 || b.sign() != 0;
    case Op::logical_not: return a.sign() == 0;
    default: return std::nullopt;
  }
}

}  // namespace

Expr apply(Op op, const std::vector<Expr>& arguments) {
  std::vector<NodeRef> args;
  args.reserve(arguments.size());
  for (const Expr& argument : arguments) args.push_back(argument.node());
  const std::optional<Number>& a = args.front()->number;
  const std::optional<Number>& b = args.back()->number;
  if (op == Op::select && a && a->integral()) return arguments[a->sign() != 0 ? 1 : 2];
  if ((is_shorthand(op) || std::ranges::any_of(args, is_pair)) && std::ranges::all_of(args, is_literal)) {
    if (NodeRef folded = in_real_terms({.op = op}, args); is_literal(folded)) return Expr(std::move(folded));
  } else if (a && b && args.size() <= 2) {
    if (const std::optional<Number> number = fold_arithmetic(op, *a, *b)) return Expr(make_number(*number));
    if (const std::optional<bool> truth = fold_comparison(op, *a, *b)) {
      return Expr(make_number(Number::from_int(*truth ? 1 : 0), Type::boolean));
    }
  }
  return Expr(make_op(op, std::move(args)));
}

int rank_of(const NodeRef& node) {
  std::vector<const Node*> pending{node.get()};
  std::unordered_set<const Node*> seen;
  while (!pending.empty()) {
    const Node* last = pending.back();
    pending.pop_back();
    if (last->field && !is_profile(*last->field)) return last->field->options.rank;
    for (const NodeRef& arg : std::span(last->args).subspan(last->is_elsewhere() ? 1 : 0)) {
      if (seen.insert(arg.get()).second) pending.push_back(arg.get());
    }
  }
  return 0;
}

int rank_for(std::string_view function, const Expr& x, int least) {
  if (const int rank = rank_of(x.node()); rank != 0) return rank;
  bool profile = false;
  bool draws = false;  // Random draws vary along all axes.
  for (const NodeRef& node : at_one_cell({x.node()})) {
    if (node->op == Op::index) least = std::max(least, node->axis + 1);
    draws = draws || node->op == Op::uniform || node->op == Op::normal;
    if (!node->field) continue;
    profile = true;
    least = std::max(least, static_cast<int>(std::ranges::max(node->field->options.along)) + 1);
  }
  if (!profile || draws) fail({}, fmt::format("{} needs an expression that reads a field", function));
  return std::min(least, kMaxRank);
}

}  // namespace ir

using ir::Op;

Expr::Expr(double value) : node_(ir::make_number(ir::Number::from_double(value))) {}
Expr Expr::integer(std::int64_t value) { return Expr(ir::make_number(ir::Number::from_int(value))); }
Expr Expr::natural(std::uint64_t value) { return Expr(ir::make_number(ir::Number::from_uint(value))); }
Expr Expr::complex_number(double re, double im) { return make_complex(re, im); }

Expr Expr::operator[](const Dims& offset) const {
  if (const int rank = ir::rank_of(node_); rank != 0 && rank != offset.size()) {
    ir::fail({}, fmt::format("{} is {}D, so it takes {} offset{}, not {}",
                             node_->field ? "'" + node_->field->name + "'" : "the expression", rank, rank,
                             rank == 1 ? "" : "s", offset.size()));
  }
  for (const std::int64_t entry : offset) {
    if (entry > limits::kOffset || entry < -limits::kOffset) {
      ir::fail({}, fmt::format("the offset {} is past the limit of {}", entry, limits::kOffset));
    }
  }
  if (node_->number) return *this;
  if (node_->local)
    ir::fail({}, fmt::format("'{}' belongs to one cell, so it has no neighbours", node_->local->name),
             node_->local->size > 0 ? fmt::format("write {}.at(k)", node_->local->name) : "");
  const bool profile = node_->field && ir::is_profile(*node_->field);
  if (profile && offset.size() <= std::ranges::max(node_->field->options.along)) {
    ir::fail({},
             fmt::format("'{}' runs along axis {}, but has {} offset{}", node_->field->name,
                         std::ranges::max(node_->field->options.along), offset.size(),
                         offset.size() == 1 ? "" : "s"),
             "give one offset for each axis of the statement");
  }
  ir::Node moved;
  if (node_->op == Op::access && !profile) {
    moved = *node_;
    for (int axis = 0; axis < offset.size(); ++axis) moved.offset[axis] += offset[axis];
  } else {
    moved.op = Op::shift;
    moved.args = {node_};
    moved.offset = offset;
  }
  return Expr(ir::share(std::move(moved)));
}

Expr Expr::component(const Dims& index) const {
  if (node_->op == Op::shift && node_->args[0]->field)
    return Expr(node_->args[0]).component(index)[node_->offset];
  const ir::FieldRef& field = node_->op == Op::gather ? node_->array : node_->field;
  if (!field && !node_->param) ir::fail({}, "only fields and parameter tables have components");
  const std::string& name = field ? field->name : node_->param->name;
  const Dims& shape = field ? field->options.components : node_->param->options.shape;
  if (shape.empty()) {
    ir::fail({}, fmt::format("'{}' has no components", name),
             "offsets go in square brackets; products need *");
  }
  if (!node_->component.empty()) ir::fail({}, fmt::format("the component of '{}' is already chosen", name));
  bool inside = index.size() == shape.size();
  for (int axis = 0; inside && axis < shape.size(); ++axis) {
    inside = index[axis] >= 0 && index[axis] < shape[axis];
  }
  if (!inside) {
    ir::fail({},
             fmt::format("'{}' has components ({}), so there is no component ({})", name,
                         fmt::join(shape, ", "), fmt::join(index, ", ")),
             "components count from 0");
  }
  ir::Node chosen = *node_;
  chosen.component = index;
  return Expr(ir::share(std::move(chosen)));
}

Expr Expr::at(const std::vector<Expr>& index) const {
  const bool field = node_->field && node_->offset == Dims::filled(node_->offset.size(), 0);
  if (const int rank = field ? 0 : ir::rank_of(node_); rank != 0) {
    if (std::ssize(index) != rank)
      ir::fail(
          {}, fmt::format("the expression is {}D, so it takes {} indices, not {}", rank, rank, index.size()));
    std::vector<ir::NodeRef> args{node_};
    for (const Expr& coordinate : index) args.push_back(coordinate.node());
    return Expr(ir::make_op(Op::place, std::move(args)));
  }
  if (!field && !(node_->local && node_->local->size > 0 && node_->args.empty())) {
    ir::fail({}, "only a field, an expression of fields or an array var has values at computed indices",
             node_->param ? "pass this table as a field" : "");
  }
  if (const int rank = field ? node_->offset.size() : 1; std::ssize(index) != rank) {
    ir::fail({}, fmt::format("'{}' is {}D, so it takes {} {}, not {}",
                             field ? node_->field->name : node_->local->name, rank, rank,
                             rank == 1 ? "index" : "indices", index.size()));
  }
  ir::Node element{.op = field ? Op::gather : Op::local,
                   .array = node_->field,
                   .local = node_->local,
                   .component = node_->component};
  for (const Expr& coordinate : index) element.args.push_back(coordinate.node());
  return Expr(ir::share(std::move(element)));
}

std::optional<double> Expr::number() const {
  return node_->number ? std::optional(node_->number->to_double()) : std::nullopt;
}

bool Expr::uses_cell() const {
  const std::vector<ir::NodeRef> nodes = ir::post_order(node_);
  return std::ranges::count(nodes, Op::extent, &ir::Node::op) > 0 ||
         std::ranges::any_of(ir::at_one_cell({node_}), [](const ir::NodeRef& node) {
           return node->field || node->op == Op::index || node->op == Op::uniform || node->op == Op::normal ||
                  node->op == Op::restriction || node->op == Op::prolongation;
         });
}

std::string to_string(const Expr& expr) { return ir::print(expr.node()); }

Expr operator-(const Expr& x) { return ir::apply(Op::neg, {x}); }
Expr operator+(const Expr& a, const Expr& b) { return ir::apply(Op::add, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return ir::apply(Op::sub, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return ir::apply(Op::mul, {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return ir::apply(Op::div, {a, b}); }
Expr operator%(const Expr& a, const Expr& b) { return ir::apply(Op::mod, {a, b}); }
Expr floor_div(const Expr& a, const Expr& b) { return ir::apply(Op::floor_div, {a, b}); }
Expr pow(const Expr& base, const Expr& exponent) { return ir::apply(Op::pow, {base, exponent}); }
Expr operator<(const Expr& a, const Expr& b) { return ir::apply(Op::lt, {a, b}); }
Expr operator<=(const Expr& a, const Expr& b) { return ir::apply(Op::le, {a, b}); }
Expr operator>(const Expr& a, const Expr& b) { return ir::apply(Op::gt, {a, b}); }
Expr operator>=(const Expr& a, const Expr& b) { return ir::apply(Op::ge, {a, b}); }
Expr operator==(const Expr& a, const Expr& b) { return ir::apply(Op::eq, {a, b}); }
Expr operator!=(const Expr& a, const Expr& b) { return ir::apply(Op::ne, {a, b}); }
Expr operator&&(const Expr& a, const Expr& b) { return ir::apply(Op::logical_and, {a, b}); }
Expr operator||(const Expr& a, const Expr& b) { return ir::apply(Op::logical_or, {a, b}); }
Expr operator!(const Expr& x) { return ir::apply(Op::logical_not, {x}); }
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  return ir::apply(Op::select, {condition, if_true, if_false});
}

Expr cast(Type type, const Expr& x) { return Expr(ir::make_op(Op::cast, {x.node()}, type)); }

Expr uniform(const Expr& seed) { return ir::apply(Op::uniform, {seed}); }
Expr normal(const Expr& seed) { return ir::apply(Op::normal, {seed}); }

Expr call(std::string_view function, const std::vector<Expr>& arguments) {
  const std::optional<Type> type = parse_type(function);
  const std::optional<Op> op = type ? Op::cast : ir::find_function(function);
  if (!op) {
    ir::fail({}, fmt::format("there is no function '{}'", function),
             function == "where" ? "choose with select(condition, a, b)" : "");
  }
  if ((op == Op::min || op == Op::max) && arguments.size() > 2) {
    Expr result = arguments[0];
    for (std::size_t i = 1; i < arguments.size(); ++i) result = ir::apply(*op, {result, arguments[i]});
    return result;
  }
  if (const int arity = ir::info(*op).arity; std::ssize(arguments) != arity) {
    ir::fail({}, fmt::format("{} takes {} argument{}, not {}", function, arity, arity == 1 ? "" : "s",
                             arguments.size()));
  }
  return type ? cast(*type, arguments[0]) : ir::apply(*op, arguments);
}

namespace {

Expr along(Op op, int axis) {
  if (axis < -kMaxRank || axis >= kMaxRank) {
    ir::fail({}, fmt::format("there is no axis {}; axes run from {} to {}", axis, -kMaxRank, kMaxRank - 1));
  }
  return Expr(ir::share({.op = op, .axis = axis}));
}

}  // namespace

Expr index(int axis) { return along(Op::index, axis); }
Expr extent(int axis) { return along(Op::extent, axis); }
Expr step() { return Expr(ir::share({.op = Op::step})); }

}  // namespace stencilc
