#include "ir/node.hpp"

#include <utility>

namespace stencilc::ir {
namespace {

/// A sum of 100,000 terms is a chain as long, which plain destructors would free by recursion.
struct Owner {
  explicit Owner(Node value) : node(std::move(value)) {}
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() {
    std::vector<NodeRef> pending = std::move(node.args);
    while (!pending.empty()) {
      const NodeRef last = std::move(pending.back());
      pending.pop_back();
      // Holding the operands here keeps them from dying inside `last`.
      if (last.use_count() == 1) pending.insert(pending.end(), last->args.begin(), last->args.end());
    }
  }

  Node node;
};

}  // namespace

bool Node::reads_profile() const {
  if (op != Op::gather || !is_profile(*array)) return false;
  for (int own = 0; own < array->options.rank; ++own) {
    if (args[own]->op != Op::index || args[own]->axis != grid_axis(*array, own)) return false;
  }
  return true;
}

NodeRef share(Node node) {
  const auto owner = std::make_shared<const Owner>(std::move(node));
  return {owner, &owner->node};
}

NodeRef make_number(Number value, std::optional<Type> type) {
  Node node;
  node.number = std::move(value);
  node.type = type;
  return share(std::move(node));
}

NodeRef make_op(Op op, std::vector<NodeRef> args, std::optional<Type> type, Location where) {
  Node node;
  node.op = op;
  node.args = std::move(args);
  node.type = type;
  node.where = std::move(where);
  return share(std::move(node));
}

}  // namespace stencilc::ir
