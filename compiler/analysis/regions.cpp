#include "analysis/regions.hpp"

#include <fmt/format.h>

#include <map>

#include "analysis/layer_groups.hpp"
#include "analysis/pushes.hpp"

namespace stencilc::analysis {
namespace {

using ir::fail;

/// A read as the program's own region sees it: through any temps that it passes.
struct Reach {
  const Read* read;
  Dims low;
  Dims high;
  /// The field that the statement writes.
  int target;
  /// It stands for a write at an offset.
  bool writes = false;
  /// A bit for each axis along which its temp has no more than the array's planes, since a block has ordered
  /// them.
  unsigned bounded = 0;
};

/// The borders that a read meets along an axis of its statement. Null if it is a profile's, and constant
/// there.
const Sides<Border>* sides_along(const ir::ProgramField& field, int axis) {
  for (int own = 0; own < field.decl->options.rank; ++own) {
    if (ir::grid_axis(*field.decl, own) == axis) return &field.borders[own];
  }
  return nullptr;
}

void check_races(const ir::Program& program, const Regions& regions) {
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    const ir::Assignment& line = program.assignments[i];
    const Footprint& own = regions.footprints[i];
    if (line.update == ir::Update::next) continue;
    for (const Touch& touch : own.touches) {
      if (touch.field != own.field || !touch.read) continue;
      fail(line.where,
           fmt::format("'{}' is written while it is read at computed indices, which is a race",
                       line.field->name),
           "write to another field, or use 'next'");
    }
    if (line.region) continue;
    for (const Read& read : own.reads) {
      if (read.field != own.field || read.component != own.component || read.version != own.version) continue;
      const auto is_beside = [&](const Dims& offset) {
        return offset[own.domain.axis] == 0 && offset != Dims::filled(offset.size(), 0);
      };
      if (own.ordered ? std::ranges::none_of(read.offsets, is_beside) : follows_write(read, own)) continue;
      const std::string& name = line.field->name;
      fail(line.where,
           fmt::format(
               "'{}' is written {}, which is a race", name,
               own.push ? "at one offset while it is read at another" : "while its neighbours are read"),
           line.field->options.temp
               ? "write to a second temp"
               : fmt::format("write 'next {}{} = ...' to store at the end of the step", name,
                             own.push ? fmt::format("[{}]", fmt::join(line.offset, ",")) : ""));
    }
  }
}

void check_temp_shapes(const ir::Program& program, const Regions& regions) {
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    const ir::Assignment& line = program.assignments[i];
    if (!line.field->fold || line.block) continue;
    const FieldOptions& grid =
        program.fields[grid_field(program, regions, regions.footprints[i].field)].decl->options;
    if (!grid.temp || !grid.shape.empty()) continue;
    fail(line.where,
         fmt::format("the reduction '{}' reads only temps that meet no field, so it has no region",
                     shown_name(*line.field)),
         "give a temp a fixed shape, or declare it as a field");
  }
  for (int field = 0; field < std::ssize(program.fields); ++field) {
    const ir::ProgramField& temp = program.fields[field];
    bool known = !temp.decl->options.shape.empty() || !regions.touched(field);
    for (std::size_t other = 0; other < program.fields.size(); ++other) {
      known = known ||
              (regions.group[other] == regions.group[field] && !program.fields[other].decl->options.temp);
    }
    if (known) continue;
    fail(temp.where, fmt::format("the temp '{}' meets no field, so its shape is unknown", temp.decl->name),
         "give it a fixed shape, or declare it as a field");
  }
}

/// For each axis: how far around the program's region a value is needed. Nothing if no statement that needs
/// it takes its cells along that axis from that region.
using Need = std::vector<std::optional<std::pair<std::int64_t, std::int64_t>>>;

class ReachFinder {
 public:
  ReachFinder(const ir::Program& program, const Regions& regions) : program_(program), regions_(regions) {
    for (const Footprint& own : regions.footprints) {
      if (own.ordered && own.domain.derived)
        columns_.try_emplace({own.field, own.domain.axis}, &own.domain.ghost);
    }
  }

  std::vector<Reach> find() {
    walk_backwards(program_, needed_,
                   [&](std::size_t i) { visit(program_.assignments[i], regions_.footprints[i]); });
    return std::move(reaches_);
  }

