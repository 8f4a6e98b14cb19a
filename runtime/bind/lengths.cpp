// Arrays that take their sizes from a grid that they do not cover cell by cell: strips, profiles and movies.
#include <fmt/format.h>

#include "bind/binding.hpp"
#include "bind/complex.hpp"
#include "bind/faces.hpp"
#include "builders/build.hpp"

namespace stencilc {
namespace runtime {
namespace {

using analysis::Box;

Dims counts_of(const Box& box) {
  Dims counts;
  for (int axis = 0; axis < box.low.size(); ++axis) counts.push_back(box.high[axis] - box.low[axis]);
  return counts;
}

Box strip_box(const ir::Program& program, const analysis::Regions& regions, const Binding& binding,
              int field) {
  const ir::ProgramField& strip = program.fields[field];
  try {
    return box_within(strip.decl->options.within, array_cells(program, regions, binding, field), strip.grid,
                      program, binding);
  } catch (const ArgumentError& error) {
    throw ArgumentError(
        fmt::format("the strip '{}' does not lie in its grid: {}", strip.decl->name, error.what()));
  }
}

void reshape(const ir::FieldDecl& field, const Dims& shape, PlacedArray& array) {
  const FieldOptions& options = field.options;
  if (!options.shape.empty()) return;
  const Dims full = shape.concat(options.components);
  array.view = View(nullptr, options.type, full, declared_strides(field, full));
}

}  // namespace

void place_strips(const ir::Program& canonical, const analysis::Regions& regions, Binding& binding) {
  for (int field = 0; field < std::ssize(canonical.fields); ++field) {
    const ir::ProgramField& strip = canonical.fields[field];
    if (strip.grid.empty()) continue;
    const Box box = strip_box(canonical, regions, binding, field);
    PlacedArray& array = binding.arrays[field];
    array.origin = box.low;
    const Dims shape = array.view.shape().sub(0, box.low.size());
    if (shape == counts_of(box)) continue;
    throw ArgumentError(fmt::format(
        "the array for the strip '{}' has shape {}, but its box {} has shape {} in the grid {} of '{}'",
        strip.decl->name, to_string(shape), ir::print(strip.decl->options.within), to_string(counts_of(box)),
        to_string(counts_of(array_cells(canonical, regions, binding, field))), strip.grid));
  }
}

void check_lengths(const ir::Program& canonical, const analysis::Regions& regions, const Binding& binding,
                   const std::vector<bool>& placed) {
  // Throws unless an axis of a field has the cells of an axis of a grid. `covers` says that it needs them
  // all.
  const auto compare = [&](int field, int own, int on, int axis, bool covers) {
    const int grid = analysis::grid_field(canonical, regions, on);
    const ir::FieldDecl& decl = *canonical.fields[field].decl;
    const ir::FieldDecl& other = *canonical.fields[grid].decl;
    Box cells = array_cells(canonical, regions, binding, on);
    if (ir::is_profile(decl))
      cells.high[axis] +=
          canonical.fields[field].extra_faces()[own] - canonical.fields[on].extra_faces()[axis];
    const std::int64_t first = binding.arrays[field].origin[own];
    const std::int64_t size = binding.arrays[field].view.shape()[own];
    const bool free = placed[field] || (placed[grid] && !other.options.temp) ||
                      (!decl.options.shape.empty() && !other.options.shape.empty());
    if (free ? !covers || (first <= cells.low[axis] && first + size >= cells.high[axis])
             : size == cells.count(axis))
      return;
    const auto from = [](std::int64_t origin) {
      return origin == 0 ? "" : fmt::format(" from the origin {}", origin);
    };
    const bool profile = ir::is_profile(decl);
    const bool on_faces = ir::has_faces(profile ? decl : *canonical.fields[on].decl, profile ? own : axis);
    const std::int64_t repeated = canonical.fields[field].repeated_faces()[own];
    const bool may_be_staggered = profile && !on_faces && size == cells.count(axis) + 1;
    throw ArgumentError(fmt::format(
        "the {} '{}' has {} entries{} along its axis {}, but '{}' has {} {}{} along axis {}{}",
        profile ? "profile" : "movie", decl.name, size + repeated, from(first), own, shown_name(other),
        cells.count(axis) + repeated, on_faces ? "faces" : "cells", from(cells.low[axis]), axis,
        may_be_staggered ? fmt::format("\n  note: if it is staggered, declare it with 'faces {}'", axis)
                         : ""));
  };
  for (const analysis::ProfileUse& use : analysis::find_profile_uses(canonical)) {
    const ir::FieldDecl& profile = *canonical.fields[use.profile].decl;
    for (int own = 0; own < profile.options.rank; ++own) {
      compare(use.profile, own, use.grid, ir::grid_axis(profile, own),
              canonical.assignments[use.assignment].points.has_value());
    }
  }
  for (const ir::Assignment& line : canonical.assignments) {
    for (int axis = 0; line.snapshot && axis < line.snapshot->grid->options.rank; ++axis) {
      compare(canonical.field_index(line.snapshot->movie->name), axis + 1,
              canonical.field_index(line.snapshot->grid->name), axis, true);
    }
  }
}

void imagine_parts(const ir::Program& canonical, const analysis::Regions& regions, Binding& binding) {
  const auto grid_shape = [&](int field) {
    return counts_of(array_cells(canonical, regions, binding, field));
  };
  const auto resize = [&](int field, const Dims& shape) {
    reshape(*canonical.fields[field].decl, shape, binding.arrays[field]);
  };
  for (int field = 0; field < std::ssize(canonical.fields); ++field) {
    if (canonical.fields[field].grid.empty()) continue;
    const Box box = strip_box(canonical, regions, binding, field);
    resize(field, counts_of(box));
    binding.arrays[field].origin = box.low;
  }
  for (const analysis::ProfileUse& use : analysis::find_profile_uses(canonical))
    resize(use.profile,
           sum_of(plan::in_order(sum_of(grid_shape(use.grid), canonical.fields[use.grid].extra_faces(), -1),
                                 canonical.fields[use.profile].decl->options.along),
                  canonical.fields[use.profile].extra_faces()));
  constexpr std::int64_t kRows = 2;
  for (const ir::Assignment& line : canonical.assignments) {
    if (!line.snapshot) continue;
    resize(canonical.field_index(line.snapshot->movie->name),
           Dims{kRows}.concat(grid_shape(canonical.field_index(line.snapshot->grid->name))));
  }
}

}  // namespace runtime

Dims shape_on(const Field& field, const Dims& grid, const Arguments& parameters) {
  const FieldOptions& options = field.options();
  const Dims along = ir::from_front(options.along, grid.size());
  const bool fits = along.empty() ? grid.size() == options.rank
                                  : std::ranges::min(along) >= 0 && grid.size() > std::ranges::max(along);
  if (!fits || std::ranges::min(grid) < 0)
    throw ArgumentError(fmt::format("'{}' cannot lie on a grid of shape {}", field.name(), to_string(grid)));
  if (!along.empty()) return sum_of(plan::in_order(grid, along), runtime::face_counts(*field.node()->field));
  const auto [low, high] = box_on(field, grid, parameters);
  return runtime::Brick{low, high}.shape();
}

Sides<Dims> box_on(const Field& field, const Dims& grid, const Arguments& parameters) {
  const FieldOptions& options = field.options();
  if (!options.along.empty() || grid.size() != options.rank || std::ranges::min(grid) < 0)
    throw ArgumentError(
        fmt::format("'{}' covers no box of a grid of shape {}", field.name(), to_string(grid)));
  const Dims entries = sum_of(grid, runtime::face_counts(*field.node()->field));
  if (options.within.empty()) return {Dims::filled(grid.size(), 0), entries};
  ir::Program bounds;
  for (const ir::NodeRef& node : ir::bounds_of(options.within)) {
    if (node->param) bounds.params.push_back(node->param);
  }
  runtime::Binding binding;
  runtime::bind_parameters(bounds, parameters, false, binding);
  const analysis::Box whole{Dims::filled(grid.size(), 0), entries, Dims::filled(grid.size(), 1), {}};
  const analysis::Box box = runtime::box_within(options.within, whole, field.name(), bounds, binding);
  return {box.low, box.high};
}

}  // namespace stencilc
