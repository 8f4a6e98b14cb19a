// The cost model of a pipeline, and the search for its shape.
#include <fmt/format.h>

#include <cmath>

#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {
namespace {

using plan::ceil_div;
using plan::Dataflow;
using plan::kX;
using plan::kY;
using plan::kZ;
using plan::Pipeline;
using Queue = Pipeline::Queue;

/// For addresses, bounds and the values of the cell in hand.
constexpr int kOtherRegisters = 28;
/// Another resident block is not worth a spill.
constexpr int kSlackRegisters = 12;
/// A thread that takes two packs of a row uses half of each sector in a load.
constexpr double kSplitRowCost = 1.2;
/// The instructions of a turn above which a second copy of it would only overflow the instruction cache.
constexpr std::int64_t kLongestCopiedTurn = 1500;

struct Shape {
  int lanes;
  int rows;
  int warps;
  bool rings;
};

class PipelineModel {
 public:
  PipelineModel(const plan::Request& request, const plan::Machine& machine, const plan::Buffers& buffers,
                const Dataflow& flow)
      : request_(request), machine_(machine), buffers_(buffers), flow_(flow) {
    for (const Dataflow::Value& value : flow.values) {
      element_ = std::max(element_, size_of(request.options(value.field).type));
      pass_bytes_ += value.input || value.result ? size_of(request.options(value.field).type) : 0;
    }
    instructions_ = static_cast<double>(flow.work.instructions) * (flow.work.widest == 8 ? 1.6 : 1);
  }

  [[nodiscard]] int element() const { return element_; }

  /// Fills in the plan, or names the limit that it breaks.
  std::string fit(Pipeline& pipeline, Shape shape) const {
    pipeline.lanes = shape.lanes;
    pipeline.rows = shape.rows;
    pipeline.warps = shape.warps;
    if (shape.warps * kWarp > plan::kMostThreads)
      return fmt::format("a block has at most {} threads", plan::kMostThreads);
    if (flow_.periodic[kX] && flow_.extent[kX] < shape.lanes)
      return "a row that wraps is shorter than a thread's lanes";
    find_assumptions(pipeline);
    pipeline.margin = static_cast<int>(plan::round_up(pipeline.halo_low[kX], pipeline.pack));
    pipeline.tile[kX] =
        (kWarp * shape.lanes - pipeline.margin - pipeline.halo_high[kX]) / pipeline.pack * pipeline.pack;
    pipeline.tile[kY] =
        flow_.has_y() ? shape.warps * shape.rows - pipeline.halo_low[kY] - pipeline.halo_high[kY] : 1;
    if (pipeline.tile[kX] < 1 || pipeline.tile[kY] < 1) return "the halo would fill the whole tile";

    place_in_shared(pipeline, shape.rings);
    if (pipeline.shared_bytes > machine_.shared_bytes) {
      return fmt::format("a block would need {} bytes of shared memory, and the GPU has {}",
                         pipeline.shared_bytes, machine_.shared_bytes);
    }
    const int needed = registers(pipeline) + request_.problem.missed_registers;
    const int asked = request_.schedule.max_registers;
    const int threads = shape.warps * kWarp;
    const int allowed = std::min(asked != 0 ? asked : kMostRegisters, machine_.registers / threads);
    // The estimate is rough, so a depth that was asked for gets the benefit of the doubt.
    if (needed > (request_.schedule.depth > 1 ? allowed * 3 / 2 : allowed))
      return fmt::format("a thread would need about {} registers, and may have {}", needed, allowed);
    pipeline.resident =
        std::clamp(machine_.registers / (threads * (asked != 0 ? allowed : needed + kSlackRegisters)), 1,
                   std::max(48 / shape.warps, 1));
    if (pipeline.shared_bytes > 0)
      pipeline.resident = static_cast<int>(
          std::min<std::int64_t>(pipeline.resident, machine_.shared_bytes / pipeline.shared_bytes));

    // Unrolling turns the queues' shifts into new names for the same registers.
    const std::int64_t turn = flow_.work.instructions * shape.lanes * shape.rows * pipeline.depth;
    const int longest = std::ranges::max(pipeline.queues, {}, &Queue::planes).planes;
    pipeline.unroll = turn > kLongestCopiedTurn     ? 0
                      : flow_.axes[kZ] < 0          ? 1
                      : flow_.has_y() || turn > 400 ? 2
                      : longest > 8                 ? 4
                                                    : 6;
    choose_chunk(pipeline);
    return "";
  }

