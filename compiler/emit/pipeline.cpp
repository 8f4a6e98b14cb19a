#include <fmt/format.h>

#include <numeric>

#include "emit/kernel.hpp"
#include "emit/render.hpp"

namespace stencilc::codegen {
namespace {

using plan::kX;
using plan::kY;
using plan::kZ;
using plan::Pipeline;

int index_of(std::vector<int>& slots, int slot) {
  const auto index = static_cast<int>(std::ranges::find(slots, slot) - slots.begin());
  if (index == std::ssize(slots)) slots.push_back(slot);
  return index;
}

std::string value_table(const plan::Request& request, const Pipeline& pipeline, std::vector<int>& slots) {
  std::string table;
  for (const plan::Dataflow::Value& value : pipeline.flow.values) {
    std::pair fill(-1, -1);
    for (int axis = 0; axis < pipeline.flow.order.size(); ++axis) {
      const Sides<Border>& sides = request.field(value.field).borders[pipeline.flow.order[axis]];
      const bool moves = std::ranges::count(pipeline.flow.axes, axis) > 0;
      if (moves && sides.low.mode == BorderMode::constant) fill = {axis, 0};
      if (moves && sides.high.mode == BorderMode::constant) fill = {axis, 1};
    }
    table += fmt::format("    {{{}, {}, {}, {}, {}}},\n", value.input, value.previous,
                         value.result ? index_of(slots, pipeline.buffers.destination[value.field]) : -1,
                         fill.first, fill.second);
  }
  return table;
}

/// `place` ends as the bytes that all windows take for each cell: in scratch memory on a CPU, and
/// in the rows that warps trade on a GPU.
std::string window_table(const plan::Request& request, const Pipeline& pipeline, std::int64_t& place) {
  std::string table;
  for (const Pipeline::Window& window : pipeline.windows) {
    const plan::Dataflow::Value& value = pipeline.flow.values[window.value];
    table += fmt::format(
        "    {{{}, {}, {}, {}, {{{}}}, {{{}}}, {{{}}}, {{{}}}, {}, {}, {}, {}, {}}},  // {} {}\n",
        window.value, window.lag, window.lag_y, window.planes, listed(window.need_low),
        listed(window.need_high), listed(window.reach_low), listed(window.reach_high), window.age_y,
        window.age_x, window.age_xy, window.first_reader, place,
        component_name(request, value.field, value.component),
        window.task < 0 ? "as loaded" : fmt::format("in step {}", pipeline.tasks[window.task].level));
    const int count = request.target.backend == Backend::cuda ? window.reach_low[kY] + window.reach_high[kY]
                                                              : window.planes + 1;
    place += std::int64_t{count} * plan::element_bytes(request, pipeline, window);
  }
  return table;
}

std::string tables(const plan::Request& request, const Pipeline& pipeline, std::vector<int>& slots,
                   std::int64_t& place) {
  const plan::Dataflow& flow = pipeline.flow;
  std::vector<int> outputs;
  std::vector<std::size_t> first_outputs;
  for (const plan::Dataflow::Phase& phase : flow.phases) {
    first_outputs.push_back(outputs.size());
    outputs.insert(outputs.end(), phase.outputs.begin(), phase.outputs.end());
  }
  std::vector<std::string> wraps(flow.order.size(), "false");
  for (int which = kZ; which <= kX; ++which) {
    if (flow.periodic.at(which)) wraps[flow.axes.at(which)] = "true";
  }
  std::string window_of;
  for (const std::vector<int>& level : pipeline.window_of)
    window_of += fmt::format("    {{{}}},\n", listed(level));
  return render("common/pipeline.in", {{"depth", std::to_string(pipeline.depth)},
                                       {"axes", listed(flow.axes)},
                                       {"periodic", listed(flow.periodic)},
                                       {"wraps", listed(wraps)},
                                       {"halo_low", listed(pipeline.halo_low)},
                                       {"halo_high", listed(pipeline.halo_high)},
                                       {"step_reach", listed(pipeline.step_reach)},
                                       {"values", value_table(request, pipeline, slots)},
                                       {"first_outputs", listed(first_outputs)},
                                       {"outputs", listed(outputs)},
                                       {"windows", window_table(request, pipeline, place)},
                                       {"window_of", window_of}});
}

std::string cpu_text(const plan::Request& request, const Pipeline& pipeline, KernelLaunch& launch) {
  std::int64_t place = 0;
  launch.scratch_bytes = pipeline.scratch_bytes;
  launch.description +=
      fmt::format("{} lanes, {} KiB of windows for each thread, {} stores", pipeline.lanes,
                  pipeline.scratch_bytes >> 10, pipeline.streaming ? "streaming" : "cached");
  std::vector<int> donors;
  std::vector<int> tails(pipeline.windows.size());
  std::iota(tails.begin(), tails.end(), 0);
  for (const Pipeline::Window& window : pipeline.windows) donors.push_back(window.donor);
  for (std::size_t i = donors.size(); i-- > 0;) {
    if (donors[i] >= 0) tails[donors[i]] = tails[i];
  }
  return render("cpu/pipeline.in",
                {{"tables", tables(request, pipeline, launch.slots, place)},
                 {"most_planes",
                  std::to_string(std::ranges::max(pipeline.windows, {}, &Pipeline::Window::planes).planes)},
                 {"donors", listed(donors)},
                 {"tails", listed(tails)},
                 {"guard", std::to_string(plan::kPipelineGuardBytes)},
                 {"gap", std::to_string(plan::kPlaneGap)},
                 {"row_code", render("cpu/rows.in", {{"folds", false}}) + render("cpu/gather.in")},
                 {"entry", launch.entry}});
}

std::string cuda_text(const plan::Request& request, const Pipeline& pipeline, KernelLaunch& launch) {
  std::int64_t place = 0;
  const std::string shared_tables = tables(request, pipeline, launch.slots, place);
  int element = 1;
  for (const Pipeline::Window& window : pipeline.windows)
    element = std::max(element, plan::element_bytes(request, pipeline, window));
  const auto [first, last] = std::ranges::minmax(pipeline.windows, {}, &Pipeline::Window::lag);
  const bool solid = pipeline.flow.axes[kY] >= 0;
  launch.scratch_bytes = pipeline.shared_bytes;
  launch.geometry = {{32, pipeline.warps},
                     {solid ? pipeline.tiles() : plan::ceil_div(pipeline.tiles(), pipeline.warps)}};
  launch.description +=
      fmt::format("{} lanes by {} row{} for each thread, {} bytes of shared memory", pipeline.lanes,
                  pipeline.rows, pipeline.rows == 1 ? "" : "s", pipeline.shared_bytes);
  return render("cuda/pipeline.in",
                {{"tables", shared_tables},
                 {"index", std::string(pipeline.wide_offsets ? "i64" : "i32")},
                 {"rows", std::to_string(pipeline.rows)},
                 {"warps", std::to_string(pipeline.warps)},
                 {"resident", std::to_string(pipeline.resident)},
                 {"pack", std::to_string(pipeline.packed ? std::min(pipeline.lanes, 16 / element) : 1)},
                 {"element", std::to_string(element)},
                 {"margin", std::to_string(pipeline.margin)},
                 {"unroll", std::to_string(pipeline.unroll)},
                 {"first_lag", std::to_string(first.lag)},
                 {"last_lag", std::to_string(last.lag)},
                 {"exchange_bytes", std::to_string(place * 2 * pipeline.warps * 32 * pipeline.lanes)},
                 {"covered", fmt::format("{}", fmt::join(pipeline.covered, ", "))},
                 {"packed", fmt::format("{}", pipeline.packed)},
                 {"unit_stride", fmt::format("{}", pipeline.unit_stride)},
                 {"entry", launch.entry}});
}

}  // namespace

Kernel pipeline_kernel(const plan::Request& request, const Pipeline& pipeline) {
  const plan::Dataflow& flow = pipeline.flow;
  Kernel kernel{{.entry = "sc_pipeline",
                 .order = flow.order,
                 .lanes = pipeline.lanes,
                 .rows = std::max(pipeline.rows, pipeline.band),
                 .tile = pipeline.tile,
                 .pitch = pipeline.pitch,
                 .margin = pipeline.margin,
                 .band = pipeline.band,
                 .streaming = pipeline.streaming}};
  KernelLaunch& launch = kernel.launch;
  std::vector<Source> sources;
  sources.reserve(flow.values.size());
  for (const plan::Dataflow::Value& value : flow.values)
    sources.push_back({index_of(launch.slots, value.field), value.field, value.component});

  std::string points;
  for (const plan::Dataflow::Phase& phase : flow.phases) {
    PointRequest wanted{.number = static_cast<int>(launch.assignments.size()),
                        .values = phase.stage->values(),
                        .order = flow.order,
                        .math = request.math};
    for (const passes::Store& store : phase.stage->stores)
      wanted.targets.push_back(component_name(request, store.field, store.component));
    wanted.source_of = [&](const ir::Node& access) {
      return flow.versions.at({request.staged.program.field_index(access.field->name),
                               static_cast<int>(ravel(access.component, access.field->options.components)),
                               access.version.value_or(0)});
    };
    points += print_point(wanted, kernel.needs).text + "\n";
    launch.assignments.push_back(phase.stage->assignment);
  }
  launch.params = kernel.needs.params;
  launch.uses_step = kernel.needs.step;
  std::vector<std::int64_t> tile;
  for (int which = kZ; which <= kX; ++which) {
    if (flow.axes.at(which) >= 0) tile.push_back(pipeline.tile.at(which));
  }
  launch.description = fmt::format("{} step{} of {} stage{} in one pass, tiles of {} cells, ", pipeline.depth,
                                   pipeline.depth == 1 ? "" : "s", flow.phases.size(),
                                   flow.phases.size() == 1 ? "" : "s", fmt::join(tile, " by "));
  const std::string skeleton = request.target.backend == Backend::cuda ? cuda_text(request, pipeline, launch)
                                                                       : cpu_text(request, pipeline, launch);
  kernel.text = kernel_head(request, launch, sources, points) + skeleton;
  return kernel;
}

}  // namespace stencilc::codegen
