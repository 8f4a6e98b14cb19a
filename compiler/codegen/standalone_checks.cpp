// The checks that an entry point makes in place of binding.
#include <utility>

#include "analysis/pushes.hpp"
#include "codegen/standalone_writer.hpp"

namespace stencilc::codegen {

void EntryWriter::check_lengths() {
  const auto compare = [&](int field, int own, int grid, int axis, bool covers) {
    const bool free = !request_.options(field).shape.empty() && !request_.options(grid).shape.empty();
    if (!free || covers)
      line("host.require(a{}.extent[{}] {} {}{});", field, own,
           free ? ">=" : "==", (covers ? shape_of(grid) : cells_of(grid))[axis],
           request_.field(field).extra_faces()[own] != 0 ? " + 1" : "");
  };
  for (const analysis::ProfileUse& use : profile_uses_) {
    const ir::FieldDecl& profile = *request_.field(use.profile).decl;
    for (int own = 0; own < profile.options.rank; ++own)
      compare(use.profile, own, use.grid, ir::grid_axis(profile, own), false);
  }
  for (const ir::Assignment& each : program_.assignments) {
    for (int axis = 0; each.snapshot && axis < each.snapshot->grid->options.rank; ++axis) {
      compare(program_.field_index(each.snapshot->movie->name), axis + 1,
              program_.field_index(each.snapshot->grid->name), axis, true);
    }
  }
}

void EntryWriter::check_reads(std::size_t i) {
  const analysis::Footprint& own = request_.staged.regions.footprints[i];
  std::vector<analysis::Read> uses = own.reads;
  if (own.push) uses.push_back(*own.push);
  for (const analysis::Read& read : uses) {
    unsigned bordered = 0;
    const std::vector<Sides<Border>>& borders = request_.field(read.field).borders;
    for (std::size_t axis = 0; axis < borders.size(); ++axis) {
      bordered |= ((borders[axis].low.mode != BorderMode::none ? 1U : 0U) |
                   (borders[axis].high.mode != BorderMode::none ? 2U : 0U))
                  << 2 * axis;
    }
    if (request_.field(read.field).grid.empty()) {
      line("host.require(c{}.can_read(a{}, {{{}}}, {{{}}}, {:#x}));", i, read.field, listed(read.low),
           listed(read.high), bordered);
    }
    const bool in_place = read.field == own.field && read.component == own.component &&
                          read.version == own.version && program_.assignments[i].update == ir::Update::plain;
    // It stays in its column, or goes to another plane from which no border can bring it back.
    const auto is_ordered = [&](Dims offset) {
      const std::int64_t planes = std::exchange(offset[own.domain.axis], 0);
      if (offset == Dims::filled(offset.size(), 0)) return true;
      const Sides<Border>& ends = borders[own.domain.axis];
      const BorderMode mode = (planes < 0 ? ends.low : ends.high).mode;
      return planes != 0 && (mode == BorderMode::none || mode == BorderMode::constant);
    };
    if (own.ordered && read.field == own.field && std::ranges::all_of(read.offsets, is_ordered)) continue;
    // Whether such an update races depends on the sizes.
    if ((in_place ||
         (own.ordered && read.field == own.field && program_.assignments[i].update == ir::Update::plain)) &&
        !analysis::follows_write(read, own) && request_.problem.any_size) {
      throw ArgumentError(
          fmt::format("'{}' is updated in place, which must be checked for races; give emit a shape, and "
                      "regions with fixed bounds",
                      request_.field(own.field).decl->name));
    }
  }
}

void EntryWriter::check_borders(std::size_t i) {
  const analysis::Footprint& own = request_.staged.regions.footprints[i];
  for (const analysis::Read& read : own.reads) {
    const ir::ProgramField& field = request_.field(read.field);
    for (int axis = 0; field.conditioned && axis < read.low.size(); ++axis) {
      if (!analysis::has_border(field.borders[axis]) ||
          (ir::is_strip(*field.decl) && field.decl->options.within[axis] != Slice{}))
        continue;
      line("host.require(c{}.meets_one_wall(a{}, {}, {}, {}, {}));", i, read.field, axis, read.low[axis],
           read.high[axis], cells_of(own.field)[axis] + (field.extra_faces()[axis] != 0 ? " + 1" : ""));
    }
    const std::optional<std::size_t> writer =
        analysis::first_write_in_block(program_, request_.staged.regions, i, read);
    if (!writer) continue;
    const ir::Order& order = *program_.assignments[i].order;
    const Sides<Border>& ends = field.borders[order.axis];
    const BorderMode mode = (order.backward ? ends.high : ends.low).mode;
    for (const Dims& offset : read.offsets) {
      if (mode <= BorderMode::constant || offset[order.axis] == 0) continue;
      line("host.require(c{}.reads_reached(a{}, {}, {}, Mode({}), {}));", i, read.field, order.axis,
           offset[order.axis], static_cast<int>(mode), *writer < i);
    }
  }
}

void EntryWriter::check_regions() {
  const analysis::Regions& regions = request_.staged.regions;
  for (std::size_t i = 0; regions.ghosts.inferred && i < regions.footprints.size(); ++i) {
    if (!regions.footprints[i].domain.ghost.empty() && regions.footprints[i].domain.within.empty() &&
        program_.assignments[i].layers.empty())
      line("host.require(!c{}.empty() || a{}.bytes() == 0);", i, regions.footprints[i].field);
  }
  for (const ir::GridPair& pair : program_.grid_pairs) {
    for (int axis = 0; axis < program_.field(pair.fine).decl->options.rank; ++axis) {
      line("host.require(sizes_fit(s{1}[{0}], s{2}[{0}], {3}, {4}));", axis, program_.field_index(pair.fine),
           program_.field_index(pair.coarse), analysis::pairs_evenly(program_, pair, axis),
           pair.centering == Centering::node);
    }
  }
  for (const analysis::PartialRead& read : analysis::find_partial_reads(program_, regions)) {
    const auto is_listed = [&](std::size_t i) {
      return program_.assignments[i].region && program_.assignments[i].region->cells;
    };
    if (is_listed(read.reader) || std::ranges::any_of(read.writers, is_listed) ||
        std::ranges::any_of(request_.field(read.field).borders, analysis::has_border)) {
      throw ArgumentError(
          fmt::format("the temp '{0}' is written in part, and source for any size cannot tell whether the "
                      "cells that are read "
                      "are among those; begin with '{0} = 0'",
                      request_.field(read.field).decl->name));
    }
    std::vector<std::string> writers;
    writers.reserve(read.writers.size());
    for (const std::size_t writer : read.writers) writers.push_back(fmt::format("c{}", writer));
    for (const Dims& offset : read.offsets)
      line("host.require(c{}.reads_within({{{}}}, {{{}}}));", read.reader, listed(writers), listed(offset));
  }
}

void EntryWriter::check_points(const ir::Points& points) {
  const int positions = program_.field_index(points.positions->name);
  const int series = program_.field_index(points.series->name);
  const int grid = program_.field_index(points.grid->name);
  const auto require_equal = [&](int field, int axis, int other, int other_axis) {
    line("host.require(a{}.extent[{}] == a{}.extent[{}]);", field, axis, other, other_axis);
  };
  const FieldOptions& options = points.positions->options;
  if (options.rank == 2) require_equal(positions, 0, grid, 0);
  if (points.batched) require_equal(series, 1, grid, 0);
  require_equal(series, points.batched ? 2 : 1, positions, options.rank - 1);
  // As in a run, the positions that the program moves are checked as they record.
  if (request_.staged.regions.written(positions)) return;
  line("host.check_points<{}>(a{}, a{}, {}, {{{}}}, {:a}, {:a});", c_type(options.type), positions, grid,
       points.batched ? 1 : 0, listed(points.wraps), points.slack(), ir::Points::kMostSlack);
}

}  // namespace stencilc::codegen
