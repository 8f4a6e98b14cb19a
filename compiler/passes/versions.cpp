// Replaces lets by their values, and marks each read with the writes that it sees.
#include <fmt/format.h>

#include <map>
#include <set>

#include "builders/build.hpp"
#include "ir/walk.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::Action;
using ir::fail;
using ir::NodeRef;

class Versioner {
 public:
  void let(const NodeRef& node) { lets_[node->let.get()] = rewrite_(node); }

  /// An ordered block changes its fields many times over, so no let carries their values into it or out of
  /// it. `gathered` names the temps whose cells may be read wherever it has not written them.
  void open(std::span<const ir::Assignment> lines, const std::set<std::string>& gathered,
            std::vector<ir::Assignment>& out) {
    for (const ir::Assignment& line : lines) {
      if (line.update != ir::Update::plain) continue;
      if (gathered.contains(line.field->name)) clear_temp(line.field, line.component, line.where, out);
      ordered_.emplace(line.field->name, line.component);
    }
    pass_ordered_fields();
  }

  void close() {
    if (!ordered_.empty()) pass_ordered_fields();
    ordered_.clear();
  }

  void assignment(ir::Assignment line, std::vector<ir::Assignment>& out) {
    if (line.block) {
      block(line, out);
    } else {
      note_update(line.field, line.update, line.where);
      line.value = settled(line.value);
      if (line.region && !line.field->fold && !line.order)
        clear_temp(line.field, line.component, line.where, out);
      if (line.update == ir::Update::plain) note_write(line.field, line.component);
    }
    out.push_back(std::move(line));
  }

 private:
  /// How often a field has been written.
  struct Epochs {
    int by_blocks = 0;
    int in_all = 0;
  };

  void pass_ordered_fields() {
    for (const auto& [name, component] : ordered_) {
      ++epochs_[name].by_blocks;
      ++epochs_[name].in_all;
    }
    irregular_ = true;
    rewrite_ = fresh_rewriter();
  }

  void note_update(const ir::FieldRef& field, ir::Update update, const ir::Location& where) {
    if (updates_.emplace(field->name, update).first->second != update)
      fail(where, fmt::format("'{}' takes both plain and next writes", field->name),
           "use one kind for a field");
  }

  void note_write(const ir::FieldRef& field, const Dims& component) {
    ++writes_[{field->name, component}];
    ++epochs_[field->name].in_all;
    rewrite_ = fresh_rewriter();
  }

  void clear_temp(const ir::FieldRef& field, const Dims& component, const ir::Location& where,
                  std::vector<ir::Assignment>& out) {
    if (!field->options.temp || writes_[{field->name, component}] > 0) return;
    out.push_back({.field = field,
                   .component = component,
                   .value = ir::make_number({}),
                   .where = where,
                   .clears = true});
    note_write(field, component);
  }

  void block(ir::Assignment& line, std::vector<ir::Assignment>& out) {
    std::int64_t elements = 0;
    ir::visit(line.block->actions, [&](const Action& action, int) {
      if (action.kind == Action::Kind::define && action.target->local) elements += action.target->local->size;
      if (!action.writes_field()) return;
      const ir::FieldRef& field = action.target->field ? action.target->field : action.target->array;
      check_component(*action.target, *field);
      if (!line.block->late) note_update(field, ir::Update::plain, action.where);
      field->is_result ? note_write(field, {})
                       : clear_temp(field, action.target->component, action.where, out);
      ++epochs_[field->name].by_blocks;
      ++epochs_[field->name].in_all;
    });
    if (elements > limits::kLocalElements)
      fail(line.where, fmt::format("this block's vars have more than {} elements", limits::kLocalElements));
    rewrite_ = fresh_rewriter();
    irregular_ = in_block_ = true;
    scope(line.block->actions);
    in_block_ = false;
  }

  void scope(std::vector<Action>& actions, const NodeRef& counter = nullptr) {
    const std::size_t outer = visible_.size();
    if (counter) declare(counter);
    for (Action& action : actions) {
      for (NodeRef& value : action.values) value = settled(value);
      if (action.kind == Action::Kind::define) {
        if (const auto let = action.target->let) {
          action.target = lets_[let.get()] =
              intern_({.op = ir::Op::local,
                       .local = std::make_shared<const ir::LocalDecl>(ir::LocalDecl{let->name, {}, 0, false}),
                       .where = action.where});
        }
        declare(action.target);
      } else if (action.target && action.kind != Action::Kind::count) {
        action.target = settled(action.target);
      }
      if (action.result) action.result = settled(action.result);
      scope(action.body, action.kind == Action::Kind::count ? action.target : nullptr);
      scope(action.otherwise);
    }
    for (; visible_.size() > outer; visible_.pop_back()) declared_[visible_.back().get()] = false;
  }

  void declare(const NodeRef& node) {
    if (!declared_.emplace(node->local.get(), true).second)
      fail(node->where, fmt::format("'{}' is declared twice", node->local->name),
           "make a new one for each place");
    visible_.push_back(node->local);
  }