  [[nodiscard]] plan::Estimate estimate(const Pipeline& pipeline) const {
    const auto cells = static_cast<double>(flow_.cells());
    const double threads = static_cast<double>(machine_.cores) * pipeline.resident * pipeline.warps * kWarp;
    const double own = pipeline.lanes * pipeline.rows;
    const double redundancy = turns(pipeline) * threads * own / cells;
    double exchanges = 0;
    for (const Queue& queue : pipeline.queues) {
      const int ends = queue.reach_low[kY] + queue.reach_high[kY];
      exchanges += words(queue) * (2.0 * (queue.reach_low[kX] + queue.reach_high[kX]) *
                                       (pipeline.rows + (queue.age_xy >= 0 ? ends : 0)) +
                                   2.0 * ends * pipeline.lanes);
    }
    const double selects = flow_.has_y() ? 2.0 * static_cast<double>(flow_.stages.size()) : 0;
    const double warps = pipeline.resident * pipeline.warps;
    const double instructions =
        (instructions_ + selects + (exchanges + 30) / own / pipeline.depth) * redundancy;
    const double work = instructions / (machine_.instructions_per_cycle * kWarp);
    // The cache catches much of what neighbouring tiles both read.
    const double bytes = pass_bytes_ * (0.75 + 0.25 * redundancy) / pipeline.depth;
    const double memory = bytes / machine_.memory().bytes_per_cycle *
                          (pipeline.lanes * element_ > 16 && flow_.axes[kZ] >= 0 ? kSplitRowCost : 1);
    // Few warps hide little latency, and there is more where cells are loaded one by one.
    const double latency = flow_.has_y() && (!pipeline.packed || has_mirror()) ? 5 : 2.5;
    const double each = (std::max(work, memory) + 0.25 * std::min(work, memory)) * (0.9 + latency / warps);
    return {each * cells / machine_.cores + machine_.launch_cycles / pipeline.depth, bytes, instructions,
            work > memory ? "arithmetic" : machine_.memory().name};
  }

  [[nodiscard]] int registers(const Pipeline& pipeline) const {
    int most_passing = 0;
    int kept = 0;
    for (const Queue& queue : pipeline.queues) {
      const int sides =
          queue.ring > 0 && queue.age_x >= queue.age_y ? 0 : queue.reach_low[kX] + queue.reach_high[kX];
      const int ends = queue.ring > 0 ? 0 : queue.reach_low[kY] + queue.reach_high[kY];
      const int own = pipeline.lanes * pipeline.rows;
      // Neighbours' cells stay until the last read at an offset, which in a star is also the first.
      const int corners = queue.age_xy >= 0 ? queue.oldest_y - queue.age_xy : 0;
      kept +=
          words(queue) * (own * (queue.planes - 1) + sides * pipeline.rows * (queue.oldest_x - queue.age_x) +
                          ends * pipeline.lanes * (queue.oldest_y - queue.age_y) + sides * ends * corners);
      most_passing =
          std::max(most_passing, words(queue) * (own + sides * pipeline.rows + ends * pipeline.lanes));
    }
    return kept + most_passing + kOtherRegisters + 2 * static_cast<int>(flow_.values.size()) +
           (pipeline.packed || flow_.has_y() ? 0 : 12);
  }

 private:
  [[nodiscard]] int bytes_of(const Queue& queue) const {
    return size_of(request_.options(flow_.values[queue.value].field).type);
  }
  [[nodiscard]] int words(const Queue& queue) const { return std::max(bytes_of(queue) / 4, 1); }

  /// A warp can trade only the rows that it has, so a longer reach always takes a ring.
  void place_in_shared(Pipeline& pipeline, bool rings) const {
    pipeline.exchange_bytes = 0;
    for (Queue& queue : pipeline.queues) {
      const int reach = std::max(queue.reach_low[kY], queue.reach_high[kY]);
      queue.ring = reach > 0 && (rings || reach > pipeline.rows)
                       ? std::max(queue.oldest_y, queue.oldest_x) - queue.age_y + 2
                       : 0;
      const int rows = queue.ring > 0 ? queue.ring * (pipeline.warps * pipeline.rows + reach + 1) + reach + 1
                                      : 2 * pipeline.warps * (queue.reach_low[kY] + queue.reach_high[kY]);
      queue.shared_place = pipeline.exchange_bytes;
      pipeline.exchange_bytes += std::int64_t{rows} * kWarp * pipeline.lanes * bytes_of(queue);
    }
    // Rows that are not made of packs go through shared memory on their way out.
    pipeline.shared_bytes =
        pipeline.exchange_bytes +
        (pipeline.packed ? 0 : std::int64_t{pipeline.warps} * kWarp * pipeline.lanes * element_);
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
    const auto whole = [&](const Dataflow::Stage& stage) {
      const analysis::Box& box = request_.problem.cells[stage.assignment].box;
      return box.low[axis] == 0 && box.high[axis] == flow_.extent.at(which);
    };
    const auto constant = [&](const Dataflow::Value& value) {
      const Sides<Border>& sides = request_.field(value.field).borders[axis];
      return sides.low.mode == BorderMode::constant || sides.high.mode == BorderMode::constant;
    };
    return std::ranges::all_of(flow_.stages, whole) && std::ranges::none_of(flow_.values, constant);
  }

