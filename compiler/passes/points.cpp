// Writes injections and recordings out as blocks.
#include "passes/points.hpp"

#include <fmt/format.h>

#include "analysis/regions.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::Action;
using Kind = Action::Kind;

Expr sample_at(const ir::Points& points, const std::vector<Expr>& entry) {
  const Expr sample = Field(points.series).at(entry);
  return points.component.empty() ? sample : sample.component(points.component);
}

/// A coordinate of the point that a recording's block is at.
Expr coordinate(const ir::Points& points, int axis) {
  const Field positions(points.positions);
  const int shot_axes = points.batched ? 1 : 0;
  const Expr entry =
      positions.options().rank == 2 ? positions.at(index(0), index(1)) : positions.at(index(shot_axes));
  return positions.options().components.empty() ? entry : entry(axis - shot_axes);
}

/// Moves a coordinate onto the axis if only rounding has left it outside.
Expr snapped(const Expr& x, const ir::Points& points, int axis) {
  const Field grid(points.grid);
  const Expr first = cast(Type::f64, grid.origin(axis));
  const Expr stop = cast(Type::f64, grid.origin(axis) + grid.extent(axis));
  const Expr nearest = min(max(x, first), stop - 1);
  const Expr slack = min(points.slack() * max(abs(first), abs(stop)), ir::Points::kMostSlack);
  return select(abs(x - nearest) <= slack, nearest, x);
}

/// The cell below a point must be one of the grid's own, since that says which rank records it.
Expr wrapped(const Expr& cell, const Field& grid, int axis) {
  const Expr first = grid.origin(axis);
  const Expr size = grid.extent(axis);
  return select(cell < first, cell + size, select(cell >= first + size, cell - size, cell));
}

/// Whether a coordinate is one that binding would take.
Expr is_inside(const Expr& x, const ir::Points& points, int axis) {
  const Field grid(points.grid);
  const int seam = points.wraps[axis] != 0 ? 1 : 0;
  return x >= cast(Type::f64, grid.origin(axis) - seam) &&
         x <= cast(Type::f64, grid.origin(axis) + grid.extent(axis) + (seam - 1));
}

bool is_moved(const ir::Program& program, const ir::Points& points) {
  return std::ranges::any_of(
      program.assignments, [&](const ir::Assignment& line) { return writes(line, points.positions->name); });
}

/// Stops the run at a point that is not `inside`, for which a border would give a value.
std::vector<Action> check_inside(const Expr& inside, const ir::Points& points, const ir::Location& where) {
  const auto local = std::make_shared<const ir::LocalDecl>(
      ir::LocalDecl{points.positions->name + std::string(kInsideSuffix), Type::i32, 1});
  const Expr element = select(inside, 0, index(points.batched ? 1 : 0) + 1);
  const ir::NodeRef zero = Expr(0).node();
  return {
      {.kind = Kind::define,
       .target = ir::share({.op = ir::Op::local, .local = local, .where = where}),
       .values = {zero},
       .where = where},
      {.kind = Kind::set,
       .target = ir::share({.op = ir::Op::local, .args = {element.node()}, .local = local, .where = where}),
       .values = {zero},
       .where = where}};
}

/// A value at one corner of the cells around a point. The `offset` of its `place` marks the axes along which
/// that corner may lie across a seam, for the shifts pass.
Expr at_corner(const Expr& value, const Dims& corner, const std::vector<Expr>& base,
               const ir::Points& points) {
  const Expr taken = value[corner].at(base);
  if (taken.node()->op != ir::Op::place) return taken;
  ir::Node place = *taken.node();
  for (int axis = 0; axis < corner.size(); ++axis) place.offset.push_back(corner[axis] * points.wraps[axis]);
  return Expr(ir::share(std::move(place)));
}

/// Weights that are 0 read nothing, so a point may lie on the last cell.
ir::Assignment recording(ir::Program& program, const ir::Assignment& line, const ir::Points& points) {
  const Field positions(points.positions);
  const int rank = points.grid->options.rank;
  std::vector<Expr> base;
  std::vector<Expr> fractions;
  std::optional<Expr> inside;
  const int first = points.batched ? 1 : 0;
  if (points.batched) base.push_back(index(0));
  for (int axis = first; axis < rank; ++axis) {
    const Expr given = cast(Type::f64, coordinate(points, axis));
    const Expr x = points.wraps[axis] != 0 ? given : snapped(given, points, axis);
    inside = inside ? *inside && is_inside(x, points, axis) : is_inside(x, points, axis);
    const Expr below = cast(Type::i64, floor(x));
    base.push_back(points.wraps[axis] != 0 ? wrapped(below, Field(points.grid), axis) : below);
    fractions.push_back(x - floor(x));
  }
  Expr total = 0;
  const Dims corners = Dims::filled(first, 1).concat(Dims::filled(rank - first, 2));
  for (std::int64_t flat = 0; flat < corners.product(); ++flat) {
    const Dims corner = unravel(flat, corners);
    Expr weight = 1;
    for (int axis = first; axis < rank; ++axis)
      weight = weight * (corner[axis] != 0 ? fractions[axis - first] : 1 - fractions[axis - first]);
    total = total + select(weight != 0, weight * at_corner(Expr(line.value), corner, base, points), 0);
  }
  std::vector<Expr> sample{step(), index(0)};
  std::vector<Range> ranges{{0, positions.extent(positions.options().rank - 1)}};
  if (points.batched) {
    sample.push_back(index(1));
    ranges.insert(ranges.begin(), {0, Field(points.series).extent(1)});
  }
  std::vector<Action> actions;
  if (inside && is_moved(program, points)) actions = check_inside(*inside, points, line.where);
  actions.push_back({.kind = Kind::store,
                     .target = sample_at(points, sample).node(),
                     .values = {total.node()},
                     .where = line.where});
  return program.make_block({std::move(actions)}, ranges, line.where);
}

