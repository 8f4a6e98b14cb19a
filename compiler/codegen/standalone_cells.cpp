// The cells of each statement in an entry point, and the checks that binding would make of them.
#include <utility>

#include "analysis/pushes.hpp"
#include "codegen/standalone_writer.hpp"

namespace stencilc::codegen {

std::string EntryWriter::grid_of(int field) const {
  return fmt::format("{}{}", request_.field(field).grid.empty() ? "a" : "grid", field);
}

void EntryWriter::cut(const std::string& cells, const std::string& array, const std::vector<Slice>& slices) {
  for (int axis = 0; axis < std::ssize(slices); ++axis) {
    const Slice& slice = slices[axis];
    const std::string size = fmt::format("{}.extent[{}]", array, axis);
    const auto coordinate = [&](const Expr& given) {
      return ir::counts_from_end(given) ? fmt::format("end_if_zero({}, {})", bound(given), size)
                                        : bound(given);
    };
    line("host.require({}.cut({}, {}, {}, {}, {}));", cells, axis,
         slice.start ? coordinate(*slice.start) : "0", slice.stop ? coordinate(*slice.stop) : size,
         slice.step, slice.plane);
  }
}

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

void EntryWriter::place_all() {
  for (std::size_t stop = program_.assignments.size(), first = 0; stop > 0; stop = first) {
    first = program_.ordered_with(stop - 1).first;
    for (std::size_t i = first; i < stop; ++i)
      line("Cells c{}({});", i, program_.assignments[i].field->options.rank);
    if (program_.assignments[first].order) line("for (int round = 0; round <= {}; ++round) {{", stop - first);
    for (std::size_t i = stop; i-- > first;) place(i);
    if (program_.assignments[first].order) line("}}");
  }
}

void EntryWriter::pick_planes(std::size_t i, const analysis::Domain& domain) {
  constexpr std::array<std::string_view, 4> kCuts = {"{0}.high[{1}] = {0}.low[{1}] + 1", "++{0}.low[{1}]",
                                                     "{0}.low[{1}] = {0}.high[{1}] - 1", "--{0}.high[{1}]"};
  if (domain.planes == ir::Planes::all) return;
  line("if (!c{}.empty()) {};", i,
       fmt::format(fmt::runtime(kCuts.at(static_cast<std::size_t>(domain.planes) - 1)), fmt::format("c{}", i),
                   domain.axis));
}

void EntryWriter::place(std::size_t i) {
  const analysis::Footprint& own = request_.staged.regions.footprints[i];
  const ir::ProgramField& target = request_.field(own.field);
  const Region* region = own.domain.region.get();
  if (own.block) {
    for (int axis = 0; axis < std::ssize(region->slices); ++axis) {
      const Slice& range = region->slices[axis];
      line("c{0}.low[{1}] = {2}, c{0}.high[{1}] = {3};", i, axis, bound(*range.start), bound(*range.stop));
    }
    return;
  }
  if (own.domain.derived && request_.staged.regions.touched(own.field)) {
    line("c{} = Cells(a{}, {{}}, {{}});", i, own.field);
  } else if (own.domain.derived) {
    line("c{} = need{};", i, own.field);
    for (int axis = 0; axis < target.decl->options.rank; ++axis) {
      if (analysis::has_border(target.borders[axis])) line("c{}.span(a{}, {});", i, own.field, axis);
    }
  } else {
    line("c{} = Cells({}, {{{}}}, {{{}}});", i, grid_of(own.field), listed(own.domain.ghost.low),
         listed(own.domain.ghost.high));
  }
  if (const int axis = own.domain.axis; own.domain.derived && axis >= 0)
    line("c{}.span(a{}, {}, {}, {});", i, own.field, axis, own.domain.ghost.low[axis],
         own.domain.ghost.high[axis]);
  const int strip =
      program_.field_index(target.decl->next_of.empty() ? target.decl->name : target.decl->next_of);
  const std::string box = fmt::format("box{}", strip);
  if (region != nullptr && region->cells) {
    const int list = program_.field_index(region->cells->name());
    line("host.list(c{}, {}, a{}, {{{}}}, {});", i, field_name(list), list,
         listed(plan::loop_order(request_, target.decl->options.rank)),
         own.domain.within.empty() ? fmt::format("c{}", i) : box);
  } else {
    if (region != nullptr) cut(fmt::format("c{}", i), grid_of(own.field), region->slices);
    if (!own.domain.within.empty()) line("c{}.clip({});", i, box);
  }
  pick_planes(i, own.domain);
  if (region != nullptr && region->parity) line("c{}.parity = {};", i, *region->parity);
  if (target.decl->options.temp) line("need{}.take_in(c{}, {{}}, {{}});", own.field, i);
  for (const analysis::Read& read : own.reads) {
    if (request_.options(read.field).temp)
      line("need{}.take_in(c{}, {{{}}}, {{{}}});", read.field, i, listed(read.low), listed(read.high));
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

}  // namespace stencilc::codegen
