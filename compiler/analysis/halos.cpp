#include "analysis/halos.hpp"

#include <array>

#include "analysis/bounds.hpp"

namespace stencilc::analysis {
namespace {

/// Takes in every choice of the low or the high end along each axis.
void include_corners(Halo& halo, const Dims& low, const Dims& high) {
  const Dims choices = Dims::filled(low.size(), 2);
  for (std::int64_t flat = 0; flat < choices.product(); ++flat) {
    Dims corner = unravel(flat, choices);
    for (int axis = 0; axis < low.size(); ++axis) corner[axis] = corner[axis] != 0 ? high[axis] : low[axis];
    halo.include(corner);
  }
}

/// A field, a component and a version. Reads at computed indices, and those of later steps, stand for any.
using Value = std::array<int, 3>;
constexpr int kAny = INT32_MAX;

/// What one statement reads of each field of the grid.
std::map<Value, Halo> reads_of(const ir::Program& program, const ir::Assignment& line, const Footprint& own,
                               const Locality& locality, const Dims& cut) {
  std::map<Value, Halo> reads;
  const auto add = [&](const Value& value, Dims offset) {
    Dims mirrored = offset;
    for (int axis = 0; axis < offset.size(); ++axis) {
      offset[axis] *= cut[axis];
      mirrored[axis] = locality.mirrors[axis] != 0 ? -offset[axis] : offset[axis];
    }
    // Across a border, cells and faces are one entry further apart than their offset says.
    for (int axis = 0; axis < offset.size(); ++axis) {
      const bool folds = locality.wraps[axis] != 0 || locality.mirrors[axis] != 0;
      if (cut[axis] == 0 || locality.faces[axis] == 0 || !folds) continue;
      std::tie(offset[axis], mirrored[axis]) =
          std::pair(std::min(offset[axis], mirrored[axis]) - 1, std::max(offset[axis], mirrored[axis]) + 1);
    }
    if (mirrored == offset) return reads[value].include(offset);
    include_corners(reads[value], offset, mirrored);
  };
  for (const Read& read : own.reads) {
    for (const Dims& offset : read.offsets) add({read.field, read.component, read.version}, offset);
  }
  const Anchor anchor = anchor_of(line, locality);
  for (const ir::NodeRef& gather : gathers_of(line)) {
    if (const auto offset = locality.has(gather->array) ? offset_from(anchor, *gather) : std::nullopt)
      add({program.field_index(gather->array->name), kAny, kAny}, *offset);
  }
  return reads;
}

/// A temp with no border is computed as far out as it is read, so its own reads reach further.
Margin find_clip(const ir::Program& program, const Regions& regions, const Dims& cut) {
  const int rank = cut.size();
  Margin clip = Margin::none(rank);
  std::vector<Margin> beyond(program.fields.size(), clip);
  walk_backwards(program, beyond, [&](std::size_t i) {
    const Footprint* const own = &regions.footprints[i];
    const Margin base = own->domain.derived ? beyond[own->field] : Margin::none(rank);
    std::vector<Read> uses = own->reads;
    if (own->push) uses.push_back(*own->push);
    for (const Read& read : uses) {
      const ir::ProgramField& field = program.fields[read.field];
      const Margin reach = reach_of(read, base);
      for (int axis = 0; axis < rank; ++axis) {
        const Sides<Border>& sides = field.borders[axis];
        Margin& grown = field.decl->options.temp && !has_border(sides) ? beyond[read.field] : clip;
        if (sides.low.mode == BorderMode::none)
          grown.low[axis] = std::max(grown.low[axis], cut[axis] * reach.low[axis]);
        if (sides.high.mode == BorderMode::none)
          grown.high[axis] = std::max(grown.high[axis], cut[axis] * reach.high[axis]);
      }
    }
  });
  return clip;
}

/// The cells around the box at which a statement must run, for what is `wanted` of a field that it writes.
void include_writers(Halo& cells, const std::map<Value, Halo>& wanted, int field, const ir::Assignment& line,
                     const Footprint& own, const Dims& cut) {
  for (auto each = wanted.lower_bound({field, 0, 0}); each != wanted.end() && each->first[0] == field;
       ++each) {
    const int component = each->first[1];
    if (component != kAny && !own.block && (component != own.component || each->first[2] <= own.version))
      continue;
    for (Dims piece : each->second.pieces()) {
      for (int axis = 0; axis < line.offset.size(); ++axis) piece[axis] -= cut[axis] * line.offset[axis];
      cells.include(piece);
    }
  }
}

}  // namespace

void Halo::include(const Dims& offset) {
  Dims signs = offset;
  for (std::int64_t& sign : signs) sign = (sign > 0) - (sign < 0);
  const auto [known, fresh] = pieces_.try_emplace(signs, offset);
  bool grew = fresh;
  for (int axis = 0; axis < offset.size(); ++axis) {
    if (std::abs(offset[axis]) <= std::abs(known->second[axis])) continue;
    known->second[axis] = offset[axis];
    grew = true;
  }
  for (int axis = 0; grew && axis < offset.size(); ++axis) {
    Dims flatter = offset;
    if (std::exchange(flatter[axis], 0) != 0) include(flatter);
  }
}

std::vector<Dims> Halo::pieces() const {
  std::vector<Dims> depths;
  depths.reserve(pieces_.size());
  for (const auto& [signs, depth] : pieces_) depths.push_back(depth);
  return depths;
}

Margin Halo::hull(int rank) const {
  Margin margin = Margin::none(rank);
  for (const auto& [signs, depth] : pieces_) margin.include(depth);
  return margin;
}

Halos find_halos(const ir::Program& canonical, const Regions& regions, const Locality& locality,
                 const Dims& cut, std::int64_t steps) {
  const int rank = locality.rank;
  const Dims zero = Dims::filled(rank, 0);
  const std::size_t lines = canonical.assignments.size();
  Halos halos{std::vector<Halo>(canonical.fields.size()), std::vector(lines, Margin::none(rank)),
              find_clip(canonical, regions, cut), Margin::none(rank)};
  std::vector<std::map<Value, Halo>> reads;
  std::vector<std::vector<int>> writes(lines);
  // Views of profiles are cut to the window.
  std::vector<Dims> profiles;
  for (std::size_t i = 0; i < lines; ++i) {
    Dims& reach = profiles.emplace_back(profile_reach(canonical.assignments[i], locality));
    for (int axis = 0; axis < rank; ++axis) reach[axis] *= cut[axis];
    reads.push_back(reads_of(canonical, canonical.assignments[i], regions.footprints[i], locality, cut));
    for (int field = 0; field < std::ssize(canonical.fields); ++field) {
      if (!locality.has(canonical.fields[field].decl) || !regions.footprints[i].writes(field)) continue;
      writes[i].push_back(field);
      halos.fields[field].include(zero);
    }
  }
  // Backwards. A need outlasts a write, since cells outside a region keep their values.
  for (std::int64_t step = 0; step < steps; ++step) {
    for (std::size_t field = 0; step > 0 && field < canonical.fields.size(); ++field) {
      if (canonical.fields[field].decl->options.temp) halos.fields[field] = {};
    }
    std::map<Value, Halo> at_end;
    for (int field = 0; field < std::ssize(canonical.fields); ++field)
      at_end[{field, kAny, kAny}] = halos.fields[field];
    std::map<Value, Halo> wanted = at_end;
    for (std::size_t i = lines; i-- > 0;) {
      const Footprint& own = regions.footprints[i];
      Halo cells;
      cells.include(zero);
      // Whichever of an ordered block's values is wanted in a column, all may have a part in it.
      for (auto [other, stop] = canonical.ordered_with(i); other < stop; ++other) {
        const ir::Assignment& writer = canonical.assignments[other];
        for (const int field : writes[other])
          include_writers(cells, writer.update == ir::Update::next ? at_end : wanted, field, writer,
                          regions.footprints[other], cut);
      }
      const Margin hull = halos.statements[i] = cells.hull(rank);
      // Computed indices are kept from wrong values by a box, which has corners.
      if (own.irregular()) include_corners(cells, sum_of(zero, hull.low, -1), hull.high);
      const bool clipped = !own.block && !own.domain.derived;
      cover(halos.window,
            clipped ? Margin{sum_of(hull.low, halos.clip.low), sum_of(hull.high, halos.clip.high)} : hull);
      cover(halos.window, {sum_of(hull.low, profiles[i]), sum_of(hull.high, profiles[i])});
      const std::vector<Dims> pieces = cells.pieces();
      for (const auto& [value, read] : reads[i]) {
        for (const Dims& offset : read.pieces()) {
          for (const Dims& piece : pieces) {
            halos.fields[value[0]].include(sum_of(piece, offset));
            wanted[value].include(sum_of(piece, offset));
          }
        }
        cover(halos.window, halos.fields[value[0]].hull(rank));
      }
    }
  }
  return halos;
}

}  // namespace stencilc::analysis
