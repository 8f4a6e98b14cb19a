#include "derivatives/transposer.hpp"

#include <fmt/format.h>

#include <ranges>

#include "derivatives/rules.hpp"
#include "derivatives/strips.hpp"
#include "passes/canonical.hpp"

namespace stencilc::derivatives {

using analysis::Footprint;
using ir::NodeRef;
using ir::Op;

void Transposer::run() {
  check_recordings();
  for (int field = 0; options_.once && field < std::ssize(step_.program.fields); ++field) {
    if (step_.active.has(step_.decl(field)) && !step_.regions.written(field)) begin_at_zero(field);
  }
  for_each_written([&](const Value& last) {
    adjoints_.emplace(last, part_of(draft.adjoint(last.field), last.component));
  });
  for (const ir::ProgramField& field : step_.program.fields) {
    if (const std::optional<Param> own = state_for(*field.decl)) scalars_.emplace(field.decl->name, *own);
  }
  for (std::size_t stop = lines_.size(), first = 0; stop > 0; stop = first) {
    first = first_with(stop - 1);
    where_ = lines_[stop - 1].where;
    lines_[first].order      ? take_ordered(first, stop)
    : lines_[stop - 1].block ? take_block(stop - 1)
                             : take_statements(first, stop);
    for (const std::function<void()>& work : std::exchange(deferred_, {})) work();
  }
  commit();
  if (!options_.grids) refuse_short_axes();
}

bool Transposer::takes_next(int field) const {
  return std::ranges::any_of(lines_, [&](const ir::Assignment& line) {
    return line.update == ir::Update::next && line.field->name == step_.decl(field).name;
  });
}

void Transposer::for_each_written(const std::function<void(const Value&)>& visit) const {
  for (int field = 0; field < std::ssize(step_.program.fields); ++field) {
    const ir::FieldDecl& decl = step_.decl(field);
    if (decl.options.temp || !step_.active.has(decl) || !step_.regions.written(field) ||
        step_.is_series(field))
      continue;
    for (std::int64_t flat = 0; flat < decl.options.components.product(); ++flat) {
      const Dims component = unravel(flat, decl.options.components);
      visit({field, component, takes_next(field) ? -1 : step_.version_at(field, component, lines_.size())});
    }
  }
}

void Transposer::begin_at_zero(int field) {
  const Dims& components = step_.decl(field).options.components;
  for (std::int64_t flat = 0; flat < components.product(); ++flat)
    adjoints_.emplace(Value{field, unravel(flat, components)}, 0);
}

std::optional<Param> Transposer::state_for(const ir::FieldDecl& field) {
  if (!field.is_result || !step_.active.has(field) || (field.name.starts_with('\'') && !field.state))
    return std::nullopt;
  return draft.scalar(field.state ? field.state->name : field.name.substr(0, field.name.find('.')),
                      field.name.ends_with(passes::kPartSuffixes[1]) ? 1 : 0);
}

std::size_t Transposer::first_with(std::size_t last) const {
  if (lines_[last].points || lines_[last].snapshot) return last - 1;
  if (lines_[last].order || lines_[last].block) return step_.program.ordered_with(last).first;
  const auto joins = [&](std::size_t i) {
    const Footprint& own = footprints_[i];
    const auto needs_it = [&](const Footprint& later) {
      return later.touches_field(own.field) ||
             (later.field == own.field && later.component == own.component) ||
             std::ranges::any_of(later.reads, [&](const analysis::Read& read) {
               return read.field == own.field && read.component == own.component &&
                      read.version > own.version;
             });
    };
    return !own.block && !own.ordered && own.domain == footprints_[last].domain &&
           step_.reach(i) == step_.reach(last) &&
           step_.regions.group[own.field] == step_.regions.group[footprints_[last].field] &&
           step_.adjoint_type(own.field) == step_.adjoint_type(footprints_[last].field) &&
           ir::is_strip(*lines_[i].field) == ir::is_strip(*lines_[last].field) && !lines_[i].field->fold &&
           !lines_[last].field->fold && std::none_of(&footprints_[i] + 1, &footprints_[last] + 1, needs_it);
  };
  std::size_t first = last;
  while (first > 0 && joins(first - 1)) --first;
  return first;
}

Expr Transposer::stored(const Expr& value, int model, const Borders& borders, bool for_strips) {
  const bool strip = ir::is_strip(step_.decl(model));
  const ir::Node& node = *value.node();
  if (node.field && node.offset == Dims::filled(node.offset.size(), 0) &&
      node.field->options.within == step_.decl(model).options.within &&
      (borders.empty() || have_same_modes(draft.borders_of(node.field->name), borders)) &&
      !ir::is_profile(*node.field) &&
      std::ranges::all_of(draft.borders_of(node.field->name),
                          [](const Sides<Border>& sides) {
                            return sides.low.value.number() == 0 && sides.high.value.number() == 0;
                          }) &&
      node.field->options.faces == step_.program.fields[model].face_axes())
    return value;
  std::vector<BorderMode> modes;
  for (const Sides<Border>& sides : borders) modes.push_back(sides.low.mode);
  const auto [known, fresh] = stored_.try_emplace({value.node(), model, modes}, value);
  if (!fresh) return known->second;
  const Type type = step_.adjoint_type(model);
  for (int axis = 0; strip && axis < std::ssize(borders); ++axis) {
    if (!analysis::wraps(borders[axis]) || step_.decl(model).options.within[axis] == Slice{}) continue;
    // A strip cannot wrap along an axis that it does not span.
    const Field whole = draft.temp("d_" + shown_name(step_.decl(model)), type, model, borders, true);
    draft.assign(whole, stored(value, model, {}), model);
    return known->second = whole;
  }
  const Field own = strip || for_strips
                        ? draft.work(type, model, borders, true)
                        : draft.temp("d_" + shown_name(step_.decl(model)), type, model, borders);
  draft.assign(own, value, model);
  return known->second = own;
}

Term Transposer::seed_of(std::size_t place) {
  const ir::Assignment& line = lines_[place];
  const Footprint& own = footprints_[place];
  const bool is_next = line.update == ir::Update::next;
  Expr after = line.field->fold
                   ? take(scalars_, line.field->result->name)
                   : take(adjoints_, Value{own.field, line.component, is_next ? -1 : own.version + 1});
  if (after.number() == 0) return {};
  const std::optional<Expr> mask = mask_of(step_, draft, place);
  if (line.field->fold) return reduction_seed(place, after, mask);
  // A strip's adjoint is not stored, since that would need an array, and its readers share one loop anyway.
  if (!ir::is_strip(*line.field) || line.order) after = stored(after, own.field, {});
  std::optional<Expr> covered = mask;
  Term seed{.guard = mask, .value = after};
  if (own.push) {
    const Reading landing{own.field, analysis::Margin::none(line.offset.size()), own.field};
    const Borders borders = tap_borders(step_, landing, line.offset).value();
    seed.value = stored(after, own.field, borders)[line.offset];
    covered = std::nullopt;
    const auto stops = [&](int axis) { return line.offset[axis] != 0 && !analysis::wraps(borders[axis]); };
    if (mask || std::ranges::any_of(std::views::iota(0, line.offset.size()), stops))
      covered =
          stored(only_where(mask, 1), own.field, borders)[sum_of(landing.reach.low, line.offset, -1)] != 0;
  }
  if (covered)
    add(adjoints_, Value{own.field, line.component, is_next ? -1 : own.version}, select(*covered, 0, after));
  return guarded(seed, place);
}

Term Transposer::guarded(Term seed, std::size_t place) const {
  const auto may_be_infinite = [&](const NodeRef& node) {
    const auto varies = [](const NodeRef& part) { return part->field || part->array; };
    return is_singular(node->op) &&
           (node->op != Op::div || std::ranges::any_of(ir::post_order(node->args[1]), varies));
  };
  if (lines_[place].field->options.temp ||
      std::ranges::any_of(ir::post_order(lines_[place].value), may_be_infinite))
    seed.unless_zero = seed.value != 0;
  return seed;
}

Term Transposer::reduction_seed(std::size_t place, const Expr& total, const std::optional<Expr>& mask) {
  const ir::Assignment& line = lines_[place];
  const int model = footprints_[place].field;
  const Type type = line.field->options.type;
  const Fold fold = *line.field->fold;
  Expr share = 1;
  if (fold != Fold::sum) {
    const double neutral =
        fold == Fold::product ? 1 : (fold == Fold::min ? 1 : -1) * std::numeric_limits<double>::infinity();
    const Field cells = draft.temp("cells", type, model, {}, true);
    const Expr value = primal.of(line.value, place);
    draft.assign(cells, mask ? select(*mask, value, neutral) : value, model);
    share = share_in(fold, cells,
                     [&](Fold own, const Expr& each) { return draft.reduce(own, each, Type::f64, model); });
  }
  const Field seed = draft.temp("d_" + shown_name(*line.field), type, model, {}, true);
  draft.assign(seed, share * total, model);
  return guarded({.guard = mask, .value = seed}, place);
}

void Transposer::take_statements(std::size_t first, std::size_t stop) {
  Roots roots;
  for (std::size_t place = stop; place-- > first;) {
    if (!step_.active.has(*lines_[place].field)) continue;
    if (const Term seed = seed_of(place); seed.value.number() != 0)
      roots.emplace_back(without_crossings(place), seed);
  }
  spread(first, pull_back(step_, primal, first, roots));
}

Reading Transposer::reading_of(std::size_t place, int field) const {
  return {footprints_[place].field, step_.reach(place), field,
          is_written_in_order(place, field) ? footprints_[place].domain.axis : -1,
          footprints_[place].ordered};
}

void Transposer::spread(std::size_t place, Leaves leaves) {
  const int model = footprints_[place].field;
  // Reads of strips at an offset go first. They need their values in an array, which the other reads can then
  // use too.
  std::ranges::stable_partition(leaves, [](const auto& leaf) {
    const ir::Node& read = *leaf.first;
    return read.field && ir::is_strip(*read.field) && read.offset != Dims::filled(read.offset.size(), 0);
  });
  in_arrays_.clear();
  std::map<Value, std::vector<Tap>> taps;
  for (const auto& [leaf, terms] : leaves) {
    Expr whole = 0;
    for (const Term& term : terms) whole = plus(whole, term.whole());
    if (leaf->field && behind_.contains({place, leaf})) {
      draft.assign(Field(behind_.extract({place, leaf}).mapped()), whole, model);
    } else if (!leaf->field || !add_taps(place, *leaf, terms, taps[step_.seen_by(*leaf, place)])) {
      if (ir::is_strip(step_.decl(model))) whole = stored(whole, model, {});
      deferred_.emplace_back([this, place, node = leaf, whole] { spread_irregular(place, *node, whole); });
    }
  }
  for (const auto& [value, own] : taps)
    add(adjoints_, value, gathered(step_, draft, reading_of(place, value.field), own));
}

void Transposer::note_mirrors(const Reading& reading, const Dims& offset) {
  for (int axis = 0; axis < offset.size(); ++axis) {
    const std::int64_t depth = mirror_depth(step_, reading, offset, axis);
    if (depth > 0) mirrors_[{reading.field, axis}] = std::max(mirrors_[{reading.field, axis}], depth);
    deepest_mirror = std::max(deepest_mirror, depth);
  }
}

void Transposer::refuse_short_axes() {
  for (const auto& [side, depth] : mirrors_) {
    Region plane{std::vector<Slice>(step_.decl(side.first).options.rank)};
    plane.slices[side.second] = Slice::at(depth);
    draft.body.push_back(
        over(plane, {assign(draft.temp("needs_a_longer_axis", Type::u8, side.first, {}, true), 0)}));
  }
}

bool Transposer::add_taps(std::size_t place, const ir::Node& read, const std::vector<Term>& terms,
                          std::vector<Tap>& taps) {
  const Reading reading = reading_of(place, step_.field_of(read));
  const std::optional<Borders> borders = tap_borders(step_, reading, read.offset);
  note_mirrors(reading, read.offset);
  if (!borders) {
    if (reading.clear_axis >= 0)
      refuse(read.where, fmt::format("this read of '{}' through its border, in the block that writes it",
                                     shown_name(*read.field)));
    return false;
  }
  // At the cell itself it needs no temp, unless the statement has other entries than the field.
  bool in_place =
      !ir::is_strip(step_.decl(reading.model)) ||
      (!lines_[place].order && step_.decl(reading.model).options.within == read.field->options.within);
  for (int axis = 0; axis < read.offset.size(); ++axis) {
    in_place =
        in_place && read.offset[axis] == 0 &&
        std::max(reading.reach.low[axis], reading.reach.high[axis]) <= 0 &&
        !step_.overhangs(reading.field, axis) &&
        footprints_[place].domain.faces[axis] == step_.program.fields[reading.field].extra_faces()[axis];
  }
  for (const Term& term : terms) {
    if (in_place) {
      ir::Rewriter from_arrays(ir::with_args, [&](const NodeRef& node) {
        return in_arrays_.contains(node) ? in_arrays_.at(node) : nullptr;
      });
      add(adjoints_, step_.seen_by(read, place), Expr(from_arrays(term.whole().node())));
      continue;
    }
    const auto guarded_value =
        guarded_
            .try_emplace({term.value.node(), term.guard ? term.guard->node() : nullptr},
                         only_where(term.guard, term.value))
            .first;
    const Expr& value = guarded_value->second;
    const std::optional<Expr> cheap = without_temp(step_, reading, read.offset, value);
    const bool for_strips = ir::is_strip(*read.field) && !ir::is_strip(step_.decl(reading.model)) &&
                            !step_.decl(reading.model).options.temp && !lines_[place].order;
    const Expr cells = cheap ? *cheap : stored(value, reading.model, *borders, for_strips);
    const auto is_guard = [&](const auto& interior) { return interior.second.node() == term.guard->node(); };
    if (for_strips && !cheap && (!term.guard || std::ranges::any_of(draft.interiors, is_guard)))
      in_arrays_.emplace(term.value.node(), cells.node());
    taps.push_back({term.weight, term.near, cells, read.offset});
  }
  return true;
}

void Transposer::commit() {
  for (const auto& [value, amount] : adjoints_) {
    if (step_.regions.written(value.field) || (amount.number() == 0 && !options_.once)) continue;
    const Expr sum = part_of(draft.adjoint(value.field), value.component);
    draft.body.push_back(assign(sum, plus(options_.once ? 0 : sum, draft.written_for(amount, value.field))));
  }
  for (const Adjoint::Array& array : draft.arrays) {
    if (const Expr amount = take(per_cell_, array.field->name); amount.number() != 0)
      draft.body.push_back(assign(Field(array.field), Field(array.field) + amount));
  }
  for_each_written([&](const Value& last) {
    const Expr own = part_of(draft.adjoint(last.field), last.component);
    const Expr before = plus(take(adjoints_, Value{last.field, last.component, -1}),
                             take(adjoints_, Value{last.field, last.component, 0}));
    if (!options_.once) draft.body.push_back(next(own, draft.written_for(before, last.field)));
  });
  draft.body.insert(draft.body.end(), injections_.begin(), injections_.end());
  for (const ir::ProgramField& field : step_.program.fields) {
    if (const std::optional<Param> own = state_for(*field.decl))
      draft.body.push_back(next(*own, take(scalars_, field.decl->name)));
  }
  for (const auto& [element, amount] : parameters_) {
    const Param own = draft.scalar(element.first, element.second);
    draft.body.push_back(next(own, own + amount));
  }
}

}  // namespace stencilc::derivatives
