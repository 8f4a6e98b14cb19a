// The adjoint of an ordered block.
#include <fmt/format.h>

#include "derivatives/transposer.hpp"

namespace stencilc::derivatives {

using ir::NodeRef;
using ir::Op;

bool Transposer::is_written_in_order(std::size_t place, int field) const {
  const auto [first, stop] = step_.program.ordered_with(place);
  for (std::size_t i = first; lines_[place].order && i < stop; ++i) {
    if (footprints_[i].field == field && lines_[i].update == ir::Update::plain) return true;
  }
  return false;
}

std::int64_t Transposer::planes_behind(std::size_t place, const ir::Node& read) const {
  return (lines_[place].order->backward ? 1 : -1) * read.offset[lines_[place].order->axis];
}

NodeRef Transposer::without_crossings(std::size_t place) {
  if (!lines_[place].order) return lines_[place].value;
  NodeRef& known = uncrossed_[place];
  return known ? known : known = ir::Rewriter([&](const NodeRef& node, std::vector<NodeRef> args) {
                           return node->field && step_.active.has(node) &&
                                          is_written_in_order(place, step_.field_of(*node))
                                      ? uncrossed(place, node)
                                      : ir::with_args(node, std::move(args));
                         })(lines_[place].value);
}

NodeRef Transposer::uncrossed(std::size_t place, const NodeRef& read) {
  const int axis = lines_[place].order->axis;
  const int field = step_.field_of(*read);
  const auto [first, stop] = step_.program.ordered_with(place);
  const std::int64_t longer =
      footprints_[place].domain.faces[axis] - step_.program.fields[field].extra_faces()[axis];
  note_mirrors({footprints_[place].field, step_.reach(place), field}, read->offset);
  NodeRef result = read;
  for (const bool high : {false, true}) {
    const BorderMode mode = (high ? step_.borders[field][axis].high : step_.borders[field][axis].low).mode;
    const std::int64_t depth = mode <= BorderMode::constant
                                   ? 0
                                   : depth_of(step_, reading_of(place, field), read->offset, axis, high);
    if (depth > 0 && mode == BorderMode::wrap)
      refuse(read->where, fmt::format("this read of '{}' through its border, in the block that writes it",
                                      shown_name(*read->field)));
    for (std::int64_t layer = 1; layer <= depth; ++layer) {
      const std::int64_t inward = step_.mirrored(field, axis, high, layer);
      ir::Node landed = *read;
      landed.offset[axis] += high ? -layer - inward : layer + inward;
      const std::int64_t behind = planes_behind(place, landed);
      landed.version = step_.version_at(field, read->component,
                                        behind > 0   ? stop
                                        : behind < 0 ? first
                                                     : place);
      // The read's coordinate is that of the layer.
      const std::int64_t last = footprints_[place].domain.faces[axis] - longer - 1;
      const NodeRef coordinate = ir::share({.op = Op::index,
                                            .type = Type::i64,
                                            .axis = axis,
                                            .distance = read->offset[axis] + (high ? -layer - last : layer)});
      const NodeRef end = high ? ir::share({.op = Op::extent, .type = Type::i64, .axis = axis})
                               : ir::make_number({}, Type::i64);
      result = ir::make_op(
          Op::select,
          {ir::make_op(Op::eq, {coordinate, end}, Type::boolean), ir::share(std::move(landed)), result},
          read->type);
    }
  }
  return result;
}

void Transposer::take_ordered(std::size_t first, std::size_t stop) {
  std::vector<Statement> outside = std::exchange(draft.body, {});
  for (std::size_t place = first; place < stop; ++place) {
    if (!step_.active.has(lines_[place].value)) continue;
    where_ = lines_[place].where;
    const analysis::Margin reach = step_.reach(place);
    if (std::max(std::ranges::max(reach.low), std::ranges::max(reach.high)) > 0)
      refuse(where_,
             fmt::format("the temp '{}' of an ordered block, which is read beyond the grid",
                         shown_name(*lines_[place].field)),
             "give it a boundary");
    for (const NodeRef& read : ir::post_order(without_crossings(place))) {
      if (read->field && step_.active.has(read) && is_written_in_order(place, step_.field_of(*read)) &&
          planes_behind(place, *read) > 0)
        expect_behind(place, read);
    }
  }
  for (std::size_t place = stop; place-- > first;) take_statements(place, place + 1);
  for (const auto& [key, temp] : std::exchange(behind_, {})) draft.body.push_back(assign(Field(temp), 0));
  const ir::Order& order = *lines_[first].order;
  if (!draft.body.empty())
    outside.push_back((order.backward ? forward : backward)(order.axis, std::move(draft.body)));
  draft.body = std::move(outside);
}

void Transposer::expect_behind(std::size_t place, const NodeRef& read) {
  const Reading reading = reading_of(place, step_.field_of(*read));
  const std::optional<Borders> borders = tap_borders(step_, reading, read->offset);
  if (!borders)
    refuse(read->where, fmt::format("this read of '{}' through its border, in the block that writes it",
                                    shown_name(*read->field)));
  const Field owed = draft.temp("d_" + shown_name(*read->field) + "_behind", unpacked_type(read->typed()),
                                reading.model, *borders);
  behind_[{place, read}] = owed.node()->field;
  add(adjoints_, step_.seen_by(*read, place),
      gathered(step_, draft, reading, {{1, std::nullopt, owed, read->offset}}));
}

}  // namespace stencilc::derivatives
