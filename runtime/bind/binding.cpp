#include "bind/binding.hpp"

#include <fmt/format.h>

#include "bind/complex.hpp"
#include "bind/faces.hpp"
#include "context_state.hpp"
#include "memory/overlap.hpp"

namespace stencilc::runtime {
namespace {

void check_memory(const std::string& name, const View& view, Device device, bool any_device,
                  const Context& context) {
  if (view.size() == 0) return;
  if (view.device() != device && !(any_device && view.device() == Device::host())) {
    throw ArgumentError(fmt::format("the array for '{}' is on {}, but the kernel runs on {}", name,
                                    to_string(view.device()), to_string(device)));
  }
  if (view.data() == nullptr) throw ArgumentError(fmt::format("the array for '{}' is a null pointer", name));
  const int size = size_of(view.type());
  if (reinterpret_cast<std::uintptr_t>(view.data()) % size != 0) {
    throw ArgumentError(fmt::format("the array for '{}' is not aligned to its {}-byte elements", name, size));
  }
  if (view.device() == Device::host()) return;
  const std::size_t bytes = span_bytes(view);
  if (!context.state().gpu(device.index)->owns(first_byte(view), bytes)) {
    throw ArgumentError(fmt::format("the {} bytes that the array for '{}' spans are not memory of {}", bytes,
                                    name, to_string(device)));
  }
}

void check_outputs(const ir::Program& program, const analysis::Regions& regions, const Binding& binding) {
  for (std::size_t out = 0; out < program.fields.size(); ++out) {
    const View& view = binding.arrays[out].view;
    const std::string& name = program.fields[out].decl->name;
    if (!regions.written(static_cast<int>(out)) || program.fields[out].decl->options.temp) continue;
    if (!view.writable())
      throw ArgumentError(fmt::format("'{}' is written, but its array is read-only", name));
    if (overlaps_itself(view)) {
      throw ArgumentError(fmt::format("'{}' is written, but its array overlaps itself: shape {}, strides {}",
                                      name, to_string(view.shape()), to_string(view.strides())));
    }
    for (std::size_t other = 0; other < program.fields.size(); ++other) {
      const ir::FieldDecl& field = *program.fields[other].decl;
      if (other != out && !field.options.temp && overlap(view, binding.arrays[other].view)) {
        throw ArgumentError(fmt::format(
            "the output '{}' overlaps '{}' in memory; to update an array in place, use one field and 'next'",
            name, field.name));
      }
    }
  }
}

bool is_only_a_list(const ir::Program& program, const analysis::Regions& regions, int field) {
  if (regions.touched(field)) return false;
  bool list = false;
  for (const analysis::Footprint& footprint : regions.footprints) {
    if (footprint.field == field || std::ranges::count(footprint.reads, field, &analysis::Read::field) > 0)
      return false;
    const Region* region = footprint.domain.region.get();
    list = list ||
           (region != nullptr && region->cells && region->cells->name() == program.fields[field].decl->name);
  }
  return list;
}

/// The array that a part stands for, with no memory.
View whole_of(const ir::Program& program, const ir::FieldDecl& field, const Arguments& arguments,
              const View& part, const GridWindow& window) {
  const Argument& argument = *std::ranges::find(arguments, field.name, &Argument::name);
  const int rank = field.options.rank;
  const bool movie = window.movies.contains(field.name);
  Brick cells = window.entries(field_with_cells(program, field.name).extra_faces());
  if (ir::is_strip(field)) {
    Binding bounds;
    bind_parameters(program, arguments, false, bounds);
    const analysis::Box box = box_within(field.options.within, {cells.low, cells.high, Dims::filled(rank, 1)},
                                         field.name, program, bounds);
    cells = {box.low, box.high};
  }
  const Dims rows = !movie ? Dims() : Dims{part.rank() > 0 ? part.shape()[0] : 0};
  Dims wanted = rows.concat(window.in_arrays(cells).shape());
  const Dims repeated = program.field(field.name).repeated_faces();
  for (int axis = 0; axis < rank && !movie; ++axis) {
    const bool has_end =
        window.position(axis, cells.high[axis]) > window.position(axis, cells.high[axis] - 1);
    if (window.repeats_faces && has_end) wanted[axis] += repeated[axis];
  }
  if (part.rank() < rank || part.shape().sub(0, rank) != wanted) {
    const std::string whole = ir::is_strip(field) ? "its box " + to_string(cells.shape())
                                                  : (movie ? "a movie of the grid " : "the grid ") +
                                                        to_string(sum_of(window.whole, window.faces, -1));
    throw ArgumentError(fmt::format("the array for '{}' has shape {}, but this part of {} has shape {}",
                                    field.name, to_string(part.shape()), whole, to_string(wanted)));
  }
  // A movie may still say at which row it starts.
  if (!argument.origin.empty() && (!movie || argument.origin != Dims{argument.origin[0]}.concat(cells.low)))
    throw ArgumentError(fmt::format("'{}' is a part of a grid, so it takes no origin", field.name));
  const Dims shape = sum_of(rows.concat(cells.shape()), repeated).concat(part.shape().sub(rank, part.rank()));
  return {nullptr, part.type(), shape,
          field.options.strides.size() == shape.size() ? field.options.strides : Dims()};
}

}  // namespace

void check_names(const ir::Program& program, const Arguments& arguments) {
  std::vector<std::string_view> names;
  for (const ir::ProgramField& field : program.fields) {
    if (!field.decl->options.temp && !ir::is_hidden(*field.decl)) names.push_back(field.decl->name);
  }
  for (const ir::ParamRef& param : program.params) {
    if (param->name != ir::kDrawOffset) names.push_back(param->name);
  }
  for (const Argument& argument : arguments) {
    if (std::ranges::count(names, argument.name) == 0) {
      throw ArgumentError(fmt::format("the program takes no argument '{}'; its arguments are {}",
                                      argument.name, fmt::join(names, ", ")));
    }
    if (std::ranges::count(arguments, argument.name, &Argument::name) > 1) {
      throw ArgumentError(fmt::format("the argument '{}' is given twice", argument.name));
    }
  }
}

void check_form(const ir::FieldDecl& field, const View& view) {
  const FieldOptions& options = field.options;
  const auto refuse = [&](const std::string& wanted, const std::string& got) {
    throw ArgumentError(fmt::format("the field '{}' {}, but its array {}", field.name, wanted, got));
  };
  if (view.type() != options.type) {
    refuse(fmt::format("is {}", name_of(options.type)), fmt::format("is {}", name_of(view.type())));
  }
  const std::string shape = "has shape " + to_string(view.shape());
  const int rank = options.rank;
  if (view.rank() != rank + options.components.size() ||
      view.shape().sub(rank, view.rank()) != options.components) {
    refuse(fmt::format(
               "has rank {}{}", rank,
               options.components.empty() ? "" : " and then components " + to_string(options.components)),
           shape);
  }
  if (!options.shape.empty() && view.shape().sub(0, rank) != options.shape) {
    refuse("has the fixed shape " + to_string(options.shape), shape);
  }
  for (int axis = 0; axis < options.strides.size(); ++axis) {
    if (view.shape()[axis] > 1 && view.strides()[axis] != options.strides[axis]) {
      refuse("has the fixed strides " + to_string(options.strides),
             "has strides " + to_string(view.strides()));
    }
  }
}

void check_shapes(const ir::Program& program, const analysis::Regions& regions, const Binding& binding,
                  const std::vector<bool>& placed) {
  for (std::size_t b = 0; b < program.fields.size(); ++b) {
    for (std::size_t a = 0; a < b; ++a) {
      const ir::FieldDecl& first = *program.fields[a].decl;
      const ir::FieldDecl& second = *program.fields[b].decl;
      if (regions.group[a] != regions.group[b] || placed[a] || placed[b]) continue;
      if (!first.options.shape.empty() && !second.options.shape.empty()) continue;
      const Dims first_shape = binding.arrays[a].view.shape().sub(0, first.options.rank);
      const Dims second_shape = binding.arrays[b].view.shape().sub(0, second.options.rank);
      if (sum_of(first_shape, program.fields[a].extra_faces(), -1) !=
          sum_of(second_shape, program.fields[b].extra_faces(), -1))
        throw shape_mismatch(program.fields[a], first_shape, program.fields[b], second_shape);
    }
  }
}

std::optional<View> array_of(const Argument& argument, Device device) {
  if (const Table* table = std::get_if<Table>(&argument.value)) return table->on(device);
  if (const View* view = std::get_if<View>(&argument.value)) return *view;
  return std::nullopt;
}

Binding bind_arguments(const ir::Program& canonical, const analysis::Regions& regions,
                       const Arguments& arguments, Device device, const Context& context,
                       const GridWindow* window) {
  check_names(canonical, arguments);
  Binding binding;
  std::vector<std::pair<std::size_t, View>> wholes;
  std::vector<bool> placed;
  for (const ir::ProgramField& entry : canonical.fields) {
    const ir::FieldDecl field = as_declared(*entry.decl);
    PlacedArray& array = binding.arrays.emplace_back(PlacedArray{{}, Dims::filled(field.options.rank, 0)});
    placed.push_back(field.options.temp || ir::is_strip(field));
    if (field.options.temp) continue;
    if (ir::is_hidden(field)) {
      array.view = View(nullptr, field.options.type, Dims::filled(field.options.rank, 0));
      continue;
    }
    const auto given = std::ranges::find(arguments, field.name, &Argument::name);
    if (given == arguments.end())
      throw ArgumentError(fmt::format("no array was given for the field '{}'", field.name));
    const std::optional<View> view = array_of(*given, device);
    if (!view) throw ArgumentError(fmt::format("the field '{}' takes an array, not a number", field.name));
    const bool part =
        window != nullptr && (window->fields.contains(field.name) || window->movies.contains(field.name));
    if (part) wholes.emplace_back(placed.size() - 1, whole_of(canonical, field, arguments, *view, *window));
    check_form(field, part ? wholes.back().second : *view);
    array.view = view->as_real();
    if (!part) array.view = without_repeats(entry, array.view);
    check_memory(field.name, array.view, device,
                 is_only_a_list(canonical, regions, static_cast<int>(placed.size()) - 1), context);
    if (given->origin.empty()) continue;
    if (ir::is_strip(field))
      throw ArgumentError(fmt::format("the strip '{}' lies in its box, so it takes no origin", field.name));
    const auto far = [](std::int64_t entry_value) {
      return entry_value > kFarthest || entry_value < -kFarthest;
    };
    if (given->origin.size() != field.options.rank || std::ranges::any_of(given->origin, far)) {
      throw ArgumentError(fmt::format("'{}' is {}D, so its origin cannot be {}", field.name,
                                      field.options.rank, to_string(given->origin)));
    }
    array.origin = given->origin;
    placed.back() = true;
  }
  check_outputs(canonical, regions, binding);
  for (const auto& [field, whole] : wholes)
    binding.arrays[field].view = without_repeats(canonical.fields[field], whole.as_real());
  check_shapes(canonical, regions, binding, placed);
  bind_parameters(canonical, arguments, false, binding);
  place_strips(canonical, regions, binding);
  check_lengths(canonical, regions, binding, placed);
  for (const List& list : find_lists(canonical, regions)) {
    const ir::ProgramField& field = canonical.fields[list.field];
    const auto given = std::ranges::find(arguments, field.decl->name, &Argument::name);
    // A Table's values are on the host already, and fetching them could spoil a graph capture.
    const Table* table = given == arguments.end() ? nullptr : std::get_if<Table>(&given->value);
    const View view =
        table != nullptr ? without_repeats(field, table->on().as_real()) : binding.arrays[list.field].view;
    binding.lists[list] = list.writes_seen == 0 ? Array::copy_of(view, Device::host(), context)
                                                : Array::empty(view.type(), {0});
  }
  bind_cells(canonical, regions, device, context, binding);
  return binding;
}

std::vector<List> find_lists(const ir::Program& canonical, const analysis::Regions& regions) {
  std::vector<List> lists;
  for (std::size_t i = 0; i < canonical.assignments.size(); ++i) {
    const ir::Assignment& line = canonical.assignments[i];
    if (!line.points && !(line.region && line.region->cells)) continue;
    List list{canonical.field_index(line.points ? line.points->positions->name : line.region->cells->name())};
    list.writes_seen =
        line.points ? line.points->writes_seen : analysis::writes_before(canonical, regions, list.field, i);
    if (std::ranges::count(lists, list) == 0) lists.push_back(list);
  }
  return lists;
}

void bind_cells(const ir::Program& canonical, const analysis::Regions& regions, Device device,
                const Context& context, Binding& binding) {
  place_cells(canonical, regions, binding);
  bind_points(canonical, device, context, binding);
  if (!binding.held.empty()) place_cells(canonical, regions, binding);
  check_bounds(canonical, regions, binding);
  check_regions(canonical, regions, binding);
  check_races(canonical, regions, binding);
}

}  // namespace stencilc::runtime
