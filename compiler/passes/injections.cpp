// An injection into `next` values runs at the end of the step. If its scale would have changed by then, this
// keeps the value that it has at the injection's place.
//
//   inject(u, w, at=p, scale=m);  m = 2 * m   =>   k = m;  inject(u, w, at=p, scale=k);  m = 2 * m
//
// It also makes the scale 0 in the faces that lie on a Dirichlet wall. The derivatives then follow by
// themselves.
#include <fmt/format.h>

#include "analysis/layer_groups.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

/// What the statement at `place` reads, directly or through walls.
std::set<std::string> inputs_of(const ir::Program& program, std::size_t place) {
  std::set<std::string> names = names_read({program.assignments[place].value});
  while (place-- > 0) {
    const ir::Assignment& line = program.assignments[place];
    if (!line.field->is_wall || !names.contains(line.field->options.like)) continue;
    names.insert(line.field->name);
    names.merge(names_read({line.value}));
  }
  return names;
}

/// Whether a field or a state changes between the statement at `place` and the late injections. The states'
/// `next` values are stored after those.
bool changes_after(const ir::Program& program, std::size_t place, const std::string& name) {
  return std::ranges::any_of(program.assignments, [&](const ir::Assignment& line) {
    return writes(line, name) &&
           (line.update == ir::Update::next ? !line.field->state : &line > &program.assignments[place]);
  });
}

bool is_one_number(const ir::NodeRef& value) {
  using enum ir::Op;
  return std::ranges::none_of(ir::post_order(value), [](const ir::NodeRef& node) {
    return node->field || node->op == index || node->op == extent || node->op == uniform ||
           node->op == normal;
  });
}

ir::NodeRef held_scale(ir::Program& program, const ir::Assignment& line, std::vector<ir::Assignment>& out) {
  const Type whole = unpacked_type(line.field->options.type);
  const Type type = Expr(line.value).is_complex() ? whole : part_type(whole);
  if (is_one_number(line.value)) return hold_number(program, line, line.value, type, out);
  const ir::FieldRef temp = program.add_temp(*line.field, analysis::kHeldScale, line.where, type);
  out.push_back({.field = temp, .value = line.value, .where = line.where});
  return Field(temp).node();
}

ir::NodeRef scale_off_walls(const ir::ProgramField& field, const ir::NodeRef& scale) {
  const Field target(field.decl);
  std::optional<Expr> on_wall;
  for (const std::int64_t face_axis : field.face_axes()) {
    const int axis = static_cast<int>(face_axis);
    for (const bool high : {false, true}) {
      if ((high ? field.borders[axis].high : field.borders[axis].low).mode != BorderMode::dirichlet) continue;
      const Expr at_end = index(axis) - target.origin(axis) == (high ? target.extent(axis) - 1 : Expr(0));
      on_wall = on_wall ? *on_wall || at_end : at_end;
    }
  }
  return on_wall ? select(*on_wall, 0, Expr(scale)).node() : scale;
}

}  // namespace

bool is_late_injection(const ir::Program& program, const ir::Assignment& line) {
  return line.points && line.points->injects &&
         std::ranges::any_of(program.assignments, [&](const ir::Assignment& other) {
           return other.update == ir::Update::next && other.field->name == line.field->name;
         });
}

void injections(ir::Program& program, Math /*math*/) {
  std::size_t next = 0;
  expand_lines(program, [&](ir::Assignment line, std::vector<ir::Assignment>& out) {
    const std::size_t place = next++;
    if (!line.points || !line.points->injects) return out.push_back(std::move(line));
    const bool late = is_late_injection(program, line);
    const auto changes = [&](const std::string& name) { return late && changes_after(program, place, name); };
    if (const std::string& series = line.points->series->name; changes(series)) {
      ir::fail(
          line.where,
          fmt::format("this adds to '{}' at the end of the step, and by then the series '{}' has changed",
                      line.field->name, series),
          fmt::format("write '{}' before the injection, and without 'next'", series));
    }
    if (std::ranges::any_of(inputs_of(program, place), changes)) line.value = held_scale(program, line, out);
    line.value = scale_off_walls(program.field(line.field->name), line.value);
    out.push_back(std::move(line));
  });
}

}  // namespace stencilc::passes
