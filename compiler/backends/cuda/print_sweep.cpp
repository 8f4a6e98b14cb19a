// Prints a GPU's sweep.
#include <fmt/format.h>

#include "backends/cuda/cuda.hpp"
#include "codegen/render.hpp"

namespace stencilc::backends::cuda {
namespace {

using codegen::linkage;
using codegen::listed;
using codegen::render;
using codegen::Source;

std::string quick_accessor(int rank) {
  const auto for_axes = [&](std::string_view pattern, std::string_view between) {
    std::string text;
    for (int axis = 0; axis < rank; ++axis)
      text += std::string(axis > 0 ? between : "") + fmt::format(fmt::runtime(pattern), axis);
    return text;
  };
  return render("cuda/quick.in",
                {{"parameters", for_axes("int d{}", ", ")},
                 {"offsets", for_axes("d{}", ", ")},
                 {"place", for_axes("(cell[{0}] + d{0}) * Index(stride[{0}])", " + ")},
                 {"own_place", for_axes("cell[{0}] * Index(stride[{0}])", " + ")},
                 {"pushes", for_axes("kOffsetAt<Output, {}>", " | ")},
                 {"borders", for_axes("kSourceAt<S>.border[{0}][0] | kSourceAt<S>.border[{0}][1]", " | ")}});
}

std::string sweep_text(const plan::Request& request, const plan::Buffers& buffers, const plan::Sweep& sweep,
                       const std::vector<Source>& sources, const std::vector<int>& outputs,
                       const std::vector<int>& homes, plan::Overlap overlap, KernelLaunch& launch) {
  std::vector<int> written;
  written.reserve(sources.size());
  for (const Source& source : sources) {
    const auto is_it = [&](int output) { return output >= 0 && sources[output].field == source.field; };
    written.push_back(std::ranges::any_of(outputs, is_it) || std::ranges::any_of(homes, is_it) ? 1 : 0);
  }
  const bool wide = std::ranges::any_of(sweep.stores, [&](const passes::Store& store) {
    return size_of(request.options(store.field).type) > 4;
  });
  std::vector<std::string> offsets;
  offsets.reserve(sweep.stores.size());
  for (const passes::Store& store : sweep.stores)
    offsets.push_back(
        fmt::format("{{{}}}", store.offset.empty() ? "" : listed(plan::in_order(store.offset, sweep.order))));
  std::vector<int> parts;
  parts.reserve(sweep.slots.size());
  for (const int slot : sweep.slots) {
    const int x = static_cast<int>(sweep.order.back());
    parts.push_back(sweep.unit_stride && pack_of_pairs(request, buffers, slot, x) > 0 ? 2 : 1);
  }
  std::vector<int> partners;
  partners.reserve(sweep.stores.size());
  for (const passes::Store& store : sweep.stores) partners.push_back(partner_of(sweep.stores, store));
  const std::string memory =
      codegen::totals_text(cuda_generator(), request, sweep.stores, outputs) +
      render("cuda/memory.in",
             {{"index", std::string(sweep.wide_offsets ? "i64" : "i32")},
              {"direct", direct_text(request, buffers, launch, sources, sweep.lanes)},
              {"quick", request.problem.quick ? quick_accessor(sweep.order.size()) : ""},
              {"homes", listed(homes)},
              {"word", std::string(wide ? "u64" : "u32")},
              {"in_place", sweep.seams.has_value()},
              {"rows", std::to_string(sweep.rows)},
              {"row_axis", std::to_string(sweep.row_axis)},
              {"outputs", listed(outputs)},
              {"shared_cells", std::to_string(sweep.shared_cells)},
              {"offsets", listed(offsets)},
              {"fetch_first", fmt::format("{}", sweep.fetch_first && !request.problem.quick)},
              {"written", listed(written)},
              {"like", listed(sweep.like)},
              {"parts", listed(parts)},
              {"partners", listed(partners)},
              {"pairs", std::ranges::count(parts, 2) > 0},
              {"dense", fmt::format("{}", sweep.cells.dense())},
              {"unit_stride", fmt::format("{}", sweep.unit_stride)},
              {"placed", fmt::format("{}", sweep.placed)},
              {"far_borders", fmt::format("{}", sweep.far_borders)},
              {"outside_reads", fmt::format("{}", sweep.outside_reads)}});
  if (sweep.folds) launch.scratch_bytes = 32 * sizeof(double);
  const auto entry = [&](const std::string& visit) {
    return memory + render("cuda/entry.in",
                           {{"linkage", linkage(request)},
                            {"entry", launch.entry},
                            {"may_halt", request.staged.regions.may_fail()},
                            {"periodic", request.staged.program.assignments[sweep.assignment].period > 1},
                            {"few_registers", sweep.few_registers},
                            {"all_registers", sweep.all_registers},
                            {"longest_row", std::to_string(plan::kLongestRow)},
                            {"leads", overlap.leads},
                            {"follows", overlap.follows},
                            {"visit", visit}});
  };
  if (sweep.indexing == Indexing::automatic) {
    launch.description = fmt::format("{} lane{} by {} row{} for each thread, {}-bit offsets", sweep.lanes,
                                     sweep.lanes == 1 ? "" : "s", sweep.rows, sweep.rows == 1 ? "" : "s",
                                     sweep.wide_offsets ? 64 : 32);
    if (sweep.seams) {
      launch.description +=
          fmt::format("\nin place, in tiles of {} cells", fmt::join(sweep.seams->tile, " by "));
      return entry(tiles_text(*sweep.seams) + render("cuda/in_place.in"));
    }
    return entry(render("cuda/sweep.in", {{"aligned_warps", sweep.aligned_warps}}));
  }
  const std::string scheme(sweep.cells.listed ? "list" : name_of(sweep.indexing));
  launch.description = fmt::format("one cell for each thread, indexing {}{}", scheme,
                                   request.schedule.range_check ? "" : ", no range check");
  Dims loop_of_axis = sweep.order;
  for (int i = 0; i < sweep.order.size(); ++i) loop_of_axis[static_cast<int>(sweep.order[i])] = i;
  codegen::Substitutions values{{"scheme", scheme},
                                {"range_check", request.schedule.range_check},
                                {"loop_of_axis", listed(loop_of_axis)}};
  for (const char* name : {"linear3d", "blockwise4d", "block", "flat", "list"}) values[name] = scheme == name;
  return entry(render("cuda/cells.in", values));
}

}  // namespace

codegen::Kernel print_sweep(const plan::Request& request, const plan::Buffers& buffers,
                            const plan::Sweep& sweep, plan::Overlap overlap, int number) {
  codegen::Kernel kernel{{.entry = fmt::format("sc_{}{}",
                                               sweep.folds   ? "fold"
                                               : sweep.seams ? "in_place"
                                                             : "sweep",
                                               number),
                          .order = sweep.order,
                          .slots = sweep.slots,
                          .assignments = {sweep.assignment},
                          .lanes = sweep.lanes,
                          .rows = sweep.rows,
                          .sweep = sweep,
                          .kind = "sweep"}};
  codegen::Sources sources(buffers, kernel.launch.slots);
  const codegen::Point point =
      print_stores(request, sweep.stores, sources,
                   {.order = sweep.order,
                    .rows = sweep.rows,
                    .row_axis = sweep.row_axis,
                    .divisions = request.problem.quick ? 0 : divisions_at_once(sweep.lanes * sweep.rows),
                    .quick = request.problem.quick},
                   kernel.needs);
  std::vector<int> outputs;
  outputs.reserve(sweep.stores.size());
  for (const passes::Store& store : sweep.stores)
    outputs.push_back(sources.find(buffers.destination[store.field], store.component));
  std::vector<int> homes(outputs.size(), -1);
  for (std::size_t i = 0; sweep.seams && i < homes.size(); ++i) {
    const std::pair own(sweep.stores[i].field, sweep.stores[i].component);
    if (std::ranges::count(sweep.seams->components, own) > 0) homes[i] = sources.find(own.first, own.second);
  }
  if (sweep.seams) place_tiles(sweep, kernel.launch);
  kernel.launch.overlaps = overlap.follows;
  kernel.needs.folds = sweep.folds;
  kernel.launch.params = kernel.needs.params;
  kernel.launch.uses_step = kernel.needs.step;
  kernel.text = kernel_head(request, kernel.launch, sources.all(), point.text);
  kernel.text += sweep_text(request, buffers, sweep, sources.all(), outputs, homes, overlap, kernel.launch);
  return kernel;
}

}  // namespace stencilc::backends::cuda
