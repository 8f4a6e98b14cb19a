#include "derivatives/primal.hpp"

#include <fmt/format.h>

#include "derivatives/masks.hpp"

namespace stencilc::derivatives {

using ir::NodeRef;
using ir::Op;

namespace {

/// The layers of whole columns that a statement of an ordered block leaves out. Empty if there are none.
std::vector<Sides<std::int64_t>> outer_columns(analysis::Margin reach, int ordered_axis) {
  reach.low[ordered_axis] = reach.high[ordered_axis] = 0;
  std::vector<Sides<std::int64_t>> rim;
  if (std::min(std::ranges::min(reach.low), std::ranges::min(reach.high)) >= 0) return rim;
  for (int axis = 0; axis < reach.low.size(); ++axis)
    rim.emplace_back(std::max<std::int64_t>(-reach.low[axis], 0),
                     std::max<std::int64_t>(-reach.high[axis], 0));
  return rim;
}

}  // namespace

bool Primal::can_be_recomputed(int field) const {
  if (!step_.decl(field).options.temp || step_.decl(field).is_result) return false;
  return std::ranges::none_of(step_.regions.footprints, [&](const analysis::Footprint& own) {
    return own.writes(field) &&
           (own.block || own.ordered || own.push || (own.domain.region && own.domain.region->cells));
  });
}

std::optional<std::size_t> Primal::definition_of(const Value& value) const {
  for (std::size_t i = 0; i < step_.regions.footprints.size(); ++i) {
    const analysis::Footprint& own = step_.regions.footprints[i];
    if (own.field == value.field && own.version + 1 == value.version &&
        step_.program.assignments[i].component == value.component)
      return i;
  }
  return std::nullopt;
}

bool Primal::needs_tape(const NodeRef& root) {
  for (const NodeRef& node : needs_.contains(root) ? std::vector<NodeRef>() : ir::post_order(root)) {
    if (needs_.contains(node)) continue;
    bool needs = std::ranges::any_of(node->args, [&](const NodeRef& arg) { return needs_.at(arg); });
    if (node->field || (node->op == Op::gather && !node->array->is_result)) {
      const int field = step_.field_of(*node);
      needs = needs || (step_.regions.written(field) && !can_be_recomputed(field));
      for (int version = 1; can_be_recomputed(field) && version <= node->version.value_or(INT32_MAX);
           ++version) {
        const std::optional<std::size_t> place = definition_of({field, node->component, version});
        if (!place) break;
        // A gather does not say which version it sees, and that may be the one that is being made.
        needs = needs || !node->field || needs_tape(step_.program.assignments[*place].value);
      }
    }
    needs_[node] = needs;
  }
  return needs_.at(root);
}

bool Primal::records_operands(std::size_t place) const {
  const analysis::Footprint& own = step_.regions.footprints[place];
  if (own.ordered) return true;
  return operands_ && !own.block && !own.domain.region && own.domain.within.empty() &&
         !step_.is_marker(place) && (!own.domain.derived || step_.reach(place).empty());
}

Expr Primal::of(const NodeRef& node, std::size_t place) {
  const auto rule = [this, place](const NodeRef& own, const std::vector<NodeRef>& args) {
    return convert(own, args, place).node();
  };
  const auto shortcut = [this, place](const NodeRef& own) -> NodeRef {
    if (own->op == Op::gather && own->array->is_result) return scalar(own, place).node();
    if (!records_operands(place) || !needs_tape(own)) return nullptr;
    // A 16-bit float is taped before it is widened, which saves memory.
    if (own->op == Op::cast && is_half(own->args[0]->typed())) return nullptr;
    // Statements share the tape of a whole field.
    if (own->field && !step_.regions.footprints[place].ordered && !can_be_recomputed(step_.field_of(*own)))
      return nullptr;
    const int model = step_.regions.footprints[place].field;
    const Expr temp = record(own, place, model, draft_.wrapping_like(model, BorderMode::edge));
    const analysis::Footprint& reader = step_.regions.footprints[place];
    const analysis::Margin& ghost = reader.domain.ghost;
    for (int axis = 0; !reader.ordered && !ghost.empty() && axis < ghost.low.size(); ++axis)
      taped.back().rim.emplace_back(ghost.low[axis], ghost.high[axis]);
    if (reader.ordered) taped.back().rim = outer_columns(step_.reach(place), reader.domain.axis);
    return temp.node();
  };
  return Expr(by_place_.try_emplace(place, rule, shortcut).first->second(node));
}

std::vector<Expr> Primal::placed(const ir::Node& gather, std::vector<Expr> indices) const {
  if (step_.is_series(step_.field_of(gather)))
    indices[0] = gather.args[0]->op == Op::step ? step() : -indices[0];
  return indices;
}

std::vector<Expr> Primal::indices_of(const ir::Node& gather, std::size_t place) {
  std::vector<Expr> indices;
  for (const NodeRef& index : std::span(gather.args).first(gather.array->options.rank))
    indices.push_back(of(index, place));
  return placed(gather, std::move(indices));
}

Expr Primal::convert(const NodeRef& node, const std::vector<NodeRef>& args, std::size_t place) {
  if (node->number)
    return node->type == Type::boolean ? Expr(node)
                                       : cast(node->typed(), Expr(ir::make_number(*node->number)));
  if (node->param) return draft_.param(*node);
  if (node->field) return whole_field(step_.seen_by(*node, place), place)[node->offset];
  switch (node->op) {
    case Op::index: return node->distance == 0 ? index(node->axis) : index(node->axis) + node->distance;
    case Op::extent: return extent(node->axis);
    case Op::step: return -step();
    case Op::origin:
      // Gradients refuse arrays with origins, so only a strip has one.
      if (!ir::is_strip(*node->array)) return cast(Type::i64, 0);
      return draft_.input(step_.field_of(*node)).origin(node->axis);
    case Op::size: {
      const int field = step_.field_of(*node);
      return (step_.decl(field).options.temp
                  ? Field(whole_field({field, Dims::filled(node->array->options.components.size(), 0), 1},
                                      place)
                              .node()
                              ->field)
                  : draft_.input(field))
          .extent(node->axis);
    }
    case Op::gather: {
      const Expr array = whole_field(step_.seen_by(*node, place), place);
      if (!node->reads_profile()) return array.at(placed(*node, {args.begin(), args.end() - 1}));
      Dims offset = Dims::filled(step_.program.assignments[place].field->options.rank, 0);
      for (const NodeRef& index : std::span(node->args).first(node->array->options.rank))
        offset[index->axis] = index->distance;
      return offset == Dims::filled(offset.size(), 0) ? array : array[offset];
    }
    case Op::sum: {
      const std::size_t taps = node->taps.size();
      Expr total = Expr(args[0]) * Expr(args[taps]);
      for (std::size_t tap = 1; tap < taps; ++tap) total = total + Expr(args[tap]) * Expr(args[taps + tap]);
      return total;
    }
    default: return Expr(ir::make_op(node->op, args, node->op == Op::cast ? node->type : std::nullopt));
  }
}

Expr Primal::whole_field(const Value& value, std::size_t place) {
  const ir::FieldDecl& field = step_.decl(value.field);
  if (!step_.regions.written(value.field)) {
    const Field input = draft_.input(value.field);
    return value.component.empty() ? Expr(input) : input.component(value.component);
  }
  const std::pair key(value, step_.epoch_at(value.field, place));
  if (const auto known = fields_.find(key); known != fields_.end()) {
    // Where it is first needed, it is least likely to have been overwritten.
    if (const int entry = known->second.second; entry >= 0)
      taped[entry].place = std::min(taped[entry].place, place);
    return known->second.first;
  }
  if (can_be_recomputed(value.field))
    return fields_.emplace(key, std::pair(recomputed(value), -1)).first->second.first;
  if (ir::is_profile(field) || step_.is_series(value.field))
    refuse(step_.program.assignments[place].where,
           fmt::format("a read of '{}', which the program also writes", field.name));
  const NodeRef cell = ir::share({.op = Op::access,
                                  .type = field.options.type,
                                  .field = step_.program.fields[value.field].decl,
                                  .offset = Dims::filled(field.options.rank, 0),
                                  .component = value.component,
                                  .version = value.version});
  const Expr temp = record(cell, place, value.field, draft_.readable(value.field));
  return fields_.emplace(key, std::pair(temp, static_cast<int>(taped.size()) - 1)).first->second.first;
}

Expr Primal::recomputed(const Value& value) {
  const std::optional<std::size_t> place = definition_of(value);
  const ir::FieldDecl& field = step_.decl(value.field);
  if (!place) return cast(field.options.type, 0);
  Expr own = of(step_.program.assignments[*place].value, *place);
  if (const std::optional<Expr> mask = mask_of(step_, draft_, *place))
    own = select(*mask, own, whole_field({value.field, value.component, value.version - 1}, *place));
  Borders borders = draft_.readable(value.field);
  const bool touched = step_.regions.touched(value.field);
  for (int axis = 0; axis < field.options.rank && !touched; ++axis) {
    if (!analysis::has_border(step_.borders[value.field][axis])) borders[axis] = {};
  }
  const Field temp = draft_.temp(shown_name(field), field.options.type, value.field, borders,
                                 std::ranges::any_of(borders, analysis::has_border));
  draft_.prologue.push_back(assign(temp, draft_.written_for(own, value.field)));
  return temp;
}

Expr Primal::scalar(const NodeRef& gather, std::size_t place) {
  const int field = step_.field_of(*gather);
  const std::size_t first = step_.program.ordered_with(place).first;
  const std::pair key(Value{field}, step_.epoch_at(field, first));
  if (!fields_.contains(key)) {
    const Field tape = draft_.tape(gather->typed(), -1);
    taped.push_back({tape.node()->field, gather, first});
    fields_.emplace(key, std::pair(tape.at(step()), -1));
  }
  return fields_.at(key).first;
}

Expr Primal::record(const NodeRef& value, std::size_t place, int model, const Borders& borders) {
  const std::size_t tape = draft_.arrays.size();
  const Expr row = draft_.row_of_tape(value->typed(), model);
  taped.push_back({draft_.arrays[tape].field, value, place, model});
  const Field temp = draft_.temp(value->field ? shown_name(*value->field) + "_then" : "operand",
                                 value->typed(), model, borders, true);
  draft_.prologue.push_back(assign(temp, row));
  return temp;
}

}  // namespace stencilc::derivatives
