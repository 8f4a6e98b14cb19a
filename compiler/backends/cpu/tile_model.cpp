// The time that a tiling takes: its arithmetic, the traffic through each cache, idle threads and seams.
#include "backends/cpu/tile_model.hpp"

#include <cmath>

namespace stencilc::backends::cpu {
namespace {

using plan::Wavefront;

/// Bytes that a run of memory takes to get the prefetchers up to speed.
constexpr double kRunUpBytes = 4096;
/// Shorter runs are no slower, since the loads of several are under way at once.
constexpr double kShortestRun = 1024;
/// The share that the longest time does not hide: of the arithmetic, and of each level from the second on.
/// The nearer a level, the better the prefetchers keep ahead.
constexpr std::array kExposed = {0.4, 0.2, 0.4, 0.6};
/// If each front fetches for the next: the share of those waits and of the run-up that goes, and how much
/// faster the bytes come.
constexpr double kHiddenByFetches = 0.7;
constexpr double kGainedByFetches = 0.3;
/// Threads that follow each other go at the pace of whichever is slower at the time.
constexpr double kLockstep = 1.2;

}  // namespace

TileModel::TileModel(const plan::Request& request, const plan::Machine& machine, const plan::Buffers& buffers,
                     std::span<const plan::Nest> nests, const Wavefront& wavefront)
    : request_(request),
      machine_(machine),
      buffers_(buffers),
      wavefront_(wavefront),
      rank_(wavefront.order.size()) {
  Dims low = Dims::filled(rank_, INT64_MAX);
  Dims high = Dims::filled(rank_, INT64_MIN);
  Dims lag = Dims::filled(rank_, 0);
  Dims rise = lag;
  for (std::size_t n = 0; n < nests.size(); ++n) {
    const analysis::Box& box = request.problem.cells[nests[n].whole.assignment].box;
    for (int i = 0; i < rank_; ++i) {
      const int axis = static_cast<int>(wavefront.order[i]);
      lag[i] = std::max(lag[i], wavefront.nests[n].lag[i] + (wavefront.depth - 1) * wavefront.step_lag[i]);
      rise[i] =
          std::max(rise[i], wavefront.nests[n].rise[i] + (wavefront.depth - 1) * wavefront.step_rise[i]);
      if (box.low[axis] >= box.high[axis]) continue;
      low[i] = std::min(low[i], box.low[axis]);
      high[i] = std::max(high[i], box.high[axis]);
    }
    const NestCost& nest = nests_.emplace_back(cost_of(nests[n], wavefront.nests[n]));
    most_cells_ = std::max(most_cells_, nest.cells);
    spread_ = {std::max(spread_.z, nest.spread.z), std::max(spread_.y, nest.spread.y),
               std::max(spread_.x, nest.spread.x)};
  }
  for (int i = 0; i < rank_; ++i) hull.push_back(high[i] > low[i] ? high[i] - low[i] : 1);
  most_lag = lag;
  size_ = along(hull, 1);
  lag_ = along(lag, 0);
  rise_ = along(rise, 0);
  step_lag_ = along(wavefront.step_lag, 0).z;
  wraps_ = along(wavefront.wraps, 0);
  batch_ = static_cast<double>(hull.sub(0, wavefront.z()).product());
  count_streams(nests);
}

plan::Estimate TileModel::estimate(const Tiling& tiling, double threads) const {
  const Extents tile{static_cast<double>(tiling.front), static_cast<double>(tiling.y),
                     static_cast<double>(tiling.x)};
  const auto slabs = static_cast<double>(tiling.slabs);
  const double thickness = (rank_ == 1 ? size_.x : size_.z) / slabs;
  const double cells = batch_ * size_.z * size_.y * size_.x;
  std::array<double, 4> cycles{};  // For the arithmetic, and for each level from the second on.
  plan::Estimate estimate;
  for (const NestCost& nest : nests_) {
    for (const LoopCost& loop : nest.loops) {
      const double repeats = (1 + loop.need.y / tile.y) * (1 + loop.need.x / tile.x) *
                             (1 + loop.need.z / (wavefront_.rings_hold_fronts ? tile.z : thickness));
      const double rows = wavefront_.y() < 0 ? 1 : rank_ == 2 ? tile.z : tile.y;
      const double row = kRowCycles + loop.sheets + loop.cycles * wavefront_.lanes;
      const double call = kCallCycles + kCallCyclesPerSheet * loop.sheets;
      const double starts =
          nest.width == 0
              ? 0
              : ((loop.joins_rows ? 0 : row) + call / rows / (loop.joins_rows && rank_ > 2 ? tile.z : 1)) /
                    std::min(tile.x, nest.width);
      cycles[0] += nest.cells * repeats * (loop.cycles + starts);
      estimate.instructions += nest.cells * repeats * loop.instructions / cells;
    }
  }
  std::array<double, 4> bytes{};
  for (std::size_t level = 1; level < bytes.size(); ++level) {
    bytes.at(level) = traffic(tile, thickness, machine_.levels.at(level - 1).bytes, threads,
                              follows(tile, slabs, threads), tiling.fetches);
  }
  estimate.bytes = bytes.back() / cells;
  double fetched_well = 0;
  if (tiling.fetches) {
    // Each vector has one fetch. Those that wait for memory hold up the loads that miss the second cache,
    // so they hide nothing if those are as many.
    const double fetched = fresh_bytes(tile);
    if (fetched * resident_bytes_ / pass_bytes_ > kLineBytes * vectors_ || bytes[2] < fetched / 2)
      return {.cycles = INFINITY};
    fetched_well = std::clamp(2 * fetched / bytes[2] - 1, 0.0, 1.0);
    cycles[0] += vectors_ * (1 + kRowCycles * wavefront_.lanes / tile.x);
  }
  std::array<double, 4> exposed = kExposed;
  const bool thin = std::ranges::all_of(wavefront_.loops, &Wavefront::Loop::thin);
  for (std::size_t level = 1; level < cycles.size(); ++level) {
    const double run = thin ? kShortestRun : (tile.x < size_.x ? tile.x : tile.x * tile.y) * element_;
    const double ahead = level < 2 ? 0 : fetched_well;
    const double share = 1 - kHiddenByFetches * ahead;
    exposed.at(level) *= share;
    cycles.at(level) = bytes.at(level) / machine_.levels.at(level).bytes_per_cycle /
                       (1 + kGainedByFetches * ahead) * (1 + share * kRunUpBytes / run);
  }
  const auto longest = std::ranges::max_element(cycles);
  estimate.limit =
      longest == cycles.begin() ? "arithmetic" : machine_.levels.at(longest - cycles.begin()).name;
  double busy = *longest;
  for (auto time = cycles.begin(); time != cycles.end(); ++time)
    busy += time == longest ? 0 : exposed.at(time - cycles.begin()) * *time;
  estimate.cycles = busy / threads * idling(tile, slabs, threads) + seam_cycles(tile, slabs, threads);
  return estimate;
}

double TileModel::fresh_bytes(const Extents& tile) const {
  return most_cells_ * pass_bytes_ / wavefront_.depth * shared(lag_.y + spread_.y, tile.y, size_.y) *
         shared(lag_.x + spread_.x, tile.x, size_.x);
}

double TileModel::traffic(const Extents& tile, double thickness, double capacity, double threads,
                          bool followed, bool fetches) const {
  // A cache that is half full holds all, and one that is asked for more than it has holds nothing.
  const auto misses = [&](double bytes) { return std::clamp((bytes / capacity - 0.5) / 0.75, 0.0, 1.0); };
  const double depth = wavefront_.depth;
  double by_planes = 0;
  double by_nests = 0;
  double by_fronts = 0;
  double front_held = 0;
  double rings = 0;
  for (const NestCost& nest : nests_) {
    const double overlap = shared(nest.spread.y, tile.y, size_.y) * shared(nest.spread.x, tile.x, size_.x);
    const double area = tile.y * tile.x * overlap;
    const double halo = (nest.halo_bytes + nest.ring_bytes) / (wavefront_.skewed() ? tile.z : thickness);
    const double once = (nest.array_bytes + halo) * overlap;
    // Where rings hold fronts, a loop takes all of a front's rows before the next loop starts on them.
    const double rows = wavefront_.rings_hold_fronts && nest.ring_bytes > 0 ? tile.z : 1;
    const double held = (nest.touched_bytes + nest.ring_bytes) * rows + nest.halo_bytes;
    by_planes += nest.cells * misses(held * area) * std::max(nest.plane_bytes * overlap - once, 0.0);
    by_nests += nest.cells * once;
    by_fronts += nest.cells * halo * overlap;
    front_held =
        std::max(front_held, (resident_bytes_ * tile.z + nest.halo_bytes + nest.ring_bytes * rows) * area);
    rings += nest.ring_bytes * rows * area * depth;
  }
  // Each step trails the last, so it takes some planes of every array from earlier fronts. A halo stands for
  // those, but a lattice has none, and joined rows have nothing else to wait for.
  if (by_fronts == 0 || wavefront_.joins_rows())
    by_fronts = std::max(
        by_fronts, most_cells_ * resident_bytes_ * std::min(step_lag_ / tile.z, 1.0) * (depth - 1) / depth);
  const double by_passes = fresh_bytes(tile);
  // Only some of the arrays have each side of the halo.
  const double pass_held = rings + resident_bytes_ * (tile.z * (fetches ? 1.5 : 1) + lag_.z + spread_.z / 2) *
                                       (tile.y + spread_.y / 2) * (tile.x + spread_.x);
  const double in_front = wavefront_.skewed() ? misses(front_held) : 0;
  const double in_pass = wavefront_.skewed() ? misses(pass_held) : 0;
  // What one thread leaves for the next tile comes from another core's cache, which is as slow as memory.
  const double handed_over =
      followed ? by_passes - most_cells_ * pass_bytes_ / depth + by_nests * spread_.y / tile.y : 0;
  const double between_passes = std::max(
      (wavefront_.skewed() ? by_passes : by_nests) * misses(resident_bytes() / threads), handed_over);
  const double between_fronts =
      between_passes + in_pass * std::max(by_passes + by_fronts - between_passes, 0.0);
  return between_fronts + in_front * std::max(by_nests - between_fronts, 0.0) + by_planes;
}

double TileModel::tiles_across(const Extents& tile) const {
  return rank_ == 1 ? 1 : std::ceil(size_.y / tile.y) * std::ceil(size_.x / tile.x);
}

bool TileModel::follows(const Extents& tile, double slabs, double threads) const {
  return wavefront_.skewed() && std::fmod(slabs, threads) != 0 && tiles_across(tile) > 1;
}

double TileModel::idling(const Extents& tile, double slabs, double threads) const {
  const double tiles = batch_ * slabs * tiles_across(tile);
  const double turns = std::ceil(tiles / threads);
  if (!follows(tile, slabs, threads)) return turns * threads / tiles;
  const double fronts = (size_.z / slabs + lag_.z) / tile.z;
  const double followers = std::min(threads / slabs, tiles_across(tile));
  // The first and the last tile of a chain are cut by the skew, so threads in step take turns to wait.
  const double uneven = turns == 1 ? 1 + (lag_.y / tile.y + lag_.x / tile.x) / 8 : 1;
  return kLockstep * std::max(turns * fronts + followers - 1, tiles_across(tile) + fronts - 1) / fronts *
         threads / tiles * uneven;
}

double TileModel::seam_cycles(const Extents& tile, double slabs, double threads) const {
  const double barrier = threads > 1 ? machine_.launch_cycles : 0;
  if (!wavefront_.skewed()) return barrier;
  const double cuts = slabs - 1 + (rank_ == 1 ? wraps_.x : wraps_.z);
  double share =
      cuts * (rank_ == 1 ? (lag_.x + rise_.x + wavefront_.lanes) / size_.x : (lag_.z + rise_.z) / size_.z) /
      2;
  if (tile.y < size_.y) share += wraps_.y * (lag_.y + rise_.y) / size_.y / 2;
  if (tile.x < size_.x && rank_ > 1)
    share += wraps_.x * (lag_.x + rise_.x + kRunUpBytes / element_) / size_.x;
  const bool cached = 2 * share * resident_bytes() < machine_.levels[2].bytes * threads;
  double cycles = barrier / wavefront_.depth;
  for (const NestCost& nest : nests_) {
    cycles += std::min(share, 1.0) * nest.cells * (nest.array_bytes + nest.plane_bytes) / 2 /
              machine_.levels[cached ? 2 : 3].bytes_per_cycle / threads;
    cycles += share > 0 ? barrier : 0;
  }
  return cycles;
}

}  // namespace stencilc::backends::cpu
