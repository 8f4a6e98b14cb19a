// Writes injections and recordings out as blocks.
#include <fmt/format.h>

#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::Action;
using Kind = Action::Kind;

Field field_of(const ir::FieldRef& decl) { return {decl->name, decl->options}; }

Expr coordinate(const Field& positions, const Expr& point, int axis) {
  const Expr entry = positions.at(point);
  return positions.options().components.empty() ? entry : entry(axis);
}

/// Weights that are 0 read nothing, so a point may lie on the last cell.
ir::Assignment recording(ir::Program& program, const ir::Assignment& line) {
  const ir::Points& points = *line.points;
  const Field positions = field_of(points.positions);
  const int rank = points.grid->options.rank;
  std::vector<Expr> base;
  std::vector<Expr> fractions;
  for (int axis = 0; axis < rank; ++axis) {
    const Expr x = cast(Type::f64, coordinate(positions, index(0), axis));
    base.push_back(cast(Type::i64, floor(x)));
    fractions.push_back(x - floor(x));
  }
  Expr total = 0;
  const Dims corners = Dims::filled(rank, 2);
  for (std::int64_t flat = 0; flat < corners.product(); ++flat) {
    const Dims corner = unravel(flat, corners);
    Expr weight = 1;
    for (int axis = 0; axis < rank; ++axis)
      weight = weight * (corner[axis] != 0 ? fractions[axis] : 1 - fractions[axis]);
    total = total + select(weight != 0, weight * Expr(line.value)[corner].at(base), 0);
  }
  const Action store{.kind = Kind::store,
                     .target = field_of(points.series).at(step(), index(0)).node(),
                     .values = {total.node()},
                     .where = line.where};
  return program.make_block({{store}}, {{0, positions.extent(0)}}, line.where);
}

Expr table(ir::Program& program, std::string& name, Type type, int rank) {
  name = fmt::format("'table{}", program.fields.size());
  const auto decl = std::make_shared<const ir::FieldDecl>(ir::FieldDecl{name, {.type = type, .rank = rank}});
  program.fields.push_back({decl, std::vector<Sides<Border>>(rank), {}});
  return Expr(ir::share({.op = ir::Op::access, .field = decl, .offset = Dims::filled(rank, 0)}));
}

bool takes_next(const ir::Program& program, const ir::FieldRef& field) {
  return field && std::ranges::any_of(program.assignments, [&](const ir::Assignment& line) {
           return line.update == ir::Update::next && line.field->name == field->name;
         });
}

/// Each cell adds up its own points, in their order, so no two threads write one cell.
ir::Assignment injection(ir::Program& program, const ir::Assignment& line, ir::Points& points) {
  const int rank = points.grid->options.rank;
  const Expr cells = table(program, points.tables[0], Type::i64, 2);
  const Expr numbers = table(program, points.tables[1], Type::i64, 1);
  const Expr weights = table(program, points.tables[2], Type::f64, 1);
  const Expr row = index(0);
  std::vector<Expr> place;
  place.reserve(rank);
  for (int axis = 0; axis < rank; ++axis) place.push_back(cells.at(row, axis));
  const Expr element = field_of(line.field).at(place);
  const Expr target = line.component.empty() ? element : element.component(line.component);
  const Field series = field_of(points.series);
  const Var total("total", 0, {.type = Type::f64});
  const Counter k("k");
  const Expr sample = series.options().rank == 1 ? series.at(step()) : series.at(step(), numbers.at(k));
  std::vector<ir::NodeRef> placed{line.value};
  for (const Expr& x : place) placed.push_back(x.node());
  const Expr scale(ir::make_op(ir::Op::place, placed));

  ir::Block block{
      .actions = {{Kind::define, total.node(), {Expr(0).node()}},
                  {.kind = Kind::count,
                   .target = k.node(),
                   .values = {select(row > 0, cells.at(row - 1, rank), 0).node(), cells.at(row, rank).node()},
                   .body = {{Kind::set, total.node(), {(total + weights.at(k) * sample).node()}}}},
                  {Kind::store,
                   target.node(),
                   {(target + cast(line.field->options.type, total) * scale).node()}}},
      .late = takes_next(program, line.field)};
  for (Action& action : block.actions) action.where = line.where;
  for (const ir::NodeRef& node : ir::post_order(line.value)) {
    const ir::FieldRef& read = node->field ? node->field : node->array;
    if (read && (read->name == line.field->name || (block.late && takes_next(program, read))))
      ir::fail(line.where,
               fmt::format("an injection's scale cannot read '{}', which is changing", read->name));
  }
  const Expr count(ir::share({.op = ir::Op::size, .array = cells.node()->field}));
  return program.make_block(std::move(block), {{0, count}}, line.where);
}

}  // namespace

void points(ir::Program& program, Math /*math*/) {
  std::vector<ir::Assignment> late;
  expand_lines(program, [&](const ir::Assignment& line, std::vector<ir::Assignment>& out) {
    if (!line.points) return out.push_back(line);
    ir::Points points = *line.points;
    ir::Assignment block = points.injects ? injection(program, line, points) : recording(program, line);
    block.points = points;
    (block.block->late ? late : out).push_back(std::move(block));
  });
  program.assignments.insert(program.assignments.end(), late.begin(), late.end());
}

}  // namespace stencilc::passes
