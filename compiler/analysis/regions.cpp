#include "analysis/regions.hpp"

#include <fmt/format.h>

#include <map>

#include "analysis/pushes.hpp"

namespace stencilc::analysis {
namespace {

using ir::fail;

/// A read as the program's own region sees it: through any temps that it passes.
struct Reach {
  const Read* read;
  Dims low;
  Dims high;
  /// That of the statement.
  int group;
  /// It stands for a write at an offset.
  bool writes = false;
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
      if (follows_write(read, own)) continue;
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

std::vector<Reach> find_reaches(const ir::Program& program, const Regions& regions) {
  std::vector<Reach> reaches;
  std::map<std::array<int, 3>, std::pair<Dims, Dims>> needed;
  const auto need = [&](const std::array<int, 3>& value, const Dims& low, const Dims& high) {
    auto& [least, most] = needed.try_emplace(value, low, high).first->second;
    for (int axis = 0; axis < low.size(); ++axis) {
      least[axis] = std::min(least[axis], low[axis]);
      most[axis] = std::max(most[axis], high[axis]);
    }
  };
  for (auto own = regions.footprints.rbegin(); own != regions.footprints.rend(); ++own) {
    const ir::ProgramField& target = program.fields[own->field];
    const int rank = target.decl->options.rank;
    Dims low = Dims::filled(rank, 0);
    Dims high = low;
    if (target.decl->options.temp && !target.decl->fold && target.decl->next_of.empty()) {
      const auto found = needed.find({own->field, own->component, own->version + 1});
      if (found == needed.end()) continue;
      if (own->domain.region)
        need({own->field, own->component, own->version}, found->second.first, found->second.second);
      for (int axis = 0; axis < rank; ++axis) {
        if (has_border(target.borders[axis])) continue;
        low[axis] = found->second.first[axis];
        high[axis] = found->second.second[axis];
      }
    }
    if (own->domain.region) continue;
    const auto note = [&](const Read& read) {
      const ir::ProgramField& field = program.fields[read.field];
      // A strip is 0 wherever it is not, so it neither needs layers nor takes their place.
      if (ir::is_strip(*field.decl)) return;
      Reach& reach = reaches.emplace_back(Reach{&read, read.low, read.high, regions.group[own->field]});
      for (int axis = 0; axis < rank; ++axis) {
        if (sides_along(field, axis) == nullptr) continue;
        reach.low[axis] += low[axis];
        reach.high[axis] += high[axis];
      }
      if (field.decl->options.temp) need({read.field, read.component, read.version}, reach.low, reach.high);
    };
    std::ranges::for_each(own->reads, note);
    std::ranges::for_each(own->checked, note);
    if (const std::optional<Read>& push = own->push)
      reaches.push_back({&*push, push->low, push->high, regions.group[own->field], true});
  }
  return reaches;
}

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
      if (sides == nullptr) continue;
      moved = moved || reach.low[axis] != 0 || reach.high[axis] != 0;
      const std::int64_t depth = high ? reach.high[axis] : -reach.low[axis];
      if ((high ? sides->high : sides->low).mode != BorderMode::none) {
        if (reach.low != reach.high || reach.low != Dims::filled(reach.low.size(), 0)) bordered = reach.read;
      } else if (depth > 0 && (!field.decl->options.temp || has_border(*sides))) {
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
  std::map<int, std::vector<Reach>> by_group;
  for (const Reach& reach : reaches) by_group[reach.group].push_back(reach);
  Ghosts ghosts{.inferred = true};
  for (const int group : regions.group) {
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
    if (own.domain.region || own.domain.derived || program.assignments[i].update == ir::Update::next)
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
    const std::vector<Reach> reaches = find_reaches(program, regions);
    ghosts = infer_ghosts(program, regions, reaches);
    check_rims(program, regions, reaches, ghosts);
  } else {
    ghosts = given_ghosts(program, regions);
  }
  return std::ranges::all_of(ghosts.layers, &Margin::empty) ? regions : find_footprints(program, ghosts);
}

}  // namespace stencilc::analysis
