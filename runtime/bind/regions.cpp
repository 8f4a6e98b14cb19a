// Checks that the cells of a binding are ones that the program can mean.
#include <fmt/format.h>

#include <numeric>

#include "bind/binding.hpp"

namespace stencilc::runtime {
namespace {

using analysis::Box;

void check_inferred(const ir::Program& program, const analysis::Regions& regions, const Binding& binding) {
  for (std::size_t i = 0; regions.ghosts.inferred && i < binding.cells.size(); ++i) {
    const analysis::Margin& ghost = regions.footprints[i].domain.ghost;
    const Dims& shape = binding.cells[i].extent;
    for (int axis = 0; axis < shape.size() && shape.product() > 0; ++axis) {
      if (ghost.low[axis] + ghost.high[axis] < shape[axis] || program.assignments[i].layers.contains(axis))
        continue;
      throw ArgumentError(ir::describe(
          program.assignments[i].where,
          fmt::format(
              "no cell is left for '{}': the shape is {}, and the reads need {} and {} ghost layers at the "
              "ends of axis {}",
              shown_name(*program.assignments[i].field), to_string(shape), ghost.low[axis], ghost.high[axis],
              axis),
          "give the fields that are read a boundary, or give the region with 'ghost' or 'over'"));
    }
  }
}

/// Arrays with origins are parts of one grid, so all statements of an `over` block must cover the same cells
/// of it.
void check_blocks(const ir::Program& program, const analysis::Regions& regions, const Binding& binding) {
  const auto placed = [&](std::size_t i) {
    const Dims origin = array_cells(program, regions, binding, regions.footprints[i].field).low;
    return origin != Dims::filled(origin.size(), 0);
  };
  std::unordered_map<const Region*, std::size_t> firsts;
  for (std::size_t i = 0; i < binding.cells.size(); ++i) {
    const ir::Assignment& line = program.assignments[i];
    if (!line.region || !regions.footprints[i].domain.within.empty()) continue;
    const std::size_t first = firsts.try_emplace(line.region.get(), i).first->second;
    if (binding.cells[first].box == binding.cells[i].box || !(placed(first) || placed(i))) continue;
    throw ArgumentError(ir::describe(
        line.where,
        fmt::format(
            "'{}' and '{}' end at different cells, so the 'over' block around them means two sets of cells",
            shown_name(*program.assignments[first].field), shown_name(*line.field)),
        "give both bounds as coordinates, or give each field a block of its own"));
  }
}

void check_grid_pairs(const ir::Program& program, const analysis::Regions& regions, const Binding& binding) {
  for (const ir::GridPair& pair : program.grid_pairs) {
    const Box fine = array_cells(program, regions, binding, program.field_index(pair.fine));
    const Box coarse = array_cells(program, regions, binding, program.field_index(pair.coarse));
    const auto name = [&](const std::string& field) { return shown_name(*program.field(field).decl); };
    for (int axis = 0; axis < fine.low.size(); ++axis) {
      const std::int64_t size = fine.high[axis];
      const std::int64_t doubled = 2 * coarse.high[axis];
      const bool cell = pair.centering == Centering::cell;
      const bool even = analysis::pairs_evenly(program, pair, axis);
      // Origins say where one grid lies on the other, and it need not cover it.
      if (fine.low[axis] != 0 || coarse.low[axis] != 0 || size + doubled == 0) continue;
      if (size == doubled ? even : size == doubled - 1 && !cell) continue;
      const bool fits_some = size % 2 == 0 ? even : !cell;
      throw ArgumentError(ir::describe(
          pair.where,
          fmt::format("along axis {}, the fine grid of '{}' has {} {} and the coarse grid of '{}' has {}, "
                      "which do not fit",
                      axis, name(pair.fine), size, cell ? "cells" : "nodes", name(pair.coarse), doubled / 2),
          fmt::format("{} coarse ones go with {} fine ones, and {} fine ones with {} coarse ones{}",
                      doubled / 2, std::max<std::int64_t>(even ? doubled : doubled - 1, 0), size,
                      (size + 1) / 2,
                      fits_some ? ""
                      : cell    ? " if centering=node"
                                : " if centering=cell or the axis wraps")));
    }
  }
}

/// Looks for a cell of a temp that is read at one offset, and that none of its writers has written.
class GapFinder {
 public:
  GapFinder(const ir::Program& program, const Binding& binding, const analysis::PartialRead& read,
            const Dims& offset)
      : field_(program.fields[read.field]),
        array_(binding.arrays[read.field]),
        reader_(binding.cells[read.reader]),
        offset_(offset) {
    for (const std::size_t writer : read.writers) {
      const Cells& cells = binding.cells[writer];
      if (!cells.list) boxes_.push_back(cells.box);
      for (std::size_t at = 0; cells.list && at < cells.list->size(); at += offset.size())
        listed_.emplace(std::span(&(*cells.list)[at], offset.size()));
    }
  }

