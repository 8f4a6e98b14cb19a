#include <fmt/format.h>

#include <cmath>

#include "plan/geometry.hpp"
#include "plan/pipeline.hpp"

namespace stencilc::plan {
namespace {

constexpr int kWarp = 32;
constexpr int kRegisterFile = 65536;
constexpr int kMostRegisters = 255;
/// For addresses, bounds and the values of the cell in hand.
constexpr int kOtherRegisters = 28;
/// Another resident block is not worth a spill.
constexpr int kSlackRegisters = 12;
// A rough machine, in cycles of one multiprocessor. Only the ranking of plans depends on it.
constexpr double kDeviceBytesPerCycle = 12;
constexpr double kInstructionsPerCycle = 125;
/// A thread that takes two packs of a row uses half of each sector in a load.
constexpr double kSplitRowCost = 1.2;
/// Below this, sweeps run from the L2 cache and tiles are too few to fill the machine.
constexpr std::int64_t kLeastCells = 1 << 21;

struct Shape {
  int depth;
  int lanes;
  int rows;
  int warps;
};

class CudaPlanner {
 public:
  CudaPlanner(const Request& request, const Dataflow& flow)
      : request_(request), flow_(flow), solid_(flow.axes[kY] >= 0) {
    for (const Dataflow::Value& value : flow.values)
      element_ = std::max(element_, size_of(request.options(value.field).type));
    instructions_ = static_cast<double>(flow.work.instructions) * (flow.work.widest == 8 ? 1.6 : 1);
  }

  /// Cycles for one cell and step.
  [[nodiscard]] double sweep_cost() const {
    return std::max(instructions_ / kInstructionsPerCycle,
                    static_cast<double>(sweep_bytes(request_)) / kDeviceBytesPerCycle);
  }

  /// The cheapest plan at one of `depths`, if any fits; else `why` names a limit.
  std::optional<std::pair<double, Pipeline>> best(const std::vector<int>& depths, std::string& why) const {
    const Schedule& schedule = request_.schedule;
    const auto choices = [](std::int64_t asked, std::vector<int> usual) {
      return asked != 0 ? std::vector{static_cast<int>(asked)} : usual;
    };
    const int pack = std::min(16 / element_, 4);
    std::optional<std::pair<double, Pipeline>> chosen;
    for (const int depth : depths) {
      const Pipeline steps = unroll_steps(request_, flow_, depth,
                                          {flow_.axes[kZ] < 0 ? 0
                                           : solid_           ? 1
                                                              : 2,
                                           true});
      for (const int lanes :
           choices(schedule.lanes, solid_ ? std::vector{pack} : std::vector{2 * pack, pack})) {
        for (const int rows : solid_ ? choices(schedule.rows, {4, 3, 2}) : std::vector{1}) {
          for (const int warps : choices(schedule.block ? ceil_div(schedule.block->product(), kWarp) : 0,
                                         solid_ ? std::vector{16, 8} : std::vector{4})) {
            Pipeline pipeline = steps;
            if (std::string limit = fit(pipeline, {depth, lanes, rows, warps}); !limit.empty()) {
              why = limit;
            } else if (const double cycles = cost(pipeline); !chosen || cycles < 0.99 * chosen->first) {
              chosen = {cycles, std::move(pipeline)};
            }
          }
        }
      }
    }
    return chosen;
  }

 private:
  [[nodiscard]] int registers(const Pipeline& pipeline) const {
    int most_passing = 0;
    int kept = 0;
    for (const Pipeline::Window& window : pipeline.windows) {
      const int words = std::max(element_bytes(request_, pipeline, window) / 4, 1);
      const int sides = window.reach_low[kX] + window.reach_high[kX];
      const int ends = window.reach_low[kY] + window.reach_high[kY];
      const int own = pipeline.lanes * pipeline.rows;
      // Neighbours' cells stay until the last read at an offset, which in a star is also the first.
      const int last_age = window.planes - 1;
      const auto span = [&](int age) { return age >= 0 && is_box(window) ? last_age - age : 0; };
      kept += words * (own * last_age + sides * pipeline.rows * span(window.age_x) +
                       ends * pipeline.lanes * span(window.age_y) + sides * ends * span(window.age_xy));
      most_passing = std::max(most_passing, words * (own + sides * pipeline.rows + ends * pipeline.lanes));
    }
    return kept + most_passing + kOtherRegisters + 2 * static_cast<int>(flow_.values.size());
  }

