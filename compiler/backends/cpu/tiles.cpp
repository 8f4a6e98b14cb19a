// The cost model of a wavefront, and the search for its tiles.
//
// A value is used again at four distances: by the next planes of its nest, by the next nests of its front, by
// the next front, and by the next pass. For each cache, the first of those working sets that does not fit
// says how many bytes must come through it.
#include <cmath>
#include <set>

#include "backends/cpu/cpu.hpp"

namespace stencilc::backends::cpu {
namespace {

using plan::ceil_div;
using plan::Wavefront;

/// Cycles to find a loop's sheets in a plane, and to start on a row. Each sheet adds to both.
constexpr double kCallCycles = 90;
constexpr double kCallCyclesPerSheet = 6;
constexpr double kRowCycles = 24;
/// To find a cell of a list.
constexpr double kListedCycles = 8;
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
constexpr std::int64_t kMostRingBytes = std::int64_t{256} << 20;
/// A product's tiles must not depend on the threads. They are cut for one thread for this many cells.
constexpr std::int64_t kCellsPerReducer = 1 << 16;
constexpr std::int64_t kMostReducers = 48;

/// Sizes along z, y and x.
struct Extents {
  double z = 0;
  double y = 0;
  double x = 0;
};

/// What a loop takes for one cell.
struct LoopCost {
  double cycles = 0;
  double instructions = 0;
  double sheets = 0;
  Extents need;
};

/// What a nest takes. Bytes are for one cell.
struct NestCost {
  double cells = 0;
  /// The cells of a row, or 0 if it takes them one at a time.
  double width = 0;
  std::vector<LoopCost> loops;
  /// Moved if each plane that is read must be fetched each time, and if each array is fetched once.
  double plane_bytes = 0;
  double array_bytes = 0;
  /// Held for one plane's work; of the arrays alone; and of the planes that two fronts both read.
  double held_bytes = 0;
  double touched_bytes = 0;
  double halo_bytes = 0;
  double ring_bytes = 0;
  Extents spread;
};

struct Tiling {
  std::int64_t front = 1;
  std::int64_t y = 1;
  std::int64_t x = 1;
  std::int64_t slabs = 1;
  bool fetches = false;
};

class TileModel {
 public:
  TileModel(const plan::Request& request, const plan::Machine& machine, const plan::Buffers& buffers,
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
    wraps_ = along(wavefront.wraps, 0);
    batch_ = static_cast<double>(hull.sub(0, wavefront.z()).product());
    count_streams(nests);
  }

  /// In loop order.
  Dims hull;
  Dims most_lag;

  [[nodiscard]] double resident_bytes() const {
    return resident_bytes_ * batch_ * size_.z * size_.y * size_.x;
  }
  [[nodiscard]] int element() const { return element_; }

