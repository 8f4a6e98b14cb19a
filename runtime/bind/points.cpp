// Off-grid points, and their time series.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <ranges>

#include "analysis/pushes.hpp"
#include "bind/binding.hpp"

namespace stencilc::runtime {
namespace {

using Position = std::vector<double>;

/// Whether a statement gives `next` values to the component that an injection adds to.
bool gives_next(const ir::Assignment& line, const ir::Assignment& injection) {
  return line.field->name == injection.points->grid->name &&
         line.component == injection.block->actions.back().target->component;
}

/// An injection into `next` values must stay among those.
std::vector<analysis::Box> next_boxes(const ir::Program& program, const Binding& binding,
                                      const ir::Assignment& line, const analysis::Box& grid) {
  std::vector<analysis::Box> boxes;
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    const ir::Assignment& other = program.assignments[i];
    if (gives_next(other, line) && binding.cells[i].form().dense())
      boxes.push_back(
          analysis::filled_by(binding.cells[i].box, other.offset, grid, program.field(other.field->name)));
  }
  return boxes;
}

/// The cells of the grid that a line's points lie in.
analysis::Box grid_of(const ir::Program& program, const Binding& binding, const ir::Points& points) {
  const PlacedArray& array = binding.arrays[program.field_index(points.grid->name)];
  analysis::Box whole{array.origin, array.origin};
  for (int axis = 0; axis < whole.low.size(); ++axis) whole.high[axis] += array.view.shape()[axis];
  return whole;
}

/// The coordinates that a box takes along an axis. Around a ring they go on across the seam.
Sides<std::int64_t> span_of(const ir::Points& points, const analysis::Box& grid, const analysis::Box& box,
                            int axis) {
  const bool ring = points.wraps[axis] != 0 && box.low[axis] == grid.low[axis] &&
                    box.high[axis] == grid.high[axis] && box.low[axis] < box.high[axis];
  return {box.low[axis] - (ring ? 1 : 0), box.high[axis] - (ring ? 0 : 1)};
}

/// The position within the box, if it lies there but for rounding.
std::optional<Position> settled(Position position, const ir::Points& points, const analysis::Box& grid,
                                const analysis::Box& box) {
  for (int axis = 0; axis < box.low.size(); ++axis) {
    const auto [first, last] = span_of(points, grid, box, axis);
    if (last < first) return std::nullopt;
    const double nearest = std::clamp(position[axis], static_cast<double>(first), static_cast<double>(last));
    const auto largest = static_cast<double>(std::max(std::abs(grid.low[axis]), std::abs(grid.high[axis])));
    const double slack =
        first < grid.low[axis] ? 0 : std::min(points.slack() * largest, ir::Points::kMostSlack);
    if (!(std::abs(position[axis] - nearest) <= slack)) return std::nullopt;
    position[axis] = nearest;
  }
  return position;
}

/// Throws for a point that is outside.
std::vector<Position> positions_of(const ir::Program& program, const Binding& binding,
                                   const ir::Assignment& line) {
  const ir::Points& points = *line.points;
  const Array& values = binding.lists.at({program.field_index(points.positions->name), points.writes_seen});
  const analysis::Box grid = grid_of(program, binding, points);
  const std::vector<analysis::Box> room =
      line.block->late && !points.clips ? next_boxes(program, binding, line, grid) : std::vector{grid};
  std::vector<Position> positions;
  const int own_rank = points.positions->options.rank;
  const std::int64_t count = values.size() == 0 ? 0 : values.shape()[own_rank - 1];
  const int first_axis = points.batched ? 1 : 0;
  for (std::int64_t flat = 0; flat < (points.batched ? grid.high[0] : 1) * count; ++flat) {
    const std::int64_t shot = flat / count;
    const std::int64_t point = flat % count;
    Position given(first_axis, static_cast<double>(shot));
    for (int axis = first_axis; axis < grid.low.size(); ++axis) {
      Dims at = own_rank == 2 ? Dims{shot, point} : Dims{point};
      if (values.rank() > own_rank) at.push_back(axis - first_axis);
      given.push_back(values.type() == Type::f32 ? values.at<float>(at) : values.at<double>(at));
    }
    std::optional<Position> inside;
    for (std::size_t i = 0; i < room.size() && !inside; ++i) inside = settled(given, points, grid, room[i]);
    if (inside) {
      positions.push_back(std::move(*inside));
      continue;
    }
    std::vector<std::string> ranges;
    std::string advice;
    for (int axis = first_axis; !room.empty() && axis < grid.low.size(); ++axis) {
      const auto [first, last] = span_of(points, grid, room.back(), axis);
      ranges.push_back(fmt::format("{} to {}", first, last));
      if (points.wraps[axis] == 0 && analysis::wraps(program.field(points.grid->name).borders[axis]))
        advice = "; to record across a seam, all the fields that are read must wrap";
    }
    throw ArgumentError(
        fmt::format("point {}{} of '{}' is at ({}), outside the cells ({}) of '{}' that it may touch{}",
                    point, own_rank == 2 ? fmt::format(" of shot {}", shot) : "", points.positions->name,
                    fmt::join(std::span(given).subspan(first_axis), ", "), fmt::join(ranges, ", "),
                    points.grid->name, advice));
  }
  return positions;
}

/// The cell at a corner of the box of cells around a position.
Dims cell_at(const Position& position, Dims corner, const analysis::Box& grid) {
  for (int axis = 0; axis < corner.size(); ++axis) {
    const std::int64_t size = grid.high[axis] - grid.low[axis];
    corner[axis] += static_cast<std::int64_t>(std::floor(position[axis])) - grid.low[axis];
    corner[axis] = grid.low[axis] + (corner[axis] + size) % size;
  }
  return corner;
}

double weight_at(const Position& position, const Dims& corner) {
  double weight = 1;
  for (int axis = 0; axis < corner.size(); ++axis) {
    const double fraction = position[axis] - std::floor(position[axis]);
    weight *= corner[axis] != 0 ? fraction : 1 - fraction;
  }
  return weight;
}

/// Those of `cells_around`.
Corners corners_of(const ir::Program& program, const Binding& binding, const ir::Assignment& line,
                   const std::vector<Position>& positions) {
  const analysis::Box grid = grid_of(program, binding, *line.points);
  const std::vector<analysis::Box> room =
      line.points->clips ? next_boxes(program, binding, line, grid) : std::vector{grid};
  const Dims corners = Dims::filled(grid.low.size(), 2);
  Corners all;
  for (const Position& position : positions) {
    std::vector<std::optional<Dims>>& own = all.emplace_back(corners.product());
    for (std::int64_t flat = 0; flat < corners.product(); ++flat) {
      const Dims corner = unravel(flat, corners);
      if (weight_at(position, corner) == 0) continue;
      const Dims cell = cell_at(position, corner, grid);
      const auto holds = [&](const analysis::Box& box) { return Brick{box.low, box.high}.holds(cell); };
      if (std::ranges::any_of(room, holds)) own[flat] = cell;
    }
  }
  return all;
}

/// Whether a statement writes an element of its array.
bool writes_element(const ir::Program& program, const Binding& binding, std::size_t i,
                    const analysis::Box& grid, Dims cell) {
  const ir::Assignment& line = program.assignments[i];
  for (int axis = 0; axis < line.offset.size(); ++axis) {
    const std::int64_t size = grid.high[axis] - grid.low[axis];
    cell[axis] -= line.offset[axis];
    if (analysis::wraps(program.field(line.field->name).borders[axis]))
      cell[axis] = grid.low[axis] + ((cell[axis] - grid.low[axis]) % size + size) % size;
  }
  const Cells& cells = binding.cells[i];
  if (!cells.list) return cells.box.holds(cell);
  const auto rank = static_cast<std::size_t>(cell.size());
  const auto entry = [&](std::size_t row) { return Dims(std::span(*cells.list).subspan(row * rank, rank)); };
  return std::ranges::binary_search(std::views::iota(0, static_cast<int>(cells.list->size() / rank)), cell,
                                    {}, entry);
}

/// An injection into `next` values is added after all of them. That is the same as adding it at its place,
/// unless a later statement replaces or scales the value that it adds to. That is the first `next` value of
/// the cell, if it has none yet.
void check_later_writes(const ir::Program& program, const Binding& binding, const ir::Assignment& line,
                        const Corners& around) {
  const ir::Points& points = *line.points;
  std::vector<std::size_t> nexts;
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    if (gives_next(program.assignments[i], line)) nexts.push_back(i);
  }
  const auto later = nexts.begin() + std::min<std::ptrdiff_t>(points.nexts_before, std::ssize(nexts));
  const analysis::Box grid = grid_of(program, binding, points);
  for (const std::optional<Dims>& cell : around | std::views::join) {
    const auto covers = [&](std::size_t i) { return writes_element(program, binding, i, grid, *cell); };
    const auto changes = [&](std::size_t i) { return !program.assignments[i].adds && covers(i); };
    const auto first = cell ? std::ranges::find_if(nexts, covers) : nexts.end();
    if (first == nexts.end()) continue;
    const auto found = std::find_if(std::max(later, first + 1), nexts.end(), changes);
    if (found == nexts.end()) continue;
    throw ArgumentError(ir::describe(
        program.assignments[*found].where,
        fmt::format(
            "this would change what a point of '{}' has added to the next value of '{}' in cell ({}), "
            "but sources are added at the end of the step",
            points.positions->name, points.grid->name, fmt::join(*cell, ", ")),
        "put 'inject' after this statement, and let its 'scale' damp the source or leave it out"));
  }
}