  /// Whether some read is off the cell both along z and within the plane.
  [[nodiscard]] bool is_box(const Pipeline::Window& window) const {
    const Dataflow::Value& own = flow_.values[window.value];
    return std::ranges::any_of(flow_.phases, [&](const Dataflow::Phase& phase) {
      return std::ranges::any_of(phase.uses, [&](const Dataflow::Use& use) {
        const Dataflow::Value& read = flow_.values[use.value];
        return read.field == own.field && read.component == own.component && use.offset[kZ] != 0 &&
               (use.offset[kY] != 0 || use.offset[kX] != 0);
      });
    });
  }

  [[nodiscard]] bool has_mirror() const {
    return std::ranges::any_of(flow_.values, [&](const Dataflow::Value& value) {
      const Sides<Border>& sides = request_.field(value.field).borders[flow_.axis(kX)];
      return std::max(sides.low.mode, sides.high.mode) > BorderMode::wrap;
    });
  }

  [[nodiscard]] bool is_covered(int which) const {
    if (flow_.axes.at(which) < 0) return false;
    const int axis = flow_.axis(which);
    const auto whole = [&](const Dataflow::Phase& phase) {
      const analysis::Box& box = request_.problem.cells[phase.stage->assignment].box;
      return box.low[axis] == 0 && box.high[axis] == flow_.extent.at(which);
    };
    const auto constant = [&](const Dataflow::Value& value) {
      const Sides<Border>& sides = request_.field(value.field).borders[axis];
      return sides.low.mode == BorderMode::constant || sides.high.mode == BorderMode::constant;
    };
    return std::ranges::all_of(flow_.phases, whole) && std::ranges::none_of(flow_.values, constant);
  }

  void find_assumptions(Pipeline& pipeline) const {
    pipeline.covered = {is_covered(kZ), is_covered(kY), is_covered(kX)};
    pipeline.packed = pipeline.unit_stride = true;
    for (const Slot& slot : pipeline.buffers.slots) {
      if (request_.options(slot.field).temp ||
          std::ranges::count(flow_.values, slot.field, &Dataflow::Value::field) == 0)
        continue;
      const int size = size_of(request_.options(slot.field).type);
      pipeline.packed = pipeline.packed &&
                        pack_of(slot.form, size, flow_.axis(kX)) >= std::min(pipeline.lanes, 16 / element_);
      pipeline.unit_stride = pipeline.unit_stride && slot.form.strides[flow_.axis(kX)] == 1;
      pipeline.wide_offsets = pipeline.wide_offsets || needs_wide_offsets(slot.form);
    }
    pipeline.packed = pipeline.packed && pipeline.unit_stride;
  }

