// The cells of each statement in an entry point.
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

}  // namespace stencilc::codegen
