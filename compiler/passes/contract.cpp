// Places the fused multiply-adds: a product that is added or subtracted, the right operand first.
#include "ir/walk.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {

void contract(ir::Program& program, Math math) {
  if (math == Math::exact) return;
  using ir::NodeRef;
  using ir::Op;
  ir::Interner intern;
  ir::Rewriter rewrite([&](const NodeRef& node, std::vector<NodeRef> args) {
    const Type type = node->typed();
    const auto signed_as = [&](const NodeRef& x) {
      return node->op == Op::sub ? intern.op(Op::neg, {x}, type) : x;
    };
    if ((node->op == Op::add || node->op == Op::sub) && is_float(type)) {
      const NodeRef& left = args[0];
      const NodeRef& right = args[1];
      if (right->op == Op::mul)
        return intern.op(Op::fma, {signed_as(right->args[0]), right->args[1], left}, type);
      if (left->op == Op::mul)
        return intern.op(Op::fma, {left->args[0], left->args[1], signed_as(right)}, type);
    }
    return intern.rebuild(node, std::move(args));
  });
  for (ir::Assignment& line : program.assignments) line.rewrite(std::ref(rewrite));
}

}  // namespace stencilc::passes
