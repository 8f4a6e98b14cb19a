// Before:  each i, j in u { if step % 4 == 0 { movie.at(step // 4, i, j) = u.at(i, j) } }
// After:   movie'5 = u     in every fourth step, where movie'5 is a view of that step's row.
#include <map>
#include <ranges>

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

/// Whether an assignment gives a temp just the cells that a snapshot's stage copies, and for nothing else.
bool only_feeds(const Staged& staged, std::size_t i, const ir::Assignment& stage) {
  const ir::Assignment& line = staged.program.assignments[i];
  const analysis::Footprint& own = staged.regions.footprints[i];
  const FieldOptions& options = line.field->options;
  const std::shared_ptr<const Region> cells =
      own.domain.derived ? inside(std::vector<Sides<std::int64_t>>(options.rank, 0)) : line.region;
  return options.temp && options.shape.empty() && !own.block && !own.ordered && !own.push && cells &&
         !cells->cells && !cells->parity && cells->slices == stage.region->slices && stage.value->field &&
         stage.value->field->name == line.field->name &&
         stage.value->offset == Dims::filled(options.rank, 0) && staged.regions.users(own.field) == 2 &&
         std::ranges::all_of(ir::post_order(line.value), [&](const ir::NodeRef& node) {
           return !node->array || can_be_viewed(staged, *node, options.rank);
         });
}

}  // namespace

void snapshot_stages(Staged& staged) {
  using By = ir::ArrayView::Axis::Kind;
  ir::Program& program = staged.program;
  const std::size_t fields = program.fields.size();
  Writes writes;
  std::vector<std::size_t> absorbed;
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
    for (int axis = 0; axis < std::ssize(snapshot.rim); ++axis) view.axes.push_back({By::cell, axis});
    ir::Assignment stage{.field = view_field(staged, view, *snapshot.grid),
                         .component = line.block->actions[0].body[0].target->component,
                         .value = value,
                         .region = inside(snapshot.rim),
                         .where = line.where,
                         .period = snapshot.every};
    if (snapshot.every == 1 && i > 0 && only_feeds(staged, i - 1, stage)) {
      // With layers in place of a region, it can share a loop and its values with the statements beside it.
      stage.value = program.assignments[i - 1].value;
      stage.region = nullptr;
      for (int axis = 0; axis < std::ssize(snapshot.rim); ++axis) stage.layers[axis] = snapshot.rim[axis];
      absorbed.push_back(i - 1);
    }
    line = std::move(stage);
  }
  for (const std::size_t i : absorbed | std::views::reverse)
    program.assignments.erase(program.assignments.begin() + static_cast<std::ptrdiff_t>(i));
  if (program.fields.size() > fields)
    staged.regions = analysis::find_footprints(program, staged.regions.ghosts);
}

}  // namespace stencilc::passes