  /// Fills in the plan, or names the limit that it breaks.
  std::string fit(Pipeline& pipeline, Shape shape) const {
    pipeline.lanes = shape.lanes;
    pipeline.rows = shape.rows;
    pipeline.warps = shape.warps;
    if (shape.warps * kWarp > kMostThreads)
      return fmt::format("a block has at most {} threads", kMostThreads);
    if (flow_.periodic[kX] && flow_.extent[kX] < shape.lanes)
      return "a row that wraps is shorter than a thread's lanes";
    find_assumptions(pipeline);
    const int pack = pipeline.packed ? std::min(shape.lanes, 16 / element_) : 1;
    pipeline.margin = static_cast<int>(round_up(pipeline.halo_low[kX], pack));
    pipeline.tile[kX] = (kWarp * shape.lanes - pipeline.margin - pipeline.halo_high[kX]) / pack * pack;
    pipeline.tile[kY] =
        solid_ ? shape.warps * shape.rows - pipeline.halo_low[kY] - pipeline.halo_high[kY] : 1;
    if (pipeline.tile[kX] < 1 || pipeline.tile[kY] < 1) return "the halo would fill the whole tile";

    pipeline.shared_bytes = pipeline.packed ? 0 : std::int64_t{shape.warps} * kWarp * shape.lanes * element_;
    int longest = 1;
    for (const Pipeline::Window& window : pipeline.windows) {
      if (std::max(window.reach_low[kY], window.reach_high[kY]) > shape.rows)
        return "the stencil reaches past a thread's rows";
      pipeline.shared_bytes += std::int64_t{2} * shape.warps *
                               (window.reach_low[kY] + window.reach_high[kY]) * kWarp * shape.lanes *
                               element_bytes(request_, pipeline, window);
      longest = std::max(longest, window.planes);
    }
    if (pipeline.shared_bytes > request_.target.shared_bytes) {
      return fmt::format("a block would need {} bytes of shared memory, and the GPU has {}",
                         pipeline.shared_bytes, request_.target.shared_bytes);
    }
    const int needed =
        registers(pipeline) + (pipeline.packed || solid_ ? 0 : 12) + request_.problem.missed_registers;
    const int asked = request_.schedule.max_registers;
    const int allowed = std::min(asked != 0 ? asked : kMostRegisters, kRegisterFile / (shape.warps * kWarp));
    // The estimate is rough, so a depth that was asked for gets the benefit of the doubt.
    if (needed > (request_.schedule.depth > 1 ? allowed * 3 / 2 : allowed)) {
      return fmt::format("a thread would need about {} registers, and may have {}", needed, allowed);
    }
    pipeline.resident =
        std::clamp(kRegisterFile / (shape.warps * kWarp * (asked != 0 ? allowed : needed + kSlackRegisters)),
                   1, 48 / shape.warps);
    if (pipeline.shared_bytes > 0) {
      pipeline.resident = static_cast<int>(
          std::min<std::int64_t>(pipeline.resident, request_.target.shared_bytes / pipeline.shared_bytes));
    }

    // Unrolling turns the windows' shifts into new names for the same registers.
    const std::int64_t turn = flow_.work.instructions * shape.lanes * shape.rows * shape.depth;
    pipeline.unroll = flow_.axes[kZ] < 0 ? 1 : solid_ || turn > 400 ? 2 : longest > 8 ? 4 : 6;

    choose_chunk(pipeline);
    return "";
  }

  [[nodiscard]] static int warm_up(const Pipeline& pipeline) {
    return pipeline.halo_low[kZ] + pipeline.windows.back().lag + 4;
  }

  /// Long chunks waste less on warming up, but the last wave of blocks should be full.
  void choose_chunk(Pipeline& pipeline) const {
    const std::int64_t n = flow_.extent[kZ];
    if (request_.schedule.chunk != 0) {
      pipeline.tile[kZ] = std::min(request_.schedule.chunk, n);
      return;
    }
    double least = INFINITY;
    std::int64_t chosen = n;
    for (std::int64_t parts = 1; parts <= n; parts += 1 + parts / 64) {
      pipeline.tile[kZ] = ceil_div(n, parts);
      if (const double time = turns(pipeline); time < least)
        std::tie(least, chosen) = std::pair(time, pipeline.tile[kZ]);
    }
    pipeline.tile[kZ] = chosen;
  }

  /// How many turns the pass takes, one after another.
  [[nodiscard]] double turns(const Pipeline& pipeline) const {
    const std::int64_t at_once =
        std::int64_t{request_.target.multiprocessors} * pipeline.resident * (solid_ ? 1 : pipeline.warps);
    // Strips run at uneven speeds, so their waves blur and the last one drags.
    const double waves =
        solid_ ? static_cast<double>(ceil_div(pipeline.tiles(), at_once))
               : std::max(static_cast<double>(pipeline.tiles()) / static_cast<double>(at_once), 0.5) + 0.5;
    return waves * static_cast<double>(pipeline.tile[kZ] + (flow_.axes[kZ] < 0 ? 0 : warm_up(pipeline)));
  }

