// The adjoints of what works at computed indices: gathers, states, snapshots, sources and receivers.
#include <fmt/format.h>

#include "derivatives/transposer.hpp"

namespace stencilc::derivatives {

using ir::NodeRef;

void Transposer::spread_irregular(std::size_t place, const ir::Node& leaf, const Expr& amount) {
  const auto total = [&] {
    return lines_[place].block ? amount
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

bool Transposer::is_own_entry(std::size_t place, const ir::Node& leaf) const {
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

Expr Transposer::collector(const Value& value) {
  const ir::FieldDecl& field = step_.decl(value.field);
  if (!step_.regions.written(value.field)) return part_of(draft.adjoint(value.field), value.component);
  if (step_.is_series(value.field) || ir::is_profile(field))
    refuse(where_, fmt::format("a read of '{}', which the program also writes", field.name));
  const Type type = step_.adjoint_type(value.field);
  const Field sums = ir::is_strip(field) ? draft.work(type, value.field, {}, true)
                                         : draft.temp("d_" + shown_name(field), type, value.field, {}, true);
  draft.assign(sums, 0, value.field);
  add(adjoints_, value, sums);
  return sums;
}

void Transposer::check_recordings() const {
  std::set<std::pair<int, Dims>> recorded;
  for (std::size_t place = 0; place < lines_.size(); ++place) {
    const ir::Assignment& line = lines_[place];
    const auto check = [&](int field, bool allowed, std::string_view use) {
      if (allowed || !step_.is_series(field) || !step_.regions.written(field) ||
          !step_.active.has(step_.decl(field)))
        return;
      refuse(line.where, fmt::format("{} '{}', which is recorded", use, step_.decl(field).name),
             "do that after the run");
    };
    for (const analysis::Read& read : footprints_[place].reads)
      check(read.field, !step_.active.has(*line.field), "a read of");
    if (line.snapshot) {
      const int movie = step_.program.field_index(line.snapshot->movie->name);
      check(movie, recorded.emplace(movie, line.block->actions[0].body[0].target->component).second,
            "a second write to");
    } else if (line.points && !line.points->injects) {
      const int series = step_.program.field_index(line.points->series->name);
      check(series, recorded.emplace(series, line.points->component).second, "a second write to");
    } else if (line.points || !line.block) {
      check(step_.program.field_index((line.points ? line.points->grid : line.field)->name), false,
            "a write to");
    }
  }
}

void Transposer::take_block(std::size_t place) {
  const ir::Assignment& line = lines_[place];
  const std::vector<analysis::Touch>& touches = footprints_[place].touches;
  const auto written = std::ranges::find_if(touches, [&](const analysis::Touch& touch) {
    return touch.written() && step_.active.has(step_.decl(touch.field));
  });
  if (line.block->finishes || written == touches.end()) return;
  if (line.block->sets_states) return take_states(place);
  if (line.snapshot)
    return take_snapshot(place - 1, *line.snapshot, line.block->actions[0].body[0].target->component);
  if (line.points) return take_points(place - 1, *line.points, line.block->actions.back().target->component);
  bool loops = false;
  ir::visit(line.block->actions,
            [&](const ir::Action& action, int) { loops = loops || action.kind == ir::Action::Kind::repeat; });
  refuse(line.where,
         fmt::format("{}, which gives '{}' its values",
                     loops ? "this block with a 'while'" : "a scan or a store in an 'each' block",
                     shown_name(step_.decl(written->field))),
         "write it with plain statements, or 'forward' and 'backward'; forward mode does take it");
}

void Transposer::take_states(std::size_t place) {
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

void Transposer::take_snapshot(std::size_t marker, const ir::Snapshot& snapshot, const Dims& component) {
  const int model = footprints_[marker].field;
  Expr row = draft.row_of_movie(snapshot, component, model);
  if (snapshot.every > 1) row = select(step() % snapshot.every == 0, row, 0);
  const Field seed = draft.temp("d_" + snapshot.movie->name, step_.adjoint_type(model), model, {}, true);
  draft.assign(seed, row, model);
  spread(marker, pull_back(step_, primal, marker,
                           {{lines_[marker].value,
                             guarded({.guard = mask_of(step_, draft, marker), .value = seed}, marker)}}));
}

void Transposer::take_points(std::size_t marker, const ir::Points& points, const Dims& component) {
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
  const Field samples = draft.series(
      series, points.component, points.injects ? Adjoint::Array::Role::input : Adjoint::Array::Role::adjoint);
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
        (step_.regions.written(field) ? injections_ : draft.body).push_back(injection(target, term.whole()));
    }
    return;
  }
  const Field spread_out = draft.work(step_.adjoint_type(model), model, borders, false);
  draft.assign(spread_out, 0, model);
  draft.body.push_back(injection(spread_out, 1));
  spread(marker,
         pull_back(step_, primal, marker,
                   {{lines_[marker].value, Term{.guard = spread_out != 0, .value = spread_out * seed}}}));
}

bool Transposer::takes_injection(std::size_t marker, const ir::Node& leaf, const Borders& borders,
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

void Transposer::record_seed(std::size_t marker, const ir::Points& points, const Expr& seed,
                             const Borders& borders) {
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

}  // namespace stencilc::derivatives
