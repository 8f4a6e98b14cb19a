// Gives each read at computed indices the condition under which select, `and` and `or` use its value.
#include <fmt/format.h>

#include <deque>

#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::NodeRef;
using ir::Op;

class Guarder {
 public:
  /// Outside blocks, binding checks the reads of profiles, so they need no condition.
  NodeRef operator()(const NodeRef& root, bool in_block) {
    for (const NodeRef& node : ir::post_order(root)) {
      const auto indexed = [&](const NodeRef& arg) { return indexed_.contains(arg); };
      if (node->is_indexed() || std::ranges::any_of(node->args, indexed)) indexed_.insert(node);
    }
    std::deque<Scope> scopes{{nullptr, intern_.number(ir::Number::from_int(1), Type::boolean)}};
    std::vector<Task> stack{{root, &scopes.front()}};
    for (;;) {
      Task& task = stack.back();
      NodeRef result = task.args.empty() ? known(task) : nullptr;
      if (!result && task.args.size() < task.node->args.size()) {
        const NodeRef& next = task.node->args[task.args.size()];
        Scope* scope = task.scope;
        if (const NodeRef condition = indexed_.contains(next) ? condition_of_next(task) : nullptr)
          scope = &scopes.emplace_back(narrowed(*scope, condition, task.node->where));
        stack.push_back({next, scope});
        continue;
      }
      if (!result) {
        if (!in_block && task.node->reads_profile()) task.scope = &scopes.front();
        if (task.node->is_indexed()) task.args.push_back(task.scope->guard);
        result = task.scope->done[task.node] = intern_.rebuild(task.node, std::move(task.args));
      }
      stack.pop_back();
      if (stack.empty()) return result;
      stack.back().args.push_back(std::move(result));
    }
  }

 private:
  struct Scope {
    const Scope* outer;
    NodeRef guard;
    int depth = 0;
    std::unordered_map<NodeRef, NodeRef> done;
  };
  struct Task {
    NodeRef node;
    Scope* scope;
    std::vector<NodeRef> args;
  };

  /// What has been read under a wider guard serves here too.
  [[nodiscard]] NodeRef known(const Task& task) const {
    if (!indexed_.contains(task.node)) return task.node;
    for (const Scope* scope = task.scope; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->done.find(task.node); found != scope->done.end()) return found->second;
    }
    return nullptr;
  }

  NodeRef condition_of_next(const Task& task) {
    const Op op = task.node->op;
    if (task.args.empty() || (op != Op::select && op != Op::logical_and && op != Op::logical_or))
      return nullptr;
    const bool negated = op == Op::logical_or || task.args.size() == 2;
    return negated ? intern_.op(Op::logical_not, {task.args[0]}, Type::boolean) : task.args[0];
  }

  Scope narrowed(const Scope& outer, const NodeRef& condition, const ir::Location& where) {
    if (outer.depth == limits::kNesting)
      ir::fail(where, fmt::format("a read stands behind more than {} conditions", limits::kNesting));
    return {
        &outer,
        outer.depth == 0 ? condition : intern_.op(Op::logical_and, {outer.guard, condition}, Type::boolean),
        outer.depth + 1};
  }

  ir::Interner intern_;
  std::unordered_set<NodeRef> indexed_;
};

}  // namespace

void guards(ir::Program& program, Math /*math*/) {
  std::vector<NodeRef> values;
  for (const ir::Assignment& line : program.assignments) values.push_back(line.value);
  const bool gathers = std::ranges::any_of(ir::post_order(values), &ir::Node::is_indexed);
  Guarder guarder;
  for (ir::Assignment& line : program.assignments) {
    if (gathers || line.block)
      line.rewrite([&](const NodeRef& root) { return guarder(root, line.block.has_value()); });
  }
}

}  // namespace stencilc::passes
