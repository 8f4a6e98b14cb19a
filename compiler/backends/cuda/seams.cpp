// Before:  a single step goes to a spare array, which is then copied home.
// After:   the cells that neighbouring tiles read are copied to the spare, and the step works in place.
#include <fmt/format.h>

#include <bit>

#include "backends/cuda/cuda.hpp"
#include "codegen/render.hpp"

namespace stencilc::backends::cuda {

plan::Seams seams_of(const plan::Pipeline& pipeline) {
  const plan::Dataflow& flow = pipeline.flow;
  plan::Seams seams{.order = flow.order,
                    .shape = flow.shape,
                    .axes = flow.axes,
                    .tile = pipeline.tile,
                    .assignment = flow.stages.back().assignment,
                    .wide_offsets = pipeline.wide_offsets};
  for (const plan::Pipeline::Queue& queue : pipeline.queues) {
    const plan::Dataflow::Value& value = flow.values[queue.value];
    if (value.seams < 0) continue;
    seams.values.push_back(value);
    for (int which = plan::kZ; which <= plan::kX; ++which) {
      // A mirror at an end of the array reaches a cell further, on the other side.
      const int reach = std::max(queue.need_low.at(which), queue.need_high.at(which));
      const int unit = which == plan::kX ? kSector / pipeline.element : 1;
      const auto cells = reach == 0 ? 0 : static_cast<int>(plan::round_up(reach + 1, unit));
      seams.width.at(which) = std::max(seams.width.at(which), cells);
    }
  }
  return seams;
}

double seam_share(const plan::Seams& seams) {
  double rest = 1;
  for (int which = plan::kZ; which <= plan::kX; ++which)
    rest *= std::max(1 - 2.0 * seams.width.at(which) / static_cast<double>(seams.tile.at(which)), 0.0);
  return 1 - rest;
}

codegen::Kernel print_seams(const plan::Request& request, const plan::Buffers& buffers,
                            const plan::Seams& seams, int number) {
  constexpr std::int64_t kThreads = 256;
  const std::int64_t row = seams.shape[static_cast<int>(seams.order.back())];
  const std::int64_t across =
      std::clamp<std::int64_t>(std::bit_ceil<std::uint64_t>(row / kWarp), kWarp, kThreads);
  codegen::Kernel kernel{
      {.entry = fmt::format("sc_seams{}", number),
       .order = seams.order,
       .assignments = {seams.assignment},
       .tile = seams.tile,
       .geometry = {{across, kThreads / across},
                    {plan::ceil_div(seams.shape.product() / row, kThreads / across)}},
       .kind = "seams",
       .description = "the cells that tiles share are saved, so that the step works in place"}};
  codegen::Sources sources(buffers, kernel.launch.slots);
  for (const plan::Dataflow::Value& value : seams.values) {
    sources.find(value.field, value.component);
    sources.find(value.seams, value.component);
  }
  kernel.text = kernel_head(request, kernel.launch, sources.all(), "") +
                codegen::render("cuda/seams.in", {{"axes", codegen::listed(seams.axes)},
                                                  {"width", codegen::listed(seams.width)},
                                                  {"index", std::string(seams.wide_offsets ? "i64" : "i32")},
                                                  {"linkage", codegen::linkage(request)},
                                                  {"entry", kernel.launch.entry}});
  return kernel;
}

}  // namespace stencilc::backends::cuda