  /// Old values are kept for accesses outside blocks alone, and only across plain assignments.
  NodeRef settled(const NodeRef& root) {
    NodeRef value = rewrite_(root);
    if (!irregular_) return value;
    const std::vector<NodeRef> nodes = ir::post_order(value);
    std::vector<NodeRef> placed;
    for (const NodeRef& node : nodes) {
      if (node->op == ir::Op::place) placed.push_back(node->args[0]);
    }
    placed = ir::post_order(placed);
    const std::unordered_set<NodeRef> elsewhere(placed.begin(), placed.end());
    for (const NodeRef& node : nodes) {
      const bool gathered = in_block_ || elsewhere.contains(node);
      if (const auto known = declared_.find(node->local.get());
          node->local && (known == declared_.end() || !known->second)) {
        fail(node->where, fmt::format("'{}' is used outside the statements that follow its declaration",
                                      node->local->name));
      }
      const ir::FieldRef& field = node->op == ir::Op::gather ? node->array : node->field;
      if (!field) continue;
      const Epochs& now = epochs_[field->name];
      if (node->epoch == (node->field ? now.by_blocks : now.in_all) &&
          !(gathered && node->field && node->version != writes_[{field->name, node->component}]))
        continue;
      fail(node->where,
           fmt::format("a let reads '{0}' here, and is used after '{0}' has changed", shown_name(*field)),
           "store the let's value in a temp, or move the let");
    }
    return value;
  }

  ir::Rewriter fresh_rewriter() {
    return ir::Rewriter(
        [this](const NodeRef& node, std::vector<NodeRef> args) { return rule(node, std::move(args)); },
        [this](const NodeRef& node) {
          const auto known = lets_.find(node->let.get());
          return known == lets_.end() ? nullptr : known->second;
        });
  }

  static void check_component(const ir::Node& node, const ir::FieldDecl& field) {
    if (node.component.size() != field.options.components.size()) {
      fail(node.where, fmt::format("'{}' has components; say which one is read", field.name),
           "components go in round brackets");
    }
  }

  /// A let in a block has the one value that it got in the block's cell.
  void refuse_local_lets(const ir::Node& place) const {
    for (const NodeRef& node : ir::at_one_cell({place.args[0]})) {
      const auto known = lets_.find(node->let.get());
      if (known == lets_.end() || !known->second->local || ir::rank_of(node) == 0) continue;
      fail(place.where,
           fmt::format("'{}' belongs to one cell, so it has no value at other indices", node->let->name),
           "define it with let before the 'each' block");
    }
  }

  NodeRef rule(const NodeRef& node, std::vector<NodeRef> args) {
    if (node->let) return args[0];
    if (in_block_ && node->op == ir::Op::place) refuse_local_lets(*node);
    if (node->param && node->component.size() != node->param->options.shape.size()) {
      fail(node->where, fmt::format("'{}' is a table; say which entry is read", node->param->name),
           "entries go in round brackets");
    }
    if (node->local && node->local->size > 0 && args.empty()) {
      fail(node->where, fmt::format("'{}' is an array; say which element is meant", node->local->name),
           fmt::format("write {}.at(k)", node->local->name));
    }
    irregular_ = irregular_ || node->array || node->local || node->op == ir::Op::place;
    const ir::FieldRef& field = node->op == ir::Op::gather ? node->array : node->field;
    if (!field) return intern_.rebuild(node, std::move(args));
    check_component(*node, *field);
    const int version = writes_[{field->name, node->component}];
    if (field->is_result && version == 0 && !field->state)
      fail(node->where,
           fmt::format("the reduction '{}' is read before it stands in the program", field->name));
    if (field->options.temp && version == 0 && !field->state &&
        !ordered_.contains({field->name, node->component})) {
      fail(node->where, fmt::format("the temp '{}' is read before it is written", field->name),
           "a temp lives for one step; to keep values, declare a field");
    }
    ir::Node read = *node;
    read.args = std::move(args);
    read.epoch = node->field ? epochs_[field->name].by_blocks : epochs_[field->name].in_all;
    if (node->field) read.version = version;
    return intern_(std::move(read));
  }

  ir::Interner intern_;
  std::map<const ir::LetDecl*, NodeRef> lets_;
  std::map<std::pair<std::string, Dims>, int> writes_;
  std::map<std::string, Epochs> epochs_;
  std::map<std::string, ir::Update> updates_;
  /// What the ordered block in hand writes. The orders pass checks the reads of those.
  std::set<std::pair<std::string, Dims>> ordered_;
  std::vector<ir::LocalRef> visible_;
  /// Whether each local that has been declared is still visible.
  std::map<const ir::LocalDecl*, bool> declared_;
  bool irregular_ = false;
  bool in_block_ = false;
  ir::Rewriter rewrite_ = fresh_rewriter();
};

/// The fields that a block uses, or that are read at computed indices.
std::set<std::string> gathered_fields(const ir::Program& program) {
  std::set<std::string> names;
  for (const ir::Assignment& line : program.assignments) {
    const std::vector<NodeRef> nodes = ir::post_order(line.roots());
    const bool placed = line.block || std::ranges::count(nodes, ir::Op::place, &ir::Node::op) > 0;
    for (const NodeRef& node : nodes) {
      if (node->op == ir::Op::gather || (placed && node->field))
        names.insert((node->field ? node->field : node->array)->name);
    }
  }
  return names;
}

}  // namespace

void versions(ir::Program& program, Math /*math*/) {
  Versioner versioner;
  std::vector<ir::Assignment> out;
  auto let = program.lets.begin();
  for (std::size_t place = 0; place < program.assignments.size(); ++place) {
    const auto take_lets = [&](const auto& is_due) {
      for (; let != program.lets.end() && let->place == place && is_due(let->order); ++let)
        versioner.let(let->let);
    };
    const std::shared_ptr<const ir::Order>& order = program.assignments[place].order;
    if (const auto [first, stop] = program.ordered_with(place); first == place) {
      versioner.close();
      take_lets([&](const auto& own) { return !order || own != order; });
      if (order)
        versioner.open(std::span(program.assignments).subspan(first, stop - first), gathered_fields(program),
                       out);
    }
    take_lets([](const auto&) { return true; });
    versioner.assignment(program.assignments[place], out);
  }
  program.lets.clear();
  program.assignments = std::move(out);
}

}  // namespace stencilc::passes
