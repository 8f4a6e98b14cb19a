#include "ir/program.hpp"

#include <fmt/format.h>

namespace stencilc::ir {

FieldRef Assignment::grid() const {
  if (points) return points->grid;
  if (snapshot) return snapshot->grid;
  if (!block) return field;
  return block->aligned.empty() ? nullptr : block->aligned[0];
}

std::vector<NodeRef> Assignment::roots() const {
  if (!block) return {value};
  std::vector<NodeRef> all;
  visit(block->actions, [&](const Action& action, int) {
    for (const NodeRef& operand : action.operands()) all.push_back(operand);
  });
  return all;
}

void Assignment::rewrite(const std::function<NodeRef(const NodeRef&)>& rule) {
  if (block) {
    ir::rewrite(block->actions, rule);
  } else {
    value = rule(value);
  }
}

Assignment Program::make_block(Block block, const std::vector<Range>& ranges, const Location& where) {
  const int rank = static_cast<int>(ranges.size());
  // Blocks of one rank share their grid.
  const std::string grid = "'grid" + std::to_string(rank);
  if (std::ranges::none_of(fields, [&](const ProgramField& known) { return known.decl->name == grid; })) {
    fields.push_back(
        {std::make_shared<const FieldDecl>(FieldDecl{grid, {.type = Type::u8, .rank = rank, .temp = true}}),
         std::vector<Sides<Border>>(rank), where});
  }
  Region region;
  for (const Range& range : ranges) region.slices.push_back({range.first, range.stop});
  return {.field = field(grid).decl,
          .value = make_number({}, Type::u8),
          .region = std::make_shared<const Region>(std::move(region)),
          .where = where,
          .block = std::move(block)};
}

Dims ProgramField::extra_faces() const {
  Dims extra = repeated_faces();
  for (int axis = 0; axis < extra.size(); ++axis) extra[axis] = has_faces(*decl, axis) ? 1 - extra[axis] : 0;
  return extra;
}

Dims ProgramField::face_axes() const {
  Dims axes;
  for (int axis = 0; axis < decl->options.rank; ++axis) {
    if (extra_faces()[axis] != 0) axes.push_back(axis);
  }
  return axes;
}

Dims ProgramField::repeated_faces() const {
  Dims repeated;
  for (int axis = 0; axis < decl->options.rank; ++axis)
    repeated.push_back(has_faces(*decl, axis) && borders[axis].low.mode == BorderMode::wrap ? 1 : 0);
  return repeated;
}

Dims Program::extra_faces(int rank) const {
  Dims extra = Dims::filled(rank, 0);
  for (const ProgramField& own : fields) {
    if (own.decl->options.faces.empty() || own.decl->options.rank != rank || is_profile(*own.decl)) continue;
    for (int axis = 0; axis < rank; ++axis) extra[axis] |= own.extra_faces()[axis];
  }
  return extra;
}

std::pair<std::size_t, std::size_t> Program::ordered_with(std::size_t assignment) const {
  const std::shared_ptr<const Order>& order = assignments[assignment].order;
  std::size_t first = assignment;
  std::size_t stop = assignment + 1;
  while (order && first > 0 && assignments[first - 1].order == order) --first;
  while (order && stop < assignments.size() && assignments[stop].order == order) ++stop;
  return {first, stop};
}

FieldRef Program::add_temp(const FieldDecl& model, std::string_view role, const Location& where,
                           std::optional<Type> type) {
  FieldDecl temp{
      fmt::format("{}'{}{}", shown_name(model), role, fields.size()),
      {.type = type.value_or(unpacked_type(model.options.type)), .rank = model.options.rank, .temp = true}};
  temp.options.faces = field(model.name).face_axes();
  temp.options.like = model.name;
  const std::vector<Sides<Border>> none(model.options.rank);
  return fields.emplace_back(ProgramField{std::make_shared<const FieldDecl>(std::move(temp)), none, where})
      .decl;
}

FieldRef state_field(const ParamRef& state) {
  return std::make_shared<const FieldDecl>(
      FieldDecl{.name = "'" + state->name + "'",
                .options = {.type = state->options.type.value(), .rank = 1, .shape = {1}, .temp = true},
                .is_result = true,
                .state = state});
}

bool is_fill(const Expr& value) {
  const Node& node = *value.node();
  if (node.param) return node.param->options.shape.empty() && !node.param->options.state;
  return node.number || (node.op == Op::complex && node.args[0]->number && node.args[1]->number);
}

bool counts_from_end(const Expr& bound) {
  const Node* first = bound.node().get();
  while (first->args.size() == 2 && !info(first->op).symbol.empty()) first = first->args[0].get();
  return first->op == Op::neg || (first->number && first->number->sign() < 0);
}

int Program::field_index(std::string_view field) const {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].decl->name == field) return static_cast<int>(i);
  }
  throw InternalError("the program has no field '" + std::string(field) + "'");
}

const ProgramField& Program::field(std::string_view field) const { return fields[field_index(field)]; }

}  // namespace stencilc::ir
