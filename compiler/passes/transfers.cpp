// Writes restrictions and prolongations out as reads at computed indices, and notes the grids that they join.
#include <fmt/format.h>

#include <set>

#include "builders/build.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::NodeRef;
using ir::Op;

bool is_transfer(const ir::Node& node) { return node.op == Op::restriction || node.op == Op::prolongation; }

Expr restricted(const Expr& fine, bool node) {
  const int rank = ir::rank_of(fine.node());
  const Dims shape = Dims::filled(rank, node ? 3 : 2);
  std::vector<Expr> weights;
  for (std::int64_t flat = 0; flat < shape.product(); ++flat) {
    Expr weight = 1;
    for (const std::int64_t place : unravel(flat, shape)) weight = weight / (node && place != 1 ? 4 : 2);
    weights.push_back(weight);
  }
  std::vector<Expr> place;
  place.reserve(rank);
  for (int axis = 0; axis < rank; ++axis) place.push_back(2 * index(axis));
  return correlate(fine, Weights::from(shape, weights), {Dims::filled(rank, node ? 1 : 0)}).at(place);
}

Expr prolonged(const Expr& coarse, bool node) {
  const Dims corners = Dims::filled(ir::rank_of(coarse.node()), 2);
  Expr total = 0;
  for (std::int64_t flat = 0; flat < corners.product(); ++flat) {
    std::vector<Expr> place;
    Expr weight = 1;
    for (const std::int64_t other : unravel(flat, corners)) {
      const Expr i = index(static_cast<int>(place.size()));
      place.push_back(node ? floor_div(i + other, 2) : floor_div(i, 2) + other * (2 * (i % 2) - 1));
      weight = weight * (node ? Expr(1) / 2 : Expr(other != 0 ? 1 : 3) / 4);
    }
    total = total + weight * coarse.at(place);
  }
  return total;
}

/// Within a transfer `index` counts the other grid's cells, so the written array's `extent` would not suit
/// it.
void refuse_extent(const ir::Node& transfer, const NodeRef& operand) {
  const std::vector<NodeRef> nodes = ir::post_order(operand);
  if (std::ranges::count(nodes, Op::extent, &ir::Node::op) == 0) return;
  ir::fail(
      transfer.where,
      fmt::format("in a {}, 'extent' could mean the fine grid or the coarse one", ir::info(transfer.op).name),
      "name the field whose size is meant, as in u.extent(0)");
}

void note_pairs(ir::Program& program, const ir::FieldRef& written, const std::vector<NodeRef>& roots) {
  std::set<std::pair<ir::FieldRef, NodeRef>> seen;
  std::vector<std::pair<ir::FieldRef, NodeRef>> pending;
  const auto note_transfers = [&](const ir::FieldRef& grid, const std::vector<NodeRef>& parts) {
    for (const NodeRef& part : parts) {
      if (is_transfer(*part) && seen.emplace(grid, part).second) pending.emplace_back(grid, part);
    }
  };
  note_transfers(written, ir::at_one_cell(roots));
  while (!pending.empty()) {
    const auto [grid, transfer] = pending.back();
    pending.pop_back();
    const std::vector<NodeRef> parts = ir::at_one_cell(transfer->args);
    for (const NodeRef& part : parts) {
      if (!part->field || part->field->options.rank != grid->options.rank) continue;
      ir::GridPair pair{part->field->name, grid->name, transfer->centering, transfer->where};
      if (transfer->op == Op::prolongation) std::swap(pair.fine, pair.coarse);
      program.grid_pairs.push_back(std::move(pair));
      note_transfers(part->field, parts);
    }
  }
}

}  // namespace

void transfers(ir::Program& program, Math /*math*/) {
  bool any = false;
  ir::Rewriter write_out([&](const NodeRef& node, std::vector<NodeRef> args) {
    if (is_transfer(*node)) {
      any = true;
      refuse_extent(*node, args[0]);
      const auto expand = node->op == Op::restriction ? restricted : prolonged;
      return expand(Expr(args[0]), node->centering == Centering::node).node();
    }
    return ir::with_args(node, std::move(args));
  });
  for (ir::LetPlace& let : program.lets) let.let = write_out(let.let);
  for (ir::Assignment& line : program.assignments) {
    const std::vector<NodeRef> roots = line.roots();
    line.rewrite(std::ref(write_out));
    // A block over ranges has no grid to compare with.
    if (any && line.grid()) note_pairs(program, line.grid(), roots);
  }
}

}  // namespace stencilc::passes
