// Replaces lets by their values, and marks each access with the writes that it sees.
#include <fmt/format.h>

#include <map>

#include "ir/walk.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::fail;
using ir::NodeRef;

class Versioner {
 public:
  void let(const NodeRef& node) { lets_[node->let.get()] = rewrite_(node); }

  void assignment(ir::Assignment line, std::vector<ir::Assignment>& out) {
    const std::string& name = line.field->name;
    if (updates_.emplace(name, line.update).first->second != line.update) {
      fail(line.where, fmt::format("'{}' takes both plain and next writes", name),
           "use one kind for a field");
    }
    line.value = rewrite_(line.value);
    int& count = writes_[{name, line.component}];
    if (line.field->options.temp && line.region && count == 0) {
      out.push_back(
          {ir::Update::plain, line.field, line.component, ir::make_number({}), nullptr, line.where});
      ++count;
    }
    if (line.update == ir::Update::plain) {
      ++count;
      rewrite_ = fresh_rewriter();
    }
    out.push_back(std::move(line));
  }

 private:
  ir::Rewriter fresh_rewriter() {
    return ir::Rewriter(
        [this](const NodeRef& node, std::vector<NodeRef> args) { return rule(node, std::move(args)); },
        [this](const NodeRef& node) {
          const auto known = lets_.find(node->let.get());
          return known == lets_.end() ? nullptr : known->second;
        });
  }

  NodeRef rule(const NodeRef& node, std::vector<NodeRef> args) {
    if (node->let) return args[0];
    if (node->param && node->component.size() != node->param->options.shape.size()) {
      fail(node->where, fmt::format("'{}' is a table; say which entry is read", node->param->name),
           "entries go in round brackets");
    }
    if (!node->field) return intern_.rebuild(node, std::move(args));
    const std::string& name = node->field->name;
    if (node->component.size() != node->field->options.components.size()) {
      fail(node->where, fmt::format("'{}' has components; say which one is read", name),
           "components go in round brackets");
    }
    ir::Node access = *node;
    access.version = writes_[{name, node->component}];
    if (node->field->options.temp && access.version == 0) {
      fail(node->where, fmt::format("the temp '{}' is read before it is written", name),
           "a temp lives for one step; to keep values, declare a field");
    }
    return intern_(std::move(access));
  }

  ir::Interner intern_;
  std::map<const ir::LetDecl*, NodeRef> lets_;
  std::map<std::pair<std::string, Dims>, int> writes_;
  std::map<std::string, ir::Update> updates_;
  ir::Rewriter rewrite_ = fresh_rewriter();
};

}  // namespace

void versions(ir::Program& program, Math /*math*/) {
  Versioner versioner;
  std::vector<ir::Assignment> out;
  auto let = program.lets.begin();
  for (std::size_t place = 0; place < program.assignments.size(); ++place) {
    for (; let != program.lets.end() && let->place == place; ++let) versioner.let(let->let);
    versioner.assignment(program.assignments[place], out);
  }
  program.lets.clear();
  program.assignments = std::move(out);
}

}  // namespace stencilc::passes
