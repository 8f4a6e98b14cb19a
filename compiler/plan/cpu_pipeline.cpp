#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "plan/pipeline.hpp"
#include "plan/sweep.hpp"

namespace stencilc::plan {
namespace {

// A rough machine, in cycles of one core. Only the ranking of plans depends on it.
constexpr double kMemoryBytesPerCycle = 4;
constexpr double kCyclesPerCall = 40;
constexpr std::int64_t kMostScratch = std::int64_t{256} << 20;
/// Rows shorter than this spend most of a sweep on their ends.
constexpr std::int64_t kShortRowBytes = 512;

/// Whether a window's oldest plane is read only by `task`, and there only at the cell that it writes.
bool dies_in(const Pipeline& pipeline, int window, int task) {
  const Pipeline::Window& read = pipeline.windows[window];
  bool used = false;
  for (int reader = read.first_reader; reader < std::ssize(pipeline.tasks); ++reader) {
    const Dataflow::Phase& phase = pipeline.flow.phases[pipeline.tasks[reader].phase];
    const std::vector<int>& window_of = pipeline.window_of[pipeline.tasks[reader].level];
    for (const auto& [value, offset] : phase.uses) {
      if (window_of[value] != window) continue;
      const bool oldest =
          pipeline.windows[window_of[phase.outputs[0]]].lag - offset[kZ] - read.lag == read.planes - 1;
      // A mirror can turn any read along z towards the oldest plane.
      if (offset[kZ] != 0 && (offset[kY] != 0 || offset[kX] != 0)) return false;
      if (oldest && (reader != task || offset[kZ] >= 0)) return false;
      used = used || oldest;
    }
  }
  return used;
}

/// Writing over lines that were just read spares the cache a fetch and a third of its room.
void find_donors(const Request& request, Pipeline& pipeline) {
  std::vector<bool> taken(pipeline.windows.size());
  for (Pipeline::Window& window : pipeline.windows) {
    if (window.task < 0 || window.first_reader < 0) continue;
    const Pipeline::Task& task = pipeline.tasks[window.task];
    for (const Dataflow::Use& use : pipeline.flow.phases[task.phase].uses) {
      const int other = pipeline.window_of[task.level][use.value];
      if (window.donor >= 0 || use.offset[kZ] >= 0 || taken[other] || pipeline.windows[other].planes < 2)
        continue;
      if (element_bytes(request, pipeline, pipeline.windows[other]) !=
              element_bytes(request, pipeline, window) ||
          !dies_in(pipeline, other, window.task))
        continue;
      window.donor = other;
      taken[other] = true;
    }
  }
}

class CpuPlanner {
 public:
  CpuPlanner(const Request& request, const Dataflow& flow) : request_(request), flow_(flow) {
    for (const Dataflow::Value& value : flow.values)
      element_ = std::max(element_, size_of(request.options(value.field).type));
    const int native = register_bytes(request.target.simd);
    const double vectors_per_cell = static_cast<double>(flow.work.widest) / native;
    const double slots =
        std::max(static_cast<double>(flow.work.instructions) / 2, static_cast<double>(flow.work.loads) * 0.7);
    compute_ = (slots + static_cast<double>(flow.phases.size())) * vectors_per_cell;
    lanes_ = request.schedule.lanes != 0
                 ? request.schedule.lanes
                 : std::max(1, (flow.values.size() > 8 ? 1 : 2) * native / flow.work.widest);
  }

  /// Cycles for one cell and step.
  [[nodiscard]] double sweep_cost() const {
    return std::max(compute_, static_cast<double>(sweep_bytes(request_)) / kMemoryBytesPerCycle);
  }

  /// The best tiles for this depth, and their cost.
  [[nodiscard]] std::pair<double, Pipeline> best(int depth) const {
    Pipeline pipeline = unroll_steps(request_, flow_, depth, {});
    pipeline.lanes = lanes_;
    if (!reads_past_row_ends()) pipeline.step_reach[kX] = 0;
    find_donors(request_, pipeline);
    double least = INFINITY;
    std::array<std::int64_t, 3> chosen{};
    const Schedule& schedule = request_.schedule;
    for (const std::int64_t x : sizes(kX, schedule.tile_x, std::int64_t{256} / element_)) {
      for (const std::int64_t y : sizes(kY, schedule.tile_y, 2)) {
        for (const std::int64_t z : chunks(x, y)) {
          shape(pipeline, {z, y, x});
          if (const double cycles = cost(pipeline); cycles < least)
            std::tie(least, chosen) = std::pair(cycles, pipeline.tile);
        }
      }
    }
    shape(pipeline, chosen);
    return {least, std::move(pipeline)};
  }

 private:
  [[nodiscard]] bool reads_past_row_ends() const {
    return flow_.periodic[kX] || has_temps(request_) ||
           std::ranges::any_of(flow_.values, [&](const Dataflow::Value& value) {
             return analysis::has_border(request_.field(value.field).borders[flow_.axis(kX)]);
           });
  }

