#include "analysis/spread.hpp"

namespace stencilc::analysis {

using ir::Action;
using ir::Op;

Spreads::Spreads(const std::vector<Action>& actions, int axis) : axis_(axis) {
  do {
    changed_ = false;
    walk(actions, 0, nullptr, 0);
  } while (changed_);
}

Spread Spreads::of(const ir::Node& node) const {
  const auto known = nodes_.find(&node);
  return known == nodes_.end() ? Spread::uniform : known->second;
}

Spread Spreads::of(const ir::LocalDecl& local) const {
  const auto known = locals_.find(&local);
  return known == locals_.end() ? Spread::uniform : known->second;
}

int Spreads::row_axis(const ir::Node& gather) const {
  int row = -1;
  for (int axis = 0; axis + 1 < std::ssize(gather.args); ++axis) {
    const Spread spread = of(*gather.args[axis]);
    if (spread == Spread::varying || (spread == Spread::linear && row >= 0)) return -2;
    if (spread == Spread::linear) row = axis;
  }
  return row;
}

Spread Spreads::rule(const ir::Node& node) const {
  if (node.op == Op::index) return node.axis == axis_ ? Spread::linear : Spread::uniform;
  if (node.local) return of(*node.local);
  // One element serves all the cells whose guard holds, and the others do not use it.
  if (node.op == Op::gather) return row_axis(node) == -1 ? Spread::uniform : Spread::varying;
  const auto uniform = [&](const ir::NodeRef& arg) { return of(*arg) == Spread::uniform; };
  if (std::ranges::all_of(node.args, uniform)) return Spread::uniform;
  if (node.op != Op::add && node.op != Op::sub) return Spread::varying;
  const bool rises = (of(*node.args[0]) == Spread::linear && uniform(node.args[1])) ||
                     (node.op == Op::add && uniform(node.args[0]) && of(*node.args[1]) == Spread::linear);
  return rises ? Spread::linear : Spread::varying;
}

Spread Spreads::evaluate(const ir::NodeRef& root) {
  for (const ir::NodeRef& node : ir::post_order(root)) nodes_[node.get()] = rule(*node);
  return of(*root);
}

void Spreads::give(const ir::LocalDecl& local, Spread spread) {
  const auto [known, fresh] = locals_.emplace(&local, spread);
  if (fresh || known->second == spread || known->second == Spread::varying) return;
  known->second = Spread::varying;
  changed_ = true;
}

void Spreads::walk(const std::vector<Action>& actions, int depth, const Action* loop, int loop_depth) {
  const auto diverge = [&](const Action& action) {
    changed_ = divergent_.insert(&action).second || changed_;
  };
  for (const Action& action : actions) {
    Spread spread = Spread::uniform;
    for (const ir::NodeRef& value : action.values) spread = std::max(spread, evaluate(value));
    switch (action.kind) {
      case Action::Kind::define: depths_[action.target->local.get()] = depth; [[fallthrough]];
      case Action::Kind::set:
        give(*action.target->local, depth > depths_[action.target->local.get()] ? Spread::varying : spread);
        break;
      case Action::Kind::store:
      case Action::Kind::atomic: evaluate(action.target); break;
      case Action::Kind::leave:
        if (depth > loop_depth) diverge(*loop);
        break;
      default: {
        if (spread != Spread::uniform) diverge(action);
        const int inner = depth + (diverges(action) ? 1 : 0);
        walk(action.body, inner, action.is_loop() ? &action : loop, action.is_loop() ? inner : loop_depth);
        walk(action.otherwise, inner, loop, loop_depth);
      }
    }
  }
}

}  // namespace stencilc::analysis
