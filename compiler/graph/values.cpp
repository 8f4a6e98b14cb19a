#include "graph/values.hpp"

#include <climits>
#include <set>

namespace stencilc::graph {

Use ValueGraph::moved(Use use, const Shift& by) const {
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if ((values_[use.value].varies >> axis & 1) != 0) use.shift[axis] += by[axis];
  }
  return use;
}

void ValueGraph::define(const ir::FieldDecl& temp, const Dims& component, const Use& value) {
  temps_[{temp.name, component}] = value;
}

Use ValueGraph::add(const ir::NodeRef& expression) {
  const auto rule = [&](const ir::NodeRef& node, const std::vector<ir::NodeRef>&) {
    std::vector<Use> operands;
    operands.reserve(node->args.size());
    for (const ir::NodeRef& arg : node->args) operands.push_back(added_.at(arg));
    added_.emplace(node, intern(*node, std::move(operands)));
    return node;
  };
  ir::Rewriter(rule,
               [&](const ir::NodeRef& node) { return added_.contains(node) ? node : nullptr; })(expression);
  return added_.at(expression);
}

Use ValueGraph::intern(const ir::Node& node, std::vector<Use> operands) {
  Value value{.uses_extent = node.op == ir::Op::extent};
  Shift centre{};
  ir::Node form = node;
  form.args.clear();
  if (node.field) {
    std::ranges::copy(node.offset, centre.begin());
    if (const auto temp = temps_.find({node.field->name, node.component}); temp != temps_.end())
      return moved(temp->second, centre);
    for (int axis = 0; axis < node.offset.size(); ++axis)
      value.varies |= node.field->varies_along(axis) ? 1U << axis : 0;
    form.offset = Dims::filled(node.offset.size(), 0);
    value.reads_strip = ir::is_strip(*node.field);
    value.reads_grid = !value.reads_strip && !node.field->view;
  } else if (node.op == ir::Op::index) {
    value.varies = 1U << node.axis;
    centre[node.axis] = static_cast<int>(std::exchange(form.distance, 0));
  }
  for (int axis = 0; axis < kMaxRank; ++axis) {
    int low = INT_MAX;
    int high = INT_MIN;
    for (const Use& use : operands) {
      if ((values_[use.value].varies >> axis & 1) == 0) continue;
      low = std::min(low, use.shift[axis] + values_[use.value].low[axis]);
      high = std::max(high, use.shift[axis] + values_[use.value].high[axis]);
    }
    if (low > high) continue;
    value.varies |= 1U << axis;
    centre[axis] = low + (high - low) / 2;
    value.low[axis] = low - centre[axis];
    value.high[axis] = high - centre[axis];
  }
  Shift back{};
  std::ranges::transform(centre, back.begin(), std::negate());
  for (Use& use : operands) {
    use = moved(use, back);
    value.uses_extent = value.uses_extent || values_[use.value].uses_extent;
    value.reads_strip = value.reads_strip || values_[use.value].reads_strip;
    value.reads_grid = value.reads_grid || values_[use.value].reads_grid;
  }
  value.form = forms_(std::move(form));
  const auto [known, fresh] = numbers_.try_emplace({value.form.get(), operands}, size());
  value.operands = std::move(operands);
  if (fresh) values_.push_back(std::move(value));
  return {known->second, centre};
}

void ValueGraph::walk(const std::vector<Use>& roots, const std::function<bool(const Use&)>& stops,
                      const std::function<void(const Use&)>& visit) const {
  std::set<Use> seen;
  std::vector<std::pair<Use, std::size_t>> stack;
  const auto enter = [&](const Use& use) {
    if (seen.insert(use).second && !stops(use)) stack.emplace_back(use, 0);
  };
  for (const Use& root : roots) {
    for (enter(root); !stack.empty();) {
      const auto [use, next] = stack.back();
      const std::vector<Use>& operands = values_[use.value].operands;
      if (next < operands.size()) {
        ++stack.back().second;
        enter(moved(operands[next], use.shift));
      } else {
        stack.pop_back();
        visit(use);
      }
    }
  }
}

}  // namespace stencilc::graph