  /// Tile sizes that split an axis evenly.
  [[nodiscard]] std::vector<std::int64_t> sizes(int which, std::int64_t asked, std::int64_t least) const {
    const std::int64_t n = flow_.extent.at(which);
    if (asked != 0) return {std::min(asked, n)};
    std::vector<std::int64_t> found{n};
    for (std::int64_t parts = 2; n / parts >= least; parts += 2 * (1 + parts / 12)) {
      found.push_back(which == kX ? round_up(ceil_div(n, parts), 64 / element_) : ceil_div(n, parts));
    }
    return found;
  }

  [[nodiscard]] std::vector<std::int64_t> chunks(std::int64_t x, std::int64_t y) const {
    const std::int64_t n = flow_.extent[kZ];
    if (request_.schedule.chunk != 0) return {std::min(request_.schedule.chunk, n)};
    const std::int64_t columns = flow_.batch * ceil_div(flow_.extent[kX], x) * ceil_div(flow_.extent[kY], y);
    const std::int64_t threads = request_.problem.threads;
    return {n, ceil_div(n, threads / std::gcd(threads, columns)), ceil_div(n, ceil_div(threads, columns))};
  }

  void shape(Pipeline& pipeline, const std::array<std::int64_t, 3>& tile) const {
    pipeline.tile = tile;
    const std::int64_t unit = std::max(lanes_, 64 / element_);
    // Past an array's ends only one step's reach is kept.
    const bool whole_rows = tile[kX] == flow_.extent[kX] && !flow_.periodic[kX];
    const int low = whole_rows ? pipeline.step_reach[kX] : pipeline.halo_low[kX];
    const int high = whole_rows ? pipeline.step_reach[kX] : pipeline.halo_high[kX];
    pipeline.pitch = round_up(low + tile[kX] + high, unit);
    // Copies in and out are faster from the start of a cache line, but not worth a longer row.
    const std::int64_t aligned = round_up(low, 64 / element_);
    pipeline.margin = static_cast<int>(aligned + tile[kX] + high <= pipeline.pitch ? aligned : low);
    // A single step computes no cell past the ends, so one row's end can share the next row's margin.
    if (whole_rows && pipeline.tasks.size() == 1) {
      pipeline.margin = 0;
      pipeline.pitch = round_up(tile[kX] + low + high, lanes_);
    }
    // A pitch of whole pages would put all rows in the same cache sets.
    if (pipeline.pitch * element_ % 1024 == 0) pipeline.pitch += unit;
    const std::int64_t rows = tile[kY] + pipeline.halo_low[kY] + pipeline.halo_high[kY];
    pipeline.band =
        flow_.uses_index
            ? 1
            : static_cast<int>(std::clamp<std::int64_t>(8192 / (pipeline.pitch * element_), 1, rows));
    if (request_.schedule.rows != 0 && !flow_.uses_index) pipeline.band = request_.schedule.rows;
    pipeline.scratch_bytes = 0;
    for (const Pipeline::Window& window : pipeline.windows) {
      // One more plane holds a constant border.
      pipeline.scratch_bytes += (window.planes + 1) * (rows * pipeline.pitch + kPlaneGap) *
                                element_bytes(request_, pipeline, window);
    }
    pipeline.scratch_bytes += 2 * kPipelineGuardBytes;
  }

  [[nodiscard]] double cost(const Pipeline& pipeline) const {
    const auto overlap = [&](int which, double share) {
      if (pipeline.tile.at(which) == flow_.extent.at(which) && !flow_.periodic.at(which)) return 1.0;
      const double halo =
          share * (pipeline.halo_low.at(which) + pipeline.halo_high.at(which)) + (which == kX ? lanes_ : 0);
      return 1 + halo / static_cast<double>(pipeline.tile.at(which));
    };
    double held = 0;
    for (const Pipeline::Window& window : pipeline.windows) {
      if (window.first_reader < 0) continue;
      held += static_cast<double>((window.planes - (window.donor >= 0 ? 1 : 0)) *
                                  (pipeline.tile[kY] + window.need_low[kY] + window.need_high[kY]) *
                                  pipeline.pitch * element_bytes(request_, pipeline, window));
    }
    const auto beyond = [&](double needed, std::int64_t cache) {
      return std::clamp(2 * needed / static_cast<double>(cache) - 1.15, 0.0, 1.0);
    };
    const auto bytes = static_cast<double>(pass_bytes(request_, flow_));
    // A task finds the band of the task before it in the first cache, unless its own bands push that out.
    const auto bands = static_cast<double>(3 * pipeline.band * pipeline.pitch * element_);
    const Target& target = request_.target;
    const double caches = bytes * (beyond(held, target.l1_bytes) / 64 + beyond(bands, target.l1_bytes) / 128 +
                                   beyond(held, target.l2_bytes) / 24 +
                                   beyond(held, target.l2_bytes * 4) / kMemoryBytesPerCycle);
    const double calls = kCyclesPerCall * static_cast<double>(flow_.phases.size()) /
                         static_cast<double>(pipeline.tile[kX] * pipeline.band);
    // Short runs of memory keep the hardware's prefetchers from getting up to speed.
    const double runs = 1 + 256.0 / static_cast<double>(pipeline.tile[kX] * element_);
    const double memory = bytes / kMemoryBytesPerCycle * runs * overlap(kZ, 1) * overlap(kY, 1) *
                          overlap(kX, 1) / pipeline.depth;
    const double work = (compute_ + caches + calls) * overlap(kZ, 0.5) * overlap(kY, 0.5) * overlap(kX, 0.5);
    const std::int64_t threads = request_.problem.threads;
    const double balance =
        static_cast<double>(round_up(pipeline.tiles(), threads)) / static_cast<double>(pipeline.tiles());
    return (std::max(work, memory) + 0.5 * std::min(work, memory)) * balance;
  }

