// Before:  each i, j in u { if step % 4 == 0 { movie.at(step // 4, i, j) = u.at(i, j) } }
// After:   movie'5 = u     in every fourth step, where movie'5 is a view of that step's row.
#include <map>

#include "passes/views.hpp"

namespace stencilc::passes {
namespace {

using Writes = std::map<std::pair<std::string, Dims>, int>;

/// The snapshot's value, with its reads of the grid as accesses.
ir::NodeRef value_at_cell(const ir::Program& program, const ir::Assignment& line, Writes& writes,
                          ir::Interner& intern) {
  const int rank = line.field->options.rank;
  return ir::Rewriter([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
    if (!node->array ||
        std::ranges::count(line.block->aligned, node->array->name, &ir::FieldDecl::name) == 0 ||
        (ir::is_strip(*node->array) && node->op != ir::Op::gather))
      return intern.rebuild(node, std::move(args));
    if (node->op == ir::Op::origin) return intern.number({}, Type::i64);
    if (node->op == ir::Op::size) {
      const ir::NodeRef cells = intern({.op = ir::Op::extent, .type = Type::i64, .axis = node->axis});
      if (program.field(node->array->name).extra_faces()[node->axis] == 0) return cells;
      return intern.op(ir::Op::add, {cells, intern.number(ir::Number::from_int(1), Type::i64)}, Type::i64);
    }
    Dims offset;
    for (int axis = 0; axis < rank; ++axis) {
      if (args[axis]->op != ir::Op::index || args[axis]->axis != axis)
        return intern.rebuild(node, std::move(args));
      offset.push_back(args[axis]->distance);
    }
    return intern({.op = ir::Op::access,
                   .type = node->type,
                   .field = node->array,
                   .offset = offset,
                   .component = node->component,
                   .version = writes[{node->array->name, node->component}],
                   .where = node->where});
  })(line.block->actions[0].body[0].values[0]);
}

}  // namespace

void snapshot_stages(Staged& staged) {
  using By = ir::ArrayView::Axis::Kind;
  ir::Program& program = staged.program;
  const std::size_t fields = program.fields.size();
  Writes writes;
  ir::Interner intern;
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    ir::Assignment& line = program.assignments[i];
    if (!line.block && line.update == ir::Update::plain) ++writes[{line.field->name, line.component}];
    if (!line.snapshot || staged.regions.footprints[i].may_fail ||
        staged.regions.users(program.field_index(line.snapshot->movie->name)) >
            line.snapshot->movie->options.components.product())
      continue;
    const ir::Snapshot& snapshot = *line.snapshot;
    const ir::NodeRef value = value_at_cell(program, line, writes, intern);
    if (!std::ranges::all_of(ir::post_order(value), [&](const ir::NodeRef& node) {
          return !node->array || can_be_viewed(staged, *node, line.field->options.rank);
        }))
      continue;
    ir::ArrayView view{snapshot.movie->name, {{By::step, snapshot.every}}};
    Region region;
    for (const auto [low, high] : snapshot.rim) {
      view.axes.push_back({By::cell, std::ssize(region.slices)});
      region.slices.push_back({Expr(low), high == 0 ? std::nullopt : std::optional(Expr(-high))});
    }
    line = {.field = view_field(staged, view, *snapshot.grid),
            .component = line.block->actions[0].body[0].target->component,
            .value = value,
            .region = std::make_shared<const Region>(std::move(region)),
            .where = line.where,
            .period = snapshot.every};
  }
  if (program.fields.size() > fields)
    staged.regions = analysis::find_footprints(program, staged.regions.ghosts);
}

}  // namespace stencilc::passes
