#include "derivatives/forward_step.hpp"

#include <fmt/format.h>

#include "passes/canonical.hpp"
#include "stencilc/border.hpp"

namespace stencilc::derivatives {
namespace {

using analysis::Footprint;
using analysis::Margin;

/// Puts a marker before each injection, recording and snapshot. That is an unread temp with the same
/// expression, so the later passes give it the same types and versions. An injection into `next` values is
/// called late, and first moves to the step's end, as it would anyway.
void add_markers(ir::Program& program) {
  std::vector<ir::Assignment> late;
  passes::expand_lines(program, [&](const ir::Assignment& line, std::vector<ir::Assignment>& out) {
    if (!line.points && !line.snapshot) return out.push_back(line);
    ir::FieldDecl marker = *program.add_temp(*line.grid(), "marker", line.where);
    if (is_float(line.field->options.type)) marker.options.type = unpacked_type(line.field->options.type);
    if (!is_float(marker.options.type)) marker.options.type = Type::f64;
    program.fields.back().decl = std::make_shared<const ir::FieldDecl>(std::move(marker));
    (passes::is_late_injection(program, line) ? late : out)
        .push_back({.field = program.fields.back().decl, .value = line.value, .where = line.where});
    out.push_back(line);
  });
  const auto commits = [](const ir::Assignment& line) { return line.block && line.block->late; };
  program.assignments.insert(std::ranges::find_if(program.assignments, commits), late.begin(), late.end());
}

bool is_marker_temp(const ir::FieldDecl& field) { return field.name.find("'marker") != std::string::npos; }

/// The passes leave all late injections after all their markers. This moves each back behind its own.
void pair_markers(ir::Program& program) {
  std::vector<ir::Assignment>& lines = program.assignments;
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    if (!is_marker_temp(*line->field)) continue;
    const auto block = std::find_if(
        line, lines.end(), [](const ir::Assignment& other) { return other.points || other.snapshot; });
    std::rotate(line + 1, block, block + 1);
  }
}

/// The runtime fills a constant border by itself. One whose value counts must be in the expressions.
void expose_fills(ir::Program& program, const std::vector<std::string>& wrt) {
  for (ir::ProgramField& field : program.fields) {
    for (Sides<Border>& sides : field.borders) {
      for (Border* border : {&sides.low, &sides.high}) {
        const ir::ParamRef& param = border->value.node()->param;
        if (border->mode != BorderMode::constant || !param || std::ranges::count(wrt, param->name) == 0)
          continue;
        if (ir::is_profile(*field.decl))
          refuse(field.where, fmt::format("the border of the profile '{}'", field.decl->name));
        border->value = cast(field.decl->options.type, border->value);
      }
    }
  }
}

/// Fields that meet only at points meet in the markers too, but must not come to share their layers.
ir::Program with_blank_markers(ir::Program program) {
  for (ir::Assignment& line : program.assignments) {
    if (is_marker_temp(*line.field)) line.value = ir::make_number({}, line.field->options.type);
  }
  return program;
}

void find_layers(ir::Program& program) {
  ir::Program apart = with_blank_markers(program);
  passes::layers(apart, Math::exact);
  for (std::size_t i = 0; i < program.assignments.size(); ++i)
    program.assignments[i].layers = apart.assignments[i].layers;
}

ir::Program lowered(ir::Program program, const std::vector<std::string>& wrt) {
  check_wrt(program, wrt);
  expose_fills(program, wrt);
  for (const passes::Pass& pass : passes::canonical_passes()) {
    if (pass.run == passes::points) add_markers(program);
    pass.run == passes::layers ? find_layers(program) : pass.run(program, Math::exact);
  }
  pair_markers(program);
  // The fields that meet have one shape here, so the first of them can stand for the grid of all.
  for (ir::ProgramField& field : program.fields) field.lies_on.clear();
  return program;
}

/// The layers that a slice is sure to leave at each end.
Sides<std::int64_t> insets_of(const Slice& slice) {
  const auto number = [](const std::optional<Expr>& bound) {
    return static_cast<std::int64_t>(bound ? bound->number().value_or(0) : 0);
  };
  const std::int64_t start = number(slice.start);
  return {std::max<std::int64_t>(start, 0),
          std::max<std::int64_t>(slice.plane ? -start - 1 : -number(slice.stop), 0)};
}

/// Whether some ordered block reads a temp beyond the ends of an axis.
bool is_read_beyond_in_order(const ForwardStep& step, int temp, int axis) {
  for (std::size_t i = 0; i < step.regions.footprints.size(); ++i) {
    const Footprint& own = step.regions.footprints[i];
    for (const analysis::Read& read : own.reads) {
      if (read.field != temp || own.domain.axis != axis) continue;
      const Margin around = step.reach(i);
      const std::int64_t longer = own.domain.faces[axis] - step.program.fields[temp].extra_faces()[axis];
      if (around.low[axis] > read.low[axis] || around.high[axis] + read.high[axis] + longer > 0) return true;
    }
  }
  return false;
}

/// Beyond the ends of an ordered block's axis, its temp keeps the values from before the block. The tapes and
/// the adjoints of such a temp hold only the block's planes.
void check_ordered_temps(const ForwardStep& step) {
  const std::vector<Footprint>& all = step.regions.footprints;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const int temp = all[i].field;
    const int axis = all[i].domain.axis;
    if (!all[i].ordered || analysis::has_border(step.borders[temp][axis])) continue;
    for (std::size_t earlier = 0; earlier < i; ++earlier) {
      const ir::Assignment& line = step.program.assignments[earlier];
      if (all[earlier].field != temp || !all[earlier].domain.derived || line.order || line.clears) continue;
      if (step.overhangs(temp, axis) ||
          (step.active.has(line.value) && is_read_beyond_in_order(step, temp, axis))) {
        refuse(step.program.assignments[i].where,
               fmt::format("the temp '{}' of an ordered block, which is read beyond the grid",
                           shown_name(*line.field)),
               "give it a boundary");
      }
    }
  }
}

}  // namespace

