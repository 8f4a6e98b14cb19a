// Checks that no read or write leaves its array, and that no update in place races.
#include <fmt/format.h>

#include <bitset>

#include "analysis/layer_groups.hpp"
#include "analysis/pushes.hpp"
#include "bind/binding.hpp"
#include "passes/points.hpp"
#include "stencilc/border.hpp"

namespace stencilc::runtime {
namespace {

using analysis::Box;

/// A read of the component that its statement writes in place.
struct OwnRead {
  const PlacedArray& array;
  const ir::ProgramField& field;
  Dims offset;
  /// That of the write.
  Dims push;

  /// Along an axis, the cell that would write what `reader` reads. Nothing if there is none, or if the
  /// reader's own write is dropped.
  [[nodiscard]] std::optional<std::int64_t> writer(int axis, std::int64_t reader) const {
    const std::int64_t first = array.origin[axis];
    const std::int64_t size = array.view.shape()[axis];
    const bool wraps = analysis::border_ahead(field.borders[axis], push[axis]) == BorderMode::wrap;
    const auto place = [&](std::int64_t i) {
      return border_position(wraps ? BorderMode::wrap : BorderMode::none, i - first, size);
    };
    const std::optional<std::int64_t> read = landing(array, field, axis, reader + offset[axis]);
    const std::optional<std::int64_t> source = read ? place(*read - push[axis]) : std::nullopt;
    return source && place(reader + push[axis]) ? std::optional(first + *source) : std::nullopt;
  }
};

/// Whether some cell of the box reads what another cell of the box writes. With an `ordered` axis, that
/// counts only within a plane.
bool box_races(const Box& box, const OwnRead& own, int ordered) {
  const Dims& offset = own.offset;
  // Which of these can happen on the axes so far. Bit 0: the parity of the reader, bit 1: that of the
  // writer, bit 2: they differ.
  std::bitset<8> possible = 1;
  for (int axis = 0; axis < offset.size(); ++axis) {
    std::bitset<8> next;
    const std::int64_t count = box.count(axis);
    const std::int64_t near =
        std::abs(offset[axis]) + std::abs(own.push[axis]) + 2;  // Further in, the cases repeat.
    for (std::int64_t k = 0; k < count; k = k == near ? std::max(k + 1, count - near) : k + 1) {
      const std::int64_t reader = box.low[axis] + k * box.step[axis];
      const std::optional<std::int64_t> other = own.writer(axis, reader);
      if (!other || *other < box.low[axis] || *other >= box.high[axis] ||
          (*other - reader) % box.step[axis] != 0 || (axis == ordered && *other != reader))
        continue;
      for (std::size_t state = 0; state < possible.size(); ++state) {
        if (possible[state])
          next.set((state ^ (reader & 1) ^ (*other & 1) << 1) | (*other != reader ? 4 : 0));
      }
    }
    possible = next;
  }
  return box.parity ? possible[4 + 3 * *box.parity] : (possible >> 4).any();
}

bool list_races(const std::vector<std::int64_t>& list, const OwnRead& own) {
  const Dims& offset = own.offset;
  std::vector<Dims> cells;
  for (std::size_t at = 0; at < list.size(); at += offset.size())
    cells.emplace_back(std::span(&list[at], offset.size()));
  return std::ranges::any_of(cells, [&](const Dims& cell) {
    Dims writer;
    for (int axis = 0; axis < offset.size(); ++axis)
      writer.push_back(own.writer(axis, cell[axis]).value_or(INT64_MIN));
    return writer != cell && std::ranges::binary_search(cells, writer);
  });
}

void check_conditions(const ir::Program& program, const analysis::Regions& regions, const Binding& binding,
                      const analysis::Read& read, const Cells& cells) {
  const ir::ProgramField& field = program.fields[read.field];
  if (!field.conditioned) return;
  // Not the array's own shape, since along an axis with no border a temp has only the cells that are needed.
  const Box grid = array_cells(program, regions, binding, read.field);
  const Box& box = cells.box;
  for (int axis = 0; axis < box.low.size(); ++axis) {
    if (ir::is_strip(*field.decl) && field.decl->options.within[axis] != Slice{}) continue;
    const std::int64_t size = grid.count(axis);
    if (grid.low[axis] == 0 && size == cells.extent[axis] + field.extra_faces()[axis] &&
        box.low[axis] + read.low[axis] >= -size && box.high[axis] + read.high[axis] <= 2 * size)
      continue;
    throw ArgumentError(
        fmt::format("'{}' has Dirichlet or Neumann borders, so it needs the origin 0, the shape of what "
                    "is written, and more cells along axis {} than are read beyond it",
                    field.decl->name, axis));
  }
}

void check_room(const ir::ProgramField& field, const PlacedArray& array, const analysis::Read& read,
                const Box& box, const ir::FieldDecl& target, std::string_view verb = "reading") {
  const std::string& name = field.decl->name;
  if (ir::is_strip(*field.decl)) return;
  if (array.view.size() == 0) throw ArgumentError(fmt::format("'{}' is read, but its array is empty", name));
  for (int side = 0; side < 2 * field.decl->options.rank; ++side) {
    const int own = side / 2;
    const int axis = ir::grid_axis(*field.decl, own);
    const bool high = side % 2 != 0;
    if ((high ? field.borders[own].high : field.borders[own].low).mode != BorderMode::none) continue;
    const std::int64_t depth = high ? read.high[axis] : -read.low[axis];
    const std::int64_t room = high ? array.origin[own] + array.view.shape()[own] - box.high[axis]
                                   : box.low[axis] - array.origin[own];
    if (depth <= room) continue;
    if (const std::string& owner = target.options.like;
        target.name.starts_with(fmt::format("{}'{}", owner, analysis::kHeldScale))) {
      throw ArgumentError(
          fmt::format("the scale of a source in '{0}' changes later in the step, so it is kept for all of "
                      "'{0}', but it then "
                      "reads '{1}' beyond the {2} end of axis {3}; give '{1}' a boundary",
                      owner, shown_name(*field.decl), high ? "high" : "low", axis));
    }
    if (high && depth == 0 && room == -1 && ir::has_faces(target, axis)) {
      throw ArgumentError(
          fmt::format("the region of '{0}' has the last face along axis {1}, and '{2}' has no entry there; "
                      "end the region "
                      "at -1, or give '{2}' a boundary",
                      shown_name(target), axis, name));
    }
    const auto deepest = std::ranges::find(read.offsets, high ? depth : -depth,
                                           [&](const Dims& offset) { return offset[axis]; });
    throw ArgumentError(fmt::format(
        "{} '{}' at offset {} leaves its array of shape {}: the {} side of axis {} needs {} ghost "
        "layer{}, but the region of '{}' leaves {}; shrink the region or give '{}' a boundary",
        verb, name, to_string(*deepest), to_string(array.view.shape()), high ? "high" : "low", axis, depth,
        depth == 1 ? "" : "s", shown_name(target), room, name));
  }
}

/// Throws if a border sends a read of a temp to a plane that only this ordered block writes, and has not yet.
void check_unreached(const ir::Program& program, const analysis::Regions& regions, const Binding& binding,
                     std::size_t reader) {
  const ir::Order& order = *program.assignments[reader].order;
  const Box& box = binding.cells[reader].box;
  for (const analysis::Read& read : regions.footprints[reader].reads) {
    const ir::ProgramField& field = program.fields[read.field];
    const std::optional<std::size_t> writer = analysis::first_write_in_block(program, regions, reader, read);
    if (!writer) continue;
    for (const Dims& offset : read.offsets) {
      const std::int64_t distance = offset[order.axis];
      for (std::int64_t turn = 0; turn < std::min(std::abs(distance), box.count(order.axis)); ++turn) {
        const std::int64_t plane = order.backward ? box.high[order.axis] - 1 - turn * box.step[order.axis]
                                                  : box.low[order.axis] + turn * box.step[order.axis];
        const std::optional<std::int64_t> landed =
            landing(binding.arrays[read.field], field, order.axis, plane + distance);
        if (!landed || (*landed == plane ? *writer < reader : (*landed < plane) != order.backward)) continue;
        throw ArgumentError(ir::describe(read.where,
                                         fmt::format("the border of the temp '{}' sends this read to plane "
                                                     "{}, which the block has not reached yet",
                                                     field.decl->name, *landed),
                                         "give it values before the block, or a constant border"));
      }
    }
  }
}

}  // namespace

ArgumentError index_error(const ir::Location& where, const std::string& name, const Dims& index,
                          const Dims& shape, const Dims& origin) {
  if (name.ends_with(passes::kInsideSuffix)) {
    return ArgumentError(ir::describe(where, fmt::format("point {} of '{}' has moved outside the grid",
                                                         index[0] - 1, name.substr(0, name.find('\'')))));
  }
  return ArgumentError(ir::describe(
      where,
      fmt::format("the index ({}) is outside '{}', which has shape {}{}", fmt::join(index, ", "), name,
                  to_string(shape),
                  origin == Dims::filled(origin.size(), 0) ? "" : " and origin " + to_string(origin))));
}

std::optional<std::int64_t> landing(const PlacedArray& array, const ir::ProgramField& field, int axis,
                                    std::int64_t i) {
  const Border& side = i < array.origin[axis] ? field.borders[axis].low : field.borders[axis].high;
  const std::optional<std::int64_t> position =
      border_position(side.mode, i - array.origin[axis], array.view.shape()[axis]);
  return position ? std::optional(*position + array.origin[axis]) : std::nullopt;
}

void check_bounds(const ir::Program& canonical, const analysis::Regions& regions, const Binding& binding) {
  for (std::size_t i = 0; i < binding.cells.size(); ++i) {
    const Cells& cells = binding.cells[i];
    if (cells.box.empty()) continue;
    const ir::Assignment& line = canonical.assignments[i];
    const ir::FieldDecl& target = line.snapshot ? *line.snapshot->movie : *line.field;
    for (const analysis::Read& read : regions.footprints[i].reads) {
      check_room(canonical.fields[read.field], binding.arrays[read.field], read, cells.box, target);
      if (!binding.window) check_conditions(canonical, regions, binding, read, cells);
    }
    for (const analysis::Read& read : regions.footprints[i].checked)
      check_room(canonical.fields[read.field], binding.arrays[read.field], read, cells.box, target);
    if (const std::optional<analysis::Read>& push = regions.footprints[i].push)
      check_room(canonical.fields[push->field], binding.arrays[push->field], *push, cells.box, target,
                 "writing");
  }
}

void check_races(const ir::Program& canonical, const analysis::Regions& regions, const Binding& binding) {
  for (std::size_t i = 0; i < binding.cells.size(); ++i) {
    const analysis::Footprint& own = regions.footprints[i];
    const Cells& cells = binding.cells[i];
    if (own.ordered && !cells.box.empty()) check_unreached(canonical, regions, binding, i);
    if (canonical.assignments[i].update == ir::Update::next || cells.box.empty()) continue;
    const ir::ProgramField& field = canonical.fields[own.field];
    const PlacedArray& array = binding.arrays[own.field];
    for (const analysis::Read& read : own.reads) {
      if (read.field != own.field || read.component != own.component ||
          (read.version != own.version && !own.ordered))
        continue;
      for (const Dims& offset : read.offsets) {
        const OwnRead each{array, field, offset, own.push ? own.push->low : Dims::filled(offset.size(), 0)};
        if (cells.list ? list_races(*cells.list, each) : box_races(cells.box, each, own.domain.axis)) {
          throw ArgumentError(
              fmt::format("updating '{}' of shape {} in place is a race: at offset {} it reads cells that it "
                          "also writes; "
                          "use 'next', or a region whose cells are not each other's neighbours",
                          field.decl->name, to_string(array.view.shape()), to_string(offset)));
        }
      }
    }
  }
}

}  // namespace stencilc::runtime
