#include <fmt/format.h>

#include "emit/kernel.hpp"
#include "emit/render.hpp"

namespace stencilc::codegen {
namespace {

/// A CPU shares out a list in this many pieces if it folds.
constexpr std::int64_t kListPieces = 64;

std::string_view fold_name(std::optional<Fold> fold) {
  constexpr std::array<std::string_view, 4> kFolds = {"kSum", "kProduct", "kLeast", "kMost"};
  return fold ? kFolds.at(static_cast<int>(*fold)) : "kStored";
}

std::string fold_code(const plan::Request& request, const plan::Sweep& sweep) {
  std::vector<std::string_view> folds;
  folds.reserve(sweep.stores.size());
  for (const passes::Store& store : sweep.stores)
    folds.push_back(fold_name(request.field(store.field).decl->fold));
  return sweep.folds ? render("common/outputs.in", {{"folds", listed(folds)}}) : "";
}

std::string cpu_text(const plan::Request& request, const plan::Sweep& sweep,
                     const std::vector<Source>& sources, const std::vector<int>& outputs, const Point& point,
                     KernelLaunch& launch) {
  const std::int64_t chunk = std::max(sweep.lanes, point.lines.size() > 32 ? 64 : 256);
  std::vector<std::int64_t> buffers;
  const auto add_buffer = [&](int source, std::int64_t cells) {
    buffers.push_back(launch.scratch_bytes);
    launch.scratch_bytes +=
        plan::round_up(cells * size_of(request.options(sources[source].program_field).type), 64);
  };
  for (const Line& line : point.lines) add_buffer(line.source, chunk + line.last - line.first);
  for (const int output : outputs) {
    for (int row = 0; row < sweep.rows; ++row) add_buffer(output, chunk);
  }
  launch.tile = {1, sweep.tile_y, sweep.tile_x};
  launch.streaming = sweep.streaming;
  const analysis::Box& box = sweep.cells.box;
  launch.partials = sweep.cells.listed ? kListPieces : 1;
  for (int i = 0, rank = sweep.order.size(); i < rank && !sweep.cells.listed; ++i) {
    launch.partials *=
        plan::ceil_div(box.count(static_cast<int>(sweep.order[i])), i == rank - 1   ? sweep.tile_x
                                                                    : i == rank - 2 ? sweep.tile_y
                                                                                    : 1);
  }
  launch.description = fmt::format("{} lanes by {} row{} in registers, tiles of {} by {} cells, {} stores",
                                   sweep.lanes, sweep.rows, sweep.rows == 1 ? "" : "s", sweep.tile_y,
                                   sweep.tile_x, sweep.streaming ? "streaming" : "cached");
  return render("cpu/sweep.in",
                {{"rows", std::to_string(sweep.rows)},
                 {"chunk", std::to_string(chunk)},
                 {"outputs", listed(outputs)},
                 {"buffers", listed(buffers)},
                 {"dense", fmt::format("{}", sweep.cells.dense())},
                 {"folds", sweep.folds},
                 {"fold_code", fold_code(request, sweep)},
                 {"list_pieces", std::to_string(kListPieces)},
                 {"row_code", render("cpu/rows.in", {{"folds", sweep.folds}}) + render("cpu/gather.in")},
                 {"linkage", linkage(request)},
                 {"entry", launch.entry}});
}

std::string cuda_text(const plan::Request& request, const plan::Sweep& sweep,
                      const std::vector<Source>& sources, const std::vector<int>& outputs,
                      KernelLaunch& launch) {
  std::vector<int> written;
  written.reserve(sources.size());
  for (const Source& source : sources)
    written.push_back(
        std::ranges::any_of(outputs, [&](int output) { return sources[output].field == source.field; }) ? 1
                                                                                                        : 0);
  const std::string memory =
      render("cuda/memory.in", {{"index", std::string(sweep.wide_offsets ? "i64" : "i32")},
                                {"rows", std::to_string(sweep.rows)},
                                {"row_axis", std::to_string(sweep.row_axis)},
                                {"outputs", listed(outputs)},
                                {"folds", sweep.folds},
                                {"fold_code", fold_code(request, sweep)},
                                {"fetch_first", fmt::format("{}", sweep.fetch_first)},
                                {"written", listed(written)},
                                {"like", listed(sweep.like)},
                                {"dense", fmt::format("{}", sweep.cells.dense())},
                                {"unit_stride", fmt::format("{}", sweep.unit_stride)},
                                {"placed", fmt::format("{}", sweep.placed)},
                                {"far_borders", fmt::format("{}", sweep.far_borders)},
                                {"strays", fmt::format("{}", sweep.strays)}});
  if (sweep.folds) launch.scratch_bytes = 32 * sizeof(double);
  const auto entry = [&](const std::string& visit) {
    return memory + render("cuda/entry.in", {{"linkage", linkage(request)},
                                             {"entry", launch.entry},
                                             {"folds", sweep.folds},
                                             {"may_halt", request.staged.regions.may_fail()},
                                             {"visit", visit}});
  };
  if (sweep.indexing == Indexing::automatic) {
    launch.description = fmt::format("{} lane{} by {} row{} for each thread, {}-bit offsets", sweep.lanes,
                                     sweep.lanes == 1 ? "" : "s", sweep.rows, sweep.rows == 1 ? "" : "s",
                                     sweep.wide_offsets ? 64 : 32);
    return entry(render("cuda/sweep.in", {{"aligned_warps", sweep.aligned_warps}}));
  }
  const std::string scheme(sweep.cells.listed ? "list" : name_of(sweep.indexing));
  launch.description = fmt::format("one cell for each thread, indexing {}{}", scheme,
                                   request.schedule.range_check ? "" : ", no range check");
  Dims loop_of_axis = sweep.order;
  for (int i = 0; i < sweep.order.size(); ++i) loop_of_axis[static_cast<int>(sweep.order[i])] = i;
  Substitutions values{{"scheme", scheme},
                       {"range_check", request.schedule.range_check},
                       {"loop_of_axis", listed(loop_of_axis)}};
  for (const char* name : {"linear3d", "blockwise4d", "block", "flat", "list"}) values[name] = scheme == name;
  return entry(render("cuda/cells.in", values));
}

}  // namespace

Kernel sweep_kernel(const plan::Request& request, const plan::Buffers& buffers, const plan::Sweep& sweep,
                    int number) {
  Kernel kernel{{.entry = fmt::format("sc_{}{}", sweep.folds ? "fold" : "sweep", number),
                 .order = sweep.order,
                 .slots = sweep.slots,
                 .assignments = {sweep.stage->assignment},
                 .lanes = sweep.lanes,
                 .rows = sweep.rows,
                 .sweep = sweep}};
  std::vector<Source> sources;
  const auto source_of = [&](int slot, int component) {
    const Source source{static_cast<int>(std::ranges::find(sweep.slots, slot) - sweep.slots.begin()),
                        buffers.slots[slot].field, component};
    const auto index = static_cast<int>(std::ranges::find(sources, source) - sources.begin());
    if (index == std::ssize(sources)) sources.push_back(source);
    return index;
  };
  PointRequest wanted{
      .order = sweep.order, .rows = sweep.rows, .row_axis = sweep.row_axis, .math = request.math};
  wanted.source_of = [&](const ir::Node& access) {
    return source_of(request.staged.program.field_index(access.field->name),
                     static_cast<int>(ravel(access.component, access.field->options.components)));
  };
  for (const passes::Store& store : sweep.stores) {
    wanted.values.push_back(store.value);
    wanted.targets.push_back(component_name(request, store.field, store.component));
  }
  const Point point = print_point(wanted, kernel.needs);
  std::vector<int> outputs;
  outputs.reserve(sweep.stores.size());
  for (const passes::Store& store : sweep.stores)
    outputs.push_back(source_of(buffers.destination[store.field], store.component));
  kernel.needs.folds = sweep.folds;
  kernel.launch.params = kernel.needs.params;
  kernel.launch.uses_step = kernel.needs.step;
  kernel.text = kernel_head(request, kernel.launch, sources, point.text);
  kernel.text += request.target.backend == Backend::cuda
                     ? cuda_text(request, sweep, sources, outputs, kernel.launch)
                     : cpu_text(request, sweep, sources, outputs, point, kernel.launch);
  return kernel;
}

Kernel finish_kernel(const plan::Request& request, const passes::Stage& stage, int number) {
  const ir::Program& program = request.staged.program;
  const ir::FieldDecl& cells = *program.assignments[stage.assignment].block->finishes;
  const bool gpu = request.target.backend == Backend::cuda;
  Kernel kernel{{.entry = fmt::format("sc_fold{}", number),
                 .order = {0},
                 .slots = {program.field_index(cells.name), program.field_index(cells.result->name)},
                 .assignments = {stage.assignment},
                 .scratch_bytes = gpu ? 32 * std::int64_t{sizeof(double)} : 0,
                 .geometry = {{1024}, {1}},
                 .finishes = true,
                 .description = fmt::format("the partial results of {} are combined", cells.result->name)}};
  kernel.needs.folds = true;
  kernel.text = render(gpu ? "cuda/finish.in" : "cpu/finish.in",
                       {{"arguments", argument_structs(kernel.launch)},
                        {"type", std::string(element_name(cells.options.type))},
                        {"fold", std::string(fold_name(cells.fold))},
                        {"entry", kernel.launch.entry}});
  return kernel;
}

}  // namespace stencilc::codegen
