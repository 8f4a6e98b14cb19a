#include "bind/staged.hpp"

#include "passes/views.hpp"

namespace stencilc::runtime {
namespace {

using AxisKind = ir::ArrayView::Axis::Kind;

bool stays_inside(const passes::ViewRead& read, const analysis::Box& box, const ir::ProgramField& field,
                  const PlacedArray& array) {
  for (int axis = 0; axis < std::ssize(read.view.axes); ++axis) {
    const auto [kind, value] = read.view.axes[axis];
    const std::int64_t first = array.origin[axis];
    const std::int64_t stop = first + array.view.shape()[axis];
    if (kind == AxisKind::fixed && (value < first || value >= stop)) return false;
    if (kind != AxisKind::cell) continue;
    const int own = static_cast<int>(value);
    const Sides<Border>& sides = field.borders[axis];
    if ((box.low[own] + read.offset[own] < first && sides.low.mode == BorderMode::none) ||
        (box.high[own] + read.offset[own] > stop && sides.high.mode == BorderMode::none))
      return false;
  }
  return array.view.size() > 0;
}

/// Makes the list of the cells around some points, and for a recording the table of their corners. Returns
/// the list's length.
std::int64_t bind_point_list(const ir::Program& staged, const ir::PointList& list,
                             const ir::Program& canonical, const Binding& whole, Binding& binding) {
  const ir::Assignment& line = canonical.assignments[list.line];
  const Corners around =
      whole.window ? whole.window->corners.at(list.line) : cells_around(canonical, whole, line);
  std::map<Dims, std::int64_t> entries;
  for (const auto& corners : around) {
    for (const std::optional<Dims>& cell : corners) {
      if (cell) entries.emplace(*cell, 0);
    }
  }
  const int rank = line.points->grid->options.rank;
  const int field = staged.field_index(list.cells);
  const Array& cells = binding.lists[{field}] = Array::empty(Type::i64, {std::ssize(entries), rank});
  binding.arrays[field].view = cells;
  std::int64_t count = 0;
  for (auto& [cell, entry] : entries) {
    entry = count++;
    std::ranges::copy(cell, static_cast<std::int64_t*>(cells.data()) + entry * rank);
  }
  if (list.corners.empty()) return count;
  const Array& table =
      binding.held.emplace_back(Array::empty(Type::i64, whole.cells[list.line].extent.concat({1 << rank})));
  binding.arrays[staged.field_index(list.corners)].view = table;
  auto* place = static_cast<std::int64_t*>(table.data());
  for (const auto& corners : around) {
    for (const std::optional<Dims>& cell : corners) *place++ = cell ? entries.at(*cell) : 0;
  }
  return count;
}

/// A whole array in the coordinates of a window that has no gap. Where it goes on beyond a cut, it is cut
/// too, since kernels are faster on arrays that start together.
PlacedArray in_window(PlacedArray array, const ir::ArrayView& view, const ir::ProgramField& field,
                      const GridWindow& window) {
  for (int own = 0; own < std::ssize(view.axes); ++own) {
    if (view.axes[own].kind != AxisKind::cell) continue;
    const int axis = static_cast<int>(view.axes[own].value);
    const std::int64_t size = array.view.shape()[own];
    const std::int64_t first = window.offset[axis] - array.origin[own];
    const std::int64_t stop = first + window.shape[axis];
    array.origin[own] = -first;
    const Sides<Border>& sides = field.borders[own];
    if (first < 0 || stop > size || sides.low.mode == BorderMode::wrap || sides.high.mode == BorderMode::wrap)
      continue;
    const std::int64_t low = window.offset[axis] > 0 ? first : 0;
    array.view = array.view.slice(
        own, low, window.offset[axis] + window.shape[axis] < window.whole[axis] ? stop : size);
    array.origin[own] += low;
  }
  return array;
}

}  // namespace

std::set<std::string> find_unviewable(const ir::Program& canonical, const analysis::Regions& regions,
                                      const Binding& binding) {
  std::set<std::string> unviewable;
  for (std::size_t i = 0; i < canonical.assignments.size(); ++i) {
    const ir::Assignment& line = canonical.assignments[i];
    const analysis::Box& box = binding.cells[i].box;
    if (line.block || regions.footprints[i].touches.empty() || box.empty()) continue;
    for (const ir::NodeRef& node : ir::post_order(line.value)) {
      const std::optional<passes::ViewRead> read = passes::as_view(canonical, *node, box.low.size());
      const int field = read ? canonical.field_index(read->view.array) : -1;
      if (read && !stays_inside(*read, box, canonical.fields[field], binding.arrays[field]))
        unviewable.insert(read->view.array);
    }
  }
  return unviewable;
}

PlacedArray seen_through(const ir::FieldDecl& field, const PlacedArray& given, const ir::Program& program,
                         const std::optional<GridWindow>& window) {
  const std::string& name = field.view->array;
  const bool is_whole = window && !window->fields.contains(name) && !window->movies.contains(name);
  const PlacedArray array = is_whole ? in_window(given, *field.view, program.field(name), *window) : given;
  const int rank = field.options.rank;
  const View& whole = array.view;
  const int axes = array.origin.size();
  Dims shape = Dims::filled(rank, 1).concat(whole.shape().sub(axes, whole.rank()));
  Dims strides = Dims::filled(rank, 0).concat(whole.strides().sub(axes, whole.rank()));
  Dims origin = Dims::filled(rank, 0);
  std::int64_t elements = 0;
  for (int axis = 0; axis < axes; ++axis) {
    const auto [kind, value] = field.view->axes[axis];
    if (const int own = static_cast<int>(value); kind == AxisKind::cell) {
      std::tie(shape[own], strides[own], origin[own]) =
          std::tuple(whole.shape()[axis], whole.strides()[axis], array.origin[axis]);
    } else {
      elements += ((kind == AxisKind::fixed ? value : 0) - array.origin[axis]) * whole.strides()[axis];
    }
  }
  char* const data = static_cast<char*>(whole.data());
  return {View(data == nullptr ? nullptr : data + elements * size_of(whole.type()), whole.type(), shape,
               strides, whole.device()),
          origin};
}

Binding rebind(const ir::Program& derived, const analysis::Regions& regions, const ir::Program& canonical,
               const Binding& binding) {
  Binding result{
      .params = binding.params, .held = binding.held, .window = binding.window, .lists = binding.lists};
  for (const ir::ProgramField& field : derived.fields) {
    const FieldOptions& options = field.decl->options;
    const bool given = !options.temp && result.arrays.size() < canonical.fields.size();
    result.arrays.push_back(given ? binding.arrays[canonical.field_index(field.decl->name)]
                                  : PlacedArray{View(nullptr, options.type, Dims::filled(options.rank, 1)),
                                                Dims::filled(options.rank, 0)});
  }
  std::vector<std::int64_t> lengths;
  for (const ir::PointList& list : derived.point_lists) {
    lengths.push_back(bind_point_list(derived, list, canonical, binding, result));
  }
  place_cells(derived, regions, result);
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    for (const std::string& table : derived.point_lists[i].tables) {
      View& view = result.arrays[derived.field_index(table)].view;
      view = View(nullptr, view.type(), {1, lengths[i]});
    }
  }
  for (std::size_t field = 0; field < derived.fields.size(); ++field) {
    const ir::FieldDecl& decl = *derived.fields[field].decl;
    if (decl.view)
      result.arrays[field] =
          seen_through(decl, result.arrays[derived.field_index(decl.view->array)], derived, result.window);
  }
  return result;
}

}  // namespace stencilc::runtime
