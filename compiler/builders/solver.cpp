// Reductions, off-grid points, transfers between grids, ordered blocks and integrators.
#include "stencilc/solver.hpp"

#include <fmt/format.h>

#include "builders/build.hpp"
#include "ir/program.hpp"

namespace stencilc {
namespace {

using ir::fail;
using ir::Op;

/// f64, i64 or u64, by the rules of the types pass.
Type accumulator(const ir::NodeRef& root) {
  const auto widest = [](Type type) {
    return is_float(part_type(type)) ? Type::f64 : type == Type::u64 ? type : Type::i64;
  };
  std::unordered_map<const ir::Node*, Type> types;
  for (const ir::NodeRef& node : ir::post_order(root)) {
    const ir::OpClass kind = ir::info(node->op).op_class;
    Type type = Type::i64;
    const std::size_t first = node->op == Op::select ? 1 : 0;
    const bool like_first =
        node->op == Op::place || node->op == Op::shift_left || node->op == Op::shift_right;
    const std::size_t stop = like_first ? 1 : node->args.size();
    for (std::size_t i = first; i < stop; ++i) type = std::max(type, types.at(node->args[i].get()));
    const bool whole_power = node->op == Op::pow && node->args[1]->number &&
                             node->args[1]->number->integral() && node->args[1]->number->sign() >= 0 &&
                             node->args[1]->number->to_double() <= 64;
    if (kind == ir::OpClass::comparison || kind == ir::OpClass::logical) type = Type::i64;
    if (kind == ir::OpClass::floating || (kind == ir::OpClass::transcendental && !whole_power))
      type = Type::f64;
    if (node->op == Op::uniform || node->op == Op::normal || node->op == Op::restriction ||
        node->op == Op::prolongation || (node->number && !node->number->integral()))
      type = Type::f64;
    if (node->op == Op::cast) type = widest(node->typed());
    if (node->param) type = widest(node->param->options.type.value_or(Type::f64));
    if (node->field || node->op == Op::gather)
      type = widest((node->field ? node->field : node->array)->options.type);
    types[node.get()] = type;
  }
  return types.at(root.get());
}

ir::NodeRef result_of(std::string name, const Expr& value) {
  ir::check_name(name);
  const FieldOptions one{.type = value.is_complex() ? Type::c128 : accumulator(value.node()),
                         .rank = 1,
                         .shape = {1},
                         .temp = true};
  return ir::share({.op = Op::gather,
                    .args = {Expr(0).node()},
                    .array = std::make_shared<const ir::FieldDecl>(
                        ir::FieldDecl{.name = std::move(name), .options = one, .is_result = true})});
}

Statement reduction_line(const ir::FieldRef& result, Fold op, const Expr& value) {
  const int rank = ir::rank_of(value.node());
  if (rank == 0)
    fail({}, fmt::format("the reduction '{}' reads no field at its own cells, so it has no region",
                         result->name));
  const ir::FieldDecl cells{
      "'" + result->name, {.type = result->options.type, .rank = rank, .temp = true}, op, result};
  return ir::make_statement(
      ir::Assignment{.field = std::make_shared<const ir::FieldDecl>(cells), .value = value.node()});
}

/// A strip serves only if there is no other, and so does a field that is read only at computed indices.
ir::FieldRef first_field(const ir::NodeRef& root) {
  const int rank = ir::rank_of(root);
  const std::vector<ir::NodeRef> nodes = ir::at_one_cell({root});
  const std::unordered_set<ir::NodeRef> near(nodes.begin(), nodes.end());
  std::vector<ir::NodeRef> reads = ir::post_order(root);
  std::erase_if(reads, [&](const ir::NodeRef& node) {
    return !node->field || node->field->options.rank != rank || ir::is_profile(*node->field);
  });
  const auto is_near = [&](const ir::NodeRef& node) { return near.contains(node); };
  if (std::ranges::any_of(reads, is_near)) std::erase_if(reads, std::not_fn(is_near));
  ir::FieldRef strip;
  for (const ir::NodeRef& node : reads) {
    if (!ir::is_strip(*node->field)) return node->field;
    strip = node->field;
  }
  if (!strip) fail({}, "record needs an expression that reads a field of the grid");
  return strip;
}

bool is_ordinary(const FieldOptions& options) {
  return !options.temp && options.along.empty() && options.within.empty();
}

ir::Points checked_points(const Field& positions, const ir::FieldRef& grid, const Field& series,
                          bool injects) {
  const FieldOptions& own = positions.options();
  const FieldOptions& samples = series.options();
  const int rank = grid->options.rank;
  const bool batched = rank > 1 && (own.rank == 2 || samples.rank == 3);
  if (own.rank > (batched ? 2 : 1) || !is_float(own.type) || is_half(own.type) || !is_ordinary(own) ||
      own.components.size() > 1 || own.components.product() != (batched ? rank - 1 : rank)) {
    std::string hint = fmt::format("declare it as 'field {}({}): f64[1D]'", positions.name(), rank);
    if (rank > 1)
      hint += fmt::format(", or for a batch of shots as 'field {}({}): f64[2D]'", positions.name(), rank - 1);
    fail({}, fmt::format("'{}' cannot hold points of '{}', which is {}D", positions.name(), grid->name, rank),
         hint);
  }
  const int full = batched ? 3 : 2;
  if (samples.rank > full || (samples.rank < full && !injects) || !samples.components.empty() ||
      !is_ordinary(samples)) {
    fail({}, fmt::format("the series '{}' must be a field of shape (steps, {}points)", series.name(),
                         batched ? "shots, " : ""));
  }
  return {positions.node()->field, grid, series.node()->field, injects, batched};
}

constexpr std::array<std::string_view, 4> kMethodNames = {"euler", "heun", "ssprk3", "rk4"};

void check_axis(int axis) {
  if (axis < -kMaxRank || axis >= kMaxRank)
    fail({}, fmt::format("there is no axis {}; axes run from {} to {}", axis, -kMaxRank, kMaxRank - 1));
}

Statement ordered(int axis, bool backward, std::vector<Statement> body) {
  check_axis(axis);
  return ir::make_statement(ir::Clause::Ordered{{axis, backward}, std::move(body)});
}

Expr transfer(Op op, const Expr& x, Centering centering) {
  if (ir::rank_of(x.node()) == 0)
    fail({}, fmt::format("{} needs an expression that reads a field", ir::info(op).name));
  return Expr(ir::share({.op = op, .args = {x.node()}, .centering = centering}));
}

}  // namespace

Reduction::Reduction(std::string name, Fold op, const Expr& value)
    : Expr(result_of(std::move(name), value)), line_(reduction_line(node()->array, op, value)) {}

Statement inject(const Expr& target, const Field& series, const Field& points, const Expr& scale) {
  const Statement plain = assign(target, scale);
  const auto* line = std::get_if<ir::Assignment>(&plain.clause().what);
  if (line == nullptr || line->field->options.temp || !is_float(part_type(line->field->options.type)))
    fail({}, "inject adds to a field of floats, or to one of its components");
  if (!line->offset.empty()) fail({}, "inject adds at its points, so its field takes no offset");
  ir::Assignment injection = *line;
  injection.points = checked_points(points, line->field, series, true);
  return ir::make_statement(std::move(injection));
}

Statement record(const Field& series, const Expr& value, const Field& points) {
  return ir::make_statement(
      ir::Assignment{.field = series.node()->field,
                     .value = value.node(),
                     .points = checked_points(points, first_field(value.node()), series, false)});
}

Statement record(const Field& movie, const Expr& value, std::int64_t every) {
  const ir::FieldRef grid = first_field(value.node());
  const FieldOptions& rows = movie.options();
  if (rows.rank != grid->options.rank + 1 || !rows.components.empty() || !is_ordinary(rows)) {
    fail({},
         fmt::format("'{}' cannot hold snapshots of '{}', which is {}D", movie.name(), grid->name,
                     grid->options.rank),
         fmt::format("declare it as a plain {}D field, or name points, as in at=receivers",
                     grid->options.rank + 1));
  }
  if (every < 1 || every > std::int64_t{1} << 46)
    fail({}, fmt::format("'every' must be from 1 to 2^46, not {}", every));
  return ir::make_statement(ir::Assignment{.field = movie.node()->field,
                                           .value = value.node(),
                                           .snapshot = ir::Snapshot{movie.node()->field, grid, every}});
}

Statement forward(int axis, std::vector<Statement> body) { return ordered(axis, false, std::move(body)); }
Statement backward(int axis, std::vector<Statement> body) { return ordered(axis, true, std::move(body)); }

Expr tridiagonal(const Expr& lower, const Expr& diagonal, const Expr& upper, const Expr& rhs, int axis) {
  check_axis(axis);
  return Expr(ir::share({.op = Op::tridiagonal,
                         .args = {lower.node(), diagonal.node(), upper.node(), rhs.node()},
                         .axis = axis}));
}

std::string_view name_of(Method method) { return kMethodNames.at(static_cast<std::size_t>(method)); }

std::optional<Method> parse_method(std::string_view name) {
  const auto* found = std::ranges::find(kMethodNames, name);
  return found == kMethodNames.end() ? std::nullopt
                                     : std::optional(static_cast<Method>(found - kMethodNames.begin()));
}

Statement integrate(Method method, const Expr& dt, std::vector<Statement> body) {
  return ir::make_statement(ir::Clause::Integrate{{method, dt.node()}, std::move(body)});
}

Expr restriction(const Expr& fine, Centering centering) { return transfer(Op::restriction, fine, centering); }
Expr prolongation(const Expr& coarse, Centering centering) {
  return transfer(Op::prolongation, coarse, centering);
}

}  // namespace stencilc
