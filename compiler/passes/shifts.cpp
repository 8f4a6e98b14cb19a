// Pushes offsets down to the accesses, and writes out the terms of each sum. In blocks, accesses then
// become gathers.
#include <fmt/format.h>

#include "ir/move.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

/// The coordinate of the next cell along an axis that wraps.
Expr next_around(const Expr& cell, const Field& grid, int axis) {
  return select(cell + 1 == grid.origin(axis) + grid.extent(axis), grid.origin(axis), cell + 1);
}

/// An expression as it is at computed coordinates. Along the axes that `seams` marks, it has been moved to
/// the next cell of `grid`, which may be the first. Reads get there by their borders, but `index` has none.
ir::NodeRef placed(const ir::NodeRef& value, std::span<const ir::NodeRef> place, const Dims& seams,
                   const ir::FieldRef& grid, ir::Interner& intern) {
  const auto coordinate = [&](const ir::Node& node, int axis, std::int64_t distance) {
    if (axis >= std::ssize(place) || (node.field && node.offset.size() != std::ssize(place)))
      ir::fail(node.where,
               fmt::format("this is taken at a point with {} coordinates, but has other axes", place.size()));
    if (distance == 0) return place[axis];
    return intern({.op = ir::Op::add, .args = {place[axis], intern(*Expr(distance).node())}});
  };
  return ir::Rewriter([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
    if (node->op == ir::Op::index) {
      if (node->axis >= seams.size() || seams[node->axis] == 0)
        return coordinate(*node, node->axis, node->distance);
      return (next_around(Expr(place[node->axis]), Field(grid), node->axis) + (node->distance - 1)).node();
    }
    for (std::size_t own = 0; node->reads_profile() && own < args.size(); ++own)
      args[own] = coordinate(*node->args[own], node->args[own]->axis, node->args[own]->distance);
    if (!node->field) return intern.rebuild(node, std::move(args));
    ir::Node gather{
        .op = ir::Op::gather, .array = node->field, .component = node->component, .where = node->where};
    for (int axis = 0; axis < node->offset.size(); ++axis)
      gather.args.push_back(coordinate(*node, axis, node->offset[axis]));
    return intern(std::move(gather));
  })(value);
}

void gather_accesses(ir::Assignment& line, ir::Interner& intern) {
  const int rank = line.field->options.rank;
  std::vector<ir::FieldRef>& aligned = line.block->aligned;
  const auto has = [](const std::vector<ir::FieldRef>& fields, const ir::Node& access) {
    return std::ranges::count(fields, access.field->name, &ir::FieldDecl::name) > 0;
  };
  std::vector<ir::FieldRef> stored;
  ir::visit(line.block->actions, [&](const ir::Action& action, int) {
    if (action.kind == ir::Action::Kind::store && action.target->field)
      stored.push_back(action.target->field);
  });
  ir::Rewriter rewrite([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
    if (!node->field) return intern.rebuild(node, std::move(args));
    const std::string& name = node->field->name;
    if (node->offset.size() != rank) {
      ir::fail(node->where,
               fmt::format("'{}' is {}D, but the block has {} axes", name, node->offset.size(), rank),
               fmt::format("say which element is meant, with {}.at(...)", name));
    }
    if (has(stored, *node) && node->offset != Dims::filled(rank, 0)) {
      ir::fail(node->where,
               fmt::format("'{}' is written while its neighbours are read, which is a race", name),
               "write to another field");
    }
    if (!aligned.empty() && !has(aligned, *node)) aligned.push_back(node->field);
    return ir::as_gather(*node, intern);
  });
  line.rewrite(std::ref(rewrite));
}

}  // namespace

void shifts(ir::Program& program, Math /*math*/) {
  // This pass makes the program's final nodes, so the limit on their number applies with no allowance.
  ir::Interner intern(limits::kNodes);
  ir::Mover move(intern);
  ir::FieldRef grid;
  ir::Rewriter rewrite([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
    if (node->op == ir::Op::shift) return move(args[0], node->offset);
    if (node->op == ir::Op::place)
      return placed(args[0], std::span(args).subspan(1), node->offset, grid, intern);
    if (node->op == ir::Op::sum) {
      const ir::NodeRef operand = args.back();
      args.pop_back();
      for (const Dims& tap : node->taps) args.push_back(move(operand, tap));
    }
    return intern.rebuild(node, std::move(args));
  });
  for (ir::Assignment& line : program.assignments) {
    grid = line.grid();
    line.rewrite(std::ref(rewrite));
    if (line.block) gather_accesses(line, intern);
  }
}

}  // namespace stencilc::passes
