#include "analysis/feedback.hpp"

#include <map>
#include <set>

namespace stencilc::analysis {
namespace {

using ir::Action;

/// A field's name and one of its components.
using Component = std::pair<std::string, Dims>;
/// What a value is made of: components as they were at the start of the step, and draws.
using Sources = std::set<Component>;

bool is_draw(const ir::NodeRef& node) { return node->op == ir::Op::uniform || node->op == ir::Op::normal; }

bool is_read(const ir::Node& node) { return node.field || node.op == ir::Op::gather; }

Component component_of(const ir::Node& node) {
  return {(node.field ? node.field : node.array)->name, node.component};
}

/// Whether some actions store to a component whichever branches they take.
bool always_stores(const std::vector<Action>& actions, const Component& target) {
  return std::ranges::any_of(actions, [&](const Action& action) {
    if (action.kind == Action::Kind::store) return component_of(*action.target) == target;
    return always_stores(action.body, target) && always_stores(action.otherwise, target);
  });
}

class Tracer {
 public:
  /// `random` names the fields whose values are known to depend on draws.
  Tracer(const ir::Program& program, std::set<std::string> random)
      : program_(program), random_(std::move(random)) {
    for (const ir::Assignment& line : program.assignments) trace(line);
  }

  [[nodiscard]] std::set<std::string> random_fields() const {
    std::set<std::string> names;
    for (const auto& [component, sources] : written_) {
      if (all_sources(component).contains({})) names.insert(component.first);
    }
    return names;
  }

  /// Whether a field or a state depends on both itself and draws.
  [[nodiscard]] bool feeds_back() const {
    return std::ranges::any_of(written_, [&](const auto& entry) {
      const ir::FieldDecl& field = *program_.field(entry.first.first).decl;
      if (field.options.temp && !field.state) return false;
      const Sources reached = all_sources(entry.first);
      return reached.contains(entry.first) && reached.contains({});
    });
  }

 private:
  /// Over any number of steps.
  [[nodiscard]] Sources all_sources(const Component& component) const {
    Sources reached;
    for (std::vector<Component> pending{component}; !pending.empty();) {
      const auto known = written_.find(pending.back());
      pending.pop_back();
      if (known == written_.end()) continue;
      std::ranges::copy_if(known->second, std::back_inserter(pending),
                           [&](const Component& source) { return reached.insert(source).second; });
    }
    return reached;
  }

  void trace(const ir::Assignment& line) {
    Sources sources;
    std::set<std::string> fields;
    for (const ir::NodeRef& node : ir::post_order(line.roots())) {
      if (is_draw(node)) sources.emplace();
      if (!is_read(*node)) continue;
      read(component_of(*node), node->version == 0, sources);
      fields.insert(component_of(*node).first);
    }
    for (const std::string& name : fields) read_walls(program_.field(name), sources);
    const ir::FieldRef list = line.points                         ? line.points->positions
                              : line.region && line.region->cells ? line.region->cells->node()->field
                                                                  : nullptr;
    for (std::int64_t flat = 0; list && flat < list->options.components.product(); ++flat)
      read({list->name, unravel(flat, list->options.components)}, false, sources);
    if (!line.block) {
      const Component target{line.field->name, line.component};
      if (list && random_.contains(list->name)) keep_others(target, line.update, sources);
      return write(target, sources, !line.region, line.update);
    }
    if (line.block->finishes) read({line.block->finishes->name, {}}, false, sources);
    // A loop may carry a value back to an earlier statement.
    for (std::size_t known = SIZE_MAX; known != random_locals_.size();) {
      known = random_locals_.size();
      find_random_locals(line.block->actions, false);
    }
    std::vector<const Action*> choices;
    write_in_block(line.block->actions, sources, choices);
  }

  void read(const Component& component, bool initial, Sources& sources) const {
    const auto known = visible_.find(component);
    if (initial || known == visible_.end()) {
      sources.insert(component);
    } else {
      sources.insert(known->second.begin(), known->second.end());
    }
  }

