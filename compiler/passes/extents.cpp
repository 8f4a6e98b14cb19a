// Makes `extent` the size of the grid in snapshots and at points. They have become blocks, in which it would
// count the block's ranges.
#include "ir/walk.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {

void extents(ir::Program& program, Math /*math*/) {
  for (ir::Assignment& line : program.assignments) {
    if (!line.snapshot && !line.points) continue;
    ir::FieldRef grid = line.snapshot ? line.snapshot->grid : line.points->grid;
    if (ir::is_strip(*grid)) grid = program.field(program.field(grid->name).grid).decl;
    ir::Interner intern;
    ir::Rewriter with_sizes([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
      if (node->op != ir::Op::extent || node->axis >= grid->options.rank)
        return intern.rebuild(node, std::move(args));
      return intern({.op = ir::Op::size, .type = node->type, .array = grid, .axis = node->axis});
    });
    line.rewrite(std::ref(with_sizes));
  }
}

}  // namespace stencilc::passes
