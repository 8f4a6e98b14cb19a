// Turns Dirichlet and Neumann borders into mirrors, and corrects each read that may land beyond one. A
// constant border whose value is complex becomes one of 0 in the same way.
#include "builders/complex.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::NodeRef;
using ir::Op;

bool is_condition(const Border& border) {
  return border.mode >= BorderMode::dirichlet || ir::is_pair(border.value.node());
}

/// As a read of this component meets it.
Border border_for(const Border& border, const Dims& component) {
  if (!ir::is_pair(border.value.node())) return border;
  return {border.mode, ir::Parts::of(border.value.node())[component.back()]};
}

/// `from_origin` is the coordinate that is read, on an axis of `size` cells.
Expr corrected(const Expr& mirrored, const Border& border, bool high, const Expr& from_origin,
               const Expr& size, Type type) {
  if (border.mode == BorderMode::neumann && border.value.number() == 0) return mirrored;
  const Expr k = cast(type, border.value);
  const Expr cells_apart = high ? 2 * (from_origin - size) + 1 : -2 * from_origin - 1;
  return select(high ? from_origin >= size : from_origin < 0,
                border.mode == BorderMode::constant    ? k
                : border.mode == BorderMode::dirichlet ? 2 * k - mirrored
                                                       : mirrored + k * cast(type, cells_apart),
                mirrored);
}

/// A temp may be computed outside its array's cells, so any of its reads may be `anywhere`.
NodeRef conditioned(const NodeRef& read, const ir::ProgramField& field, bool anywhere) {
  Expr value(read);
  const int rank = field.decl->options.rank;
  // The constants come first, since a mirror reflects them in a corner.
  for (int turn = 0; turn < 2 * rank; ++turn) {
    const int axis = turn % rank;
    const auto ask = [&](Op op) { return Expr(ir::share({.op = op, .array = field.decl, .axis = axis})); };
    const std::int64_t offset = read->field ? read->offset[axis] : 0;
    const Expr from_origin = read->field
                                 ? Expr(ir::share({.op = Op::index, .axis = axis, .distance = offset}))
                                 : cast(Type::i64, Expr(read->args[axis])) - ask(Op::origin);
    const Expr size = read->field ? extent(axis) : ask(Op::size);
    for (const bool high : {false, true}) {
      const Border& border = high ? field.borders[axis].high : field.borders[axis].low;
      if (is_condition(border) && (border.mode == BorderMode::constant) == (turn < rank) &&
          (anywhere || !read->field || (high ? offset > 0 : offset < 0)))
        value = corrected(value, border_for(border, read->component), high, from_origin, size,
                          field.decl->options.type);
    }
  }
  return value.node();
}

}  // namespace

void conditions(ir::Program& program, Math /*math*/) {
  const auto has_condition = [](const ir::ProgramField& field) {
    return std::ranges::any_of(
        field.borders, [](const auto& sides) { return is_condition(sides.low) || is_condition(sides.high); });
  };
  if (std::ranges::none_of(program.fields, has_condition)) return;
  ir::Interner intern;
  for (ir::Assignment& line : program.assignments) {
    const bool anywhere = line.field->options.temp && !line.field->fold;
    ir::Rewriter rewrite([&](const NodeRef& node, std::vector<NodeRef> args) {
      const NodeRef read = intern.rebuild(node, std::move(args));
      const ir::FieldRef& field = node->op == Op::gather ? node->array : node->field;
      return field ? conditioned(read, program.field(field->name), anywhere) : read;
    });
    if (!line.block) line.value = rewrite(line.value);
    // A target keeps its element, and only its indices are reads.
    const std::function<void(std::vector<ir::Action>&)> each = [&](std::vector<ir::Action>& actions) {
      for (ir::Action& action : actions) {
        for (NodeRef& value : action.values) value = rewrite(value);
        if (action.target) {
          std::vector<NodeRef> indices;
          for (const NodeRef& x : action.target->args) indices.push_back(rewrite(x));
          action.target = intern.rebuild(action.target, std::move(indices));
        }
        each(action.body);
        each(action.otherwise);
      }
    };
    if (line.block) each(line.block->actions);
  }
  for (ir::ProgramField& field : program.fields) {
    for (Sides<Border>& sides : field.borders) {
      for (Border* border : {&sides.low, &sides.high}) {
        if (!is_condition(*border)) continue;
        field.conditioned =
            field.conditioned || border->mode == BorderMode::dirichlet || border->value.number() != 0;
        *border = border->mode == BorderMode::constant ? BorderMode::constant : BorderMode::symmetric;
      }
    }
  }
}

}  // namespace stencilc::passes
