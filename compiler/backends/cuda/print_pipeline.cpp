// Prints a pipeline: its points, and the tables that the templates run them by.
#include <fmt/format.h>

#include "backends/cuda/cuda.hpp"
#include "codegen/render.hpp"

namespace stencilc::backends::cuda {
namespace {

using codegen::listed;
using plan::kX;
using plan::kZ;
using plan::Pipeline;

std::string value_table(const plan::Request& request, const plan::Buffers& buffers, const Pipeline& pipeline,
                        const std::vector<int>& slots, codegen::Sources& arrays) {
  const plan::Dataflow& flow = pipeline.flow;
  std::string table;
  for (int number = 0; number < std::ssize(flow.values); ++number) {
    const plan::Dataflow::Value& value = flow.values[number];
    std::pair fill(-1, -1);
    for (int axis = 0; axis < flow.order.size(); ++axis) {
      const Sides<Border>& sides = request.field(value.field).borders[flow.order[axis]];
      const bool moves = !request.is_off_grid(value.field) && std::ranges::count(flow.axes, axis) > 0;
      if (moves && sides.low.mode == BorderMode::constant) fill = {axis, 0};
      if (moves && sides.high.mode == BorderMode::constant) fill = {axis, 1};
    }
    const int result = value.result() ? arrays.argument(value.destination) : -1;
    const auto has_same_box = [&](const plan::Dataflow::Value& other) {
      const plan::ArrayForm& own = buffers.slots[value.field].form;
      const plan::ArrayForm& form = buffers.slots[other.field].form;
      return other.strip && form.origin == own.origin &&
             form.shape.sub(0, form.origin.size()) == own.shape.sub(0, own.origin.size());
    };
    const auto stash =
        flow.is_stashed(number) ? std::ranges::find_if(flow.values, has_same_box) - flow.values.begin() : -1;
    const int queue = pipeline.queue_of[0][number];
    const int task = queue < 0 ? -1 : pipeline.queues[queue].task;
    table += fmt::format("    {{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {{{}}}}},\n",
                         value.input, value.loads_mirrors, value.direct, value.previous,
                         pipeline.partial_sums && value.in_partials, result, fill.first, fill.second,
                         result < 0 ? -1 : like_arguments(buffers, slots, {{result}})[0], stash,
                         pipeline.interleaved_with(number),
                         pipeline.partners.contains(number) ? pipeline.partners.at(number) : -1,
                         value.component, task, listed(value.is_short));
  }
  return table;
}

std::string queue_table(const plan::Request& request, const Pipeline& pipeline) {
  std::string table;
  for (const Pipeline::Queue& queue : pipeline.queues) {
    const plan::Dataflow::Value& value = pipeline.flow.values[queue.value];
    table += fmt::format(
        "    {{{}, {}, {}, {{{}}}, {{{}}}, {{{}}}, {{{}}}, {}, {}, {}, {}, {}, {}, {}}},  // {} {}\n",
        queue.value, queue.lag, queue.planes, listed(queue.need_low), listed(queue.need_high),
        listed(queue.reach_low), listed(queue.reach_high), queue.age_y, queue.age_x, queue.age_xy,
        queue.first_reader, queue.ring, queue.shared_place, queue.staging_place,
        codegen::component_name(request, value.field, value.component),
        queue.task < 0 ? "as loaded" : fmt::format("in step {}", pipeline.tasks[queue.task].level));
  }
  return table;
}

std::string interleaved_table(const Pipeline& pipeline) {
  std::string table;
  for (const Pipeline::Interleaved& array : pipeline.interleaved)
    table += fmt::format("    {{{}, {}, {}, {}, {}}},\n", array.values[0], array.components, array.lag,
                         array.slots, array.shared_place);
  return table;
}

std::string tables(const plan::Request& request, const Pipeline& pipeline, const std::vector<int>& slots,
                   codegen::Sources& arrays) {
  const plan::Dataflow& flow = pipeline.flow;
  std::vector<int> outputs;
  std::vector<std::size_t> first_outputs;
  std::vector<int> parities;
  std::array<std::vector<int>, 3> kinds;
  std::vector<std::int64_t> periods;
  std::vector<std::int64_t> boxes;
  for (const plan::Dataflow::Stage& stage : flow.stages) {
    first_outputs.push_back(outputs.size());
    outputs.insert(outputs.end(), stage.outputs.begin(), stage.outputs.end());
    parities.push_back(stage.parity.value_or(-1));
    periods.push_back(request.staged.program.assignments[stage.assignment].period);
    boxes.push_back(std::ranges::find_if(flow.stages,
                                         [&](const plan::Dataflow::Stage& other) {
                                           return stage.listed ? &other == &stage
                                                               : request.problem.cells[other.assignment] ==
                                                                     request.problem.cells[stage.assignment];
                                         }) -
                    flow.stages.begin());
    kinds[0].push_back(stage.patch ? 1 : 0);
    kinds[1].push_back(stage.rare ? 1 : 0);
    kinds[2].push_back(stage.listed ? 1 : 0);
  }
  std::vector<std::string> wraps(flow.order.size(), "false");
  for (int which = kZ; which <= kX; ++which) {
    if (flow.periodic.at(which)) wraps[flow.axes.at(which)] = "true";
  }
  std::vector<int> skips;
  for (const Pipeline::Task& task : pipeline.tasks) skips.push_back(task.skips ? 1 : 0);
  std::string queue_of;
  for (const std::vector<int>& level : pipeline.queue_of)
    queue_of += fmt::format("    {{{}}},\n", listed(level));
  int strides_of = -1;
  for (int number = 0; number < std::ssize(flow.values); ++number) {
    const plan::Dataflow::Value& value = flow.values[number];
    if (pipeline.same_strides && value.result() && !value.strip && pipeline.interleaved_with(number) < 0 &&
        !pipeline.partners.contains(number))
      strides_of = arrays.argument(value.destination);
  }
  return codegen::render(
      "cuda/queue_tables.in",
      {{"depth", std::to_string(pipeline.depth)},
       {"axes", listed(flow.axes)},
       {"periodic", listed(flow.periodic)},
       {"wraps", listed(wraps)},
       {"halo_low", listed(pipeline.halo_low)},
       {"halo_high", listed(pipeline.halo_high)},
       {"gain_low", listed(pipeline.gain_low)},
       {"gain_high", listed(pipeline.gain_high)},
       {"predicated", fmt::format("{}", pipeline.predicated)},
       {"step_reach", std::to_string(pipeline.step_reach)},
       {"lead_in", std::to_string(pipeline.lead_in)},
       {"first_lag", std::to_string(pipeline.first_lag)},
       {"index", std::string(pipeline.wide_offsets ? "i64" : "i32")},
       {"rows", std::to_string(pipeline.rows)},
       {"warps", std::to_string(pipeline.warps)},
       {"pack", std::to_string(pipeline.pack)},
       {"margin", std::to_string(pipeline.margin)},
       {"staged", std::to_string(pipeline.staged)},
       {"unroll", std::to_string(pipeline.unroll)},
       {"stash_bytes", std::to_string(pipeline.stash_bytes)},
       {"exchange_bytes", std::to_string(pipeline.exchange_bytes)},
       {"packed", fmt::format("{}", pipeline.packed)},
       {"unit_stride", fmt::format("{}", pipeline.unit_stride)},
       {"strides_of", std::to_string(strides_of)},
       {"periods", listed(periods)},
       {"boxes", listed(boxes)},
       {"patches", listed(kinds[0])},
       {"rare", listed(kinds[1])},
       {"lists", listed(kinds[2])},
       {"skips", listed(skips)},
       {"some_short", listed(std::array{flow.some_short(kZ), flow.some_short(kY), flow.some_short(kX)})},
       {"covered", listed(pipeline.covered)},
       {"values", value_table(request, arrays.buffers(), pipeline, slots, arrays)},
       {"first_outputs", listed(first_outputs)},
       {"outputs", listed(outputs)},
       {"parities", listed(parities)},
       {"queues", queue_table(request, pipeline)},
       {"queue_of", queue_of}});
}

void describe(const Pipeline& pipeline, KernelLaunch& launch) {
  const plan::Dataflow& flow = pipeline.flow;
  std::vector<std::int64_t> tile;
  for (int which = kZ; which <= kX; ++which) {
    if (flow.axes.at(which) >= 0) tile.push_back(pipeline.tile.at(which));
  }
  launch.covers = plan::in_order(flow.shape, flow.order);
  launch.kind = "pipeline";
  launch.description =
      fmt::format("{} lane{} by {} row{} for each thread, {} bytes of shared memory\ntiles of {} cells",
                  pipeline.lanes, pipeline.lanes == 1 ? "" : "s", pipeline.rows,
                  pipeline.rows == 1 ? "" : "s", pipeline.shared_bytes, fmt::join(tile, " by "));
  if (!pipeline.interleaved.empty()) launch.description += "\nwhole cells go through shared memory";
  if (pipeline.partial_sums) launch.description += "\nsums take each plane as it arrives";
  if (pipeline.stash_bytes > 0) launch.description += "\nthreads that meet a strip keep it on their stacks";
  std::map<int, std::pair<int, int>> planes;
  for (const Pipeline::Queue& queue : pipeline.queues) {
    if (flow.values[queue.value].direct || flow.is_stashed(queue.value)) continue;
    auto& [registers, ring] = planes[flow.values[queue.value].field];
    registers = std::max(registers, queue.planes);
    ring = std::max(ring, queue.ring);
  }
  for (const auto& [field, counts] : planes) {
    launch.kept.emplace_back(
        field, fmt::format("a queue of {} in registers{}", counts.first,
                           counts.second > 0
                               ? fmt::format(", and a ring of {} planes in shared memory", counts.second)
                               : ""));
  }
}

}  // namespace

codegen::Kernel print_pipeline(const plan::Request& request, const plan::Buffers& buffers,
                               const Pipeline& pipeline, int number) {
  const plan::Dataflow& flow = pipeline.flow;
  codegen::Kernel kernel{
      {.entry = fmt::format("sc_pipeline{}", number),
       .order = flow.order,
       .lanes = pipeline.lanes,
       .rows = pipeline.rows,
       .tile = pipeline.tile,
       .scratch_bytes = pipeline.shared_bytes,
       .pipelined = true,
       .geometry = {{kWarp, pipeline.warps},
                    {flow.has_y() ? pipeline.tiles() : plan::ceil_div(pipeline.tiles(), pipeline.warps)}}}};
  KernelLaunch& launch = kernel.launch;
  codegen::Sources arrays(buffers, launch.slots);
  std::vector<codegen::Source> sources;
  sources.reserve(flow.values.size());
  for (const plan::Dataflow::Value& value : flow.values)
    sources.push_back({arrays.argument(value.field), value.field, value.component});

  std::string points;
  for (const plan::Dataflow::Stage& stage : flow.stages) {
    codegen::PointRequest wanted{.number = static_cast<int>(launch.assignments.size()),
                                 .order = flow.order,
                                 .divisions = divisions_at_once(pipeline.lanes)};
    if (pipeline.partial_sums) wanted.partial_sums = {flow.axis(kZ), stage.partial_sums};
    wanted.source_of = [&](const ir::Node& access) {
      return flow.versions.at({request.staged.program.field_index(access.field->name),
                               static_cast<int>(ravel(access.component, access.field->options.components)),
                               access.version.value_or(0)});
    };
    points += print_stores(request, stage.stores, arrays, std::move(wanted), kernel.needs).text + "\n";
    launch.assignments.push_back(stage.assignment);
  }
  launch.params = kernel.needs.params;
  launch.uses_step = kernel.needs.step;
  launch.stack_bytes = pipeline.stash_bytes;
  describe(pipeline, launch);
  std::string body = tables(request, pipeline, launch.slots, arrays);
  body += direct_text(request, buffers, launch, sources, pipeline.pack) + codegen::render("cuda/patches.in") +
          codegen::render("cuda/queues.in") +
          codegen::render("cuda/interleaved.in", {{"arrays", interleaved_table(pipeline)}}) +
          codegen::render("cuda/tile.in", {{"partial_sums", pipeline.partial_sums}}) +
          codegen::render("cuda/task.in", {{"partial_sums", pipeline.partial_sums}}) +
          codegen::render("cuda/stores.in", {{"element", std::to_string(pipeline.element)}}) +
          codegen::render("cuda/turn.in") +
          codegen::render("cuda/pipeline.in", {{"resident", std::to_string(pipeline.resident)},
                                               {"may_halt", request.staged.regions.may_fail()},
                                               {"linkage", codegen::linkage(request)},
                                               {"entry", launch.entry}});
  kernel.text = kernel_head(request, launch, sources, points) + body;
  return kernel;
}

}  // namespace stencilc::backends::cuda
