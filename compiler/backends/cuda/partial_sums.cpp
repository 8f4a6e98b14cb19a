// Before:  a box waits for its last plane, and keeps the earlier ones with all their neighbours.
// After:   each plane is added to the sums that want it as it arrives, and just those partial sums are kept.
//
// A sum's terms are added in C order, so this changes no bit if the planes lie along the first axis.
#include <set>

#include "backends/cuda/cuda.hpp"
#include "ir/walk.hpp"

namespace stencilc::backends::cuda {
namespace {

/// The access that a term is, under any cast; or null.
const ir::Node* access_of(const ir::Node& term) {
  if (term.field) return &term;
  return term.op == ir::Op::cast && term.args[0]->field ? term.args[0].get() : nullptr;
}

bool goes_by_planes(const ir::Node& sum, int axis, const std::function<bool(const ir::Node&)>& may_be_early) {
  std::set<std::int64_t> wide_planes;
  for (std::size_t tap = 0; tap < sum.taps.size(); ++tap) {
    const ir::Node* access = access_of(*sum.term(tap));
    const bool varies = std::ranges::any_of(ir::post_order(sum.weight(tap)), [](const ir::NodeRef& node) {
      return node->field || node->op == ir::Op::index;
    });
    if (access == nullptr || !may_be_early(*access) || varies) return false;
    if (tap > 0 && sum.taps[tap][axis] < sum.taps[tap - 1][axis]) return false;
    Dims across = access->offset;
    across[axis] = 0;
    if (across != Dims::filled(across.size(), 0)) wide_planes.insert(sum.taps[tap][axis]);
  }
  // A star has neighbours in one plane, and its other planes are no larger than partial sums.
  return wide_planes.size() > 1;
}

}  // namespace

PartialSums find_partial_sums(const std::vector<ir::NodeRef>& values, int axis,
                              const std::function<bool(const ir::Node& access)>& may_be_early) {
  PartialSums found;
  const auto note = [&](const ir::Node& access, std::int64_t early) {
    const auto component = static_cast<int>(ravel(access.component, access.field->options.components));
    found.early[{access.field->name, component, access.offset}].insert(static_cast<int>(early));
  };
  ir::Rewriter visit(
      [&](const ir::NodeRef& node, const std::vector<ir::NodeRef>&) {
        if (node->field) note(*node, 0);
        return node;
      },
      [&](const ir::NodeRef& node) -> ir::NodeRef {
        if (node->op != ir::Op::sum || !goes_by_planes(*node, axis, may_be_early)) return nullptr;
        const std::int64_t last = node->taps.back()[axis];
        for (std::size_t tap = 0; tap < node->taps.size(); ++tap)
          note(*access_of(*node->term(tap)), last - node->taps[tap][axis]);
        found.sums.push_back(node.get());
        found.words += static_cast<int>(last - node->taps[0][axis]) * std::max(size_of(node->typed()) / 4, 1);
        return node;
      });
  for (const ir::NodeRef& value : values) visit(value);
  return found;
}

}  // namespace stencilc::backends::cuda