ForwardStep::ForwardStep(const ir::Program& written, const std::vector<std::string>& wrt,
                         const std::map<std::string, Dims>& grids)
    : program(lowered(written, wrt)),
      regions(
          analysis::find_footprints(program, analysis::infer_regions(with_blank_markers(program)).ghosts)),
      active(program, wrt) {
  for (const ir::ProgramField& field : program.fields) borders.push_back(field.borders);
  for (const Footprint& own : regions.footprints) {
    for (int axis = 0; own.domain.derived && axis < decl(own.field).options.rank; ++axis) {
      if (is_periodic(own.field, axis)) borders[own.field][axis] = Border(BorderMode::wrap);
    }
  }
  for (int field = 0; field < std::ssize(program.fields); ++field) {
    const auto given = grids.find(decl(field).name);
    if (given != grids.end() && given->second.size() == decl(field).options.rank)
      grids_[regions.group[field]] = given->second;
  }
  find_margins();
  find_series();
  check_ordered_temps(*this);
}

bool ForwardStep::is_periodic(int temp, int axis) const {
  if (analysis::has_border(borders[temp][axis]) || ir::has_faces(decl(temp), axis) || regions.touched(temp))
    return false;
  bool wraps = false;
  for (std::size_t i = 0; i < regions.footprints.size(); ++i) {
    const Footprint& own = regions.footprints[i];
    if (own.field != temp) continue;
    if (!own.domain.derived || own.ordered || is_marker(i)) return false;
    for (const ir::NodeRef& node : ir::post_order(program.assignments[i].value)) {
      if (node->field ? !analysis::wraps(borders[field_of(*node)][axis])
                      : node->op == ir::Op::index && node->axis == axis)
        return false;
      wraps = wraps || node->field;
    }
  }
  return wraps;
}

void ForwardStep::find_margins() {
  const auto may_overhang = [&](int field) { return decl(field).options.temp && !regions.touched(field); };
  for (int field = 0; field < std::ssize(program.fields); ++field) {
    Margin& margin = margins_.emplace_back(Margin::none(decl(field).options.rank));
    for (int axis = 0; may_overhang(field) && axis < margin.low.size(); ++axis) {
      if (!analysis::has_border(borders[field][axis]))
        margin.low[axis] = margin.high[axis] = -limits::kOffset;
    }
  }
  analysis::walk_backwards(program, margins_, [&](std::size_t i) {
    const Footprint& own = regions.footprints[i];
    const Margin around = reach(i);
    for (const analysis::Read& read : own.reads) {
      Margin& margin = margins_[read.field];
      for (int axis = 0; may_overhang(read.field) && axis < margin.low.size(); ++axis) {
        if (analysis::has_border(borders[read.field][axis]) || axis == own.domain.axis) continue;
        const std::int64_t longer = own.domain.faces[axis] - program.fields[read.field].extra_faces()[axis];
        margin.low[axis] = std::max(margin.low[axis], around.low[axis] - read.low[axis]);
        margin.high[axis] = std::max(margin.high[axis], around.high[axis] + read.high[axis] + longer);
      }
      // What an ordered block reads lies in its planes.
      if (const int axis = own.domain.axis; axis >= 0) {
        margin.low[axis] = std::max<std::int64_t>(margin.low[axis], 0);
        margin.high[axis] = std::max<std::int64_t>(margin.high[axis], 0);
        const bool in_block = std::ranges::any_of(regions.footprints, [&](const Footprint& other) {
          return other.field == read.field && other.ordered;
        });
        if (in_block || !may_overhang(read.field) || analysis::has_border(borders[read.field][axis]))
          continue;
        const std::int64_t longer = own.domain.faces[axis] - program.fields[read.field].extra_faces()[axis];
        margin.low[axis] = std::max(margin.low[axis], around.low[axis] - read.low[axis]);
        margin.high[axis] = std::max(margin.high[axis], around.high[axis] + read.high[axis] + longer);
      }
    }
  });
}

