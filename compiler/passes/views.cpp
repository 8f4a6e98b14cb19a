#include "passes/views.hpp"

#include <fmt/format.h>

#include "ir/limits.hpp"
#include "passes/localize.hpp"

namespace stencilc::passes {
namespace {

using ViewAxis = ir::ArrayView::Axis;

std::optional<std::int64_t> small_constant(const ir::Node& node) {
  const std::optional<std::int64_t> value = node.number ? node.number->to_int() : std::nullopt;
  return value && *value >= -limits::kOffset && *value <= limits::kOffset ? value : std::nullopt;
}

/// The axis and the distance of an index that is a coordinate plus constants. In a window it is the grid's.
std::optional<std::pair<int, std::int64_t>> coordinate_in(const ir::Node* node) {
  std::int64_t distance = 0;
  while (node->type == Type::i64 && (node->op == ir::Op::add || node->op == ir::Op::sub)) {
    const int constant = node->op == ir::Op::add && node->args[0]->number ? 0 : 1;
    const std::optional<std::int64_t> value =
        is_window_offset(*node->args[constant]) ? 0 : small_constant(*node->args[constant]);
    if (!value) return std::nullopt;
    distance += node->op == ir::Op::add ? *value : -*value;
    node = node->args[1 - constant].get();
  }
  if (node->op != ir::Op::index || std::abs(distance + node->distance) > limits::kOffset) return std::nullopt;
  return std::pair(node->axis, distance + node->distance);
}

}  // namespace

std::optional<ViewRead> as_view(const ir::Program& program, const ir::Node& gather, int rank) {
  if (gather.op != ir::Op::gather) return std::nullopt;
  ViewRead read{{gather.array->name}, Dims::filled(rank, 0)};
  int last = -1;
  for (int axis = 0; axis < gather.array->options.rank; ++axis) {
    const ir::Node& index = *gather.args[axis];
    if (const auto coordinate = coordinate_in(&index); coordinate && coordinate->first > last) {
      last = coordinate->first;
      read.view.axes.push_back({ViewAxis::Kind::cell, last});
      read.offset[last] = coordinate->second;
    } else if (index.number && index.number->to_int()) {
      read.view.axes.push_back({ViewAxis::Kind::fixed, *index.number->to_int()});
    } else if (index.op == ir::Op::step && read.view.time_axis() < 0 && gather.args.back()->number &&
               !analysis::has_border(program.field(gather.array->name).borders[axis])) {
      // Each run first checks that such an axis has its steps.
      read.view.axes.push_back({ViewAxis::Kind::step, 1});
    } else {
      return std::nullopt;
    }
  }
  return read;
}

bool can_be_viewed(const Staged& staged, const ir::Node& gather, int rank) {
  return as_view(staged.program, gather, rank) &&
         (gather.array->is_result || !staged.regions.written(staged.program.field_index(gather.array->name)));
}

ir::NodeRef read_through(ir::Program& program, const ViewRead& read, const ir::Node& gather,
                         ir::Interner& intern) {
  return intern({.op = ir::Op::access,
                 .type = gather.type,
                 .field = view_field(program, read.view, read.offset.size()),
                 .offset = read.offset,
                 .component = gather.component,
                 .version = 0,
                 .where = gather.where});
}

ir::FieldRef view_field(ir::Program& program, const ir::ArrayView& view, int rank) {
  for (const ir::ProgramField& field : program.fields) {
    if (field.decl->view == view && field.decl->options.rank == rank) return field.decl;
  }
  const ir::ProgramField& array = program.field(view.array);
  const FieldOptions& options = array.decl->options;
  ir::ProgramField field{
      std::make_shared<const ir::FieldDecl>(
          ir::FieldDecl{.name = fmt::format("{}'{}", view.array, program.fields.size()),
                        .options = {.type = options.type, .rank = rank, .components = options.components},
                        .view = view}),
      std::vector<Sides<Border>>(rank, BorderMode::edge), array.where};
  for (std::size_t axis = 0; axis < view.axes.size(); ++axis) {
    if (view.axes[axis].kind == ViewAxis::Kind::cell)
      field.borders[view.axes[axis].value] = array.borders[axis];
  }
  return program.fields.emplace_back(std::move(field)).decl;
}

ir::FieldRef view_field(Staged& staged, const ir::ArrayView& view, const ir::FieldDecl& grid) {
  ir::Program& program = staged.program;
  const int model = program.field_index(grid.name);
  ir::FieldDecl decl = *view_field(program, view, grid.options.rank);
  decl.options.faces = program.fields[model].face_axes();
  ir::ProgramField& field = program.fields[program.field_index(decl.name)];
  // The grid must not be a temp, since that may be inlined.
  field.grid = program.fields[analysis::grid_field(program, staged.regions, model)].decl->name;
  return field.decl = std::make_shared<const ir::FieldDecl>(std::move(decl));
}

ir::NodeRef gather_of(const ir::Program& program, const ir::Node& access, ir::Interner& intern) {
  ir::Node gather{.op = ir::Op::gather,
                  .type = access.type,
                  .array = program.field(access.field->view->array).decl,
                  .component = access.component,
                  .where = access.where};
  for (const auto [kind, value] : access.field->view->axes) {
    const int axis = static_cast<int>(value);
    gather.args.push_back(
        kind == ViewAxis::Kind::cell
            ? intern({.op = ir::Op::index, .type = Type::i64, .axis = axis, .distance = access.offset[axis]})
        : kind == ViewAxis::Kind::fixed ? intern.number(ir::Number::from_int(value), Type::i64)
                                        : intern({.op = ir::Op::step, .type = Type::i64}));
  }
  return intern(std::move(gather));
}

void make_views(Staged& staged, const std::set<std::string>& unviewable) {
  ir::Program& program = staged.program;
  bool changed = false;
  ir::Interner intern;
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    ir::Assignment& line = program.assignments[i];
    const int rank = line.field->options.rank;
    const auto stays_indexed = [&](const ir::NodeRef& node) {
      return node->array && (unviewable.contains(node->array->name) || !can_be_viewed(staged, *node, rank));
    };
    if (line.block || staged.regions.footprints[i].touches.empty() ||
        std::ranges::any_of(ir::post_order(line.value), stays_indexed))
      continue;
    line.value = ir::Rewriter([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
      const std::optional<ViewRead> read = as_view(program, *node, rank);
      return read ? read_through(program, *read, *node, intern) : intern.rebuild(node, std::move(args));
    })(line.value);
    changed = true;
  }
  if (changed) staged.regions = analysis::find_footprints(program, staged.regions.ghosts);
}

}  // namespace stencilc::passes