Expr table(ir::Program& program, std::string& name, Type type, int rank) {
  name = fmt::format("'table{}", program.fields.size());
  const auto decl = std::make_shared<const ir::FieldDecl>(ir::FieldDecl{name, {.type = type, .rank = rank}});
  program.fields.push_back({decl, std::vector<Sides<Border>>(rank), {}});
  return Expr(ir::share({.op = ir::Op::access, .field = decl, .offset = Dims::filled(rank, 0)}));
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
  const Expr element = Field(line.field).at(place);
  const Expr target = line.component.empty() ? element : element.component(line.component);
  const Var total("total", 0, {.type = Type::f64});
  const Counter k("k");
  std::vector<Expr> entry{step(), numbers.at(k)};
  if (points.batched) entry.insert(entry.begin() + 1, place[0]);
  entry.erase(entry.begin() + points.series->options.rank, entry.end());
  const Expr sample = sample_at(points, entry);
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
                   {(target + cast(unpacked_type(line.field->options.type), total) * scale).node()}}},
      .late = is_late_injection(program, line)};
  for (Action& action : block.actions) action.where = line.where;
  for (const ir::NodeRef& node : ir::post_order(line.value)) {
    const ir::FieldRef& read = node->op == ir::Op::gather ? node->array : node->field;
    if (read && read->name == line.field->name)
      ir::fail(line.where,
               fmt::format("an injection's scale cannot read '{}', which is changing", read->name));
  }
  const Expr count(ir::share({.op = ir::Op::size, .array = cells.node()->field}));
  return program.make_block(std::move(block), {{0, count}}, line.where);
}

/// `before` holds the statements that run before the line.
ir::Points described(const ir::Program& program, const ir::Assignment& line,
                     const std::vector<ir::Assignment>& before) {
  ir::Points points = *line.points;
  if (!points.injects && ir::is_strip(*points.grid))
    points.grid = program.field(program.field(points.grid->name).grid).decl;
  points.writes_seen = static_cast<int>(std::ranges::count_if(before, [&](const ir::Assignment& other) {
    return other.update == ir::Update::plain && writes(other, points.positions->name);
  }));
  points.nexts_before = static_cast<int>(std::ranges::count_if(before, [&](const ir::Assignment& other) {
    return other.update == ir::Update::next && other.field->name == line.field->name &&
           other.component == line.component;
  }));
  points.checked = points.injects || !is_moved(program, points);
  const int rank = points.grid->options.rank;
  for (const Sides<Border>& sides : program.field(points.grid->name).borders)
    points.wraps.push_back(analysis::wraps(sides) ? 1 : 0);
  if (points.batched) points.wraps[0] = 0;
  for (const ir::NodeRef& node : ir::post_order(line.value)) {
    const bool moved = node->op == ir::Op::sum || node->offset != Dims::filled(node->offset.size(), 0);
    const bool profile = node->reads_profile();
    if (moved || node->op == ir::Op::place || (node->op == ir::Op::gather && !profile))
      points.checked = false;
    const ir::FieldRef& read = profile ? node->array : node->field;
    if (points.injects || !read || (!profile && read->options.rank != rank)) continue;
    for (int own = 0; own < read->options.rank; ++own) {
      const int axis = ir::grid_axis(*read, own);
      if (axis < rank && !analysis::wraps(program.field(read->name).borders[own])) points.wraps[axis] = 0;
    }
  }
  return points;
}

}  // namespace

void points(ir::Program& program, Math /*math*/) {
  std::vector<ir::Assignment> late;
  expand_lines(program, [&](const ir::Assignment& line, std::vector<ir::Assignment>& out) {
    if (!line.points) return out.push_back(line);
    ir::Points points = described(program, line, out);
    ir::Assignment block =
        points.injects ? injection(program, line, points) : recording(program, line, points);
    block.points = points;
    (block.block->late ? late : out).push_back(std::move(block));
  });
  // An injection's scale sees the states of its own step.
  const auto commits = [](const ir::Assignment& line) { return line.block && line.block->late; };
  program.assignments.insert(std::ranges::find_if(program.assignments, commits), late.begin(), late.end());
}

}  // namespace stencilc::passes
