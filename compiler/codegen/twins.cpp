#include "codegen/twins.hpp"

namespace stencilc::codegen {
namespace {

using ir::NodeRef;
using ir::Op;

/// With fewer reads, sorting the result may cost more than it saves.
constexpr int kLeastTwinReads = 3;

/// An expression that reads one component of pairs, or no field at all.
struct Lanewise {
  /// -1 if it is the same for all cells.
  int component = -1;
  int reads = 0;
  /// The same expression of the other component.
  NodeRef other;
};

}  // namespace

std::unordered_map<NodeRef, Twin> find_twins(std::span<const NodeRef> values,
                                             const std::function<bool(const ir::Node&)>& is_pair,
                                             ir::Interner& intern) {
  const std::vector<NodeRef> nodes = ir::post_order(values);
  const std::unordered_set<NodeRef> computed(nodes.begin(), nodes.end());
  std::unordered_map<NodeRef, Lanewise> found;
  std::unordered_map<NodeRef, Twin> twins;
  for (const NodeRef& node : nodes) {
    ir::Node other = *node;
    Lanewise own;
    bool fits = node->op != Op::index &&
                (!node->field || (is_float(node->typed()) && !is_half(node->typed()) && is_pair(*node)));
    if (fits && node->field) {
      own = {static_cast<int>(ravel(node->component, node->field->options.components)), 1};
      other.component = unravel(1 - own.component, node->field->options.components);
    }
    for (NodeRef& arg : other.args) {
      const auto known = found.find(arg);
      fits = fits && known != found.end();
      if (!fits || known->second.component < 0) continue;
      fits = arg->type == node->type && (own.component < 0 || own.component == known->second.component);
      own = {known->second.component, std::min(own.reads + known->second.reads, kLeastTwinReads)};
      arg = known->second.other;
    }
    if (!fits) continue;
    own.other = intern(std::move(other));
    if (!computed.contains(own.other)) continue;
    found.emplace(node, own);
    if (own.reads == kLeastTwinReads)
      twins.emplace(node, Twin{own.component, own.component == 0 ? node : own.other});
  }
  return twins;
}

}  // namespace stencilc::codegen
