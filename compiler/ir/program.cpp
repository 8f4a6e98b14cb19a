#include "ir/program.hpp"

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

int Program::field_index(std::string_view field) const {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].decl->name == field) return static_cast<int>(i);
  }
  throw InternalError("the program has no field '" + std::string(field) + "'");
}

const ProgramField& Program::field(std::string_view field) const { return fields[field_index(field)]; }

}  // namespace stencilc::ir
