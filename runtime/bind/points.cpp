// Off-grid points, and their time series.
#include <fmt/format.h>

#include <cmath>
#include <map>

#include "bind/binding.hpp"

namespace stencilc::runtime {
namespace {

using Position = std::vector<double>;

/// Where a line's points may lie. An injection into `next` values must stay among those.
std::vector<analysis::Box> room_for(const ir::Program& program, const Binding& binding,
                                    const ir::Assignment& line) {
  const std::string& grid = line.points->grid->name;
  std::vector<analysis::Box> boxes;
  for (std::size_t i = 0; i < program.assignments.size() && line.block->late; ++i) {
    const ir::Assignment& other = program.assignments[i];
    if (other.field->name == grid && other.component == line.block->actions.back().target->component &&
        binding.cells[i].form().dense())
      boxes.push_back(binding.cells[i].box);
  }
  if (line.block->late) return boxes;
  const PlacedArray& array = binding.arrays[program.field_index(grid)];
  analysis::Box whole{array.origin, array.origin};
  for (int axis = 0; axis < whole.low.size(); ++axis) whole.high[axis] += array.view.shape()[axis];
  return {whole};
}

void check_inside(const ir::Points& points, const std::vector<Position>& positions,
                  const std::vector<analysis::Box>& room) {
  for (std::size_t point = 0; point < positions.size(); ++point) {
    std::vector<std::string> ranges;
    const auto holds = [&](const analysis::Box& box) {
      bool inside = true;
      ranges.clear();
      for (int axis = 0; axis < box.low.size(); ++axis) {
        const double x = positions[point][axis];
        inside =
            inside && x >= static_cast<double>(box.low[axis]) && x <= static_cast<double>(box.high[axis] - 1);
        ranges.push_back(fmt::format("{} to {}", box.low[axis], box.high[axis] - 1));
      }
      return inside;
    };
    if (std::ranges::any_of(room, holds)) continue;
    throw ArgumentError(
        fmt::format("point {} of '{}' is at ({}), outside the cells ({}) of '{}' that it may touch", point,
                    points.positions->name, fmt::join(positions[point], ", "), fmt::join(ranges, ", "),
                    points.grid->name));
  }
}

/// The three tables of ir::Points.
std::array<Array, 3> spread(const std::vector<Position>& positions, int rank) {
  std::map<Dims, std::vector<std::pair<std::int64_t, double>>> cells;
  std::int64_t count = 0;
  const Dims corners = Dims::filled(rank, 2);
  for (std::int64_t point = 0; point < std::ssize(positions); ++point) {
    for (std::int64_t flat = 0; flat < corners.product(); ++flat) {
      Dims cell = unravel(flat, corners);
      double weight = 1;
      for (int axis = 0; axis < rank; ++axis) {
        const double base = std::floor(positions[point][axis]);
        const double fraction = positions[point][axis] - base;
        weight *= cell[axis] != 0 ? fraction : 1 - fraction;
        cell[axis] += static_cast<std::int64_t>(base);
      }
      if (weight == 0) continue;
      cells[cell].emplace_back(point, weight);
      ++count;
    }
  }
  std::array tables = {Array::empty(Type::i64, {std::ssize(cells), rank + 1}),
                       Array::empty(Type::i64, {count}), Array::empty(Type::f64, {count})};
  auto* row = static_cast<std::int64_t*>(tables[0].data());
  std::int64_t entry = 0;
  for (const auto& [cell, entries] : cells) {
    for (const auto& [point, weight] : entries) {
      tables[1].at<std::int64_t>({entry}) = point;
      tables[2].at<double>({entry++}) = weight;
    }
    row = std::ranges::copy(cell, row).out;
    *row++ = entry;
  }
  return tables;
}

}  // namespace

std::vector<Position> read_positions(const View& given, int rank, const Context& context) {
  const Array values = Array::copy_of(given, Device::host(), context);
  std::vector<Position> positions(values.shape()[0]);
  for (std::int64_t point = 0; point < std::ssize(positions); ++point) {
    for (int axis = 0; axis < rank; ++axis) {
      const Dims at = values.rank() == 1 ? Dims{point} : Dims{point, axis};
      positions[point].push_back(values.type() == Type::f32 ? values.at<float>(at) : values.at<double>(at));
    }
  }
  return positions;
}

void bind_points(const ir::Program& canonical, Device device, const Context& context, Binding& binding) {
  for (const ir::Assignment& line : canonical.assignments) {
    if (!line.points) continue;
    const ir::Points& points = *line.points;
    const int rank = points.grid->options.rank;
    const std::vector<Position> positions =
        read_positions(binding.arrays[canonical.field_index(points.positions->name)].view, rank, context);
    check_inside(points, positions, room_for(canonical, binding, line));
    const Dims& shape = binding.arrays[canonical.field_index(points.series->name)].view.shape();
    if (shape.size() == 2 && shape[1] != std::ssize(positions)) {
      throw ArgumentError(
          fmt::format("the series '{}' has shape {}, but needs a column for each of the {} points of '{}'",
                      points.series->name, to_string(shape), positions.size(), points.positions->name));
    }
    if (!points.injects) continue;
    const std::array<Array, 3> tables = spread(positions, rank);
    for (std::size_t i = 0; i < tables.size(); ++i) {
      binding.arrays[canonical.field_index(points.tables.at(i))].view =
          binding.held.emplace_back(Array::copy_of(tables.at(i), device, context));
    }
  }
}

std::vector<Series> find_series(const ir::Program& canonical) {
  std::vector<Series> found;
  for (const ir::Assignment& line : canonical.assignments) {
    if (line.points) found.push_back({canonical.field_index(line.points->series->name), 0});
    for (const ir::NodeRef& node : ir::post_order(line.value)) {
      if (node->op != ir::Op::gather || !node->args.back()->number) continue;
      for (int axis = 0; axis + 1 < std::ssize(node->args); ++axis) {
        const int field = canonical.field_index(node->array->name);
        if (node->args[axis]->op == ir::Op::step &&
            !analysis::has_border(canonical.fields[field].borders[axis]))
          found.push_back({field, axis});
      }
    }
  }
  return found;
}

void check_series(const std::vector<Series>& series, const ir::Program& canonical, const Binding& binding,
                  std::int64_t first, std::int64_t stop) {
  for (const auto& [field, axis] : series) {
    const PlacedArray& array = binding.arrays[field];
    const std::int64_t low = array.origin[axis];
    const std::int64_t high = low + array.view.shape()[axis];
    const bool padded =
        analysis::has_border(canonical.fields[field].borders[axis]) &&
        std::ranges::none_of(canonical.assignments, [&, index = field](const ir::Assignment& line) {
          return line.points && !line.points->injects &&
                 canonical.field_index(line.points->series->name) == index;
        });
    if (first == stop || padded || (first >= low && stop <= high)) continue;
    throw ArgumentError(
        fmt::format("the series '{}' has the steps {} to {}, but the run takes the steps {} to {}",
                    canonical.fields[field].decl->name, low, high - 1, first, stop - 1));
  }
}

}  // namespace stencilc::runtime