  /// A wall whose value is an expression is a temp, which the reads of its field do not name yet.
  void read_walls(const ir::ProgramField& field, Sources& sources) const {
    std::vector<ir::NodeRef> values;
    for (const Sides<Border>& sides : field.borders) {
      for (const Border* border : {&sides.low, &sides.high}) {
        values.push_back(border->value.node());
        for (const Expr& weight : border->weights) values.push_back(weight.node());
      }
    }
    for (const ir::NodeRef& node : ir::post_order(values)) {
      if (node->field) read(component_of(*node), false, sources);
    }
  }

  /// Where draws choose the cells that are written, the others keep what earlier steps have left there.
  void keep_others(const Component& target, ir::Update update, Sources& sources) const {
    if (update == ir::Update::plain || !written_.contains(target)) read(target, false, sources);
  }

  void write(const Component& component, const Sources& sources, bool everywhere, ir::Update update) {
    if (everywhere) written_[component].clear();
    written_[component].insert(sources.begin(), sources.end());
    if (update == ir::Update::next) return;
    Sources& visible = visible_.try_emplace(component, Sources{component}).first->second;
    if (everywhere) visible.clear();
    visible.insert(sources.begin(), sources.end());
  }

  [[nodiscard]] bool is_random(const std::vector<ir::NodeRef>& values) const {
    return std::ranges::any_of(ir::post_order(values), [&](const ir::NodeRef& node) {
      return is_draw(node) || random_locals_.contains(node->local.get()) ||
             (is_read(*node) && random_.contains(component_of(*node).first));
    });
  }

  /// Whether draws decide if the body of a branch or a loop runs. Any branch in a loop may lead to a `break`.
  [[nodiscard]] bool is_random_choice(const Action& action) const {
    bool random = is_random(action.values);
    if (!action.is_loop()) return random;
    ir::visit(action.body, [&](const Action& inner, int) {
      random = random || (inner.kind == Action::Kind::branch && has_break(inner) && is_random(inner.values));
    });
    return random;
  }

  static bool has_break(const Action& branch) {
    bool found = false;
    for (const std::vector<Action>* side : {&branch.body, &branch.otherwise})
      ir::visit(*side, [&](const Action& inner, int) { found = found || inner.kind == Action::Kind::leave; });
    return found;
  }

  void find_random_locals(const std::vector<Action>& actions, bool chosen) {
    for (const Action& action : actions) {
      const bool random = (chosen && action.kind == Action::Kind::set) || is_random(action.operands());
      if (action.target && action.target->local && random) random_locals_.insert(action.target->local.get());
      const bool inside = chosen || is_random_choice(action);
      find_random_locals(action.body, inside);
      find_random_locals(action.otherwise, inside);
    }
  }

  /// `choices` has the branches and loops around the actions. An atomic goes on from the old value, and so
  /// does a store that draws may skip or move, or that stands under an `if` with no `else`.
  void write_in_block(const std::vector<Action>& actions, const Sources& sources,
                      std::vector<const Action*>& choices) {
    for (const Action& action : actions) {
      choices.push_back(&action);
      write_in_block(action.body, sources, choices);
      write_in_block(action.otherwise, sources, choices);
      choices.pop_back();
      if (!action.writes_field()) continue;
      const Component target = component_of(*action.target);
      const auto may_skip = [&](const Action* choice) {
        if (choice->is_loop()) return is_random_choice(*choice);
        return choice->otherwise.empty() ||
               (is_random_choice(*choice) &&
                !(always_stores(choice->body, target) && always_stores(choice->otherwise, target)));
      };
      Sources own = sources;
      if (action.kind == Action::Kind::atomic || is_random(action.target->args) ||
          std::ranges::any_of(choices, may_skip))
        read(target, false, own);
      write(target, own, false, ir::Update::plain);
    }
  }

  const ir::Program& program_;
  std::set<std::string> random_;
  std::set<const ir::LocalDecl*> random_locals_;
  std::map<Component, Sources> written_;
  std::map<Component, Sources> visible_;
};

}  // namespace

bool draws_feed_back(const ir::Program& program) {
  std::vector<ir::NodeRef> roots;
  for (const ir::Assignment& line : program.assignments)
    std::ranges::copy(line.roots(), std::back_inserter(roots));
  if (std::ranges::none_of(ir::post_order(roots), is_draw)) return false;
  return Tracer(program, Tracer(program, {}).random_fields()).feeds_back();
}

}  // namespace stencilc::analysis
