// Lets `next u += ...` go on from the earlier `next` values, by building them up in a temp:
//
//   next u = a                     t = u;  t = a;  next u = t
//   over R { next u += b }    =>   over R { next u = t + b }
#include <fmt/format.h>

#include <map>

#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

ir::NodeRef cell_of(const ir::FieldRef& field, const Dims& component, const ir::Location& where,
                    const Dims& offset = {}) {
  return ir::share({.op = ir::Op::access,
                    .field = field,
                    .offset = offset.empty() ? Dims::filled(field->options.rank, 0) : offset,
                    .component = component,
                    .where = where});
}

/// Writes at an offset must land in the temp as they do in the field.
std::vector<Sides<Border>> borders_for(const ir::Program& program, const ir::FieldDecl& field) {
  std::vector<Sides<Border>> borders(field.options.rank);
  const auto pushes = [&](const ir::Assignment& line) {
    return line.field->name == field.name && !line.offset.empty();
  };
  if (std::ranges::none_of(program.assignments, pushes)) return borders;
  const auto plain = [](const Border& side) {
    return side.mode == BorderMode::none || side.mode == BorderMode::wrap ? side.mode : BorderMode::constant;
  };
  for (int axis = 0; axis < field.options.rank; ++axis) {
    const Sides<Border>& sides = program.field(field.name).borders[axis];
    borders[axis] = {plain(sides.low), plain(sides.high)};
  }
  return borders;
}

ir::FieldRef add_temp(ir::Program& program, const ir::Assignment& line) {
  const FieldOptions& options = line.field->options;
  const Dims faces = program.field(line.field->name).face_axes();
  auto temp = std::make_shared<const ir::FieldDecl>(
      ir::FieldDecl{.name = fmt::format("{}'{}", line.field->name, program.fields.size()),
                    .options = {.type = options.type, .rank = options.rank, .temp = true, .faces = faces},
                    .next_of = line.field->name});
  program.fields.push_back({temp, borders_for(program, *line.field), line.where});
  return temp;
}

}  // namespace

void compounds(ir::Program& program, Math /*math*/) {
  struct Chain {
    int compounds_left = 0;
    ir::FieldRef temp;
  };
  std::map<std::pair<std::string, Dims>, Chain> chains;
  for (const ir::Assignment& line : program.assignments) {
    if (line.compound) ++chains[{line.field->name, line.component}].compounds_left;
  }
  expand_lines(program, [&](ir::Assignment line, std::vector<ir::Assignment>& out) {
    Chain& chain = chains[{line.field->name, line.component}];
    if (line.update != ir::Update::next || chain.compounds_left == 0) return out.push_back(line);
    if (!chain.temp) {
      chain.temp = add_temp(program, line);
      out.push_back({.field = chain.temp,
                     .value = cell_of(line.field, line.component, line.where),
                     .where = line.where,
                     .order = line.order,
                     .as_needed = true});
    }
    const ir::NodeRef so_far = cell_of(chain.temp, {}, line.where, line.offset);
    if (std::exchange(line.compound, false)) {
      line.adds = line.value->op == ir::Op::add || line.value->op == ir::Op::sub;
      line.value = ir::make_op(line.value->op, {so_far, line.value->args[1]}, std::nullopt, line.where);
      --chain.compounds_left;
    }
    if (chain.compounds_left > 0) {
      out.push_back({.field = chain.temp, .value = line.value, .region = line.region, .where = line.where});
      out.back().offset = line.offset;
      out.back().order = line.order;
      line.value = so_far;
    }
    out.push_back(line);
  });
}

}  // namespace stencilc::passes
