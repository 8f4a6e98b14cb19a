#include "distributed/windows.hpp"

#include <fmt/format.h>

#include <numeric>

#include "bind/faces.hpp"
#include "bind/staged.hpp"
#include "distributed/window_points.hpp"

namespace stencilc::runtime {
namespace {

/// The least move along an axis that keeps every region's steps and parity, or `size` if that is less.
std::int64_t period_of(const ir::Program& program, int axis, std::int64_t size) {
  std::int64_t period = 1;
  for (const ir::Assignment& line : program.assignments) {
    if (!line.region || line.block || line.region->cells) continue;
    for (const std::int64_t step :
         {line.region->slices[axis].step, std::int64_t{line.region->parity ? 2 : 1}})
      period = step / std::gcd(step, period) > size / period ? size : std::lcm(step, period);
  }
  return period;
}

}  // namespace

Windows::Windows(const Compiled& program, analysis::Locality given, const Dims& whole,
                 const passes::Cuts& cuts, const Options& options)
    : locality(std::move(given)),
      program_(program),
      whole_(whole),
      cut_(cuts.axes),
      local_(std::make_shared<Compiled>(
          program, passes::localize(program.canonical, program.regions, locality, cuts), options)) {}

analysis::Halos Windows::halos(std::int64_t steps) const {
  return analysis::find_halos(program_.canonical, program_.regions, locality, cut_, steps);
}

Brick Windows::core_of(const Brick& part, const analysis::Halos& halos) const {
  Brick core = part;
  for (int axis = 0; axis < whole_.size(); ++axis) {
    const bool wraps = locality.wraps[axis] != 0 && part.shape()[axis] < whole_[axis];
    if (wraps || part.low[axis] > 0) core.low[axis] += halos.window.low[axis];
    if (wraps || part.high[axis] < whole_[axis]) core.high[axis] -= halos.window.high[axis];
  }
  return core;
}

GridWindow Windows::over(const Brick& part, const analysis::Halos& halos) const {
  GridWindow window = window_over(locality, whole_, part);
  window.wanted = core_of(part, halos);
  window.clip = halos.clip;
  return window;
}

GridWindow Windows::around(const Brick& wanted, const analysis::Halos& halos) const {
  GridWindow window = over(wanted, halos);
  window.wanted = wanted;
  for (int axis = 0; axis < whole_.size(); ++axis) {
    const std::int64_t size = whole_[axis];
    std::int64_t first = wanted.low[axis] - halos.window.low[axis];
    std::int64_t stop = wanted.high[axis] + halos.window.high[axis];
    if (locality.wraps[axis] == 0 || (first >= 0 && stop <= size) || stop - first >= size) {
      const bool all = locality.wraps[axis] != 0 && stop - first >= size;
      window.offset[axis] = all ? 0 : std::max<std::int64_t>(first, 0);
      window.shape[axis] = window.junction[axis] = (all ? size : std::min(stop, size)) - window.offset[axis];
      continue;
    }
    // Reads with no border may cross the junction, but must not leave the arrays.
    const std::int64_t least = std::max(halos.clip.low[axis], halos.clip.high[axis]);
    stop = std::max(stop > size ? stop - size : stop, least);
    first = std::min(first < 0 ? first + size : first, size - least);
    const std::int64_t period = period_of(program_.canonical, axis, size);
    window.offset[axis] = 0;
    window.gap[axis] = std::max<std::int64_t>(first - stop, 0) / period * period;
    window.shape[axis] = size - window.gap[axis];
    window.junction[axis] = window.gap[axis] == 0 ? size : stop;
  }
  return window;
}

Binding Windows::bind(const GridWindow& window, const std::vector<View>& arrays, const Binding& whole) const {
  const ir::Program& program = program_.canonical;
  const Binding global = rebind(program, program_.regions, program, whole);
  Binding seen = global;
  seen.window = window;
  seen.window->unviewable = find_unviewable(program, program_.regions, global);
  for (int field = 0; field < std::ssize(arrays); ++field) {
    const ir::FieldRef& decl = program.fields[field].decl;
    if (locality.has(decl) || locality.movies.contains(decl->name)) seen.arrays[field].view = arrays[field];
    if (locality.has(decl) && ir::is_strip(*decl))
      seen.arrays[field].origin = window.in_arrays(cells_of(whole, field)).low;
  }
  place_points(program, global, local_->options, seen);
  for (int axis = 0; axis < whole_.size(); ++axis) {
    const std::array<std::int64_t, passes::kPlacings> values = {whole_[axis] - locality.faces[axis],
                                                                window.offset[axis],
                                                                window.junction[axis],
                                                                window.gap[axis],
                                                                window.wanted.low[axis],
                                                                window.wanted.high[axis]};
    for (const std::int64_t value : values) {
      if (cut_[axis] != 0) seen.params.push_back({static_cast<std::uint64_t>(value)});
    }
  }
  Binding binding = rebind(local_->canonical, local_->regions, local_->canonical, seen);
  try {
    check_bounds(local_->canonical, local_->regions, binding);
  } catch (const ArgumentError& error) {
    throw InternalError(fmt::format("a part of the grid lacks cells: {}", error.what()));
  }
  return binding;
}

std::unique_ptr<Runner> Windows::runner(const GridWindow& window, const std::vector<View>& arrays,
                                        const Binding& whole, std::int64_t steps, const LaunchOptions& launch,
                                        OwnedArrays& owned) const {
  auto [executable, staged] = local_->variant(bind(window, arrays, whole), steps, launch);
  return Runner::make(std::move(executable), std::move(staged), local_->options, launch, owned);
}

int Windows::depth(const GridWindow& window, const std::vector<View>& arrays, const Binding& whole,
                   std::int64_t steps) const {
  return local_->choose(bind(window, arrays, whole), steps, local_->options.schedule, [](plan::Problem&) {})
      .source.depth;
}

std::pair<Binding, std::vector<View>> bind_part(const Compiled& compiled, const analysis::Locality& locality,
                                                const Arguments& arguments, const GridWindow& window) {
  const Dims& whole = window.whole;
  const ir::Program& program = compiled.canonical;
  if (compiled.options.target.backend == Backend::reference)
    throw ScheduleError("the interpreter takes whole grids only; parts need the cpu or the cuda target");
  if (locality.rank != whole.size()) {
    throw ArgumentError(fmt::format("the grid has shape {}, but the program runs over {} axes",
                                    to_string(whole), locality.rank));
  }
  const Device device = Device::of(compiled.options.target);
  Binding binding =
      bind_arguments(program, compiled.regions, arguments, device, compiled.options.context, &window);
  std::vector<View> arrays(program.fields.size());
  for (std::size_t field = 0; field < arrays.size(); ++field) {
    const ir::FieldDecl& decl = *program.fields[field].decl;
    const bool on_grid = locality.fields.contains(decl.name);
    if (!on_grid && !locality.movies.contains(decl.name)) continue;
    if (on_grid && !ir::is_strip(decl) && !decl.options.shape.empty() &&
        sum_of(decl.options.shape, face_counts(decl), -1) != sum_of(whole, window.faces, -1)) {
      throw ArgumentError(fmt::format("'{}' has the fixed shape {}, but the grid has shape {}", decl.name,
                                      to_string(decl.options.shape),
                                      to_string(sum_of(whole, window.faces, -1))));
    }
    if (decl.options.temp) continue;
    arrays[field] = array_of(*std::ranges::find(arguments, decl.name, &Argument::name), device)
                        .value_or(View())
                        .as_real();
    if (!decl.options.faces.empty())
      arrays[field] = arrays[field].box(Dims::filled(whole.size(), 0),
                                        window.in_arrays(cells_of(binding, static_cast<int>(field))).shape());
  }
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    const ir::Assignment& line = program.assignments[i];
    const Brick cells{binding.cells[i].box.low, binding.cells[i].box.high};
    if (line.block && !line.points && !line.block->is_scalar() &&
        cells.within({Dims::filled(whole.size(), 0), whole}) != cells)
      throw ArgumentError(
          ir::describe(line.where, "the grid cannot be split into parts, because this block runs beyond it"));
  }
  return {std::move(binding), std::move(arrays)};
}

GridWindow window_over(const analysis::Locality& locality, const Dims& whole, const Brick& part) {
  return {.whole = whole,
          .fields = locality.fields,
          .movies = locality.movies,
          .shape = part.shape(),
          .offset = part.low,
          .junction = part.shape(),
          .gap = Dims::filled(whole.size(), 0),
          .wanted = part,
          .clip = analysis::Margin::none(whole.size()),
          .faces = locality.faces};
}

Brick cells_of(const Binding& whole, int field) {
  const PlacedArray& array = whole.arrays[field];
  Brick cells{array.origin, array.origin};
  for (int axis = 0; axis < cells.low.size(); ++axis) cells.high[axis] += array.view.shape()[axis];
  return cells;
}

}  // namespace stencilc::runtime
