#include "ir/block.hpp"

namespace stencilc::ir {

std::vector<NodeRef> Action::operands() const {
  std::vector<NodeRef> all = values;
  if (target && target->is_indexed()) all.insert(all.end(), target->args.begin(), target->args.end());
  return all;
}

void visit(const std::vector<Action>& actions, const std::function<void(const Action&, int)>& visitor,
           int loops) {
  for (const Action& action : actions) {
    visitor(action, loops);
    visit(action.body, visitor, loops + (action.is_loop() ? 1 : 0));
    visit(action.otherwise, visitor, loops);
  }
}

void rewrite(std::vector<Action>& actions, const std::function<NodeRef(const NodeRef&)>& rule) {
  for (Action& action : actions) {
    for (NodeRef& value : action.values) value = rule(value);
    if (action.target) action.target = rule(action.target);
    if (action.result) action.result = rule(action.result);
    rewrite(action.body, rule);
    rewrite(action.otherwise, rule);
  }
}

NodeRef as_gather(const Node& access, Interner& intern) {
  Node gather{.op = Op::gather,
              .type = access.type,
              .array = access.field,
              .component = access.component,
              .where = access.where};
  for (int axis = 0; axis < access.offset.size(); ++axis) {
    gather.args.push_back(
        intern({.op = Op::index, .type = Type::i64, .axis = axis, .distance = access.offset[axis]}));
  }
  return intern(std::move(gather));
}

}  // namespace stencilc::ir