/// Throws unless the positions and the series have the same shots and points. Returns the points of a shot.
std::int64_t count_points(const ir::Program& program, const Binding& binding, const ir::Points& points) {
  const auto array = [&](const ir::FieldRef& field) -> const PlacedArray& {
    return binding.arrays[program.field_index(field->name)];
  };
  const int own_rank = points.positions->options.rank;
  const Dims& places = array(points.positions).view.shape();
  const Dims series = array(points.series).view.shape().sub(0, points.series->options.rank);
  const auto check_shots = [&](const ir::FieldRef& field, int axis) {
    const std::int64_t shots = array(points.grid).view.shape()[0];
    if (array(field).origin[axis] != 0 || array(points.grid).origin[0] != 0)
      throw ArgumentError(
          fmt::format("'{}' and '{}' must count their shots from 0", field->name, points.grid->name));
    if (array(field).view.shape()[axis] == shots) return;
    throw ArgumentError(fmt::format("'{}' has {} shots along its axis {}, but '{}' has {}", field->name,
                                    array(field).view.shape()[axis], axis, points.grid->name, shots));
  };
  if (own_rank == 2) check_shots(points.positions, 0);
  if (points.batched && series.size() > 1) check_shots(points.series, 1);
  if (series.size() == (points.batched ? 3 : 2) && series.back() != places[own_rank - 1]) {
    throw ArgumentError(
        fmt::format("the series '{}' has shape {}, but needs a column for each of the {} points of '{}'",
                    points.series->name, to_string(series), places[own_rank - 1], points.positions->name));
  }
  return places[own_rank - 1];
}

