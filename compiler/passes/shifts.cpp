// Pushes offsets down to the accesses, and writes out the terms of each sum.
#include "ir/move.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {

void shifts(ir::Program& program, Math /*math*/) {
  // Its forms are the written-out ones, so it needs no room beyond the limit.
  ir::Interner intern(limits::kNodes);
  ir::Mover move(intern);
  ir::Rewriter rewrite([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
    if (node->op == ir::Op::shift) return move(args[0], node->offset);
    if (node->op == ir::Op::sum) {
      const ir::NodeRef operand = args.back();
      args.pop_back();
      for (const Dims& tap : node->taps) args.push_back(move(operand, tap));
    }
    return intern.rebuild(node, std::move(args));
  });
  for (ir::Assignment& line : program.assignments) line.value = rewrite(line.value);
}

}  // namespace stencilc::passes
