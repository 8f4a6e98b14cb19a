// Finds the grid that each strip lies in, and makes it read as 0 outside its box.
#include <fmt/format.h>

#include <numeric>

#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

/// For each field, the first of those that it meets at a statement's cells, directly or through others.
std::vector<int> meetings(const ir::Program& program) {
  std::vector<int> first(program.fields.size());
  std::iota(first.begin(), first.end(), 0);
  const auto meet = [&](ir::FieldRef grid, std::vector<ir::NodeRef> roots) {
    for (const ir::NodeRef& node : ir::at_one_cell(std::move(roots))) {
      if (!node->field || ir::is_profile(*node->field)) continue;
      if (!grid) grid = node->field;
      const int a = first[program.field_index(grid->name)];
      const int b = first[program.field_index(node->field->name)];
      if (grid->options.rank == node->field->options.rank)
        std::ranges::replace(first, int{std::max(a, b)}, int{std::min(a, b)});
    }
  };
  for (const ir::Assignment& line : program.assignments) {
    std::vector<ir::NodeRef> roots = line.roots();
    if (line.block) {
      ir::visit(line.block->actions, [&](const ir::Action& action, int) {
        if (action.writes_field()) roots.push_back(action.target);
      });
    }
    meet(line.grid(), roots);
    for (const ir::NodeRef& node : ir::post_order(roots)) {
      if (node->is_elsewhere()) meet(nullptr, {node->args[0]});
    }
  }
  return first;
}

bool is_used(const ir::Program& program, const std::string& name) {
  const auto is_it = [&](const ir::FieldRef& field) { return field && field->name == name; };
  return std::ranges::any_of(program.assignments, [&](const ir::Assignment& line) {
    return writes(line, name) || is_it(line.grid()) ||
           std::ranges::any_of(ir::post_order(line.roots()), [&](const ir::NodeRef& node) {
             return is_it(node->field) || is_it(node->array);
           });
  });
}

/// The field that a strip lies in, by the `meetings`. Empty if there is none.
std::string grid_around(const ir::Program& program, const std::vector<int>& first, std::size_t strip) {
  for (std::size_t other = 0; other < first.size(); ++other) {
    const ir::FieldDecl& field = *program.fields[other].decl;
    if (first[other] == first[strip] && !field.options.temp && !ir::is_strip(field)) return field.name;
  }
  return "";
}

}  // namespace

bool lacks_grid(const ir::Program& program, const std::string& strip) {
  return is_used(program, strip) &&
         grid_around(program, meetings(program), program.field_index(strip)).empty();
}

void strips(ir::Program& program, Math /*math*/) {
  std::vector<int> first;
  for (std::size_t i = 0; i < program.fields.size(); ++i) {
    ir::ProgramField& strip = program.fields[i];
    if (!ir::is_strip(*strip.decl)) continue;
    for (Sides<Border>& sides : strip.borders) {
      for (Border* border : {&sides.low, &sides.high}) {
        if (border->mode == BorderMode::none) *border = Border::constant(0);
      }
    }
    if (first.empty()) first = meetings(program);
    if (strip.grid.empty()) strip.grid = grid_around(program, first, i);
    if (!strip.grid.empty() || !is_used(program, strip.decl->name)) continue;
    ir::fail(strip.where,
             fmt::format("the strip '{}' meets no field that covers the grid, so its box is unknown",
                         strip.decl->name),
             "use it in a statement with such a field, or declare it without 'within'");
  }
}

}  // namespace stencilc::passes
