#include "derivatives/lean.hpp"

namespace stencilc::derivatives {
namespace {

/// The x of `-1 * x`, if that is a field at the cell.
ir::NodeRef negated_read(const ir::Node& value) {
  if (value.op != ir::Op::mul || Expr(value.args[0]).number() != -1) return nullptr;
  const ir::NodeRef& read = value.args[1];
  return read->field && read->offset == Dims::filled(read->offset.size(), 0) ? read : nullptr;
}

}  // namespace

void negate_time_levels(const std::vector<std::string>& wrt, Draft& draft) {
  if (!draft.is_flat()) return;
  for (Adjoint::Array& array : draft.arrays) {
    if (array.role != Adjoint::Array::Role::adjoint || !array.field->options.components.empty() ||
        std::ranges::count(wrt, array.of) > 0)
      continue;
    const auto is_own = [&](const ir::FieldRef& field) { return field && field->name == array.field->name; };
    const auto is_obstacle = [&](const Statement& statement) {
      const ir::Assignment& line = assignment_of(statement);
      return (is_own(line.field) && (line.update != ir::Update::next || !negated_read(*line.value))) ||
             std::ranges::any_of(ir::post_order(line.value), is_own, &ir::Node::array);
    };
    const auto writes = [&](const Statement& statement) { return is_own(assignment_of(statement).field); };
    if (std::ranges::none_of(draft.body, writes) || std::ranges::any_of(draft.body, is_obstacle)) continue;
    array.negated = true;
    ir::Rewriter negate([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
      return is_own(node->field) ? (-Expr(node)).node() : ir::with_args(node, std::move(args));
    });
    for (Statement& statement : draft.body) {
      ir::Assignment line = assignment_of(statement);
      line.value = negate(is_own(line.field) ? negated_read(*line.value) : line.value);
      statement = ir::make_statement(std::move(line));
    }
  }
}

}  // namespace stencilc::derivatives