  void find_assumptions(Pipeline& pipeline) const {
    pipeline.covered = {is_covered(kZ), is_covered(kY), is_covered(kX)};
    pipeline.element = element_;
    pipeline.packed = pipeline.unit_stride = pipeline.same_strides = true;
    const int pack = std::min(pipeline.lanes, 16 / element_);
    std::optional<Dims> strides;
    for (int slot = 0; slot < std::ssize(buffers_.slots); ++slot) {
      const bool used = std::ranges::any_of(flow_.values, [&](const Dataflow::Value& value) {
        return value.field == slot || (value.result && buffers_.destination[value.field] == slot);
      });
      const FieldOptions& options = request_.options(buffers_.slots[slot].field);
      if (!used || options.temp) continue;
      for (const plan::ArrayForm* form : buffers_.forms_of(slot)) {
        pipeline.packed = pipeline.packed && pack_of(*form, size_of(options.type), flow_.axis(kX)) >= pack;
        pipeline.unit_stride = pipeline.unit_stride && form->strides[flow_.axis(kX)] == 1;
        pipeline.wide_offsets = pipeline.wide_offsets || needs_wide_offsets(*form);
        const Dims own = form->strides.sub(0, options.rank);
        pipeline.same_strides = pipeline.same_strides && strides.value_or(own) == own;
        strides = own;
      }
    }
    pipeline.packed = pipeline.packed && pipeline.unit_stride;
    pipeline.pack = pipeline.packed ? pack : 1;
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
        std::int64_t{machine_.cores} * pipeline.resident * (flow_.has_y() ? 1 : pipeline.warps);
    // Warps that work alone run at uneven speeds, so their waves blur and the last one drags.
    const double waves =
        flow_.has_y()
            ? static_cast<double>(ceil_div(pipeline.tiles(), at_once))
            : std::max(static_cast<double>(pipeline.tiles()) / static_cast<double>(at_once), 0.5) + 0.5;
    return waves * static_cast<double>(pipeline.tile[kZ] + (flow_.axes[kZ] < 0 ? 0 : pipeline.lead_in + 3));
  }

  const plan::Request& request_;
  const plan::Machine& machine_;
  const plan::Buffers& buffers_;
  const Dataflow& flow_;
  int element_ = 1;
  double instructions_ = 0;
  double pass_bytes_ = 0;
};

}  // namespace

std::optional<std::pair<Pipeline, plan::Estimate>> best_pipeline(
    const plan::Request& request, const plan::Machine& machine, const plan::Buffers& buffers,
    const Dataflow& flow, const std::vector<int>& depths, std::string& why) {
  const PipelineModel model(request, machine, buffers, flow);
  const Schedule& schedule = request.schedule;
  const auto choices = [](std::int64_t asked, std::vector<int> usual) {
    return asked != 0 ? std::vector{static_cast<int>(asked)} : std::move(usual);
  };
  const int pack = std::min(16 / model.element(), 4);
  std::vector<Shape> shapes;
  for (int lanes = schedule.lanes != 0 ? schedule.lanes
                   : flow.has_y()      ? pack
                                       : 2 * pack;
       lanes >= std::max(schedule.lanes, 1); lanes /= 2) {
    for (const int rows : flow.has_y() ? choices(schedule.rows, {4, 3, 2, 1}) : std::vector{1}) {
      for (const int warps : choices(schedule.block ? ceil_div(schedule.block->product(), kWarp) : 0,
                                     flow.has_y() ? std::vector{16, 8, 32} : std::vector{4})) {
        for (const bool rings : {false, true}) shapes.push_back({lanes, rows, warps, rings});
      }
    }
  }
  std::optional<std::pair<Pipeline, plan::Estimate>> chosen;
  for (const int depth : depths) {
    Pipeline pipeline = unroll_steps(flow, depth, flow.axes[kZ] < 0 ? 0 : flow.has_y() ? 1 : 2);
    bool fits = false;
    for (const Shape& shape : shapes) {
      if (std::string limit = model.fit(pipeline, shape); !limit.empty()) {
        why = std::move(limit);
        continue;
      }
      fits = true;
      const plan::Estimate estimate = model.estimate(pipeline);
      if (!chosen || estimate.cycles < 0.99 * chosen->second.cycles) chosen = {pipeline, estimate};
    }
    if (!fits) break;
  }
  return chosen;
}

}  // namespace stencilc::backends::cuda
