#include "analysis/cost.hpp"

#include <unordered_map>
#include <unordered_set>

#include "ir/walk.hpp"
#include "ir/weight.hpp"

namespace stencilc::analysis {
namespace {

int most_live(const std::vector<ir::NodeRef>& order) {
  std::unordered_map<const ir::Node*, int> uses;
  for (const ir::NodeRef& node : order) {
    for (const ir::NodeRef& arg : node->args) ++uses[arg.get()];
  }
  std::unordered_set<const ir::Node*> live;
  std::size_t most = 0;
  for (const ir::NodeRef& node : order) {
    for (const ir::NodeRef& arg : node->args) {
      if (--uses[arg.get()] == 0) {
        live.erase(arg.get());
      } else if (arg->field || !arg->args.empty()) {
        live.insert(arg.get());
      }
    }
    most = std::max(most, live.size());
  }
  constexpr int kInHand = 3;
  return static_cast<int>(most) + kInHand;
}

/// What is computed from single elements, such as the results of reductions. All cells share it.
std::unordered_set<const ir::Node*> scalar_values(const std::vector<ir::NodeRef>& order) {
  std::unordered_set<const ir::Node*> varying;
  std::unordered_set<const ir::Node*> scalars;
  for (const ir::NodeRef& node : order) {
    const auto any_in = [&](const auto& nodes) {
      return std::ranges::any_of(node->args,
                                 [&](const ir::NodeRef& arg) { return nodes.contains(arg.get()); });
    };
    const bool single = node->field && node->field->view &&
                        std::ranges::all_of(node->field->view->axes, [](const ir::ArrayView::Axis& axis) {
                          return axis.kind == ir::ArrayView::Axis::Kind::fixed ||
                                 axis.kind == ir::ArrayView::Axis::Kind::level;
                        });
    if ((node->field && !single) || node->array || node->local || node->op == ir::Op::index ||
        any_in(varying)) {
      varying.insert(node.get());
    } else if (single || any_in(scalars)) {
      scalars.insert(node.get());
    }
  }
  return scalars;
}

}  // namespace

std::int64_t instructions_of(const ir::Node& node) {
  using ir::Op;
  if (node.op == Op::sum) return std::ssize(node.taps);
  if (node.op == Op::div || node.op == Op::sqrt || node.op == Op::floor_div || node.op == Op::mod) return 8;
  if (node.op == Op::min || node.op == Op::max) return is_float(node.typed()) ? 2 : 1;
  return ir::info(node.op).op_class == ir::OpClass::transcendental ? 25 : node.op == Op::neg ? 0 : 1;
}

Work work_of(std::span<const ir::NodeRef> values) {
  using ir::Op;
  const std::vector<ir::NodeRef> order = ir::post_order(values);
  Work work{.live = most_live(order)};
  const std::unordered_set<const ir::Node*> scalars = scalar_values(order);
  for (const ir::NodeRef& node : order) {
    if (scalars.contains(node.get())) continue;
    // A constant counts through what is made of it.
    if (scalars.empty() || !(node->number || node->param))
      work.widest = std::max(work.widest, size_of(node->typed()));
    if (node->field) ++work.loads;
    if (node->op == Op::div || node->op == Op::sqrt) ++work.divisions;
    if (node->op == Op::cast && node->args[0]->field && is_half(node->args[0]->typed())) ++work.widenings;
    if (node->args.empty() || node->op == Op::neg) continue;
    work.instructions += instructions_of(*node);
    if (node->op == Op::sum) {
      for (std::size_t tap = 0; tap < node->taps.size(); ++tap) {
        work.operations +=
            (tap > 0 ? 1 : 0) + (ir::classify(node->weight(tap)) == ir::Weight::general ? 1 : 0);
      }
      continue;
    }
    work.operations += node->op == Op::fma ? 2 : node->op == Op::cast ? 0 : 1;
  }
  return work;
}

}  // namespace stencilc::analysis
