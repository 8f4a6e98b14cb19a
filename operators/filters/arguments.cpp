#include "filters/arguments.hpp"

#include <fmt/format.h>

#include <numeric>

namespace stencilc::filters {

void check_input(std::string_view name, const View& array) {
  if (!is_integer(array.type()) && array.type() != Type::f32 && array.type() != Type::f64 &&
      array.type() != Type::boolean)
    throw ArgumentError(
        fmt::format("'{}' has the type {}, which no filter takes", name, name_of(array.type())));
  if (array.size() > 0 && array.data() == nullptr)
    throw ArgumentError(fmt::format("'{}' has no memory", name));
}

void check_beside(std::string_view name, const View& array, const View& input, const Dims& shape) {
  check_input("input", input);
  check_input(name, array);
  if (array.shape() != shape) {
    throw ArgumentError(
        fmt::format("'{}' has shape {}, but must have {}", name, to_string(array.shape()), to_string(shape)));
  }
  if (array.device() != input.device()) {
    throw ArgumentError(fmt::format("'{}' is on {}, but the input on {}; move one with to_device or to_host",
                                    name, to_string(array.device()), to_string(input.device())));
  }
}

void check_output(std::string_view name, const View& array, const View& input, const Dims& shape) {
  check_beside(name, array, input, shape);
  if (!array.writable()) throw ArgumentError(fmt::format("'{}' is read-only", name));
  for (int axis = 0; array.size() > 0 && axis < array.rank(); ++axis) {
    if (shape[axis] > 1 && array.strides()[axis] == 0)
      throw ArgumentError(fmt::format("'{}' overlaps itself", name));
  }
}

View with_an_axis(const View& array) {
  return array.rank() > 0 ? array
                          : View(array.data(), array.type(), {1}, {}, array.device(), array.writable());
}

Dims slowest_first(const View& array) {
  Dims order = Dims::filled(array.rank(), 0);
  std::iota(order.begin(), order.end(), 0);
  // An axis with one cell, or with a stride of 0, counts as the slowest, so that rows do not lie along it.
  const auto speed = [&](std::int64_t entry) {
    const int axis = static_cast<int>(entry);
    const std::int64_t stride = std::abs(array.strides()[axis]);
    return std::pair(array.shape()[axis] == 1 || stride == 0 ? INT64_MIN : -stride, axis);
  };
  std::ranges::make_heap(order, {}, speed);
  std::ranges::sort_heap(order, {}, speed);
  return order;
}

kernels::Grid grid_of(const View& array) {
  kernels::Grid grid{static_cast<char*>(array.data()), array.rank(), size_of(array.type()), ~u64{0}, 1};
  if (array.type() == Type::f32) grid.truth = INT32_MAX, grid.one = std::bit_cast<std::uint32_t>(1.0F);
  if (array.type() == Type::f64) grid.truth = INT64_MAX, grid.one = std::bit_cast<u64>(1.0);
  for (int axis = 0; axis < array.rank(); ++axis) {
    grid.size[axis] = array.shape()[axis];
    grid.stride[axis] = array.strides()[axis] * grid.bytes;
  }
  return grid;
}

i64 Placed::count() const { return shape.product() - std::ranges::count(footprint, 0); }

Placed place(const Window& window, int rank) {
  const int own = window.shape.size();
  Placed placed{Dims::filled(std::max(rank, 1), 1), Dims::filled(std::max(rank, 1), 0), window.axes};
  for (int axis = window.axes.empty() ? 0 : own; axis < own; ++axis) placed.axes.push_back(axis);
  const bool fits = placed.axes.size() == own && std::ranges::all_of(placed.axes, [&](std::int64_t axis) {
                      return axis >= 0 && axis < rank && std::ranges::count(placed.axes, axis) == 1;
                    });
  if (!fits) {
    throw ArgumentError(fmt::format("a window of shape {} cannot lie along the axes {} of a {}D array",
                                    to_string(window.shape), to_string(placed.axes), rank));
  }
  double cells = 1;
  for (int i = 0; i < own; ++i) {
    const std::int64_t size = window.shape[i];
    const std::int64_t center = window.center.empty()         ? size / 2
                                : window.center.size() == own ? window.center[i]
                                                              : -1;
    cells *= static_cast<double>(size);
    if (size < 1 || cells > 0x1p62)
      throw ArgumentError(fmt::format("a window cannot have the shape {}", to_string(window.shape)));
    if (center < 0 || center >= size) {
      throw ArgumentError(fmt::format("the centre {} is outside a window of shape {}",
                                      to_string(window.center), to_string(window.shape)));
    }
    placed.shape[static_cast<int>(placed.axes[i])] = size;
    placed.center[static_cast<int>(placed.axes[i])] = center;
  }
  if (!window.footprint.empty() && std::ssize(window.footprint) != window.shape.product()) {
    throw ArgumentError(fmt::format("a footprint of {} entries does not have the shape {}",
                                    window.footprint.size(), to_string(window.shape)));
  }
  if (std::ranges::count(window.footprint, 0) > 0) placed.footprint = window.footprint;
  return placed;
}

Placed place_cube(const Window& structure, int rank) {
  const Placed placed = place(structure, rank);
  if (rank > 0 && (placed.shape != Dims::filled(rank, 3) || placed.center != Dims::filled(rank, 1))) {
    throw ArgumentError(fmt::format("the structure has shape {}, but must have {} and lie on its middle",
                                    to_string(structure.shape), to_string(Dims::filled(rank, 3))));
  }
  return placed;
}

}  // namespace stencilc::filters
