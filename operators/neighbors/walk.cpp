#include "neighbors/walk.hpp"

#include <fmt/format.h>

namespace stencilc::operators::neighbors {
namespace {

Field field(const std::string& name, Type type, int rank) {
  return {"pair_" + name, {.type = type, .rank = rank}};
}

// Nothing here needs the NaN rules of min and max.
Expr larger(const Expr& a, const Expr& b) { return select(a > b, a, b); }
Expr smaller(const Expr& a, const Expr& b) { return select(a < b, a, b); }

Expr sum_of_squares(const std::vector<Expr>& values) {
  Expr total = values[0] * values[0];
  for (std::size_t i = 1; i < values.size(); ++i) total = total + values[i] * values[i];
  return total;
}

Expr task() { return index(0); }
Expr lane() { return index(1); }

}  // namespace

Walk::Walk(const Space& space)
    : space_(space),
      sources_(field("sources", space.type, 2)),
      destinations_(field("destinations", space.type, 2)),
      boxes_(field("boxes", space.type, 2)),
      source_order_(field("source_order", Type::i32, 1)),
      destination_order_(field("destination_order", Type::i32, 1)),
      tasks_(field("tasks", Type::i32, 2)),
      group_("pair_group", tasks_.at(task(), 0), {.type = Type::i64}),
      segment_("pair_segment", tasks_.at(task(), 1), {.type = Type::i64}),
      number_("pair_i", destination_order_.at(group_ * space.group + lane()), {.type = Type::i64}),
      length_("pair_hi", destination(space.dimensions + 1)),
      leaf_("pair_leaf"),
      slot_("pair_slot"),
      pair_{number_,
            cast(Type::i64, source_order_.at(leaf_ * kFan + slot_)),
            {},
            0,
            0,
            length_,
            source(space.dimensions + 1, slot_)} {
  for (int level = 0; level <= kSegmentLevel + 1; ++level)
    first_boxes_.emplace_back(fmt::format("pair_first_box{}", level), ParamOptions{.type = Type::i64});
  for (int row = 0; row <= space.dimensions; ++row)
    own_.emplace_back(fmt::format("pair_own{}", row), destination(row));
  for (int axis = 0; axis < space.dimensions; ++axis) {
    periods_.emplace_back(fmt::format("pair_period{}", axis), ParamOptions{.type = space.type});
    pair_.d.push_back(difference(axis, slot_));
  }
  pair_.r2 = sum_of_squares(pair_.d);
  pair_.r = sqrt(pair_.r2);
}

Expr Walk::source(int row, const Expr& k) const { return sources_.at(leaf_, k + row * kFan); }

Expr Walk::destination(int row) const {
  if (space_.group == kFan) return destinations_.at(group_, lane() + row * kFan);
  return destinations_.at(group_ * (space_.group / kFan) + floor_div(lane(), kFan),
                          lane() % kFan + row * kFan);
}

Expr Walk::difference(int axis, const Expr& k) const {
  const Expr d = own_[axis] - source(axis, k);
  if (!space_.wraps(axis)) return d;
  const Expr around = periods_[axis] - abs(d);
  return select(around < abs(d), select(d > 0, -around, around), d);
}

Expr Walk::is_near(const Expr& k) const {
  std::vector<Expr> sizes;
  for (int axis = 0; axis < space_.dimensions; ++axis) {
    const Expr d = own_[axis] - source(axis, k);
    sizes.push_back(space_.wraps(axis) ? smaller(periods_[axis] - abs(d), abs(d)) : d);
  }
  return sum_of_squares(sizes) < larger(own_.back(), source(space_.dimensions, k));
}

/// Rounding keeps the order of numbers, so these bound what `is_near` computes for any particle in the box.
Expr Walk::squared_distance(const Expr& box, bool farthest) const {
  std::vector<Expr> sizes;
  for (int axis = 0; axis < space_.dimensions; ++axis) {
    const Expr below = boxes_.at(box, axis) - own_[axis];
    const Expr above = own_[axis] - boxes_.at(box, space_.dimensions + axis);
    const Expr gap = larger(larger(below, above), 0);
    const Expr far = smaller(below, above);
    sizes.push_back(farthest ? far : space_.wraps(axis) ? smaller(periods_[axis] + far, gap) : gap);
  }
  return sum_of_squares(sizes);
}

/// Visits the boxes of a level that are below `parent`.
Statement Walk::descend(int level, const Expr& parent, const Statements& in_leaf) const {
  const Counter own = level == 0 ? leaf_ : Counter(fmt::format("pair_box{}", level));
  const Expr box = first_boxes_[level] + own;
  const Expr reaches =
      squared_distance(box, false) < larger(own_.back(), boxes_.at(box, 2 * space_.dimensions));
  return for_(own, {parent * kFan, min(parent * kFan + kFan, first_boxes_[level + 1] - first_boxes_[level])},
              {if_(reaches, level == 0 ? in_leaf : Statements{descend(level - 1, own, in_leaf)})});
}

Program Walk::program(const std::string& name, const Statements& body) const {
  Statements all{segment_};
  all.insert(all.end(), own_.begin(), own_.end());
  all.insert(all.end(), body.begin(), body.end());
  Statements lines{declare(source_order_), declare(destination_order_)};
  for (const Param& param : periods_) lines.push_back(declare(param));
  for (const Param& param : first_boxes_) lines.push_back(declare(param));
  const std::vector<Range> ranges{{0, tasks_.extent(0)}, {0, space_.group}};
  lines.push_back(
      each(ranges, {group_, if_(group_ * space_.group + lane() < destination_order_.extent(0), all)}));
  return {lines, name};
}

Program Walk::count() const {
  const Var found("pair_found", 0, {.type = Type::i32});
  Expr more = found;
  for (int k = 0; k < kFan; ++k) more = more + cast(Type::i32, is_near(k));
  // This makes it quick to count lists that are too long to keep.
  constexpr std::int64_t kSegment = kFan * kFan * kFan * kFan;
  const Expr all_near = squared_distance(first_boxes_[kSegmentLevel] + segment_, true) < own_.back();
  return program("neighbors_count",
                 {found,
                  if_(all_near, {assign(found, min(source_order_.extent(0) - segment_ * kSegment, kSegment))},
                      {descend(kSegmentLevel - 1, segment_, {assign(found, more)})}),
                  assign(field("counts", Type::i32, 2), found)});
}

Program Walk::fill() const {
  const Field indices = field("indices", Type::i32, 1);
  const Var next("pair_next", field("offsets", Type::i64, 1).at(pair_.i) + field("starts", Type::i32, 2));
  Statements in_leaf;
  for (int k = 0; k < kFan; ++k) {
    in_leaf.push_back(if_(
        is_near(k), {assign(indices.at(next), source_order_.at(leaf_ * kFan + k)), assign(next, next + 1)}));
  }
  return program("neighbors_fill", {if_(field("counts", Type::i32, 2) > 0,
                                        {number_, next, descend(kSegmentLevel - 1, segment_, in_leaf)})});
}

Program Walk::sum(const std::vector<Expr>& terms) const {
  const Field sums = field("sums", space_.type, 3);
  const Var totals("pair_totals", 0, {.type = space_.type, .size = std::ssize(terms)});
  Statements adds;
  Statements stores;
  for (int term = 0; term < std::ssize(terms); ++term) {
    // The block's cells are pieces of work, which mean nothing to the caller.
    if (terms[term].uses_cell()) {
      throw ProgramError(
          "a term belongs to a pair of particles and has no cell, so it takes no index, extent or random "
          "draw, "
          "and reads fields as f.at(pair.i) and f.at(pair.j)");
    }
    adds.push_back(assign(totals.at(term), totals.at(term) + cast(space_.type, terms[term])));
    stores.push_back(assign(sums.at(term, task(), lane()), totals.at(term)));
  }
  const Statement in_leaf =
      for_(slot_, {0, min(source_order_.extent(0) - leaf_ * kFan, kFan)}, {if_(is_near(slot_), adds)});
  stores.insert(stores.begin(), {number_, length_, totals, descend(kSegmentLevel - 1, segment_, {in_leaf})});
  try {
    return program("neighbors_sum", stores);
  } catch (const ProgramError& error) {
    throw ProgramError(fmt::format(
        "a term reads fields as f.at(pair.i) and f.at(pair.j), with the pair of its own search: {}",
        error.what()));
  }
}

}  // namespace stencilc::operators::neighbors