Margin ForwardStep::reach(std::size_t place) const {
  const Footprint& own = regions.footprints[place];
  const analysis::Domain& domain = own.domain;
  Margin around = Margin::none(decl(own.field).options.rank);
  if (own.block) return around;
  const std::optional<ir::Snapshot> snapshot =
      is_marker(place) ? program.assignments[place + 1].snapshot : std::nullopt;
  for (int axis = 0; axis < around.low.size(); ++axis) {
    Sides<std::int64_t> inset(domain.ghost.low[axis], domain.ghost.high[axis]);
    if (domain.region && !domain.region->cells) inset = insets_of(domain.region->slices[axis]);
    if (domain.derived && axis != domain.axis)
      inset = {-margins_[own.field].low[axis], -margins_[own.field].high[axis]};
    if (is_marker(place)) inset = snapshot ? snapshot->rim[axis] : Sides<std::int64_t>(0);
    if (axis == domain.axis && domain.planes == ir::Planes::but_first) ++inset.low;
    if (axis == domain.axis && domain.planes == ir::Planes::but_last) ++inset.high;
    around.low[axis] = -inset.low;
    around.high[axis] = -inset.high;
  }
  return around;
}

std::int64_t ForwardStep::mirrored(int field, int axis, bool high, std::int64_t layer) const {
  const auto grid = grids_.find(regions.group[field]);
  const std::int64_t entries =
      grid == grids_.end() ? layer + 1 : grid->second[axis] + program.fields[field].extra_faces()[axis];
  const Sides<Border>& sides = borders[field][axis];
  return border_position((high ? sides.high : sides.low).mode, -layer, std::max<std::int64_t>(entries, 1))
      .value();
}

void ForwardStep::find_series() {
  // Only computed indices can follow an array that is turned round, and only within it.
  const auto can_turn = [&](int field) {
    const auto has_cells = [&](const Footprint& own) {
      return std::ranges::count(own.reads, field, &analysis::Read::field) > 0;
    };
    return !regions.written(field) && !ir::is_profile(decl(field)) &&
           !analysis::has_border(borders[field][0]) && std::ranges::none_of(regions.footprints, has_cells);
  };
  for (const ir::Assignment& line : program.assignments) {
    if (line.points) {
      const int field = program.field_index(line.points->series->name);
      if (!line.points->injects || can_turn(field)) series_.insert(field);
    }
    if (line.snapshot) series_.insert(program.field_index(line.snapshot->movie->name));
    for (const ir::NodeRef& node : ir::post_order(line.roots())) {
      if (node->op != ir::Op::gather || node->args[0]->op != ir::Op::step) continue;
      if (const int field = field_of(*node); can_turn(field)) series_.insert(field);
    }
  }
}

int ForwardStep::version_at(int field, const Dims& component, std::size_t place) const {
  int version = 0;
  for (std::size_t i = 0; i < place; ++i) {
    const ir::Assignment& line = program.assignments[i];
    version += regions.footprints[i].field == field && !line.block && line.update == ir::Update::plain &&
                       line.component == component
                   ? 1
                   : 0;
  }
  return version;
}

int ForwardStep::epoch_at(int field, std::size_t place) const {
  return static_cast<int>(
      std::ranges::count_if(std::span(regions.footprints).first(place),
                            [&](const Footprint& own) { return own.block && own.writes(field); }));
}

Value ForwardStep::seen_by(const ir::Node& read, std::size_t place) const {
  const int field = field_of(read);
  return {field, read.component,
          read.field ? read.version.value_or(0) : version_at(field, read.component, place)};
}

bool ForwardStep::is_marker(std::size_t place) const {
  return is_marker_temp(*program.assignments[place].field);
}

}  // namespace stencilc::derivatives