 private:
  void add_need(const std::array<int, 3>& value, const Need& more) {
    Need& need = needed_.try_emplace(value, more).first->second;
    for (std::size_t axis = 0; axis < need.size(); ++axis) {
      if (!more[axis]) continue;
      const auto [low, high] = need[axis].value_or(*more[axis]);
      need[axis] = {std::min(low, more[axis]->first), std::max(high, more[axis]->second)};
    }
  }

  void visit(const ir::Assignment& line, const Footprint& own) {
    const ir::ProgramField& target = program_.fields[own.field];
    Need cells(target.decl->options.rank, std::pair(0, 0));
    if (target.decl->options.temp && !target.decl->fold && target.decl->next_of.empty()) {
      const auto found = needed_.find({own.field, own.component, own.version + 1});
      if (found == needed_.end()) return;
      const Need wanted = found->second;
      if (own.domain.region || own.ordered) add_need({own.field, own.component, own.version}, wanted);
      for (std::size_t axis = 0; axis < cells.size(); ++axis) {
        if (!wanted[axis] || !has_border(target.borders[axis])) cells[axis] = wanted[axis];
      }
    }
    if (own.domain.region) return;
    for (const auto& [axis, layers] : line.layers) cells[axis].reset();
    for (const Read& read : own.reads) note(read, own, cells);
    for (const Read& read : own.checked) note(read, own, cells);
    if (!own.push) return;
    note(*own.push, own, cells);
    reaches_.back().writes = true;
  }

  void note(const Read& read, const Footprint& reader, Need cells) {
    const ir::ProgramField& field = program_.fields[read.field];
    // A strip is 0 wherever it is not, so it neither needs layers nor takes their place. So are its stages.
    const std::string& owner = field.decl->next_of;
    if (ir::is_strip(owner.empty() ? *field.decl : *program_.field(owner).decl)) return;
    const Dims none = Dims::filled(read.low.size(), 0);
    Reach& reach = reaches_.emplace_back(Reach{&read, none, none, reader.field});
    for (int axis = 0; axis < read.low.size(); ++axis) {
      if (!cells[axis] || sides_along(field, axis) == nullptr) continue;
      cells[axis] = {cells[axis]->first + read.low[axis], cells[axis]->second + read.high[axis]};
      std::tie(reach.low[axis], reach.high[axis]) = *cells[axis];
      const auto column = columns_.find({read.field, axis});
      if (column == columns_.end()) continue;
      reach.low[axis] -= column->second->low[axis];
      reach.high[axis] += column->second->high[axis];
      reach.bounded |= 1U << axis;
    }
    if (field.decl->options.temp) add_need({read.field, read.component, read.version}, cells);
  }

  const ir::Program& program_;
  const Regions& regions_;
  /// By temp and axis, the layers that an ordered block leaves.
  std::map<std::pair<int, int>, const Margin*> columns_;
  std::map<std::array<int, 3>, Need> needed_;
  std::vector<Reach> reaches_;
};

/// For the reads of fields that meet: one number of layers, at both ends of each axis along which something
/// is read at an offset, except where a border takes their place.
Margin infer_layers(const ir::Program& program, const std::vector<Reach>& reaches) {
  Margin ghosts = Margin::none(kMaxRank);
  std::int64_t layers = 0;
  for (int side = 0; side < 2 * kMaxRank; ++side) {
    const int axis = side / 2;
    const bool high = side % 2 != 0;
    const Read* bordered = nullptr;
    const Reach* unbordered = nullptr;
    bool moved = false;
    for (const Reach& reach : reaches) {
      const ir::ProgramField& field = program.fields[reach.read->field];
      const Sides<Border>* const sides = sides_along(field, axis);
      // A wall's temp is read only together with its field, whose borders are the ones that count.
      if (sides == nullptr || field.decl->is_wall) continue;
      moved = moved || reach.low[axis] != 0 || reach.high[axis] != 0;
      const std::int64_t depth = high ? reach.high[axis] : -reach.low[axis];
      if ((high ? sides->high : sides->low).mode != BorderMode::none) {
        if (reach.low != reach.high || reach.low != Dims::filled(reach.low.size(), 0)) bordered = reach.read;
      } else if (depth > 0 &&
                 (!field.decl->options.temp || has_border(*sides) || (reach.bounded >> axis & 1) != 0)) {
        unbordered = &reach;
        layers = std::max(layers, depth);
      }
    }
    if (bordered != nullptr && unbordered != nullptr) {
      const std::string& name = program.fields[unbordered->read->field].decl->name;
      fail(unbordered->read->where,
           fmt::format(
               "'{}' is {} at an offset with no boundary, while '{}' has one, so the region is unclear", name,
               unbordered->writes ? "written" : "read", program.fields[bordered->field].decl->name),
           fmt::format("give '{}' a boundary too, or give the region with 'ghost' or 'over'", name));
    }
    (high ? ghosts.high : ghosts.low)[axis] = moved && bordered == nullptr ? 1 : 0;
  }
  for (Dims* counts : {&ghosts.low, &ghosts.high}) {
    for (std::int64_t& count : *counts) count *= layers;
  }
  return ghosts;
}

