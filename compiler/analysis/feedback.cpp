#include "analysis/feedback.hpp"

#include <map>
#include <set>

namespace stencilc::analysis {
namespace {

/// A field's name and one of its components.
using Component = std::pair<std::string, Dims>;
/// What a value is made of: components as they were at the start of the step, and draws.
using Sources = std::set<Component>;

bool is_draw(const ir::NodeRef& node) { return node->op == ir::Op::uniform || node->op == ir::Op::normal; }

class Tracer {
 public:
  void trace(const ir::Assignment& line) {
    Sources sources;
    for (const ir::NodeRef& node : ir::post_order(line.roots())) {
      if (is_draw(node)) sources.emplace();
      if (node->field || node->op == ir::Op::gather) read(component_of(*node), node->version == 0, sources);
    }
    if (!line.block) return write({line.field->name, line.component}, sources, !line.region, line.update);
    if (line.block->finishes) read({line.block->finishes->name, {}}, false, sources);
    write_in_block(line.block->actions, sources, false);
  }

  /// Whether a component depends on both itself and draws, over any number of steps.
  [[nodiscard]] bool feeds_back(const Component& component) const {
    Sources reached;
    for (std::vector<Component> pending{component}; !pending.empty();) {
      const auto known = written.find(pending.back());
      pending.pop_back();
      if (known == written.end()) continue;
      std::ranges::copy_if(known->second, std::back_inserter(pending),
                           [&](const Component& source) { return reached.insert(source).second; });
    }
    return reached.contains(component) && reached.contains({});
  }

  std::map<Component, Sources> written;

 private:
  static Component component_of(const ir::Node& node) {
    return {(node.field ? node.field : node.array)->name, node.component};
  }

  void read(const Component& component, bool initial, Sources& sources) const {
    const auto known = visible_.find(component);
    if (initial || known == visible_.end()) {
      sources.insert(component);
    } else {
      sources.insert(known->second.begin(), known->second.end());
    }
  }

  void write(const Component& component, const Sources& sources, bool everywhere, ir::Update update) {
    if (everywhere) written[component].clear();
    written[component].insert(sources.begin(), sources.end());
    if (update == ir::Update::next) return;
    Sources& visible = visible_.try_emplace(component, Sources{component}).first->second;
    if (everywhere) visible.clear();
    visible.insert(sources.begin(), sources.end());
  }

  /// An atomic, and a store under an `if` with no `else`, go on from the old value.
  void write_in_block(const std::vector<ir::Action>& actions, const Sources& sources, bool conditional) {
    for (const ir::Action& action : actions) {
      const bool lone_if = action.kind == ir::Action::Kind::branch && action.otherwise.empty();
      write_in_block(action.body, sources, conditional || lone_if);
      write_in_block(action.otherwise, sources, conditional);
      if (!action.writes_field()) continue;
      const Component target = component_of(*action.target);
      Sources own = sources;
      if (conditional || action.kind == ir::Action::Kind::atomic) read(target, false, own);
      write(target, own, false, ir::Update::plain);
    }
  }

  std::map<Component, Sources> visible_;
};

}  // namespace

bool draws_feed_back(const ir::Program& program) {
  std::vector<ir::NodeRef> roots;
  for (const ir::Assignment& line : program.assignments)
    std::ranges::copy(line.roots(), std::back_inserter(roots));
  if (std::ranges::none_of(ir::post_order(roots), is_draw)) return false;
  Tracer tracer;
  for (const ir::Assignment& line : program.assignments) tracer.trace(line);
  return std::ranges::any_of(tracer.written, [&](const auto& entry) {
    return !program.field(entry.first.first).decl->options.temp && tracer.feeds_back(entry.first);
  });
}

}  // namespace stencilc::analysis
