#include "derivatives/strips.hpp"

#include "derivatives/masks.hpp"
#include "derivatives/rules.hpp"

namespace stencilc::derivatives {
namespace {

/// Null for a statement that is more than a value at each cell.
const ir::Assignment* as_simple(const Statement& statement) {
  const auto* line = std::get_if<ir::Assignment>(&statement.clause().what);
  return line != nullptr && !line->points && !line->field->fold && !line->field->is_result ? line : nullptr;
}

bool reads_target(const ir::Assignment& reader, const ir::Assignment& writer) {
  return std::ranges::any_of(ir::post_order(reader.value), [&](const ir::NodeRef& node) {
    const ir::FieldRef& read = node->field ? node->field : node->array;
    return read && read->name == writer.field->name;
  });
}

/// Even a `next` statement stays behind the readers of its field, so that it can run in place.
bool can_swap(const ir::Assignment* first, const ir::Assignment* second) {
  return first != nullptr && second != nullptr && first->field->name != second->field->name &&
         !reads_target(*first, *second) &&
         (first->update == ir::Update::next || !reads_target(*second, *first));
}

}  // namespace

std::optional<Expr> without_temp(const ForwardStep& step, const Reading& reading, const Dims& offset,
                                 const Expr& value) {
  if (!ir::is_strip(step.decl(reading.field)) || ir::is_strip(step.decl(reading.model)) ||
      step.program.fields[reading.field].extra_faces() != step.program.fields[reading.model].extra_faces())
    return std::nullopt;
  int reads = 0;
  for (const ir::NodeRef& node : ir::post_order(value.node())) {
    if (node->array || (node->field && node->field->options.temp) || is_singular(node->op) ||
        ir::info(node->op).op_class == ir::OpClass::transcendental)
      return std::nullopt;
    reads += node->field ? 1 : 0;
  }
  std::optional<Expr> inside;
  for (int axis = 0; axis < offset.size(); ++axis) {
    const auto wraps = [&](const Borders& borders) {
      return axis < std::ssize(borders) &&
             (borders[axis].low.mode == BorderMode::wrap || borders[axis].high.mode == BorderMode::wrap);
    };
    const std::int64_t beyond = std::max(reading.reach.low[axis], reading.reach.high[axis]);
    const Sides<Border>& sides = step.borders[reading.field][axis];
    if (beyond > 0 || std::max(sides.low.mode, sides.high.mode) > BorderMode::constant ||
        (offset[axis] != 0 && std::ranges::any_of(step.borders, wraps)))
      return std::nullopt;
    // Where the statement leaves layers, its mask is in the value already.
    if (offset[axis] != 0 && beyond == 0)
      inside = both(inside, index(axis) >= 0 && index(axis) <= last_entry(step, reading.model, axis));
  }
  return reads <= 1 ? std::optional(only_where(inside, value)) : std::nullopt;
}

std::vector<Statement> around_strips(std::vector<Statement> body) {
  const auto line = [&](std::size_t i) { return as_simple(body[i]); };
  const auto on_strip = [&](std::size_t i) { return line(i) != nullptr && ir::is_strip(*line(i)->field); };
  for (std::size_t own = 0; own < body.size(); ++own) {
    if (!on_strip(own) || line(own)->update != ir::Update::next) continue;
    for (std::size_t i = own; i > 0 && can_swap(line(i - 1), line(i)); --i) std::swap(body[i - 1], body[i]);
  }
  for (std::size_t own = body.size(); own-- > 0;) {
    if (line(own) == nullptr || !line(own)->field->options.temp) continue;
    for (std::size_t i = own; i + 1 < body.size() && on_strip(i + 1) && can_swap(line(i), line(i + 1)); ++i)
      std::swap(body[i], body[i + 1]);
  }
  return body;
}

}  // namespace stencilc::derivatives
