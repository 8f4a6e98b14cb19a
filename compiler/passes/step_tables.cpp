// Before:  v = u + sin(t);  t += dt                      each cell computes sin(t), and a pass is one step
// After:   for level { table[level] = sin(t); t += dt }  once, before a pass
//          v = u + table[level]                          in each step
#include <fmt/format.h>

#include <unordered_set>

#include "analysis/cost.hpp"
#include "passes/views.hpp"

namespace stencilc::passes {
namespace {

using ir::Action;
using ir::NodeRef;
using ir::Op;

/// A function of the step alone must take this many instructions to be worth a table and the launch that
/// fills it.
constexpr std::int64_t kWorthATable = 20;

class StepTabulator {
 public:
  explicit StepTabulator(Staged& staged) : staged_(staged), program_(staged.program) {
    for (const ir::Assignment& line : program_.assignments) {
      if (!sets_states(line)) continue;
      ir::visit(line.block->actions, [&](const Action& action, int) {
        if (action.writes_field()) states_.insert(action.target->array->name);
      });
    }
  }

  void run() {
    if (!can_run_ahead()) return;
    std::vector<ir::Assignment> lines;
    for (std::size_t i = 0; i < program_.assignments.size(); ++i) {
      ir::Assignment line = program_.assignments[i];
      if (sets_states(line)) {
        ir::rewrite(line.block->actions, std::ref(at_level_));
        actions_.insert(actions_.end(), line.block->actions.begin(), line.block->actions.end());
        tables_.clear();
        continue;
      }
      if (!staged_.regions.footprints[i].irregular()) tabulate(line);
      lines.push_back(std::move(line));
    }
    if (actions_.empty()) return;
    // The block has a cell for each step of the pass, but the steps depend on each other, so its first cell
    // loops over them all.
    const NodeRef steps = intern_({.op = Op::extent, .type = Type::i64});
    const NodeRef cell = intern_({.op = Op::index, .type = Type::i64});
    const Action loop{
        .kind = Action::Kind::count, .target = level_, .values = {zero_, steps}, .body = actions_};
    const Action first{.kind = Action::Kind::branch,
                       .values = {intern_.op(Op::eq, {cell, zero_}, Type::boolean)},
                       .body = {loop}};
    lines.insert(lines.begin(),
                 program_.make_block({.actions = {first}, .whole_pass = true, .sets_states = true},
                                     {{0, limits::kDepth}}, lines.front().where));
    program_.assignments = std::move(lines);
    staged_.regions = analysis::find_footprints(program_, staged_.regions.ghosts);
  }

 private:
  static bool sets_states(const ir::Assignment& line) { return line.block && line.block->sets_states; }

  /// Whether the states depend on nothing else that changes, and only plain statements read them.
  [[nodiscard]] bool can_run_ahead() const {
    if (staged_.regions.may_fail() || std::ranges::all_of(program_.assignments, sets_states)) return false;
    for (std::size_t i = 0; i < program_.assignments.size(); ++i) {
      const ir::Assignment& line = program_.assignments[i];
      const analysis::Footprint& own = staged_.regions.footprints[i];
      const auto is_state = [&](int field) { return states_.contains(program_.fields[field].decl->name); };
      const auto count = std::ranges::count_if(own.touches, is_state, &analysis::Touch::field);
      if (line.field->fold || count != (sets_states(line) ? std::ssize(own.touches) : 0)) return false;
      if (own.irregular() && std::ranges::any_of(ir::post_order(line.roots()),
                                                 [&](const NodeRef& node) { return reads_state(node); }))
        return false;
    }
    return true;
  }

  [[nodiscard]] bool reads_state(const NodeRef& node) const {
    return node->field && node->field->view && states_.contains(node->field->view->array);
  }

  [[nodiscard]] bool is_worth_a_table(const NodeRef& value) const {
    if (value->type == Type::boolean) return reads_state(value);
    const std::vector<NodeRef> nodes = ir::post_order(value);
    return std::ranges::any_of(nodes, [&](const NodeRef& node) { return reads_state(node); }) ||
           (std::ranges::count(nodes, Op::step, &ir::Node::op) > 0 &&
            analysis::work_of({&value, 1}).instructions >= kWorthATable);
  }

  /// Takes the largest parts of a value that are the same in all cells.
  void tabulate(ir::Assignment& line) {
    std::unordered_set<NodeRef> shared;
    for (const NodeRef& node : ir::post_order(line.value)) {
      const bool varies = node->field || node->array || node->op == Op::index || node->op == Op::extent;
      if (reads_state(node) || (!varies && std::ranges::all_of(node->args, [&](const NodeRef& arg) {
            return shared.contains(arg);
          })))
        shared.insert(node);
    }
    const int rank = line.field->options.rank;
    const NodeRef value = ir::Rewriter(ir::with_args, [&](const NodeRef& node) {
      return shared.contains(node) && is_worth_a_table(node) ? from_table(node, rank, line.where) : nullptr;
    })(line.value);
    if (value != line.value) line.value = same_(value);
  }

  NodeRef from_table(const NodeRef& value, int rank, const ir::Location& where) {
    const NodeRef own = at_level_(value);
    ir::FieldRef& table = tables_[own];
    if (!table) {
      table = std::make_shared<const ir::FieldDecl>(ir::FieldDecl{
          .name = fmt::format("'steps{}", program_.fields.size()),
          .options = {.type = value->typed(), .rank = 1, .shape = {limits::kDepth}, .temp = true},
          .is_result = true});
      program_.fields.push_back({table, std::vector<Sides<Border>>(1), where});
      actions_.push_back({.kind = Action::Kind::store,
                          .target = element(table, level_, {}),
                          .values = {own},
                          .where = where});
    }
    const ViewRead read{{table->name, {{ir::ArrayView::Axis::Kind::level}}}, Dims::filled(rank, 0)};
    return read_through(program_, read, *element(table, level_, {}), intern_);
  }

  NodeRef element(const ir::FieldRef& array, const NodeRef& index, const Dims& component) {
    return intern_({.op = Op::gather,
                    .args = {index, intern_.number(ir::Number::from_int(1), Type::boolean)},
                    .type = array->options.type,
                    .array = array,
                    .component = component});
  }

  Staged& staged_;
  ir::Program& program_;
  ir::Interner intern_;
  /// The arrays that the blocks of states write.
  std::set<std::string> states_;
  /// What one step does to the states and the tables.
  std::vector<Action> actions_;
  /// The table of each value that has been tabulated since the states last changed.
  std::map<NodeRef, ir::FieldRef> tables_;
  NodeRef zero_ = intern_.number(ir::Number::from_int(0), Type::i64);
  NodeRef level_ = intern_({.op = Op::local,
                            .type = Type::i64,
                            .local = std::make_shared<const ir::LocalDecl>(
                                ir::LocalDecl{.name = "level", .type = Type::i64, .variable = false})});
  ir::Rewriter same_{[this](const NodeRef& node, std::vector<NodeRef> args) {
    return intern_.rebuild(node, std::move(args));
  }};
  ir::Rewriter at_level_{[this](const NodeRef& node, std::vector<NodeRef> args) {
    if (reads_state(node))
      return element(program_.field(node->field->view->array).decl, zero_, node->component);
    const NodeRef own = intern_.rebuild(node, std::move(args));
    return node->op == Op::step ? intern_.op(Op::add, {own, level_}, Type::i64) : own;
  }};
};

}  // namespace

void step_tables(Staged& staged) { StepTabulator(staged).run(); }

}  // namespace stencilc::passes
