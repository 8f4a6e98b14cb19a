// Keeps each state that changes in an array of one element, which statements read as they read a reduction.
//
//   next t = t + dt   =>   each 0..1 { t.at(0) = t.at(0) + dt }   as the step's last statement
#include <fmt/format.h>

#include <set>

#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::Action;
using ir::NodeRef;
using ir::Op;

NodeRef element_of(const ir::FieldRef& field, const ir::Location& where) {
  return ir::share({.op = Op::gather, .args = {Expr(0).node()}, .array = field, .where = where});
}

Action store(const ir::FieldRef& field, const NodeRef& value, const ir::Location& where) {
  return {.kind = Action::Kind::store, .target = element_of(field, where), .values = {value}, .where = where};
}

ir::Assignment scalar_block(ir::Program& program, std::vector<Action> actions, const ir::Location& where,
                            bool late = false) {
  return program.make_block({.actions = std::move(actions), .late = late, .sets_states = true}, {{0, 1}},
                            where);
}

void check_one_number(const ir::Assignment& line, const NodeRef& value) {
  for (const NodeRef& node : ir::at_one_cell({value})) {
    if (!node->field && node->op != Op::index && node->op != Op::extent) continue;
    ir::fail(line.where,
             fmt::format("the state '{}' is one number, but this value differs from cell to cell",
                         shown_name(*line.field)),
             "combine the cells with reduce, or pick one with .at(...)");
  }
}

class StateWriter {
 public:
  explicit StateWriter(ir::Program& program) : program_(program) {
    for (const ir::Assignment& line : program.assignments) {
      if (!line.field->state) continue;
      if (updates_.emplace(line.field->name, line.update).first->second != line.update) {
        ir::fail(line.where, fmt::format("'{}' takes both plain and next writes", line.field->state->name),
                 "use one kind for a state");
      }
    }
  }

  void run() {
    if (updates_.empty()) return;
    for (ir::LetPlace& let : program_.lets) let.let = rewrite_(let.let);
    expand_lines(program_, [&](ir::Assignment line, std::vector<ir::Assignment>& out) {
      line.rewrite(std::ref(rewrite_));
      line.field->state ? write(line, out) : out.push_back(std::move(line));
    });
    if (pending_.empty()) return;
    // All new values are computed from the old ones.
    std::vector<Action> actions;
    for (const auto& [name, value] : pending_) {
      const ir::FieldRef& field = program_.field(name).decl;
      const Var local(field->state->name, Expr(value), {.type = field->options.type});
      actions.insert(
          actions.begin(),
          {.kind = Action::Kind::define, .target = local.node(), .values = {value}, .where = where_});
      actions.push_back(store(field, local.node(), where_));
    }
    program_.assignments.push_back(scalar_block(program_, std::move(actions), where_, true));
  }

 private:
  NodeRef held(const ir::Assignment& line, const NodeRef& value, std::vector<ir::Assignment>& out) {
    return hold_number(program_, line, value, line.field->options.type, out);
  }

  void write(const ir::Assignment& line, std::vector<ir::Assignment>& out) {
    where_ = line.where;
    check_one_number(line, line.value);
    const std::vector<NodeRef> nodes = ir::post_order(line.value);
    if (line.update == ir::Update::plain) {
      // A let may read the state that the block is about to change.
      const bool has_lets = std::ranges::count(nodes, Op::let, &ir::Node::op) > 0;
      const NodeRef value = has_lets ? held(line, line.value, out) : line.value;
      return out.push_back(scalar_block(program_, {store(line.field, value, where_)}, where_));
    }
    const bool lasts = std::ranges::all_of(nodes, [&](const NodeRef& node) {
      if (node->op != Op::gather) return !node->field;
      return node->array->is_result &&
             (!node->array->state || updates_.at(node->array->name) == ir::Update::next);
    });
    NodeRef& pending = pending_[line.field->name];
    const NodeRef given = line.compound ? line.value->args[1] : line.value;
    const NodeRef value = lasts ? ir::without_lets(given) : held(line, given, out);
    pending = line.compound ? ir::make_op(line.value->op, {pending, value}, std::nullopt, line.where) : value;
  }

  ir::Program& program_;
  std::map<std::string, ir::Update> updates_;
  /// The `next` values so far.
  std::map<std::string, NodeRef> pending_;
  ir::Location where_;
  ir::Rewriter rewrite_{[this](const NodeRef& node, std::vector<NodeRef> args) {
    const std::string name =
        node->param && node->param->options.state ? ir::state_field(node->param)->name : "";
    return updates_.contains(name) ? element_of(program_.field(name).decl, node->where)
                                   : ir::with_args(node, std::move(args));
  }};
};

}  // namespace

NodeRef hold_number(ir::Program& program, const ir::Assignment& line, const NodeRef& value, Type type,
                    std::vector<ir::Assignment>& out) {
  check_one_number(line, value);
  const auto field = std::make_shared<const ir::FieldDecl>(
      ir::FieldDecl{.name = fmt::format("'{}'{}", shown_name(*line.field), program.fields.size()),
                    .options = {.type = type, .rank = 1, .shape = {1}, .temp = true},
                    .is_result = true});
  program.fields.push_back({field, std::vector<Sides<Border>>(1), line.where});
  out.push_back(scalar_block(program, {store(field, value, line.where)}, line.where));
  return element_of(field, line.where);
}

void states(ir::Program& program, Math /*math*/) { StateWriter(program).run(); }

}  // namespace stencilc::passes
