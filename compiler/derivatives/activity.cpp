#include "derivatives/activity.hpp"

#include <fmt/format.h>

#include "derivatives/rules.hpp"

namespace stencilc::derivatives {

void refuse(const ir::Location& where, const std::string& what, const std::string& hint) {
  ir::fail(where, fmt::format("there is no derivative here for {}", what), hint);
}

void check_wrt(const ir::Program& written, const std::vector<std::string>& wrt) {
  std::map<std::string, Type> types;
  for (const ir::ProgramField& field : written.fields) {
    if (!field.decl->options.temp) types[field.decl->name] = field.decl->options.type;
  }
  for (const ir::ParamRef& param : written.params)
    types[param->name] = param->options.type.value_or(Type::f64);
  for (const std::string& name : wrt) {
    if (!types.contains(name))
      throw ArgumentError(
          fmt::format("there is no derivative for '{}', which is not an argument of the program", name));
    if (!is_float(part_type(types[name])))
      throw ArgumentError(
          fmt::format("there is no derivative for '{}', which is {}", name, name_of(types[name])));
    if (std::ranges::count(wrt, name) > 1) throw ArgumentError(fmt::format("'{}' is named twice", name));
  }
}

Activity::Activity(const ir::Program& program, const std::vector<std::string>& wrt)
    : names_(wrt.begin(), wrt.end()) {
  for (std::size_t before = 0; before != names_.size() + locals_.size();) {
    before = names_.size() + locals_.size();
    known_.clear();
    for (const ir::ProgramField& field : program.fields) {
      const ir::FieldDecl& decl = *field.decl;
      // The parts of a complex state go together.
      if (decl.state && has(decl)) names_.insert(decl.state->name);
      if (decl.state && has(*decl.state)) add(decl);
      for (const Sides<Border>& sides : field.borders) {
        for (const Border& border : {sides.low, sides.high}) {
          const auto changes = [&](const Expr& value) { return has(value.node()); };
          if (changes(border.value) || std::ranges::any_of(border.weights, changes)) add(decl);
        }
      }
    }
    for (const ir::Assignment& line : program.assignments) spread(line);
  }
  for (const ir::Assignment& line : program.assignments) {
    if (line.points && has(*line.points->positions))
      refuse(line.where, fmt::format("the positions of the points '{}'", line.points->positions->name));
  }
}

void Activity::add(const ir::FieldDecl& field) {
  if (is_float(field.options.type) && names_.insert(field.name).second) known_.clear();
  if (field.result) add(*field.result);
}

void Activity::spread(const ir::Assignment& line) {
  if (!line.block) {
    if (has(line.value) || (line.points && line.points->injects && has(*line.points->series)))
      add(*line.field);
    return;
  }
  ir::visit(line.block->actions, [&](const ir::Action& action, int) {
    if (!action.target || action.values.empty() || !has(action.values[0])) return;
    const ir::Node& target = *action.target;
    if (action.writes_field()) add(*(target.field ? target.field : target.array));
    if (target.local && is_float(target.local->type.value_or(Type::f64)) &&
        locals_.insert(target.local.get()).second)
      known_.clear();
  });
}

bool Activity::has(const ir::NodeRef& root) const {
  if (const auto found = known_.find(root); found != known_.end()) return found->second;
  for (const ir::NodeRef& node : ir::post_order(root)) {
    bool active = (node->field && has(*node->field)) || (node->op == ir::Op::gather && has(*node->array)) ||
                  (node->param && has(*node->param)) || locals_.contains(node->local.get());
    for (std::size_t i = 0; i < node->args.size(); ++i)
      active = active || (carries(*node, i) && known_.at(node->args[i]));
    known_[node] = active;
  }
  return known_.at(root);
}

}  // namespace stencilc::derivatives
