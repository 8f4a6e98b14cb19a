// The search for the tiles of a wavefront.
#include <cmath>
#include <set>

#include "backends/cpu/tile_model.hpp"

namespace stencilc::backends::cpu {
namespace {

using plan::ceil_div;
using plan::Wavefront;

constexpr std::int64_t kMostRingBytes = std::int64_t{256} << 20;
/// A product's tiles must not depend on the threads. They are cut for one thread for this many cells.
constexpr std::int64_t kCellsPerReducer = 1 << 16;
constexpr std::int64_t kMostReducers = 48;

/// Tile sizes that split an axis about evenly, from the whole of it down to `least`.
std::vector<std::int64_t> even_sizes(std::int64_t length, std::int64_t least, std::int64_t unit,
                                     std::int64_t threads) {
  std::set<std::int64_t, std::greater<>> sizes{length};
  for (std::int64_t parts = 2; length / parts >= least; parts += 1 + parts / 3) {
    sizes.insert(plan::round_up(ceil_div(length, parts), unit));
    if (parts >= threads / 2)
      sizes.insert(plan::round_up(ceil_div(length, plan::round_up(parts, threads)), unit));
  }
  return {sizes.begin(), sizes.end()};
}

/// Sets the rings' planes for the tile, and returns their bytes for one thread.
std::int64_t fit_rings(const plan::Request& request, const plan::Buffers& buffers, const Dims& most_lag,
                       Wavefront& wavefront) {
  if (wavefront.rings.empty()) return 0;
  analysis::Margin need = analysis::Margin::none(wavefront.order.size());
  std::int64_t rows = 1;
  for (const Wavefront::Loop& loop : wavefront.loops) {
    need.include(loop.need.high);
    for (int axis = 0; axis <= wavefront.x(); ++axis)
      need.low[axis] = std::max(need.low[axis], loop.need.low[axis]);
    rows = std::max<std::int64_t>(rows, loop.rows);
  }
  const int x = wavefront.x();
  const int y = wavefront.y();
  // Idle lanes and rows read a little further, and a row may be moved by up to 16 cells to be aligned.
  wavefront.ring_margin = {y < 0 ? 0 : need.low[y] + rows - 1, need.low[x]};
  wavefront.pitch = plan::round_up(wavefront.tile[2] + most_lag[x] + need.low[x] + need.high[x] + 1, 16);
  // Its rows are as far from aligned as those of the array that the last loop writes.
  const int written = wavefront.loops.back().stores.front().field;
  const std::int64_t cell =
      wavefront.interleaved.contains(written) ? request.options(written).components.product() : 1;
  if (y >= 0)
    wavefront.pitch +=
        request.problem.arrays[written].strides[static_cast<int>(wavefront.order[y])] / cell & 15;
  const std::int64_t tile_rows =
      wavefront.rings_hold_fronts ? wavefront.tile[0] : wavefront.tile[1] + most_lag[std::max(y, 0)];
  const std::int64_t height = y < 0 ? 1 : tile_rows + need.low[y] + need.high[y] + 2 * rows;
  // An odd multiple keeps the planes out of each other's cache sets.
  wavefront.plane = (ceil_div(wavefront.pitch * height + 16 + wavefront.lanes, 64) | 1) * 64;
  std::int64_t bytes = 0;
  for (const auto& [source, planes] : wavefront.rings)
    bytes += std::int64_t{planes} * size_of(request.options(buffers.slots[source.first].field).type);
  return bytes * wavefront.plane * wavefront.depth;
}

/// A store to a line that was just read costs no further read, so only fresh outputs stream.
void choose_streaming(const plan::Request& request, const TileModel& model, Wavefront& wavefront) {
  const Wavefront::Loop& loop = wavefront.loops.back();
  wavefront.may_stream = instruction_set(request.target.simd).streaming_stores && !wavefront.skewed() &&
                         !wavefront.listed && !loop.in_place && wavefront.written_back.empty();
  const bool whole_lines = wavefront.lanes * model.element() >= kLineBytes || loop.stores.size() <= 2;
  const auto own_cache = static_cast<double>(request.target.l3_bytes) / request.target.processes;
  wavefront.streaming = wavefront.may_stream && request.schedule.streaming.value_or(
                                                    whole_lines && model.resident_bytes() > own_cache &&
                                                    model.hull.back() * model.element() >= 8 * kLineBytes);
  // One step of a filter shares its code among most sizes. Steps on a small grid cannot spare the test, nor
  // can short rows.
  wavefront.may_stream = wavefront.streaming || (wavefront.may_stream && !request.problem.many_steps &&
                                                 !has_short_rows(request, wavefront, loop, model.element()));
}

}  // namespace

plan::Estimate choose_tiles(const plan::Request& request, const plan::Machine& machine,
                            const plan::Buffers& buffers, std::span<const plan::Nest> nests,
                            Wavefront& wavefront) {
  wavefront.streaming = false;
  choose_streaming(request, TileModel(request, machine, buffers, nests, wavefront), wavefront);
  const std::int64_t cells = request.problem.cells[nests[0].whole.assignment].box.cells();
  const std::int64_t threads = wavefront.products
                                   ? std::clamp<std::int64_t>(cells / kCellsPerReducer, 1, kMostReducers)
                                   : machine.cores;
  const plan::Machine planned = wavefront.products ? cpu_generator().machine(request.target, 1) : machine;
  const TileModel model(request, planned, buffers, nests, wavefront);
  const Schedule& schedule = request.schedule;
  const int rank = wavefront.order.size();
  const int z = wavefront.z();
  const std::int64_t rows = std::ranges::max(wavefront.loops, {}, &Wavefront::Loop::rows).rows;
  const std::int64_t planes = rank == 2 ? rows : 1;
  const auto choices = [](std::int64_t asked, std::int64_t most, std::int64_t unit,
                          std::vector<std::int64_t> usual) {
    return asked != 0 ? std::vector{plan::round_up(std::min(asked, most), unit)} : std::move(usual);
  };
  const std::vector<std::int64_t> widths =
      choices(schedule.tile_x, model.hull.back(), 1,
              even_sizes(model.hull.back(), 1024 / model.element(), 64, threads));
  // Joined rows stream from the second cache as fast as they are computed, so smaller pieces would only add
  // starts.
  const bool uncut = wavefront.joins_rows() &&
                     model.resident_bytes() <= planned.levels[1].bytes * static_cast<double>(threads);
  const std::vector<std::int64_t> heights =
      rank < 3
          ? std::vector<std::int64_t>{1}
          : choices(schedule.tile_y, model.hull[rank - 2], rows,
                    even_sizes(model.hull[rank - 2], uncut ? model.hull[rank - 2] : 2 * rows, rows, threads));
  const std::vector<std::int64_t> fronts =
      choices(schedule.front != 0 || rank != 2 ? schedule.front : schedule.tile_y, model.hull[z], planes,
              !wavefront.rings_hold_fronts && (rank == 1 || !wavefront.skewed() || uncut)
                  ? std::vector{plan::round_up(model.hull[z], planes)}
                  : std::vector{planes, 2 * planes, 4 * planes, 8 * planes, 16 * planes});
  std::set<std::int64_t> slab_counts{std::min(threads, model.hull[z])};
  for (std::int64_t count = threads; count % 2 == 0 && rank > 1; count /= 2)
    slab_counts.insert(std::min(count / 2, model.hull[z]));
  if (rank > 1) slab_counts.insert(1);
  if (schedule.chunk != 0) slab_counts = {ceil_div(model.hull[z], schedule.chunk)};

  plan::Estimate best{.cycles = INFINITY};
  Tiling chosen;
  for (const std::int64_t x : widths) {
    for (const std::int64_t y : heights) {
      for (const std::int64_t front : fronts) {
        wavefront.tile = {front, y, x};
        if (fit_rings(request, buffers, model.most_lag, wavefront) > kMostRingBytes) continue;
        for (const std::int64_t slabs : slab_counts) {
          for (const bool fetches : {false, true}) {
            if (fetches && (rank == 1 || !wavefront.skewed() || wavefront.joins_rows())) break;
            const Tiling tiling{rank == 1 ? 1 : front, y, x, slabs, fetches};
            const plan::Estimate estimate = model.estimate(tiling, static_cast<double>(threads));
            if (estimate.cycles < best.cycles) std::tie(best, chosen) = std::pair(estimate, tiling);
          }
        }
      }
    }
  }
  if (wavefront.products && std::isfinite(best.cycles))
    best.cycles *=
        static_cast<double>(threads) / static_cast<double>(std::min<std::int64_t>(threads, machine.cores));
  wavefront.tile = {chosen.front, chosen.y, chosen.x};
  fit_rings(request, buffers, model.most_lag, wavefront);
  // Only loops that wait for memory gain by it. In a wavefront most rows are in the cache already, and their
  // prefetches take the place of loads: only the widest cores have slots to spare.
  const bool has_room = !chosen.fetches && request.target.wide_core;
  wavefront.prefetches = best.limit == machine.memory().name && (!wavefront.skewed() || has_room);
  wavefront.fetches_fronts = chosen.fetches;
  wavefront.slabs = wavefront.listed ? kMostReducers : chosen.slabs;
  wavefront.tiles = wavefront.slabs;
  for (int axis = 0; axis < rank && !wavefront.listed; ++axis) {
    if (axis != z)
      wavefront.tiles *= ceil_div(model.hull[axis], axis < z ? 1 : axis == rank - 1 ? chosen.x : chosen.y);
  }
  if (request.problem.standalone || (wavefront.listed && !wavefront.products)) wavefront.slabs = 0;
  return best;
}

}  // namespace stencilc::backends::cpu
