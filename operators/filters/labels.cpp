#include <fmt/format.h>

#include <numeric>

#include "filters/bit_planes.hpp"
#include "filters/forest.hpp"

namespace stencilc::filters {
namespace {

/// C order, except that axes of one cell go first, so that rows do not lie along them.
Dims raster_order(const Dims& shape) {
  Dims order;
  for (const bool single : {true, false}) {
    for (int axis = 0; axis < shape.size(); ++axis) {
      if ((shape[axis] == 1) == single) order.push_back(axis);
    }
  }
  return order;
}

/// The greatest whole number up to which the type has all.
u64 most_labels(Type type) {
  if (!is_integer(type)) return type == Type::boolean ? 1 : u64{1} << (type == Type::f32 ? 24 : 53);
  return ~u64{0} >> (64 - 8 * size_of(type) + (is_signed_integer(type) ? 1 : 0));
}

}  // namespace

std::int64_t label(const View& input, const View& labels, const Window& structure,
                   const RunOptions& options) {
  check_output("output", labels, input, input.shape());
  const Placed cube = place_cube(structure, input.rank());
  if (!std::ranges::equal(cube.footprint.begin(), cube.footprint.end(), cube.footprint.rbegin(),
                          cube.footprint.rend(), [](auto a, auto b) { return (a != 0) == (b != 0); }))
    throw ArgumentError("the structure is not symmetric about its middle");
  if (input.size() == 0) return 0;
  Executor executor(input.device(), options);
  const Dims shape = with_an_axis(input).shape();
  const Dims order = raster_order(shape);
  // Along an axis of one cell there are no neighbours, and so it needs no padding.
  Placed reach{shape, shape};
  for (int axis = 0; axis < shape.size(); ++axis) {
    reach.center[axis] = shape[axis] > 1 || axis == order.back() ? 1 : 0;
    reach.shape[axis] = 2 * reach.center[axis] + 1;
  }
  BitPlanes planes(shape, order, {&reach}, executor);
  std::vector<std::pair<i64, i64>> steps;  // To the other row, and along it.
  cube.for_each_cell([&](i64, const Dims& index) {
    i64 offset = 0;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1 && index[axis] != cube.center[axis]) return;
      offset += (index[axis] - cube.center[axis]) * planes.stride(axis);
    }
    const int row_axis = static_cast<int>(order.back());
    const i64 along = index[row_axis] - cube.center[row_axis];
    steps.emplace_back(offset - along, along);
  });
  const auto has = [&](i64 across, i64 along) {
    return std::ranges::count(steps, std::pair(across, along)) > 0;
  };
  const bool linked = has(0, -1);
  std::vector<kernels::Link> links;
  for (const auto& [across, along] : steps) {
    if (across < 0) links.push_back({across + along, linked && has(across, 0) ? along : 0});
  }

  const i64 words = planes.words();
  const auto [forest, runs] = join_runs(planes.pack(input, false, false), words, linked, links, executor);
  const i64 groups = divide_up(runs, 64) + 1;
  const kernels::Roots roots{forest.parent, runs, executor.scratch<u64>(groups),
                             executor.scratch<i64>(groups)};
  executor.run(kernels::MarkRoots{roots}, groups, 30);
  running_totals(roots.before, groups, executor);
  executor.run(kernels::NumberRuns{roots}, runs, 6);
  const i64 count = executor.fetch(roots.before + groups - 1) - 1;
  if (static_cast<u64>(count) > most_labels(labels.type()))
    throw ArgumentError(
        fmt::format("there are {} labels, which an output of {} cannot hold", count, name_of(labels.type())));

  const View whole = is_float(labels.type()) ? executor.scratch(Type::i32, labels.shape()) : labels;
  executor.run(kernels::Paint{planes.grid(whole), planes.layout(), forest}, 8 * words, 16);
  if (is_float(labels.type())) apply(whole, labels, {}, 0, options);
  return count;
}

Array find_objects(const View& labels, std::int64_t last, const RunOptions& options) {
  check_input("input", labels);
  Executor executor(labels.device(), options);
  View whole = with_an_axis(labels);
  if (is_float(labels.type())) {
    whole = executor.scratch(Type::i64, whole.shape());
    apply(with_an_axis(labels), whole, {}, 0, options);
  }
  const Dims order = slowest_first(whole);
  const kernels::Grid grid = grid_of(whole.transposed(order));
  const u64 most = most_labels(whole.type());
  auto count = static_cast<u64>(last);
  if (last < 1) {
    u64* const greatest = executor.zeros(1);
    executor.run(kernels::FindGreatest{grid, most, greatest}, whole.size(), 0.2);
    count = executor.fetch(greatest);
  }
  if (count > UINT32_MAX)
    throw ArgumentError(
        fmt::format("there cannot be a box for each of {} labels; give the last that is wanted", count));

  const int rank = whole.rank();
  const i64 entries = static_cast<i64>(count) * rank * 2;
  u64* const found = executor.zeros(entries);
  executor.run(kernels::FindBoxes{grid, std::min(count, most), found}, whole.size(), 3);
  const Array on_host = executor.gpu() ? Array::empty(Type::u64, {entries}) : Array();
  if (executor.gpu()) executor.copy(on_host, View(found, {entries}, {}, executor.device()));
  const u64* box = executor.gpu() ? static_cast<const u64*>(on_host.data()) : found;
  Array boxes = Array::empty(Type::i64, {static_cast<i64>(count), rank, 2}, {.context = options.context});
  for (auto* row = static_cast<i64*>(boxes.data()); row < static_cast<i64*>(boxes.data()) + entries;
       row += 2 * rank) {
    for (int i = 0; i < rank; ++i, box += 2) {
      row[2 * order[i]] = box[1] == 0 ? 0 : grid.size[i] - static_cast<i64>(box[0]);
      row[2 * order[i] + 1] = static_cast<i64>(box[1]);
    }
  }
  return boxes;
}

}  // namespace stencilc::filters