  [[nodiscard]] double cost(const Pipeline& pipeline) const {
    const auto cells =
        static_cast<double>(flow_.batch * flow_.extent[kZ] * flow_.extent[kY] * flow_.extent[kX]);
    const double threads =
        static_cast<double>(request_.target.multiprocessors) * pipeline.resident * pipeline.warps * kWarp;
    const double own = pipeline.lanes * pipeline.rows;
    const double redundancy = turns(pipeline) * threads * own / cells;
    double exchanges = 0;
    for (const Pipeline::Window& window : pipeline.windows) {
      const int words = std::max(element_bytes(request_, pipeline, window) / 4, 1);
      const int ends = window.reach_low[kY] + window.reach_high[kY];
      exchanges += words * (2.0 * (window.reach_low[kX] + window.reach_high[kX]) *
                                (pipeline.rows + (window.age_xy >= 0 ? ends : 0)) +
                            2.0 * ends * pipeline.lanes);
    }
    const double selects = solid_ ? 2.0 * static_cast<double>(flow_.phases.size()) : 0;
    const double warps = pipeline.resident * pipeline.warps;
    const double work = (instructions_ + selects + (exchanges + 30) / own / pipeline.depth) * redundancy /
                        kInstructionsPerCycle;
    // The cache catches much of what neighbouring tiles both read.
    const double memory = static_cast<double>(pass_bytes(request_, flow_)) * (0.75 + 0.25 * redundancy) /
                          kDeviceBytesPerCycle / pipeline.depth *
                          (pipeline.lanes * element_ > 16 && flow_.axes[kZ] >= 0 ? kSplitRowCost : 1);
    // Few warps hide little latency, and there is more where cells are loaded one by one.
    const double latency = solid_ && (!pipeline.packed || has_mirror()) ? 5 : 2.5;
    return (std::max(work, memory) + 0.25 * std::min(work, memory)) * (0.9 + latency / warps);
  }

  const Request& request_;
  const Dataflow& flow_;
  bool solid_;
  int element_ = 1;
  double instructions_ = 0;
};

std::optional<Dataflow> dataflow(const Request& request, bool many_steps, std::string& why) {
  std::optional<Dataflow> flow = find_dataflow(request, many_steps, false, why);
  if (!flow || (!flow->rolled && flow->work.instructions <= 1000)) return flow;
  why = "a cell takes too much arithmetic";
  return std::nullopt;
}

std::optional<Pipeline> several_cuda_steps(const Request& request, std::string& why) {
  const int asked = request.schedule.depth;
  const std::optional<Dataflow> flow = dataflow(request, true, why);
  std::optional<std::pair<double, Pipeline>> chosen;
  if (asked > 1) {
    if (flow) chosen = CudaPlanner(request, *flow).best({asked}, why);
    if (!chosen) throw ScheduleError(fmt::format("a depth of {} cannot be had: {}", asked, why));
    return std::move(chosen->second);
  }
  if (!flow) return std::nullopt;
  if (flow->batch * flow->extent[kZ] * flow->extent[kY] * flow->extent[kX] < kLeastCells) {
    why = "the arrays are too small to fill the GPU with tiles";
    return std::nullopt;
  }

  const CudaPlanner planner(request, *flow);
  chosen = planner.best({2, 3, 4, 5, 6, 8, 10, 12, 16}, why);
  if (chosen && chosen->first < 0.9 * planner.sweep_cost()) return std::move(chosen->second);
  if (chosen)
    why = "the arithmetic and the overlap of tiles would cost more than the memory traffic that is saved";

  return std::nullopt;
}

}  // namespace

std::optional<Pipeline> cuda_pipeline(const Request& request, std::string& why) {
  if (request.schedule.indexing != Indexing::automatic) {
    why = fmt::format("the indexing is {}", name_of(request.schedule.indexing));
    return std::nullopt;
  }
  if (request.problem.many_steps && request.schedule.depth != 1) {
    if (std::optional<Pipeline> pipeline = several_cuda_steps(request, why)) return pipeline;
  }
  // One step at a time still keeps temps out of memory.
  if (request.schedule.fuse == false || !has_temps(request)) return std::nullopt;
  std::string obstacle;
  const std::optional<Dataflow> flow = dataflow(request, false, obstacle);
  auto chosen = flow ? CudaPlanner(request, *flow).best({1}, obstacle) : std::nullopt;
  return chosen ? std::optional(std::move(chosen->second)) : std::nullopt;
}

}  // namespace stencilc::plan