Ghosts infer_ghosts(const ir::Program& program, const Regions& regions, const std::vector<Reach>& reaches) {
  const std::vector<int> groups = layer_groups(program, regions);
  std::map<int, std::vector<Reach>> by_group;
  for (const Reach& reach : reaches) by_group[groups[reach.target]].push_back(reach);
  Ghosts ghosts{.inferred = true};
  for (const int group : groups) {
    const bool first = group == std::ssize(ghosts.layers);
    ghosts.layers.push_back(first ? infer_layers(program, by_group[group]) : Margin(ghosts.layers[group]));
  }
  return ghosts;
}

void check_rims(const ir::Program& program, const Regions& regions, const std::vector<Reach>& reaches,
                const Ghosts& inferred) {
  std::map<std::pair<int, int>, const Footprint*> first_with_rim;
  for (std::size_t i = 0; i < regions.footprints.size(); ++i) {
    const Footprint& own = regions.footprints[i];
    const ir::Assignment& line = program.assignments[i];
    if (own.domain.region || own.domain.derived || line.update == ir::Update::next ||
        !line.field->next_of.empty())
      continue;
    first_with_rim.try_emplace({own.field, own.component}, &own);
  }
  for (const Reach& reach : reaches) {
    const auto written = first_with_rim.find({reach.read->field, reach.read->component});
    if (reach.writes || written == first_with_rim.end() || reach.read->version <= written->second->version)
      continue;
    const std::optional<Read>& push = written->second->push;
    const Margin ghosts = inferred.of(program, reach.read->field);
    for (int axis = 0; axis < reach.low.size(); ++axis) {
      if (axis == written->second->domain.axis) continue;
      const std::int64_t offset = push ? push->low[axis] : 0;
      if ((reach.low[axis] >= offset || ghosts.low[axis] == 0) &&
          (reach.high[axis] <= offset || ghosts.high[axis] == 0))
        continue;
      const std::string& name = program.fields[reach.read->field].decl->name;
      fail(reach.read->where,
           fmt::format("this reads the rim of '{}', which the statement that wrote it left unwritten", name),
           fmt::format("make '{}' a temp, give the fields a boundary, or say 'ghost {}' if the rim's old "
                       "values are meant",
                       name, std::max(ghosts.low[axis], ghosts.high[axis])));
    }
  }
}

Ghosts given_ghosts(const ir::Program& program, const Regions& regions) {
  Margin ghosts = Margin::none(kMaxRank);
  const auto given = static_cast<int>(program.ghost.size());
  for (const Footprint& own : regions.footprints) {
    const ir::FieldDecl& field = *program.fields[own.field].decl;
    if (given > 1 && given != field.options.rank && !own.domain.region) {
      fail(program.ghost_where, fmt::format("ghost layers are given for {} axes, but '{}' is {}D", given,
                                            field.name, field.options.rank));
    }
  }
  for (int axis = 0; axis < kMaxRank; ++axis) {
    const Sides<std::int64_t>& layers = program.ghost[std::min(axis, given - 1)];
    ghosts.low[axis] = layers.low;
    ghosts.high[axis] = layers.high;
  }
  return {std::vector(program.fields.size(), ghosts)};
}

}  // namespace

Regions infer_regions(const ir::Program& program) {
  const Regions regions = find_footprints(program);
  check_races(program, regions);
  check_temp_shapes(program, regions);
  Ghosts ghosts;
  if (program.ghost.empty()) {
    const std::vector<Reach> reaches = ReachFinder(program, regions).find();
    ghosts = infer_ghosts(program, regions, reaches);
    check_rims(program, regions, reaches, ghosts);
  } else {
    ghosts = given_ghosts(program, regions);
  }
  return std::ranges::all_of(ghosts.layers, &Margin::empty) ? regions : find_footprints(program, ghosts);
}

}  // namespace stencilc::analysis
