// Cuts the planes into a pipeline's tiles, which overlap by their halos.
#include "analysis/bounds.hpp"
#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {
namespace {

using plan::Dataflow;
using plan::kX;
using plan::kY;
using plan::Pipeline;

/// Widening the end tiles costs the kernel registers, so it must save at least one tile in this many.
constexpr int kLeastSaving = 16;

/// How far before and after an axis the queues need cells.
std::pair<std::int64_t, std::int64_t> cells_outside(const plan::Request& request, const Dataflow& flow,
                                                    int which) {
  const int axis = flow.axis(which);
  std::int64_t before = 0;
  std::int64_t after = 0;
  for (const Dataflow::Stage& stage : flow.stages) {
    const analysis::Box& box = request.problem.cells[stage.assignment].box;
    const auto include = [&](int offset) {
      before = std::max(before, -box.low[axis] - offset);
      after = std::max(after, box.high[axis] + offset - flow.extent.at(which));
    };
    include(0);
    for (const Dataflow::Use& use : stage.uses) {
      const Dataflow::Value& value = flow.values[use.value];
      const Sides<Border>& sides = request.field(value.field).borders[axis];
      const int offset = use.offset.at(which);
      if (value.loads_mirrors || !analysis::is_mirror((offset < 0 ? sides.low : sides.high).mode))
        include(offset);
    }
  }
  return {before, after};
}

/// Beyond an array's end nothing changes from step to step, so a tile there needs no halo but what is read.
/// It takes more cells instead, if that saves a tile.
void widen_end_tiles(const plan::Request& request, int which, Pipeline& pipeline) {
  const auto [before, after] = cells_outside(request, pipeline.flow, which);
  const int width = which == kX ? kWarp * pipeline.lanes : pipeline.warps * pipeline.rows;
  const int margin = which == kX ? pipeline.margin : pipeline.halo_low[kY];
  const auto widen = [&](int& gain, std::int64_t halo, std::int64_t outside) {
    gain = static_cast<int>(
        std::max<std::int64_t>(halo - plan::round_up(outside, which == kX ? pipeline.pack : 1), 0));
    return pipeline.tiles_along(which);
  };
  const std::int64_t plain = pipeline.tiles_along(which);
  const std::int64_t with_last =
      widen(pipeline.gain_high.at(which), width - margin - pipeline.tile.at(which), after);
  const std::int64_t with_both = widen(pipeline.gain_low.at(which), margin, before);
  // A wider first tile moves the others off their sectors.
  if (with_both == with_last) pipeline.gain_low.at(which) = 0;
  if (with_both == plain) pipeline.gain_high.at(which) = 0;
}

}  // namespace

bool is_mirrored_along_x(const plan::Request& request, const Dataflow& flow, const Dataflow::Value& value) {
  const Sides<Border>& sides = request.field(value.field).borders[flow.axis(kX)];
  return !value.direct && (analysis::is_mirror(sides.low.mode) || analysis::is_mirror(sides.high.mode));
}

bool cut_tiles(const plan::Request& request, Pipeline& pipeline) {
  const Dataflow& flow = pipeline.flow;
  int before = pipeline.halo_low[kX];
  int after = pipeline.halo_high[kX];
  // A mirrored cell of an interleaved array is taken from the warp's own row.
  if (!pipeline.interleaved.empty() && std::ranges::any_of(flow.values, [&](const Dataflow::Value& value) {
        return is_mirrored_along_x(request, flow, value);
      }))
    before = after = std::max(before, after) + 1;
  pipeline.margin = static_cast<int>(plan::round_up(before, pipeline.pack));
  pipeline.tile[kX] = (kWarp * pipeline.lanes - pipeline.margin - after) / pipeline.pack * pipeline.pack;
  // Warps that work alone drift apart, so they should not share a sector of what they write.
  if (const int sector = kSector / pipeline.element;
      !flow.has_y() && pipeline.packed && pipeline.tile[kX] > sector)
    pipeline.tile[kX] = pipeline.tile[kX] / sector * sector;
  pipeline.tile[kY] =
      flow.has_y() ? pipeline.warps * pipeline.rows - pipeline.halo_low[kY] - pipeline.halo_high[kY] : 1;
  if (pipeline.tile[kX] < 1 || pipeline.tile[kY] < 1) return false;
  pipeline.gain_low = pipeline.gain_high = {};
  const std::int64_t plain = pipeline.tiles_along(kY) * pipeline.tiles_along(kX);
  for (const int which : {kY, kX}) {
    if (flow.has_y() && !flow.periodic.at(which) && pipeline.interleaved.empty())
      widen_end_tiles(request, which, pipeline);
  }
  if (kLeastSaving * (plain - pipeline.tiles_along(kY) * pipeline.tiles_along(kX)) < plain)
    pipeline.gain_low = pipeline.gain_high = {};
  return true;
}

}  // namespace stencilc::backends::cuda
