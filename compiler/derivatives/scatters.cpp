#include "derivatives/scatters.hpp"

#include "derivatives/masks.hpp"

namespace stencilc::derivatives {
namespace {

/// Each limb has so many bits of an amount, which leaves room for the sum of 2^33.
constexpr double kLimb = 0x1p30;

/// Some cells of a statement, as those of its target that lie `shift` before them.
struct Piece {
  std::optional<Expr> where;
  Dims shift;

  [[nodiscard]] Expr of(const Expr& value) const {
    return shift == Dims::filled(shift.size(), 0) ? value : value[shift];
  }
};

std::vector<Piece> pieces_of(const ForwardStep& step, int model, const analysis::Margin& reach) {
  std::vector<Piece> pieces{{std::nullopt, Dims::filled(reach.low.size(), 0)}};
  for (int axis = 0; axis < reach.low.size(); ++axis) {
    for (const Piece& known : std::vector(pieces)) {
      for (std::int64_t shift = std::min<std::int64_t>(-reach.low[axis], 0);
           shift <= std::max<std::int64_t>(reach.high[axis], 0); ++shift) {
        if (shift == 0) continue;
        pieces.push_back(
            {both(known.where, index(axis) == (shift < 0 ? Expr(0) : last_entry(step, model, axis))),
             known.shift});
        pieces.back().shift[axis] = shift;
      }
    }
  }
  return pieces;
}

/// Where a coordinate beyond an end lands, as `border_position` has it.
Expr through_border(BorderMode mode, const Expr& i, const Expr& size) {
  if (mode == BorderMode::wrap) return i % size;
  if (mode != BorderMode::symmetric && mode != BorderMode::reflect) return max(min(i, size - 1), 0);
  const Expr period = mode == BorderMode::symmetric ? 2 * size : max(2 * size - 2, 1);
  return select(i % period < size, i % period, period - i % period - (mode == BorderMode::symmetric ? 1 : 0));
}

/// Moves indices into an array. The result says whether the read finds an element there, and no constant.
Expr land(const ForwardStep& step, int field, const Field& array, std::vector<Expr>& indices) {
  Expr found = Expr(0) == 0;
  for (int axis = 0; axis < std::ssize(indices); ++axis) {
    const Sides<Border>& sides = step.borders[field][axis];
    const Expr i = indices[axis] - array.origin(axis);
    const Expr size = array.extent(axis);
    if (sides.low.mode <= BorderMode::constant) found = found && i >= 0;
    if (sides.high.mode <= BorderMode::constant) found = found && i < size;
    if (std::max(sides.low.mode, sides.high.mode) <= BorderMode::constant) continue;
    indices[axis] = array.origin(axis) + select(i < 0, through_border(sides.low.mode, i, size),
                                                through_border(sides.high.mode, i, size));
  }
  return found;
}

}  // namespace

Expr total_of(const ForwardStep& step, Draft& draft, const Expr& value, int model,
              const analysis::Margin& reach) {
  Expr all = 0;
  for (const Piece& piece : pieces_of(step, model, reach))
    all = plus(all, only_where(piece.where, piece.of(value)));
  return draft.reduce(Fold::sum, all, step.adjoint_type(model), model);
}

void add_at(const ForwardStep& step, Draft& draft, const Expr& target, int field,
            const std::vector<Expr>& indices, const Expr& amount) {
  std::vector<Expr> element = indices;
  const Expr found = land(step, field, Field(target.node()->field), element);
  draft.body.push_back(each(std::vector<Range>{{0, 1}},
                            {if_(found, {assign(target.at(element), target.at(element) + amount)})}));
}

void scatter(const ForwardStep& step, Draft& draft, const Expr& target, const Reading& reading,
             const std::vector<Expr>& indices, const Expr& amounts) {
  const Field array(target.node()->field);
  const int model = reading.model;
  for (const Piece& piece : pieces_of(step, model, reading.reach)) {
    const Field amount = draft.temp("amount", Type::f64, model, {}, true);
    draft.assign(amount, only_where(piece.where, piece.of(amounts)), model);
    std::vector<Expr> element;
    for (const Expr& coordinate : indices) {
      const Field own = draft.temp("place", Type::i64, model, {}, true);
      draft.assign(own, piece.of(coordinate), model);
      element.push_back(own);
    }
    const Expr largest = draft.reduce(Fold::max, abs(amount), Type::f64, model);
    const Expr found = land(step, reading.field, array, element);
    const Var rest("rest", amount / largest);
    std::vector<Statement> adds{rest};
    Expr total = 0;
    Expr unit = 1;
    for (int limb = array.options().type == Type::f32 ? 2 : 3; limb > 0; --limb) {
      const Field sums = draft.temp("sums", Type::i64, reading.field, {}, true);
      draft.assign(sums, 0, reading.field);
      adds.insert(adds.end(),
                  {assign(rest, rest * kLimb), atomic(Atomic::add, sums.at(element), {cast(Type::i64, rest)}),
                   assign(rest, rest - trunc(rest))});
      unit = unit / kLimb;
      total = plus(total, cast(Type::f64, sums) * unit);
    }
    draft.body.push_back(each(amount, {if_(amount != 0 && found, std::move(adds))}));
    std::vector<Expr> cell;
    for (int axis = 0; axis < array.options().rank; ++axis) cell.push_back(index(axis));
    // The largest of no cells is -inf.
    draft.body.push_back(each(array, {assign(target.at(cell), target.at(cell) + total * max(largest, 0))}));
  }
}

}  // namespace stencilc::derivatives