/// The three tables of ir::Points. Each shot has `per_shot` of the positions.
std::array<Array, 3> spread(const std::vector<Position>& positions, const Corners& around,
                            std::int64_t per_shot, int rank) {
  std::map<Dims, std::vector<std::pair<std::int64_t, double>>> cells;
  std::int64_t count = 0;
  const Dims corners = Dims::filled(rank, 2);
  for (std::int64_t point = 0; point < std::ssize(positions); ++point) {
    for (std::int64_t flat = 0; flat < corners.product(); ++flat) {
      const std::optional<Dims>& cell = around[point][flat];
      if (!cell) continue;
      cells[*cell].emplace_back(point % per_shot, weight_at(positions[point], unravel(flat, corners)));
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

std::vector<Dims> cells_below(const ir::Program& canonical, const Binding& binding,
                              const ir::Assignment& line) {
  const analysis::Box grid = grid_of(canonical, binding, *line.points);
  std::vector<Dims> cells;
  for (const Position& position : positions_of(canonical, binding, line))
    cells.push_back(cell_at(position, Dims::filled(grid.low.size(), 0), grid));
  return cells;
}

Corners cells_around(const ir::Program& canonical, const Binding& binding, const ir::Assignment& line) {
  return corners_of(canonical, binding, line, positions_of(canonical, binding, line));
}

void bind_points(const ir::Program& canonical, Device device, const Context& context, Binding& binding) {
  binding.held.clear();
  for (const ir::Assignment& line : canonical.assignments) {
    if (!line.points) continue;
    const ir::Points& points = *line.points;
    const std::int64_t count = count_points(canonical, binding, points);
    const std::vector<Position> positions = positions_of(canonical, binding, line);
    if (!points.injects) continue;
    const Corners around = corners_of(canonical, binding, line, positions);
    if (line.block->late) check_later_writes(canonical, binding, line, around);
    const std::array<Array, 3> tables = spread(positions, around, count, points.grid->options.rank);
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
    if (line.snapshot)
      found.push_back({canonical.field_index(line.snapshot->movie->name), 0, line.snapshot->every});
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
  for (const auto& [field, axis, every] : series) {
    const PlacedArray& array = binding.arrays[field];
    const std::string& name = canonical.fields[field].decl->name;
    const std::int64_t low = array.origin[axis];
    const std::int64_t high = low + array.view.shape()[axis];
    const auto row_from = [divisor = every](std::int64_t step) {
      return step / divisor + (step % divisor > 0 ? 1 : 0);
    };
    const bool padded =
        analysis::has_border(canonical.fields[field].borders[axis]) &&
        std::ranges::none_of(canonical.assignments, [&](const ir::Assignment& line) {
          return line.snapshot ? line.snapshot->movie->name == name
                               : line.points && !line.points->injects && line.points->series->name == name;
        });
    if (row_from(first) == row_from(stop) || padded || (row_from(first) >= low && row_from(stop) <= high))
      continue;
    const std::string advice = first > 0 ? "; to start again at step 0, give first_step" : "";
    if (every > 1) {
      throw ArgumentError(
          fmt::format("the movie '{}' has the rows {} to {}, but the steps {} to {} take the rows {} to {}{}",
                      name, low, high - 1, first, stop - 1, row_from(first), row_from(stop) - 1, advice));
    }
    throw ArgumentError(
        fmt::format("the series '{}' has the steps {} to {}, but the run takes the steps {} to {}{}", name,
                    low, high - 1, first, stop - 1, advice));
  }
}

}  // namespace stencilc::runtime
