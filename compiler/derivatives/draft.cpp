#include "derivatives/draft.hpp"

#include <fmt/format.h>

#include "builders/build.hpp"
#include "derivatives/strips.hpp"
#include "passes/canonical.hpp"

namespace stencilc::derivatives {

using Role = Adjoint::Array::Role;

namespace {

Expr first_entry(const Field& field) {
  const int axes = field.options().components.size();
  return axes == 0 ? Expr(field) : field.component(Dims::filled(axes, 0));
}

}  // namespace

Draft::Draft(const ForwardStep& step) : step_(step) {
  for (const ir::ProgramField& field : step.program.fields) names_.insert(field.decl->name);
  for (const ir::ParamRef& param : step.program.params) names_.insert(param->name);
}

std::string Draft::fresh(std::string name) {
  name.resize(std::min(name.find_first_of("'.", 3), name.size()));
  std::erase(name, '\'');
  std::string own = name;
  for (int number = 2; !names_.insert(own).second; ++number) own = fmt::format("{}_{}", name, number);
  return own;
}

Field Draft::declared(const Field& field, Borders borders) {
  declarations.push_back(declare(field));
  borders.resize(field.options().rank);
  if (std::ranges::any_of(borders, analysis::has_border)) declarations.push_back(boundary(field, borders));
  borders_[field.name()] = std::move(borders);
  return field;
}

Field Draft::argument(const std::string& name, FieldOptions options, const Borders& borders,
                      Adjoint::Array array) {
  Field field = declared(Field(name, std::move(options)), borders);
  array.field = field.node()->field;
  arrays.push_back(std::move(array));
  return field;
}

FieldOptions Draft::options_of(int field) const {
  FieldOptions options = step_.decl(field).options;
  options.strides = {};
  return options;
}

FieldOptions Draft::on_entries_of(Type type, int model) const {
  const FieldOptions& grid = step_.decl(grid_of(model)).options;
  FieldOptions options{.type = type, .rank = grid.rank};
  for (int axis = 0; axis < grid.rank; ++axis) {
    const std::int64_t faces = step_.program.fields[model].extra_faces()[axis];
    if (faces != 0) options.faces.push_back(axis);
    if (grid.temp && !grid.shape.empty())
      options.shape.push_back(grid.shape[axis] - std::ranges::count(grid.faces, axis) + faces);
  }
  return options;
}

Borders Draft::wrapping_like(int field, const Border& others) const {
  Borders borders;
  for (const Sides<Border>& sides : step_.borders[field])
    borders.emplace_back(analysis::wraps(sides) ? Border(BorderMode::wrap) : others);
  return borders;
}

Borders Draft::readable(int field) const {
  Borders borders = step_.borders[field];
  for (Sides<Border>& sides : std::span(borders).subspan(step_.is_series(field) ? 1 : 0)) {
    for (Border* border : {&sides.low, &sides.high}) {
      if (border->mode == BorderMode::none) *border = BorderMode::edge;
    }
  }
  return borders;
}

Field Draft::input(int field) {
  const std::string& name = step_.decl(field).name;
  const auto known =
      std::ranges::find(arrays, name, [](const Adjoint::Array& array) { return array.field->name; });
  if (known != arrays.end()) return Field(known->field);
  return argument(name, options_of(field), readable(field),
                  {.role = Role::input, .of = name, .reversed = step_.is_series(field)});
}

Field Draft::adjoint(int field) {
  const std::string& name = step_.decl(field).name;
  for (const Adjoint::Array& array : arrays) {
    if (array.role == Role::adjoint && array.of == name && array.component.empty()) return Field(array.field);
  }
  const bool series = step_.is_series(field);
  FieldOptions options = options_of(field);
  options.type = step_.adjoint_type(field);
  return argument(fresh("d_" + name), std::move(options), series ? Borders() : wrapping_like(field),
                  {.role = Role::adjoint, .of = name, .reversed = series});
}

Field Draft::series(int field, const Dims& component, Role role) {
  if (component.empty() && step_.is_series(field)) return role == Role::input ? input(field) : adjoint(field);
  const ir::FieldDecl& whole = step_.decl(field);
  return argument(
      fresh(fmt::format("{}{}_{}", role == Role::input ? "" : "d_", whole.name, fmt::join(component, "_"))),
      {.type = role == Role::input ? whole.options.type : step_.adjoint_type(field),
       .rank = whole.options.rank},
      {}, {.role = role, .of = whole.name, .component = component, .reversed = true});
}

Field Draft::per_point(const ir::Points& points) {
  return argument(fresh(fmt::format("d_{}_at_{}", points.series->name, points.positions->name)),
                  {.type = unpacked_type(points.series->options.type), .rank = points.batched ? 3 : 2}, {},
                  {.role = Role::per_point,
                   .of = points.series->name,
                   .component = points.component,
                   .reversed = true,
                   .points = points});
}

Field Draft::per_cell(const Value& profile, int model) {
  const ir::FieldRef& own = step_.program.fields[profile.field].decl;
  const std::string& grid = step_.decl(grid_of(model)).name;
  for (const Adjoint::Array& array : arrays) {
    if (array.profile == own && array.component == profile.component && array.of == grid)
      return Field(array.field);
  }
  return argument(fresh(fmt::format("d_{}_at_cells", own->name)),
                  on_entries_of(step_.adjoint_type(profile.field), model), wrapping_like(grid_of(model)),
                  {.role = Role::per_cell, .of = grid, .component = profile.component, .profile = own});
}

Field Draft::tape(Type type, int model) {
  FieldOptions options{.type = type, .rank = model < 0 ? 1 : step_.decl(model).options.rank + 1};
  return argument(fresh("tape"), std::move(options), {},
                  {.role = Role::tape, .of = model < 0 ? "" : step_.decl(model).name, .reversed = true});
}

Expr Draft::row_of_tape(Type type, int model) {
  const Field rows = tape(type, model);
  std::vector<Expr> cell{step()};
  for (int axis = 0; axis < step_.decl(model).options.rank; ++axis) cell.push_back(index(axis));
  if (!stepwise) return rows.at(cell);
  declarations.pop_back();
  const std::size_t entry = arrays.size() - 1;
  const Field row = work(type, model, {}, false);
  arrays[entry].row = row.name();
  return row;
}

Expr Draft::row_of_movie(const ir::Snapshot& snapshot, const Dims& component, int model) {
  const int movie = step_.program.field_index(snapshot.movie->name);
  if (stepwise) {
    const Field row = work(step_.adjoint_type(movie), model, {}, false);
    arrays.push_back({.field = row.node()->field,
                      .role = Role::adjoint,
                      .of = snapshot.movie->name,
                      .component = component,
                      .reversed = true,
                      .row = row.name()});
    return row;
  }
  std::vector<Expr> cell{snapshot.every == 1 ? step() : floor_div(step(), snapshot.every)};
  for (int axis = 0; axis < snapshot.grid->options.rank; ++axis) cell.push_back(index(axis));
  const Field rows = adjoint(movie);
  return (component.empty() ? Expr(rows) : rows.component(component)).at(cell);
}

Field Draft::work(Type type, int model, const Borders& borders, bool within) {
  FieldOptions options = on_entries_of(type, model);
  if (within) options.within = step_.decl(model).options.within;
  return argument(fresh("work"), std::move(options), borders,
                  {.role = Role::work, .of = step_.decl(model).name});
}

Field Draft::temp(const std::string& role, Type type, int model, const Borders& borders, bool anchored) {
  FieldOptions options = on_entries_of(type, model);
  options.temp = true;
  if (const int grid = grid_of(model); anchored && !step_.decl(grid).options.temp)
    options.like = stand_in(grid).name();
  // A temp that is declared `like` a field would inherit that field's borders, so it gets explicit ones.
  return declared(
      Field(fresh(role), std::move(options)),
      anchored && borders.empty() ? Borders(step_.decl(model).options.rank, Border::constant(0)) : borders);
}

Expr Draft::param(const ir::Node& node) {
  const ir::ParamDecl& decl = *node.param;
  if (decl.name == ir::kDrawOffset) return cast(Type::i64, 0);
  ParamOptions options = decl.options;
  if (decl.holds_pairs) options = {.type = options.type, .shape = options.shape};
  const Param& own = params_.try_emplace(decl.name, decl.name, options).first->second;
  return cast(node.typed(), node.component.empty() ? Expr(own) : own.component(node.component));
}

Param Draft::scalar(const std::string& of, std::int64_t element) {
  for (const Adjoint::Scalar& known : scalars) {
    if (known.of == of && known.element == element) return params_.at(known.state);
  }
  const std::string& name = scalars.emplace_back(Adjoint::Scalar{fresh("d_" + of), of, element}).state;
  const Param& own = params_.emplace(name, state(name)).first->second;
  declarations.push_back(declare(own));
  return own;
}

Expr Draft::reduce(Fold fold, const Expr& value, Type type, int model) {
  const Field cells = temp("terms", type, model, {}, true);
  assign(cells, value, model);
  const Reduction total(fresh("total"), fold, cells);
  body.push_back(total);
  return Expr(total.node());
}

Expr Draft::written_for(const Expr& value, int model) const {
  const Dims faces = step_.program.fields[model].extra_faces();
  if (faces == Dims::filled(faces.size(), 0)) return value;
  return Expr(ir::Rewriter([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
    return node->op == ir::Op::extent && faces[node->axis] != 0 ? (Expr(node) - 1).node()
                                                                : ir::with_args(node, std::move(args));
  })(value.node()));
}

bool Draft::is_flat() const {
  const auto assigns = [](const Statement& statement) {
    return std::holds_alternative<ir::Assignment>(statement.clause().what);
  };
  return std::ranges::all_of(prologue, assigns) && std::ranges::all_of(body, assigns);
}

std::vector<Statement> Draft::statements() const {
  std::vector<Statement> all = declarations;
  all.push_back(ghost(ghosts));
  all.insert(all.end(), prologue.begin(), prologue.end());
  std::ranges::move(around_strips(body), std::back_inserter(all));
  return all;
}

void Draft::anchor_strips() {
  std::optional<ir::Program> program;
  for (const Adjoint::Array& array : std::vector(arrays)) {
    if (!ir::is_strip(*array.field)) continue;
    if (!program) program = ir::assemble(statements(), "");
    if (!passes::lacks_grid(*program, array.field->name)) continue;
    const int grid = grid_of(step_.program.field_index(array.of));
    const Expr meeting = first_entry(Field(array.field)) != 0 && first_entry(stand_in(grid)) != 0;
    body.push_back(stencilc::assign(temp("anchor", Type::boolean, grid), meeting));
  }
}

void Draft::anchor_inputs() {
  std::set<std::string> read;
  const ir::Program program = ir::assemble(statements(), "");
  for (const ir::Assignment& line : program.assignments) {
    for (const ir::NodeRef& node : ir::post_order(line.roots())) {
      if (node->field) read.insert(node->field->name);
    }
  }
  for (const Adjoint::Array& array : arrays) {
    if (array.role != Role::input || array.reversed || read.contains(array.of)) continue;
    const int field = step_.program.field_index(array.of);
    const auto has_cells = [&](const analysis::Footprint& own) {
      return own.writes(field) || std::ranges::count(own.reads, field, &analysis::Read::field) > 0;
    };
    if (std::ranges::any_of(step_.regions.footprints, has_cells))
      body.push_back(
          stencilc::assign(temp("anchor", Type::boolean, field), first_entry(Field(array.field)) != 0));
  }
}

Program Draft::finish() {
  if (stepwise) anchor_inputs();
  anchor_strips();
  return {statements(), step_.program.name + "_adjoint"};
}

}  // namespace stencilc::derivatives
