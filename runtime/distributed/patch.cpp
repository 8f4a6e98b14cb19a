#include "stencilc/patch.hpp"

#include <fmt/format.h>

#include "bind/faces.hpp"
#include "builders/build.hpp"
#include "distributed/windows.hpp"
#include "kernel_state.hpp"

namespace stencilc {

std::vector<std::string> grid_fields(const Kernel& kernel) {
  const runtime::Compiled& compiled = *kernel.state().compiled;
  const analysis::Locality locality = analysis::find_locality(compiled.canonical, compiled.regions);
  std::vector<std::string> names;
  for (const Field& field : kernel.program().fields()) {
    if (locality.fields.contains(field.name()) || locality.movies.contains(field.name()))
      names.push_back(field.name());
  }
  return names;
}

Dims entries_on(const Kernel& kernel, const std::string& field, const Dims& grid) {
  const ir::Program& program = kernel.state().compiled->canonical;
  const std::vector<std::string> names = grid_fields(kernel);
  const Dims faces =
      std::ranges::count(names, field) > 0 ? runtime::field_with_cells(program, field).extra_faces() : Dims();
  if (faces.size() != grid.size())
    throw ArgumentError(fmt::format("'{}' does not lie on a grid of shape {}", field, to_string(grid)));
  return sum_of(grid, faces);
}

struct Patch::State {
  std::shared_ptr<const runtime::Compiled> compiled;
  runtime::Windows windows;
  std::int64_t steps;
  runtime::GridWindow window;
  /// With computed indices, what each step needs around the next one's cells.
  std::optional<analysis::Margin> each_step;
  runtime::Brick box;

  [[nodiscard]] std::pair<runtime::Binding, std::vector<View>> bind(const Arguments& arguments,
                                                                    std::int64_t first_step) const {
    if (std::abs(first_step / 2) > runtime::kFarthest)
      throw ArgumentError("the first step's number is too large");
    auto bound = runtime::bind_part(*compiled, windows.locality, arguments, window);
    runtime::check_series(compiled->series, compiled->canonical, bound.first, first_step, first_step + steps);
    return bound;
  }
};

Patch::Patch(const Kernel& kernel, const Dims& grid, const Dims& low, const Dims& high, std::int64_t steps) {
  constexpr std::int64_t kMostSteps = 1 << 16;
  const std::shared_ptr<const runtime::Compiled> compiled = kernel.state().compiled;
  const analysis::Locality locality = analysis::find_locality(compiled->canonical, compiled->regions);
  if (!compiled->reductions.empty())
    throw ProgramError(fmt::format("the reduction '{}' needs the whole grid, and not a patch of it",
                                   compiled->reductions[0]));
  for (const ir::Assignment& line : compiled->canonical.assignments) {
    if (line.points && !line.points->injects)
      ir::fail(line.where, "a series is recorded on the whole grid, and not on a patch of it");
  }
  if (steps < 1 || steps > kMostSteps)
    throw ArgumentError(fmt::format("a patch takes 1 to {} steps, not {}", kMostSteps, steps));
  const Dims shape = sum_of(grid, compiled->canonical.extra_faces(grid.size()));
  const runtime::Brick all{Dims::filled(shape.size(), 0), shape};
  runtime::Brick wanted{low, high};
  if (shape.size() != locality.rank || low.size() != shape.size() || high.size() != shape.size() ||
      wanted.within(all) != wanted || wanted.empty()) {
    throw ArgumentError(
        fmt::format("the box from {} to {} must hold some cells of the grid {}, which must have {} axes",
                    to_string(low), to_string(high), to_string(grid), locality.rank));
  }
  Dims cut = shape;
  for (int axis = 0; axis < cut.size(); ++axis) {
    if (locality.ordered[axis] != 0)
      std::tie(wanted.low[axis], wanted.high[axis]) = std::pair(0, shape[axis]);
    cut[axis] = wanted.shape()[axis] < shape[axis] ? 1 : 0;
  }
  std::optional<analysis::Margin> each_step;
  const bool irregular = compiled->regions.may_fail();
  const runtime::Windows windows(*compiled, locality, shape, {cut, irregular ? 1 : steps}, compiled->options);
  analysis::Halos halos = windows.halos(irregular ? 1 : steps);
  if (irregular) {
    each_step = halos.window;
    for (Dims* side : {&halos.window.low, &halos.window.high}) {
      for (std::int64_t& layers : *side) layers *= steps;
    }
  }
  state_ = std::make_shared<const State>(
      State{compiled, windows, steps, windows.around(wanted, halos), each_step, {low, high}});
}

std::vector<Sides<std::int64_t>> Patch::ranges(int axis) const {
  const runtime::GridWindow& window = state_->window;
  axis = ir::from_front(axis, window.shape.size());
  if (axis < 0 || axis >= window.shape.size())
    throw ArgumentError(
        fmt::format("the grid has shape {}, so there is no axis {}", to_string(window.whole), axis));
  const std::int64_t stop = window.offset[axis] + window.junction[axis];
  if (window.gap[axis] == 0) return {{window.offset[axis], stop}};
  return {{0, stop}, {stop + window.gap[axis], window.whole[axis]}};
}

Dims Patch::start() const { return state_->window.in_arrays(state_->box).low; }

void Patch::check(const Arguments& arguments, std::int64_t first_step) const {
  std::ignore = state_->bind(arguments, first_step);
}

RunResult Patch::run(const Arguments& arguments, std::int64_t first_step, Stream stream,
                     std::int64_t draw_offset) const {
  runtime::Binding whole;
  std::vector<View> arrays;
  std::tie(whole, arrays) = state_->bind(arguments, first_step);
  if (draw_offset != 0)
    runtime::set_parameter(state_->compiled->canonical, {std::string(ir::kDrawOffset), draw_offset}, whole);
  runtime::OwnedArrays owned;
  const auto& [compiled, windows, steps, window, each_step, box] = *state_;
  const auto take = [&](const runtime::GridWindow& cells, std::int64_t first, std::int64_t count) {
    const auto runner = state_->windows.runner(cells, arrays, whole, count, {stream}, owned);
    runner->run(first, count, nullptr);
    runner->save_states(whole.params);
  };
  if (!each_step) take(window, first_step, steps);
  // Indices are computed only where their values are right, which is less far out with each step.
  for (std::int64_t step = 0; each_step && step < steps; ++step) {
    runtime::GridWindow now = window;
    for (int axis = 0; axis < now.shape.size(); ++axis) {
      now.wanted.low[axis] -= (steps - 1 - step) * each_step->low[axis];
      now.wanted.high[axis] += (steps - 1 - step) * each_step->high[axis];
    }
    take(now, first_step + step, 1);
  }
  return {.steps = steps, .states = runtime::state_values(compiled->canonical, whole.params)};
}

}  // namespace stencilc
