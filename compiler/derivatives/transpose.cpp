// Reverse mode. It goes through a step's statements from the last, and keeps the adjoint of each value as an
// expression:
//
//   next u = 2 * u - old + m * laplacian(u)        h = m * d_u;  d_m += d_u * laplacian(u_then)
//   next old = u                              =>   next d_u = 2 * d_u + d_old + laplacian(h);  next d_old =
//   -d_u
#include <fmt/format.h>

#include <ranges>

#include "derivatives/masks.hpp"
#include "derivatives/rules.hpp"
#include "derivatives/scatters.hpp"
#include "derivatives/strips.hpp"
#include "passes/canonical.hpp"

namespace stencilc::derivatives {
namespace {

using analysis::Footprint;
using ir::NodeRef;
using ir::Op;
using Roots = std::vector<std::pair<NodeRef, Term>>;

Expr part_of(const Field& field, const Dims& component) {
  return component.empty() ? Expr(field) : field.component(component);
}

bool have_same_modes(const Borders& a, const Borders& b) {
  return std::ranges::equal(a, b, [](const Sides<Border>& x, const Sides<Border>& y) {
    return x.low.mode == y.low.mode && x.high.mode == y.high.mode;
  });
}

class Transposer {
 public:
  Transposer(const ForwardStep& step, bool operands, const AdjointOptions& options)
      : draft(step),
        primal(step, draft, operands),
        step_(step),
        lines_(step.program.assignments),
        footprints_(step.regions.footprints),
        options_(options) {
    draft.stepwise = options.stepwise;
  }

