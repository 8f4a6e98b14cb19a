#include "ir/walk.hpp"

#include <fmt/format.h>

#include <utility>

#include "ir/limits.hpp"

namespace stencilc::ir {
namespace {

/// Calls `finish` on each node under `root` that is not yet `done`, operands first.
template <class Done, class Finish>
void walk(const NodeRef& root, Done done, Finish finish) {
  if (done(root)) return;
  std::vector<std::pair<const NodeRef*, std::size_t>> stack{{&root, 0}};
  while (!stack.empty()) {
    auto& [node, next] = stack.back();
    if (next == (*node)->args.size()) {
      finish(*node);
      stack.pop_back();
    } else if (const NodeRef& arg = (*node)->args[next++]; !done(arg)) {
      stack.emplace_back(&arg, 0);
    }
  }
}

template <class Decl>
bool same_name(const std::shared_ptr<const Decl>& a, const std::shared_ptr<const Decl>& b) {
  return a == b || (a && b && a->name == b->name);
}

}  // namespace

std::vector<NodeRef> post_order(std::span<const NodeRef> roots) {
  std::vector<NodeRef> order;
  std::unordered_set<const Node*> seen;
  for (const NodeRef& root : roots) {
    walk(
        root, [&](const NodeRef& node) { return seen.contains(node.get()); },
        [&](const NodeRef& node) {
          seen.insert(node.get());
          order.push_back(node);
        });
  }
  return order;
}

std::vector<NodeRef> post_order(const NodeRef& root) { return post_order(std::span(&root, 1)); }

std::vector<NodeRef> at_one_cell(std::vector<NodeRef> roots) {
  std::vector<NodeRef> found = std::move(roots);
  std::unordered_set<NodeRef> seen(found.begin(), found.end());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const NodeRef node = found[i];
    for (const NodeRef& arg : std::span(node->args).subspan(node->is_elsewhere() ? 1 : 0)) {
      if (seen.insert(arg).second) found.push_back(arg);
    }
  }
  return found;
}

NodeRef with_args(const NodeRef& node, std::vector<NodeRef> args) {
  if (args == node->args) return node;
  Node copy = *node;
  copy.args = std::move(args);
  return share(std::move(copy));
}

NodeRef without_lets(const NodeRef& root) {
  return Rewriter([](const NodeRef& node, std::vector<NodeRef> args) {
    return node->let ? args[0] : with_args(node, std::move(args));
  })(root);
}

bool Rewriter::known(const NodeRef& node) {
  if (done_.contains(node)) return true;
  NodeRef result = shortcut_ ? shortcut_(node) : nullptr;
  return result && done_.emplace(node, std::move(result)).second;
}

NodeRef Rewriter::operator()(const NodeRef& root) {
  walk(
      root, [&](const NodeRef& node) { return known(node); },
      [&](const NodeRef& node) {
        std::vector<NodeRef> args;
        args.reserve(node->args.size());
        for (const NodeRef& arg : node->args) args.push_back(done_.at(arg));
        done_.emplace(node, rule_(node, std::move(args)));
      });
  return done_.at(root);
}

std::size_t Interner::Hash::operator()(const NodeRef& node) const {
  auto hash = static_cast<std::size_t>(node->op);
  const auto mix = [&](std::size_t value) { hash = (hash ^ value ^ (hash >> 29)) * 0x9e3779b97f4a7c15U; };
  for (const NodeRef& arg : node->args) mix(std::hash<NodeRef>()(arg));
  for (const std::int64_t entry : node->offset) mix(static_cast<std::size_t>(entry));
  for (const std::int64_t entry : node->component) mix(static_cast<std::size_t>(entry));
  if (node->number) mix(node->number->hash());
  if (node->field) mix(std::hash<std::string>()(node->field->name));
  if (node->array) mix(std::hash<std::string>()(node->array->name));
  if (node->local) mix(std::hash<LocalRef>()(node->local));
  if (node->param) mix(std::hash<std::string>()(node->param->name));
  mix(static_cast<std::size_t>(node->version.value_or(-1)));
  mix(static_cast<std::size_t>(node->axis + node->distance * kMaxRank));
  return hash;
}

bool Interner::Equal::operator()(const NodeRef& a, const NodeRef& b) const {
  const bool same_number = a->number && b->number ? a->number->same(*b->number) : !a->number && !b->number;
  return a->op == b->op && a->args == b->args && a->type == b->type && same_number &&
         same_name(a->field, b->field) && same_name(a->param, b->param) && a->let == b->let &&
         a->offset == b->offset && a->component == b->component && a->axis == b->axis &&
         a->distance == b->distance && a->version == b->version && a->taps == b->taps &&
         same_name(a->array, b->array) && a->local == b->local && a->epoch == b->epoch;
}

NodeRef Interner::operator()(Node node) {
  if (nodes_.size() > most_nodes_) {
    fail(node.where, fmt::format("the program has more than {} operations when written out", limits::kNodes),
         "store a part that is read at many offsets in a field");
  }
  return *nodes_.insert(share(std::move(node))).first;
}

NodeRef Interner::rebuild(const NodeRef& node, std::vector<NodeRef> args) {
  Node copy = *node;
  copy.args = std::move(args);
  return (*this)(std::move(copy));
}

NodeRef Interner::op(Op op, std::vector<NodeRef> args, Type type, const Location& where) {
  Node node;
  node.op = op;
  node.args = std::move(args);
  node.type = type;
  node.where = where;
  return (*this)(std::move(node));
}

NodeRef Interner::number(Number value, Type type) {
  Node node;
  node.number = std::move(value);
  node.type = type;
  return (*this)(std::move(node));
}

}  // namespace stencilc::ir