  [[nodiscard]] std::optional<Dims> find() const {
    const int rank = offset_.size();
    if (reader_.box.empty()) return std::nullopt;
    if (reader_.list) {
      for (std::size_t at = 0; at < reader_.list->size(); at += rank) {
        if (auto gap = gap_read_by(Dims(std::span(&(*reader_.list)[at], rank)))) return gap;
      }
      return std::nullopt;
    }
    std::vector<std::vector<std::int64_t>> along;
    Dims counts;
    for (int axis = 0; axis < rank; ++axis) counts.push_back(std::ssize(along.emplace_back(samples(axis))));
    for (std::int64_t flat = 0; flat < counts.product(); ++flat) {
      Dims cell = unravel(flat, counts);
      for (int axis = 0; axis < rank; ++axis) cell[axis] = along[axis][cell[axis]];
      if (auto gap = reader_.box.holds(cell) ? gap_read_by(cell) : std::nullopt) return gap;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::optional<Dims> gap_read_by(Dims cell) const {
    for (int axis = 0; axis < cell.size(); ++axis) {
      cell[axis] += offset_[axis];
      if (!analysis::has_border(field_.borders[axis])) continue;
      const std::optional<std::int64_t> landed = landing(array_, field_, axis, cell[axis]);
      if (!landed) return std::nullopt;
      cell[axis] = *landed;
    }
    const bool written = listed_.contains(cell) ||
                         std::ranges::any_of(boxes_, [&](const Box& box) { return box.holds(cell); });
    return written ? std::nullopt : std::optional(cell);
  }

  /// The reader's coordinates along an axis, less those that only repeat others: between two ends of boxes,
  /// what is written is periodic.
  [[nodiscard]] std::vector<std::int64_t> samples(int axis) const {
    const Box& box = reader_.box;
    const std::int64_t count = box.count(axis);
    const std::int64_t first = array_.origin[axis];
    const std::int64_t stop = first + array_.view.shape()[axis];
    std::set<std::int64_t> ends{stop};
    std::int64_t period = listed_.empty() ? 2 : count;
    for (const Box& other : boxes_) {
      ends.insert({other.low[axis], other.high[axis]});
      const std::int64_t factor = other.step[axis] / std::gcd(period, other.step[axis]);
      period = factor > count / period ? count : period * factor;
    }
    std::vector<std::int64_t> kept;
    const auto read_at = [&](std::int64_t k) { return box.low[axis] + k * box.step[axis] + offset_[axis]; };
    for (std::int64_t k = 0; k < count;) {
      const bool inside = read_at(k) >= first && read_at(k) < stop;
      const std::int64_t run =
          inside ? (*ends.upper_bound(read_at(k)) - read_at(k) - 1) / box.step[axis] + 1 : 1;
      for (std::int64_t i = k; i < std::min({k + run, k + period, count}); ++i)
        kept.push_back(read_at(i) - offset_[axis]);
      k += run;
    }
    return kept;
  }

  const ir::ProgramField& field_;
  const PlacedArray& array_;
  const Cells& reader_;
  Dims offset_;
  std::vector<Box> boxes_;
  std::set<Dims> listed_;
};

void check_temps(const ir::Program& program, const analysis::Regions& regions, const Binding& binding) {
  for (const analysis::PartialRead& read : analysis::find_partial_reads(program, regions)) {
    for (const Dims& offset : read.offsets) {
      const std::optional<Dims> gap = GapFinder(program, binding, read, offset).find();
      if (!gap) continue;
      const std::string& name = program.fields[read.field].decl->name;
      throw ArgumentError(
          ir::describe(read.where,
                       fmt::format("this reads cell ({}) of the temp '{}', which was never written",
                                   fmt::join(*gap, ", "), name),
                       fmt::format("widen the region that writes it, or begin with '{} = 0'", name)));
    }
  }
}

}  // namespace

void check_regions(const ir::Program& canonical, const analysis::Regions& regions, const Binding& binding) {
  check_inferred(canonical, regions, binding);
  check_blocks(canonical, regions, binding);
  check_grid_pairs(canonical, regions, binding);
  if (!canonical.may_read_gaps) check_temps(canonical, regions, binding);
}

}  // namespace stencilc::runtime
