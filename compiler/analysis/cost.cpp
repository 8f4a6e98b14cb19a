#include "analysis/cost.hpp"

#include "ir/walk.hpp"
#include "ir/weight.hpp"

namespace stencilc::analysis {

std::int64_t instructions_of(const ir::Node& node) {
  using ir::Op;
  if (node.op == Op::sum) return std::ssize(node.taps);
  if (node.op == Op::div || node.op == Op::sqrt || node.op == Op::floor_div || node.op == Op::mod) return 8;
  return ir::info(node.op).op_class == ir::OpClass::transcendental ? 25 : node.op == Op::neg ? 0 : 1;
}

Work work_of(std::span<const ir::NodeRef> values) {
  using ir::Op;
  Work work;
  for (const ir::NodeRef& node : ir::post_order(values)) {
    work.widest = std::max(work.widest, size_of(node->typed()));
    if (node->field) ++work.loads;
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