  const Request& request_;
  const Dataflow& flow_;
  int element_ = 1;
  int lanes_ = 1;
  double compute_ = 0;
};

bool has_short_rows(const Request& request) {
  const passes::Stage& stage = request.staged.stages.front();
  const analysis::Box& box = request.problem.cells[stage.assignment].box;
  const int x = static_cast<int>(loop_order(request, stage.rank).back());
  return stage.rank >= 3 && box.cells() > 4096 &&
         box.count(x) * size_of(request.options(stage.stores[0].field).type) < kShortRowBytes;
}

bool has_row_borders(const Request& request) {
  const passes::Stage& stage = request.staged.stages.front();
  const int x = static_cast<int>(loop_order(request, stage.rank).back());
  return std::ranges::any_of(stage.reads, [&](const analysis::Read& read) {
    return read.low[x] != read.high[x] && analysis::has_border(request.field(read.field).borders[x]);
  });
}

Pipeline finish(const Request& request, Pipeline pipeline, std::int64_t array_bytes) {
  if (pipeline.scratch_bytes > kMostScratch) {
    throw ScheduleError(fmt::format(
        "tiles of {} by {} cells at depth {} take {} bytes for each thread; the limit is {}",
        pipeline.tile[kY], pipeline.tile[kX], pipeline.depth, pipeline.scratch_bytes, kMostScratch));
  }
  pipeline.streaming = request.schedule.streaming.value_or(array_bytes > request.target.l3_bytes);
  return pipeline;
}

std::int64_t array_bytes(const Request& request, const Dataflow& flow) {
  return flow.batch * flow.extent[kZ] * flow.extent[kY] * flow.extent[kX] * pass_bytes(request, flow);
}

std::optional<Pipeline> several_cpu_steps(const Request& request, std::string& why) {
  const int asked = request.schedule.depth;
  const std::optional<Dataflow> flow = find_dataflow(request, true, has_short_rows(request), why);
  if (!flow && asked > 1) throw ScheduleError(fmt::format("a depth of {} cannot be had: {}", asked, why));
  if (!flow) return std::nullopt;
  const CpuPlanner planner(request, *flow);
  const std::int64_t bytes = array_bytes(request, *flow);
  if (asked > 1) return finish(request, planner.best(asked).second, bytes);
  if (bytes <= request.target.l3_bytes / 2) {
    why = "the arrays fit in the cache";
    return std::nullopt;
  }
  std::optional<Pipeline> chosen;
  double least = 0.85 * planner.sweep_cost();
  for (const int depth : {2, 3, 4, 6, 8, 12, 16, 24}) {
    auto [cycles, pipeline] = planner.best(depth);
    if (cycles >= least) continue;
    least = 0.98 * cycles;
    chosen = std::move(pipeline);
  }
  if (chosen) return finish(request, std::move(*chosen), bytes);
  why = "the arithmetic and the overlap of tiles would cost more than the memory traffic that is saved";
  return std::nullopt;
}

}  // namespace

std::optional<Pipeline> cpu_pipeline(const Request& request, std::string& why) {
  if (request.problem.many_steps && request.schedule.depth != 1) {
    if (std::optional<Pipeline> pipeline = several_cpu_steps(request, why)) return pipeline;
  }
  // One step at a time still keeps temps out of memory, and pads short rows with their borders once.
  if (request.schedule.fuse == false ||
      (!has_temps(request) && !(has_short_rows(request) && has_row_borders(request))))
    return std::nullopt;
  std::string obstacle;
  const std::optional<Dataflow> flow = find_dataflow(request, false, has_short_rows(request), obstacle);
  if (!flow) return std::nullopt;
  Pipeline pipeline = CpuPlanner(request, *flow).best(1).second;
  // Sweeps update in place where this would need a spare array and a copy back.
  if (!pipeline.buffers.rings.empty() && sweep_buffers(request).rings.empty() && !has_temps(request))
    return std::nullopt;
  return finish(request, std::move(pipeline), array_bytes(request, *flow));
}

}  // namespace stencilc::plan