  [[nodiscard]] plan::Estimate estimate(const Tiling& tiling, double threads) const {
    const Extents tile{static_cast<double>(tiling.front), static_cast<double>(tiling.y),
                       static_cast<double>(tiling.x)};
    const auto slabs = static_cast<double>(tiling.slabs);
    const double thickness = (rank_ == 1 ? size_.x : size_.z) / slabs;
    const double cells = batch_ * size_.z * size_.y * size_.x;
    std::array<double, 4> cycles{};  // For the arithmetic, and for each level from the second on.
    plan::Estimate estimate;
    for (const NestCost& nest : nests_) {
      for (const LoopCost& loop : nest.loops) {
        const double repeats =
            (1 + loop.need.y / tile.y) * (1 + loop.need.x / tile.x) * (1 + loop.need.z / thickness);
        const double rows = wavefront_.y() < 0 ? 1 : rank_ == 2 ? tile.z : tile.y;
        const double row = kRowCycles + loop.sheets + loop.cycles * wavefront_.lanes;
        const double call = kCallCycles + kCallCyclesPerSheet * loop.sheets;
        const double starts = nest.width == 0 ? 0 : (row + call / rows) / std::min(tile.x, nest.width);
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

 private:
  [[nodiscard]] Extents along(const Dims& dims, double absent) const {
    return {rank_ > 1 ? static_cast<double>(dims[wavefront_.z()]) : absent,
            rank_ > 2 ? static_cast<double>(dims[rank_ - 2]) : absent, static_cast<double>(dims.back())};
  }
  [[nodiscard]] int bytes_of(int field) const { return size_of(request_.options(field).type); }
  /// For each of so many cells. A view or a strip has fewer of its own.
  [[nodiscard]] double bytes_of(int field, double cells) const {
    const Dims shape = request_.problem.arrays[field].shape.sub(0, rank_);
    const double share = static_cast<double>(shape.product()) / std::max(cells, 1.0);
    return bytes_of(field) * (request_.is_off_grid(field) ? std::min(share, 1.0) : 1);
  }
  [[nodiscard]] bool is_stored(const passes::Store& store) const {
    return !request_.field(store.field).decl->fold;
  }

  [[nodiscard]] Extents spread_of(const Dims& low, const Dims& high) const {
    Dims spread = high;
    for (int axis = 0; axis < rank_; ++axis) spread[axis] -= low[axis];
    return along(plan::in_order(spread, wavefront_.order), 0);
  }

  LoopCost cost_of(const Wavefront::Loop& loop, NestCost& nest) {
    const passes::Stage& stage = request_.staged.stages[loop.stage];
    std::vector<ir::NodeRef> values;
    for (const passes::Store& store : loop.stores) values.push_back(store.value);
    const analysis::Work work = analysis::work_of(values);
    const auto stores = static_cast<double>(values.size());
    const double vectors =
        static_cast<double>(work.widest) / std::min(machine_.vector_bytes, work.widest * wavefront_.lanes);
    const double loads = static_cast<double>(work.loads) * (1 + 1.0 / loop.rows) / 2 + stores;
    const Extents low = along(loop.need.low, 0);
    const Extents high = along(loop.need.high, 0);
    // The operands that have no register cost a store and a load.
    const double spilled = std::max(1 - machine_.registers / (work.live * vectors * wavefront_.lanes), 0.0);
    LoopCost cost{vectors * std::max(static_cast<double>(work.instructions) * (1 + spilled) /
                                         machine_.instructions_per_cycle,
                                     loads / machine_.loads_per_cycle) +
                      1.0 / wavefront_.lanes,
                  static_cast<double>(work.instructions),
                  stores,
                  {low.z + high.z, low.y + high.y, low.x + high.x}};
    const auto sort = [&](int slot, std::size_t times) {
      if (!loop.interleaves || !wavefront_.interleaved.contains(slot)) return;
      const auto shuffles =
          static_cast<double>(times * request_.options(buffers_.slots[slot].field).components.product());
      cost.cycles += vectors * shuffles / machine_.instructions_per_cycle;
    };
    for (const analysis::Read& read : stage.reads) sort(read.field, read.offsets.size());
    for (const passes::Store& store : loop.stores) sort(buffers_.destination[store.field], 1);
    if (loop.by_cells) cost.cycles = kListedCycles + cost.instructions + static_cast<double>(work.loads);
    // The statements of a lattice rule all list the same cell of each population, and no plane is used again.
    const bool lattice =
        std::ranges::all_of(stage.reads, [](const analysis::Read& read) { return read.low == read.high; });
    std::set<std::tuple<int, int, Dims>> cells;
    for (const analysis::Read& read : stage.reads) {
      if (lattice && !cells.emplace(read.field, read.component, read.low).second) continue;
      std::set<std::int64_t> planes;
      for (const Dims& offset : read.offsets)
        planes.insert(rank_ > 1 ? offset[static_cast<int>(wavefront_.order[wavefront_.z()])] : 0);
      const double together = wavefront_.y() == wavefront_.z() ? loop.rows : 1;
      nest.plane_bytes +=
          bytes_of(read.field, nest.cells) * (static_cast<double>(planes.size()) + together - 1) / together;
      cost.sheets += rank_ == 2 && wavefront_.y() >= 0 ? 1 : static_cast<double>(planes.size());
      element_ = std::max(element_, bytes_of(read.field));
    }
    for (const passes::Store& store : loop.stores) {
      if (!is_stored(store)) continue;
      nest.plane_bytes +=
          bytes_of(store.field) * (loop.in_place || (wavefront_.streaming && loop.realigns) ? 1 : 2);
      if (wavefront_.written_back.contains(store.field)) {
        cost.cycles += 2 * bytes_of(store.field) / machine_.levels[1].bytes_per_cycle;
        cost.sheets += kCallCycles / kCallCyclesPerSheet;
      }
      element_ = std::max(element_, bytes_of(store.field));
      if (const auto ring = wavefront_.rings.find({buffers_.destination[store.field], store.component});
          ring != wavefront_.rings.end())
        nest.ring_bytes += bytes_of(store.field) * ring->second;
    }
    return cost;
  }

  NestCost cost_of(const plan::Nest& nest, const Wavefront::Nest& loops) {
    const analysis::Box& box = request_.problem.cells[nest.whole.assignment].box;
    const int x = static_cast<int>(wavefront_.order.back());
    const Wavefront::Loop& last = wavefront_.loops[loops.last_loop];
    const auto step = static_cast<double>(box.step[x] == last.step ? last.step : 1);
    NestCost cost{cells_of(request_, nest.whole) * step,
                  last.by_cells ? 0 : std::max(static_cast<double>(box.count(x)) * step, 1.0)};
    for (int n = loops.first_loop; n <= loops.last_loop; ++n) {
      cost.loops.push_back(cost_of(wavefront_.loops[n], cost));
      if (!last.by_cells) vectors_ += cost.cells / wavefront_.lanes / wavefront_.loops[n].rows;
    }
    std::map<std::pair<int, int>, std::pair<Dims, Dims>> reads;
    for (const analysis::Read& read : nest.whole.reads) {
      auto& [low, high] = reads.try_emplace({read.field, read.component}, read.low, read.high).first->second;
      for (int axis = 0; axis < rank_; ++axis) {
        low[axis] = std::min(low[axis], read.low[axis]);
        high[axis] = std::max(high[axis], read.high[axis]);
      }
    }
    for (const auto& [stream, ends] : reads) {
      const Extents spread = spread_of(ends.first, ends.second);
      cost.touched_bytes += bytes_of(stream.first, cost.cells);
      cost.halo_bytes += bytes_of(stream.first, cost.cells) * spread.z;
      cost.spread = {std::max(cost.spread.z, spread.z), std::max(cost.spread.y, spread.y),
                     std::max(cost.spread.x, spread.x)};
    }
    cost.array_bytes = cost.touched_bytes;
    for (const passes::Store& store : last.stores) {
      if (!is_stored(store)) continue;
      const bool read = reads.contains({buffers_.destination[store.field], store.component});
      cost.touched_bytes += read ? 0 : bytes_of(store.field);
      cost.array_bytes +=
          bytes_of(store.field) *
          (read || wavefront_.streaming || wavefront_.written_back.contains(store.field) ? 1 : 2);
    }
    cost.held_bytes = cost.touched_bytes + cost.halo_bytes + cost.ring_bytes;
    return cost;
  }

  /// What a pass moves if it touches each array once. A line is read before it is written.
  void count_streams(std::span<const plan::Nest> nests) {
    std::map<std::pair<int, int>, bool> written;
    for (int level = 0; level < std::min(wavefront_.depth, 4); ++level) {
      for (const plan::Nest& nest : nests) {
        for (const analysis::Read& read : nest.whole.reads)
          written.try_emplace(
              {buffers_.holder(buffers_.slot_of(read.field, read.version), level), read.component}, false);
        for (const passes::Store& store : nest.whole.stores) {
          if (const int slot = buffers_.destination[store.field]; slot >= 0 && is_stored(store))
            written[{
                wavefront_.written_back.contains(store.field) ? store.field : buffers_.holder(slot, level),
                store.component}] = true;
        }
      }
    }
    for (const auto& [stream, writes] : written) {
      const int field = buffers_.slots[stream.first].field;
      double bytes = bytes_of(field, most_cells_);
      // A view that moves on with the steps has new cells each time.
      if (const std::optional<ir::ArrayView>& view = request_.field(field).decl->view) {
        const int axis = view->find(ir::ArrayView::Axis::Kind::step);
        bytes *= axis < 0 ? 1 : wavefront_.depth / static_cast<double>(view->axes[axis].value);
      }
      resident_bytes_ += bytes;
      pass_bytes_ += writes && !wavefront_.streaming ? 2 * bytes : bytes;
    }
  }

  /// A tile with its halo, over the tile.
  [[nodiscard]] static double shared(double overlap, double length, double whole) {
    return length < whole ? 1 + overlap / length : 1;
  }

  /// The bytes that a pass moves in one step, if each tile finds nothing in the caches.
  [[nodiscard]] double fresh_bytes(const Extents& tile) const {
    return most_cells_ * pass_bytes_ / wavefront_.depth * shared(lag_.y + spread_.y, tile.y, size_.y) *
           shared(lag_.x + spread_.x, tile.x, size_.x);
  }

  /// The bytes that come into a cache in one step.
  [[nodiscard]] double traffic(const Extents& tile, double thickness, double capacity, double threads,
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
      by_planes +=
          nest.cells * misses(nest.held_bytes * area) * std::max(nest.plane_bytes * overlap - once, 0.0);
      by_nests += nest.cells * once;
      by_fronts += nest.cells * halo * overlap;
      front_held =
          std::max(front_held, (resident_bytes_ * tile.z + nest.halo_bytes + nest.ring_bytes) * area);
      rings += nest.ring_bytes * area * depth;
    }
    const double by_passes = fresh_bytes(tile);
    // Only some of the arrays have each side of the halo.
    const double pass_held = rings + resident_bytes_ *
                                         (tile.z * (fetches ? 1.5 : 1) + lag_.z + spread_.z / 2) *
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

  [[nodiscard]] double tiles_across(const Extents& tile) const {
    return rank_ == 1 ? 1 : std::ceil(size_.y / tile.y) * std::ceil(size_.x / tile.x);
  }

  /// Whether a slab's tiles go to different threads, which then follow each other.
  [[nodiscard]] bool follows(const Extents& tile, double slabs, double threads) const {
    return wavefront_.skewed() && std::fmod(slabs, threads) != 0 && tiles_across(tile) > 1;
  }

  /// The time of a pass over that of its work: threads run out of tiles, and wait for the tile before theirs.
  [[nodiscard]] double idling(const Extents& tile, double slabs, double threads) const {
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

  /// Seams go a nest at a time, with a barrier before each, and through the memory if they outgrow the
  /// caches.
  [[nodiscard]] double seam_cycles(const Extents& tile, double slabs, double threads) const {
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

  const plan::Request& request_;
  const plan::Machine& machine_;
  const plan::Buffers& buffers_;
  const Wavefront& wavefront_;
  int rank_;
  std::vector<NestCost> nests_;
  Extents size_;
  Extents lag_;
  Extents rise_;
  Extents wraps_;
  /// The greatest of the nests'.
  Extents spread_;
  double most_cells_ = 0;
  double batch_ = 1;
  /// The turns of the inner loops in a step.
  double vectors_ = 0;
  int element_ = 1;
  /// For one cell: the bytes of all arrays, and those that a pass moves.
  double resident_bytes_ = 0;
  double pass_bytes_ = 0;
};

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
  const std::int64_t height =
      y < 0 ? 1 : wavefront.tile[1] + most_lag[y] + need.low[y] + need.high[y] + 2 * rows;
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
  wavefront.may_stream =
      !wavefront.skewed() && !wavefront.listed && !loop.in_place && wavefront.written_back.empty();
  const bool whole_lines = wavefront.lanes * model.element() >= kLineBytes || loop.stores.size() <= 2;
  wavefront.streaming =
      wavefront.may_stream &&
      request.schedule.streaming.value_or(
          whole_lines && model.resident_bytes() > static_cast<double>(request.target.l3_bytes) &&
          model.hull.back() * model.element() >= 8 * kLineBytes);
  // One step of a filter shares its code among all sizes. Steps on a small grid cannot spare the test.
  wavefront.may_stream = wavefront.streaming || (wavefront.may_stream && !request.problem.many_steps);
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
  const std::vector<std::int64_t> heights =
      rank < 3 ? std::vector<std::int64_t>{1}
               : choices(schedule.tile_y, model.hull[rank - 2], rows,
                         even_sizes(model.hull[rank - 2], 2 * rows, rows, threads));
  const std::vector<std::int64_t> fronts =
      choices(schedule.front != 0 || rank != 2 ? schedule.front : schedule.tile_y, model.hull[z], planes,
              rank == 1 || !wavefront.skewed()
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
      wavefront.tile = {1, y, x};
      if (fit_rings(request, buffers, model.most_lag, wavefront) > kMostRingBytes) continue;
      for (const std::int64_t front : fronts) {
        for (const std::int64_t slabs : slab_counts) {
          for (const bool fetches : {false, true}) {
            if (fetches && (rank == 1 || !wavefront.skewed())) break;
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
  // Only a sweep that waits for memory gains by it. Elsewhere the prefetches take the place of loads.
  wavefront.prefetches = !wavefront.skewed() && best.limit == machine.memory().name;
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
