#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/limits.hpp"
#include "ir/node.hpp"

namespace stencilc::ir {

/// Every node under `roots`, once, operands first. Uses no recursion.
std::vector<NodeRef> post_order(std::span<const NodeRef> roots);
std::vector<NodeRef> post_order(const NodeRef& root);

/// The parts of some expressions that are taken at one cell, and not at computed coordinates.
std::vector<NodeRef> at_one_cell(std::vector<NodeRef> roots);

/// `node` with other operands, or itself if they are its own.
NodeRef with_args(const NodeRef& node, std::vector<NodeRef> args);

/// The expression with each let written out, so that it means the values where it stands.
NodeRef without_lets(const NodeRef& root);

/// Rebuilds DAGs from the leaves up. It remembers its results, so shared parts are rebuilt once.
class Rewriter {
 public:
  /// Gets a node and its operands as already rewritten.
  using Rule = std::function<NodeRef(const NodeRef& node, std::vector<NodeRef> args)>;

  /// Gives a node's result without a look at its operands, or null.
  using Shortcut = std::function<NodeRef(const NodeRef& node)>;

  explicit Rewriter(Rule rule, Shortcut shortcut = {})
      : rule_(std::move(rule)), shortcut_(std::move(shortcut)) {}
  NodeRef operator()(const NodeRef& root);

 private:
  bool known(const NodeRef& node);

  Rule rule_;
  Shortcut shortcut_;
  std::unordered_map<NodeRef, NodeRef> done_;
};

/// Makes equal expressions the same node, so that comparing them is comparing pointers.
class Interner {
 public:
  /// The default leaves room for a pass's intermediate forms.
  explicit Interner(std::size_t most_nodes = 2 * limits::kNodes) : most_nodes_(most_nodes) {}

  /// The operands must come from this interner. Throws when the program has grown past its limit.
  NodeRef operator()(Node node);
  /// `node` with other operands.
  NodeRef rebuild(const NodeRef& node, std::vector<NodeRef> args);
  NodeRef op(Op op, std::vector<NodeRef> args, Type type, const Location& where = {});
  NodeRef number(Number value, Type type);

 private:
  struct Hash {
    std::size_t operator()(const NodeRef& node) const;
  };
  struct Equal {
    bool operator()(const NodeRef& a, const NodeRef& b) const;
  };

  std::size_t most_nodes_;
  std::unordered_set<NodeRef, Hash, Equal> nodes_;
};

}  // namespace stencilc::ir
