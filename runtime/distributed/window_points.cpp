#include "distributed/window_points.hpp"

namespace stencilc::runtime {
namespace {

/// The tables of ir::Points, with the rows for whose cells `place` gives other coordinates.
std::array<Array, 3> kept_rows(const std::array<Array, 3>& tables,
                               const std::function<std::optional<Dims>(const Dims&)>& place) {
  const std::int64_t rank = tables[0].shape()[1] - 1;
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> numbers;
  std::vector<double> weights;
  for (std::int64_t row = 0, first = 0; row < tables[0].shape()[0]; ++row) {
    const std::int64_t* const cell = &tables[0].at<std::int64_t>({row, 0});
    const std::optional<Dims> own = place(Dims(std::span(cell, rank)));
    for (std::int64_t entry = std::exchange(first, cell[rank]); own && entry < cell[rank]; ++entry) {
      numbers.push_back(tables[1].at<std::int64_t>({entry}));
      weights.push_back(tables[2].at<double>({entry}));
    }
    if (!own) continue;
    rows.insert(rows.end(), own->begin(), own->end());
    rows.push_back(std::ssize(numbers));
  }
  return {Array::copy_of(View(rows.data(), {std::ssize(rows) / (rank + 1), rank + 1}), Device::host()),
          Array::copy_of(View(numbers.data(), {std::ssize(numbers)}), Device::host()),
          Array::copy_of(View(weights.data(), {std::ssize(weights)}), Device::host())};
}

void place_injection(const ir::Program& canonical, const ir::Assignment& line, const Options& options,
                     Corners& corners, Binding& part) {
  // There are no `next` values in the layers that statements leave.
  const auto place = [&](const Dims& cell) { return part.window->in_arrays(cell, line.block->late); };
  for (std::vector<std::optional<Dims>>& point : corners) {
    for (std::optional<Dims>& cell : point) {
      if (cell && !place(*cell)) cell.reset();
    }
  }
  const auto table = [&](std::size_t i) -> View& {
    return part.arrays[canonical.field_index(line.points->tables.at(i))].view;
  };
  std::array<Array, 3> tables;
  for (std::size_t i = 0; i < tables.size(); ++i)
    tables.at(i) = Array::copy_of(table(i), Device::host(), options.context);
  tables = kept_rows(tables, place);
  for (std::size_t i = 0; i < tables.size(); ++i)
    table(i) =
        part.held.emplace_back(Array::copy_of(tables.at(i), Device::of(options.target), options.context));
}

}  // namespace

void place_points(const ir::Program& canonical, const Binding& whole, const Options& options, Binding& part) {
  GridWindow& window = part.window.value();
  for (std::size_t i = 0; i < canonical.assignments.size(); ++i) {
    const ir::Assignment& line = canonical.assignments[i];
    if (!line.points) continue;
    Corners& corners = window.corners[i] = cells_around(canonical, whole, line);
    if (line.points->injects) {
      place_injection(canonical, line, options, corners, part);
      continue;
    }
    const std::vector<Dims> below = cells_below(canonical, whole, line);
    for (std::size_t point = 0; point < below.size(); ++point) {
      if (!window.wanted.holds(below[point])) std::ranges::fill(corners[point], std::nullopt);
    }
  }
}

}  // namespace stencilc::runtime