  void run() {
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

  Draft draft;
  Primal primal;
  std::int64_t deepest_mirror = 0;

 private:
  [[nodiscard]] bool takes_next(int field) const {
    return std::ranges::any_of(lines_, [&](const ir::Assignment& line) {
      return line.update == ir::Update::next && line.field->name == step_.decl(field).name;
    });
  }

  /// Calls `visit` with the last value of each component of the active fields that last from step to step.
  void for_each_written(const std::function<void(const Value&)>& visit) const {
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

  void begin_at_zero(int field) {
    const Dims& components = step_.decl(field).options.components;
    for (std::int64_t flat = 0; flat < components.product(); ++flat)
      adjoints_.emplace(Value{field, unravel(flat, components)}, 0);
  }

  /// For an active state or reduction.
  std::optional<Param> state_for(const ir::FieldDecl& field) {
    if (!field.is_result || !step_.active.has(field) || (field.name.starts_with('\'') && !field.state))
      return std::nullopt;
    return draft.scalar(field.state ? field.state->name : field.name.substr(0, field.name.find('.')),
                        field.name.ends_with(passes::kPartSuffixes[1]) ? 1 : 0);
  }

  template <class Key>
  static Expr take(std::map<Key, Expr>& sums, const Key& key) {
    const auto entry = sums.extract(key);
    return entry ? entry.mapped() : Expr(0);
  }

  template <class Key>
  static void add(std::map<Key, Expr>& sums, const Key& key, const Expr& more) {
    sums.emplace(key, plus(take(sums, key), more));
  }

  /// Statements on the same cells go together unless one needs another, so that they share what their values
  /// share.
  [[nodiscard]] std::size_t first_with(std::size_t last) const {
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
             lines_[i].field->options.type == lines_[last].field->options.type &&
             ir::is_strip(*lines_[i].field) == ir::is_strip(*lines_[last].field) && !lines_[i].field->fold &&
             !lines_[last].field->fold && std::none_of(&footprints_[i] + 1, &footprints_[last] + 1, needs_it);
    };
    std::size_t first = last;
    while (first > 0 && joins(first - 1)) --first;
    return first;
  }

  /// A field with an expression's values on the entries of `model`, and these borders. On a strip it is a
  /// strip.
  Expr stored(const Expr& value, int model, const Borders& borders) {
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
    const Type type = step_.decl(model).options.type;
    for (int axis = 0; strip && axis < std::ssize(borders); ++axis) {
      if (!analysis::wraps(borders[axis]) || step_.decl(model).options.within[axis] == Slice{}) continue;
      // A strip cannot wrap along an axis that it does not span.
      const Field whole = draft.temp("d_" + shown_name(step_.decl(model)), type, model, borders, true);
      draft.assign(whole, stored(value, model, {}), model);
      return known->second = whole;
    }
    const Field own = strip ? draft.work(type, model, borders, true)
                            : draft.temp("d_" + shown_name(step_.decl(model)), type, model, borders);
    draft.assign(own, value, model);
    return known->second = own;
  }

  /// What a statement's values count for. What it has not overwritten goes on to the version before.
  Term seed_of(std::size_t place) {
    const ir::Assignment& line = lines_[place];
    const Footprint& own = footprints_[place];
    const bool is_next = line.update == ir::Update::next;
    Expr after = line.field->fold
                     ? take(scalars_, line.field->result->name)
                     : take(adjoints_, Value{own.field, line.component, is_next ? -1 : own.version + 1});
    if (after.number() == 0) return {};
    const std::optional<Expr> mask = mask_of(step_, draft, place);
    if (line.field->fold) return reduction_seed(place, after, mask);
    // A strip's would need an array, and those who read it share one loop anyway.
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
      add(adjoints_, Value{own.field, line.component, is_next ? -1 : own.version},
          select(*covered, 0, after));
    return guarded(seed, place);
  }

  /// A temp may hold NaN where nothing uses it, and a slope may be infinite where the adjoint is 0.
  Term guarded(Term seed, std::size_t place) const {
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

  Term reduction_seed(std::size_t place, const Expr& total, const std::optional<Expr>& mask) {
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

  void take_statements(std::size_t first, std::size_t stop) {
    Roots roots;
    for (std::size_t place = stop; place-- > first;) {
      if (!step_.active.has(*lines_[place].field)) continue;
      if (const Term seed = seed_of(place); seed.value.number() != 0)
        roots.emplace_back(without_crossings(place), seed);
    }
    spread(first, pull_back(step_, primal, first, roots));
  }

  [[nodiscard]] Reading reading_of(std::size_t place, int field) const {
    return {footprints_[place].field, step_.reach(place), field,
            is_written_in_order(place, field) ? footprints_[place].domain.axis : -1};
  }

  /// Gives the adjoints of a statement's reads to the values that they read.
  void spread(std::size_t place, const Leaves& leaves) {
    const int model = footprints_[place].field;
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

  void note_mirrors(const Reading& reading, const Dims& offset) {
    for (int axis = 0; axis < offset.size(); ++axis) {
      const std::int64_t depth = mirror_depth(step_, reading, offset, axis);
      if (depth > 0) mirrors_[{reading.field, axis}] = std::max(mirrors_[{reading.field, axis}], depth);
      deepest_mirror = std::max(deepest_mirror, depth);
    }
  }

  /// Each of these statements names a plane that an axis has only if it is longer than its reads reach.
  void refuse_short_axes() {
    for (const auto& [side, depth] : mirrors_) {
      Region plane{std::vector<Slice>(step_.decl(side.first).options.rank)};
      plane.slices[side.second] = Slice::at(depth);
      draft.body.push_back(
          over(plane, {assign(draft.temp("needs_a_longer_axis", Type::u8, side.first, {}, true), 0)}));
    }
  }

  /// False if the read cannot be undone by reads at offsets.
  bool add_taps(std::size_t place, const ir::Node& read, const std::vector<Term>& terms,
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
        add(adjoints_, step_.seen_by(read, place), term.whole());
        continue;
      }
      const auto guarded_value =
          guarded_
              .try_emplace({term.value.node(), term.guard ? term.guard->node() : nullptr},
                           only_where(term.guard, term.value))
              .first;
      const Expr& value = guarded_value->second;
      const std::optional<Expr> cheap = without_temp(step_, reading, read.offset, value);
      taps.push_back(
          {term.weight, term.near, cheap ? *cheap : stored(value, reading.model, *borders), read.offset});
    }
    return true;
  }

  /// `amount` is for each of the statement's cells, or for a block of one cell just a number.
  void spread_irregular(std::size_t place, const ir::Node& leaf, const Expr& amount) {
    const auto total = [&] {
      return lines_[place].block
                 ? amount
                 : total_of(step_, draft, amount, footprints_[place].field, step_.reach(place));
    };
    if (leaf.param)
      return add(parameters_, std::pair(leaf.param->name, ravel(leaf.component, leaf.param->options.shape)),
                 total());
    if (leaf.array && leaf.array->is_result) return add(scalars_, leaf.array->name, total());
    const Value value = step_.seen_by(leaf, place);
    if (is_own_entry(place, leaf))
      return add(per_cell_, draft.per_cell(value, footprints_[place].field).node()->field->name, amount);
    std::vector<Expr> indices = leaf.field ? std::vector<Expr>() : primal.indices_of(leaf, place);
    for (int axis = 0; leaf.field && axis < leaf.offset.size(); ++axis)
      indices.push_back(index(axis) + leaf.offset[axis]);
    const Expr target = collector(value);
    if (std::ranges::all_of(indices, is_uniform))
      return add_at(step_, draft, target, value.field, indices, total());
    scatter(step_, draft, target, reading_of(place, value.field), indices, amount);
  }

  /// Whether it reads a profile that never changes, at the statement's own cell.
  [[nodiscard]] bool is_own_entry(std::size_t place, const ir::Node& leaf) const {
    if (!leaf.reads_profile() || lines_[place].block || step_.regions.written(step_.field_of(leaf)))
      return false;
    const analysis::Margin reach = step_.reach(place);
    const int model = footprints_[place].field;
    return leaf.array->options.faces.empty() && step_.program.fields[model].face_axes().empty() &&
           step_.program.fields[analysis::grid_field(step_.program, step_.regions, model)]
               .face_axes()
               .empty() &&
           std::max(std::ranges::max(reach.low), std::ranges::max(reach.high)) <= 0 &&
           std::ranges::all_of(std::span(leaf.args).first(leaf.array->options.rank),
                               [](const NodeRef& coordinate) { return coordinate->distance == 0; });
  }

  /// An array that blocks may add a value's adjoint to.
  Expr collector(const Value& value) {
    const ir::FieldDecl& field = step_.decl(value.field);
    if (!step_.regions.written(value.field)) return part_of(draft.adjoint(value.field), value.component);
    if (step_.is_series(value.field) || ir::is_profile(field))
      refuse(where_, fmt::format("a read of '{}', which the program also writes", field.name));
    const Field sums = ir::is_strip(field)
                           ? draft.work(field.options.type, value.field, {}, true)
                           : draft.temp("d_" + shown_name(field), field.options.type, value.field, {}, true);
    draft.assign(sums, 0, value.field);
    add(adjoints_, value, sums);
    return sums;
  }

  void take_block(std::size_t place) {
    const ir::Assignment& line = lines_[place];
    const std::vector<analysis::Touch>& touches = footprints_[place].touches;
    const auto written = std::ranges::find_if(touches, [&](const analysis::Touch& touch) {
      return touch.written() && step_.active.has(step_.decl(touch.field));
    });
    if (line.block->finishes || written == touches.end()) return;
    if (line.block->sets_states) return take_states(place);
    if (line.snapshot)
      return take_snapshot(place - 1, *line.snapshot, line.block->actions[0].body[0].target->component);
    if (line.points)
      return take_points(place - 1, *line.points, line.block->actions.back().target->component);
    bool loops = false;
    ir::visit(line.block->actions, [&](const ir::Action& action, int) {
      loops = loops || action.kind == ir::Action::Kind::repeat;
    });
    refuse(line.where,
           fmt::format("{}, which gives '{}' its values",
                       loops ? "this block with a 'while'" : "a scan or a store in an 'each' block",
                       shown_name(step_.decl(written->field))),
           "write it with plain statements, or 'forward' and 'backward'; forward mode does take it");
  }

  void take_states(std::size_t place) {
    std::map<const ir::LocalDecl*, NodeRef> locals;
    Roots roots;
    for (const ir::Action& action : lines_[place].block->actions) {
      const NodeRef value = ir::Rewriter([&](const NodeRef& node, std::vector<NodeRef> args) {
        return node->local ? locals.at(node->local.get()) : ir::with_args(node, std::move(args));
      })(action.values[0]);
      if (action.target->local) locals[action.target->local.get()] = value;
      const Expr seed = action.target->local ? Expr(0) : take(scalars_, action.target->array->name);
      if (seed.number() != 0) roots.emplace_back(value, Term{.guard = seed != 0, .value = seed});
    }
    for (const auto& [leaf, terms] : pull_back(step_, primal, place, roots)) {
      for (const Term& term : terms) spread_irregular(place, *leaf, term.whole());
    }
  }

  void take_snapshot(std::size_t marker, const ir::Snapshot& snapshot, const Dims& component) {
    std::vector<Expr> cell{snapshot.every == 1 ? step() : floor_div(step(), snapshot.every)};
    for (int axis = 0; axis < snapshot.grid->options.rank; ++axis) cell.push_back(index(axis));
    Expr row = part_of(draft.adjoint(step_.program.field_index(snapshot.movie->name)), component).at(cell);
    if (snapshot.every > 1) row = select(step() % snapshot.every == 0, row, 0);
    const int model = footprints_[marker].field;
    const Field seed =
        draft.temp("d_" + snapshot.movie->name, step_.decl(model).options.type, model, {}, true);
    draft.assign(seed, row, model);
    spread(marker, pull_back(step_, primal, marker,
                             {{lines_[marker].value,
                               guarded({.guard = mask_of(step_, draft, marker), .value = seed}, marker)}}));
  }

  /// An injection and a recording are each other's transpose.
  void take_points(std::size_t marker, const ir::Points& points, const Dims& component) {
    using Role = Adjoint::Array::Role;
    const int positions = step_.program.field_index(points.positions->name);
    const int series = step_.program.field_index(points.series->name);
    if (step_.regions.written(positions) || (points.injects && step_.regions.written(series)))
      refuse(where_, fmt::format("points whose '{}' the program changes",
                                 step_.decl(step_.regions.written(positions) ? positions : series).name));
    const int model = footprints_[marker].field;
    Borders borders;
    for (const std::int64_t wraps : points.wraps)
      borders.emplace_back(wraps != 0 ? Border(BorderMode::wrap) : Border::constant(0));
    Expr seed = 1;
    if (points.injects) {
      const int target = step_.program.field_index(points.grid->name);
      const Value value{target, component,
                        lines_[marker + 1].block->late ? -1 : step_.version_at(target, component, marker)};
      seed = take(adjoints_, value);
      if (seed.number() == 0) return;
      adjoints_.emplace(value, seed = stored(seed, target, draft.wrapping_like(target)));
      if (step_.active.has(step_.decl(series))) record_seed(marker, points, seed, borders);
    }
    if (!step_.active.has(lines_[marker].value)) return;
    const Field samples =
        draft.series(series, points.component, points.injects ? Role::input : Role::adjoint);
    const auto injection = [&](const Expr& target, const Expr& scale) {
      return inject(target, samples, draft.input(positions), draft.written_for(scale, model));
    };
    const Leaves leaves = pull_back(step_, primal, marker, {{lines_[marker].value, Term{.value = seed}}});
    if (std::ranges::all_of(leaves, [&](const auto& leaf) {
          return takes_injection(marker, *leaf.first, borders, points.injects);
        })) {
      for (const auto& [leaf, terms] : leaves) {
        const int field = step_.field_of(*leaf);
        const Expr target = leaf->field ? part_of(draft.adjoint(field), leaf->component)
                                        : draft.per_cell({field, leaf->component}, model);
        for (const Term& term : terms)
          (step_.regions.written(field) ? injections_ : draft.body)
              .push_back(injection(target, term.whole()));
      }
      return;
    }
    const Field spread_out = draft.work(step_.decl(model).options.type, model, borders, false);
    draft.assign(spread_out, 0, model);
    draft.body.push_back(injection(spread_out, 1));
    spread(marker,
           pull_back(step_, primal, marker,
                     {{lines_[marker].value, Term{.guard = spread_out != 0, .value = spread_out * seed}}}));
  }

  /// Whether the adjoint of a read can go straight into that of its field.
  bool takes_injection(std::size_t marker, const ir::Node& leaf, const Borders& borders,
                       bool with_seed) const {
    if (is_own_entry(marker, leaf)) {
      const int grid = analysis::grid_field(step_.program, step_.regions, footprints_[marker].field);
      return have_same_modes(draft.wrapping_like(grid), borders);
    }
    if (!leaf.field || leaf.field->options.temp || ir::is_strip(*leaf.field) ||
        leaf.offset != Dims::filled(leaf.offset.size(), 0))
      return false;
    const int field = step_.field_of(leaf);
    return (!step_.regions.written(field) ||
            (!with_seed && leaf.version == 0 && step_.epoch_at(field, marker) == 0)) &&
           step_.program.fields[field].extra_faces() == footprints_[marker].domain.faces &&
           have_same_modes(draft.wrapping_like(field), borders);
  }

  void record_seed(std::size_t marker, const ir::Points& points, const Expr& seed, const Borders& borders) {
    const int model = footprints_[marker].field;
    const Expr scale = primal.of(lines_[marker].value, marker);
    // The points take their grid, and the way that it wraps, from all that the recording reads.
    const std::vector<NodeRef> nodes = ir::post_order(scale.node());
    const bool as_it_is = !ir::is_strip(*points.grid) && std::ranges::all_of(nodes, [&](const NodeRef& node) {
      return !node->field || (!ir::is_profile(*node->field) && !node->field->options.temp &&
                              have_same_modes(draft.wrapping_like(step_.field_of(*node)), borders));
    });
    const Expr value = as_it_is ? seed * scale : stored(seed * scale, model, borders);
    const Field samples = draft.per_point(points);
    draft.body.push_back(record(samples, draft.written_for(value, model),
                                draft.input(step_.program.field_index(points.positions->name))));
  }

  [[nodiscard]] bool is_written_in_order(std::size_t place, int field) const {
    const auto [first, stop] = step_.program.ordered_with(place);
    for (std::size_t i = first; lines_[place].order && i < stop; ++i) {
      if (footprints_[i].field == field && lines_[i].update == ir::Update::plain) return true;
    }
    return false;
  }

  /// How many planes before the one in hand a read of an ordered block lies.
  [[nodiscard]] std::int64_t planes_behind(std::size_t place, const ir::Node& read) const {
    return (lines_[place].order->backward ? 1 : -1) * read.offset[lines_[place].order->axis];
  }

  /// A statement's value, in which the reads that a mirror turns back into the planes of its block say where
  /// they land.
  NodeRef without_crossings(std::size_t place) {
    if (!lines_[place].order) return lines_[place].value;
    NodeRef& known = uncrossed_[place];
    return known ? known : known = ir::Rewriter([&](const NodeRef& node, std::vector<NodeRef> args) {
                             return node->field && step_.active.has(node) &&
                                            is_written_in_order(place, step_.field_of(*node))
                                        ? uncrossed(place, node)
                                        : ir::with_args(node, std::move(args));
                           })(lines_[place].value);
  }

  NodeRef uncrossed(std::size_t place, const NodeRef& read) {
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
        const NodeRef coordinate =
            ir::share({.op = Op::index,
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

  /// The adjoint takes the planes the other way. What a plane owes to those behind it waits in a temp for
  /// each read.
  void take_ordered(std::size_t first, std::size_t stop) {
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

  void expect_behind(std::size_t place, const NodeRef& read) {
    const Reading reading = reading_of(place, step_.field_of(*read));
    const std::optional<Borders> borders = tap_borders(step_, reading, read->offset);
    if (!borders)
      refuse(read->where, fmt::format("this read of '{}' through its border, in the block that writes it",
                                      shown_name(*read->field)));
    const Field owed =
        draft.temp("d_" + shown_name(*read->field) + "_behind", read->typed(), reading.model, *borders);
    behind_[{place, read}] = owed.node()->field;
    add(adjoints_, step_.seen_by(*read, place),
        gathered(step_, draft, reading, {{1, std::nullopt, owed, read->offset}}));
  }

  /// Stores what has reached the values at the step's start.
  void commit() {
    for (const auto& [value, amount] : adjoints_) {
      if (step_.regions.written(value.field) || (amount.number() == 0 && !options_.once)) continue;
      const Expr sum = part_of(draft.adjoint(value.field), value.component);
      draft.body.push_back(
          assign(sum, plus(options_.once ? 0 : sum, draft.written_for(amount, value.field))));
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

  const ForwardStep& step_;
  const std::vector<ir::Assignment>& lines_;
  const std::vector<Footprint>& footprints_;
  const AdjointOptions& options_;
  /// By field and axis, how far reads go into its mirrors.
  std::map<std::pair<int, int>, std::int64_t> mirrors_;
  ir::Location where_;
  /// Of values, of results by name, and of the parameters' elements.
  std::map<Value, Expr> adjoints_;
  std::map<std::string, Expr> scalars_;
  std::map<std::pair<std::string, std::int64_t>, Expr> parameters_;
  /// What the step adds to the arrays of `Draft::per_cell`, by their names.
  std::map<std::string, Expr> per_cell_;
  /// Into the adjoints at the step's start, so they come last.
  std::vector<Statement> injections_;
  /// What cannot stand in an ordered block.
  std::vector<std::function<void()>> deferred_;
  /// By statement and read.
  std::map<std::pair<std::size_t, NodeRef>, ir::FieldRef> behind_;
  std::map<std::size_t, NodeRef> uncrossed_;
  std::map<std::pair<NodeRef, NodeRef>, Expr> guarded_;
  std::map<std::tuple<NodeRef, int, std::vector<BorderMode>>, Expr> stored_;
};

std::int64_t bytes_per_cell(const std::vector<Taped>& taped) {
  std::int64_t bytes = 0;
  for (const Taped& own : taped) bytes += own.model < 0 ? 0 : size_of(own.tape->options.type);
  return bytes;
}

}  // namespace

Adjoint transpose(const ir::Program& written, const std::vector<std::string>& wrt, Math math,
                  const AdjointOptions& options) {
  const ForwardStep step(written, wrt, options.grids.value_or(std::map<std::string, Dims>()));
  for (const std::string& name : wrt) {
    const auto is_it = [&](const ir::ProgramField& field) { return field.decl->name == name; };
    if (std::ranges::none_of(step.program.fields, is_it)) continue;
    const int field = step.program.field_index(name);
    if (step.is_series(field) && step.regions.written(field))
      throw ArgumentError(
          fmt::format("there is no derivative for the first values of '{}', which is recorded", name));
  }
  const auto is_plain = [](const Footprint& own) { return !own.irregular() && !own.domain.region; };
  const auto is_given_back = [&](const std::string& name) {
    return std::ranges::any_of(step.program.assignments,
                               [&](const ir::Assignment& line) { return passes::writes(line, name); });
  };
  if (options.once &&
      (!std::ranges::all_of(step.regions.footprints, is_plain) || std::ranges::any_of(wrt, is_given_back)))
    throw ArgumentError("an adjoint for 'once' takes plain statements that leave their inputs as they are");
  Transposer by_operands(step, true, options);
  Transposer by_fields(step, false, options);
  by_operands.run();
  by_fields.run();
  const Transposer& best = bytes_per_cell(by_operands.primal.taped) <= bytes_per_cell(by_fields.primal.taped)
                               ? by_operands
                               : by_fields;
  return {best.draft.finish(), best.draft.arrays,
          best.draft.scalars,  with_tapes(step, best.primal.taped, math),
          step.regions.ghosts, best.deepest_mirror};
}

}  // namespace stencilc::derivatives

stencilc::Program stencilc::Program::adjoint(const std::vector<std::string>& wrt,
                                             const AdjointOptions& options) const {
  return derivatives::transpose(*ir_, wrt, Math::exact, options).program;
}
