#include "stencilc/program.hpp"

#include "builders/build.hpp"
#include "ir/walk.hpp"
#include "passes/canonical.hpp"

namespace stencilc {

Program::Program(const std::vector<Statement>& statements, std::string name)
    : ir_(std::make_shared<const ir::Program>(ir::assemble(statements, std::move(name)))) {
  passes::check(*ir_);
}

const std::string& Program::name() const { return ir_->name; }

std::vector<Field> Program::fields() const {
  std::vector<Field> result;
  for (const ir::ProgramField& field : ir_->fields) {
    if (!field.decl->options.temp) result.emplace_back(field.decl->name, field.decl->options);
  }
  return result;
}

std::vector<Param> Program::params() const {
  std::vector<Param> result;
  result.reserve(ir_->params.size());
  for (const ir::ParamRef& param : ir_->params) result.emplace_back(param->name, param->options);
  return result;
}

std::vector<std::string> Program::reductions() const {
  std::vector<std::string> names;
  for (const ir::Assignment& line : ir_->assignments) {
    if (line.field->result) names.push_back(line.field->result->name);
  }
  return names;
}

Dims Program::ordered_axes() const {
  Dims axes;
  for (const ir::Assignment& line : ir_->assignments) {
    if (!line.order && line.value->op != ir::Op::tridiagonal) continue;
    const int axis = line.order ? line.order->axis : line.value->axis;
    if (axis < line.field->options.rank && std::ranges::count(axes, axis) == 0) axes.push_back(axis);
  }
  std::ranges::sort(axes);
  return axes;
}

std::vector<std::string> Program::states() const {
  std::vector<std::string> names;
  for (const ir::ProgramField& field : ir_->fields) {
    if (field.decl->state) names.push_back(field.decl->state->name);
  }
  return names;
}

bool Program::reads(std::string_view field) const { return passes::reads_initial(*ir_, field); }

bool Program::writes(std::string_view field) const {
  return std::ranges::any_of(ir_->assignments,
                             [&](const ir::Assignment& line) { return passes::writes(line, field); });
}

bool Program::is_exact() const {
  std::vector<ir::NodeRef> values;
  for (const ir::Assignment& line : passes::canonical(*ir_, Math::exact).assignments) {
    for (const ir::NodeRef& root : line.roots()) values.push_back(root);
  }
  return std::ranges::none_of(ir::post_order(values), [](const ir::NodeRef& node) {
    return ir::info(node->op).op_class == ir::OpClass::transcendental;
  });
}

std::string Program::text() const { return ir::print(*ir_); }

}  // namespace stencilc
