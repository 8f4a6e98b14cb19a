// The cost model of a pipeline, and the search for its shape.
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "analysis/bounds.hpp"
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

/// The arrays and stages that fit the 32 KiB of a kernel's arguments.
constexpr std::size_t kMostArguments = 100;
/// The instructions of a task that are worth a branch.
constexpr int kWorthABranch = 48;
/// For addresses, bounds and the values of the cell in hand; for divisions that are under way; and for
/// mirrors.
constexpr int kOtherRegisters = 28;
constexpr int kDivisionRegisters = 20;
constexpr int kMirrorRegisters = 20;
/// Another resident block is not worth a spill.
constexpr int kSlackRegisters = 18;
/// The instructions that a multiprocessor's cache holds. A longer loop fetches some of its own on each round.
constexpr double kCachedInstructions = 2048;
constexpr double kFetchCost = 0.45;
/// The instructions of a turn above which a second copy of it would only overflow that cache.
constexpr std::int64_t kLongestCopiedTurn = 1500;
/// The warps, of one cell a thread, at which waiting takes as long as working: if they meet at a barrier in
/// each turn, and if they work alone.
constexpr double kWarpsToHideBarriers = 10;
constexpr double kWarpsToHideLatency = 3;
/// The width of a load at which its fixed cost equals the rest.
constexpr double kNarrowBytes = 1.3;
/// What it costs the memory if a thread's part of a row takes several loads and stores.
constexpr double kSplitRowCost = 1.2;

/// What a wide 3D stencil takes of the times that the model gives its arithmetic and its memory.
constexpr double kWideShare = 0.8;

/// What a turn near a rare patch takes beyond one that is not, and what one near a stashed strip does: its
/// branches leave a warp no independent work.
constexpr double kPatchCost = 1;
constexpr double kStashCost = 4;

constexpr int kMostStashBytes = 1024;
/// A strip without a queue is tested against its box in each load, for each of a thread's cells and in each
/// copy of the turn. With a few hundred such loads NVRTC takes minutes.
constexpr std::int64_t kMostStripLoads = 64;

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
    std::set<int> arguments;
    for (const Dataflow::Value& value : flow.values) {
      if (value.input || value.direct) arguments.insert(value.field);
      if (value.result()) arguments.insert(value.destination);
      const int size = size_of(request.options(value.field).type);
      if (const auto& view = request.field(value.field).decl->view; view && view->time_axis() >= 0)
        step_bytes_ += size * array_share(request, value.field, static_cast<double>(flow.cells())) /
                       static_cast<double>(std::max<std::int64_t>(view->axes[view->time_axis()].value, 1));
      if (value.direct) continue;
      element_ = std::max(element_, size);
      pass_bytes_ += value.input || value.result()
                         ? size * array_share(request, value.field, static_cast<double>(flow.cells()))
                         : 0;
      strip_arrays_ += value.strip && !flow.stashes && (value.input || value.result()) ? 1 : 0;
      if (value.strip) continue;
      const auto number = static_cast<int>(&value - flow.values.data());
      if (value.input) slots_.emplace_back(value.field, number);
      if (value.result()) slots_.emplace_back(value.destination, number);
    }
    arguments_ = arguments.size() + 2 * flow.stages.size() / 3;
    for (const Dataflow::Stage& stage : flow.stages) {
      instructions_ += stage.rare ? 0 : stage.work.instructions;
      divides_ = divides_ || stage.work.divisions > 0;
    }
    for (const passes::Stage& stage : request.staged.stages) {
      if (std::ranges::count(flow.stages, stage.assignment, &Dataflow::Stage::assignment) == 0) continue;
      for (const analysis::Read& read : stage.reads) {
        const bool direct = std::ranges::any_of(flow.values, [&](const Dataflow::Value& value) {
          return value.field == read.field && value.direct;
        });
        if (direct && request.is_strip(read.field) && read.moved()) strip_loads_ += std::ssize(read.offsets);
      }
    }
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
    if (arguments_ > kMostArguments) return "the kernel would have too many arguments";
    if (request_.schedule.depth <= 1 &&
        strip_loads_ * shape.lanes * shape.rows * pipeline.depth > kMostStripLoads)
      return "a thread would load too many cells of strips";
    find_assumptions(pipeline);
    const auto is_narrow = [&](const Queue& queue) {
      return pipeline.is_loaded(queue) && bytes_of(queue) * pipeline.pack < 4;
    };
    if (pipeline.staged > 0 && std::ranges::any_of(pipeline.queues, is_narrow))
      return "a copy to shared memory takes at least four bytes";
    if (!cut_tiles(request_, pipeline)) return "the halo would fill the whole tile";
    place_in_shared(request_, shape.rings, pipeline);
    if (pipeline.shared_bytes > machine_.shared_bytes) {
      return fmt::format("a block would need {} bytes of shared memory, and the GPU has {}",
                         pipeline.shared_bytes, machine_.shared_bytes);
    }
    // A stash must stay in the first cache.
    if (pipeline.stash_bytes > kMostStashBytes && request_.schedule.depth <= 1)
      return "a thread would stash too many values of strips";
    const int needed = registers(pipeline) + request_.problem.missed_registers;
    // Each of so many cells passes through a spare register on its way to the next step's queue.
    if (pipeline.lanes * element_ > 16 && request_.schedule.depth <= 1 && request_.schedule.lanes == 0 &&
        flow_.axes[kZ] >= 0 && needed + needed / 4 > kMostRegisters)
      return fmt::format("a thread would need about {} registers, and may have {}", needed + needed / 4,
                         kMostRegisters);
    const int asked = request_.schedule.max_registers;
    const int threads = shape.warps * kWarp;
    const int allowed = std::min(asked != 0 ? asked : kMostRegisters, machine_.registers / threads);
    // After a spill, the loads of several stages wait in shared memory unless the registers are clearly
    // enough.
    if (request_.problem.missed_registers > 0 && flow_.has_y() && flow_.stages.size() > 1 &&
        pipeline.staged == 0 && request_.target.sm >= kFirstAsyncCopies && needed > allowed)
      return fmt::format("a thread would need about {} registers, and may have {}", needed, allowed);
    // The estimate is rough, so a depth that was asked for gets the benefit of the doubt.
    if (needed >
        (request_.schedule.depth > 1 ? allowed * 3 / 2 : allowed + plan::harmless_spill(allowed) / 4))
      return fmt::format("a thread would need about {} registers, and may have {}", needed, allowed);
    pipeline.resident =
        std::clamp(machine_.registers / (threads * (asked != 0 ? allowed : needed + kSlackRegisters)), 1,
                   std::max(48 / shape.warps, 1));
    if (pipeline.shared_bytes > 0)
      pipeline.resident = static_cast<int>(
          std::min<std::int64_t>(pipeline.resident, machine_.shared_bytes / pipeline.shared_bytes));

    // Unrolling turns the queues' shifts into new names for the same registers.
    const std::int64_t turn = instructions_ * shape.lanes * shape.rows * pipeline.depth;
    const int longest = std::ranges::max(pipeline.queues, {}, &Queue::planes).planes;
    // The compiler overlaps more of a turn that has no branch. That takes registers, which several results or
    // queues of two packs do not leave.
    pipeline.predicated = !flow_.has_y() && flow_.axes[kZ] >= 0 && pipeline.unit_stride &&
                          pipeline.partners.empty() && pipeline.interleaved.empty() &&
                          flow_.stages.size() == 1 && slots_.size() == 2 &&
                          (pipeline.partial_sums || shape.lanes * element_ <= 16);
    pipeline.unroll = turn > kLongestCopiedTurn || strip_arrays_ > 0 ? 0
                      : flow_.axes[kZ] < 0                           ? 1
                      : flow_.has_y() || turn > 400 || divides_      ? 2
                      : pipeline.predicated && longest <= 6          ? 3
                      : longest > 8                                  ? 4
                                                                     : 6;
    for (Pipeline::Task& task : pipeline.tasks) {
      task.skips = !flow_.stages[task.stage].patch && busy_warps(pipeline, task) < shape.warps &&
                   flow_.stages[task.stage].work.instructions * shape.lanes * shape.rows >= kWorthABranch;
    }
    choose_chunk(pipeline);
    return "";
  }

  [[nodiscard]] plan::Estimate estimate(const Pipeline& pipeline) const {
    const auto cells = static_cast<double>(flow_.cells());
    const auto warps = static_cast<double>(std::min<std::int64_t>(
        pipeline.resident * pipeline.warps,
        ceil_div(pipeline.tiles(), machine_.cores) * (flow_.has_y() ? pipeline.warps : 1)));
    const double own = pipeline.lanes * pipeline.rows;
    const double redundancy = turns(pipeline) * machine_.cores * warps * kWarp * own / cells;
    const double turn = turn_instructions(pipeline);
    const double overflow = std::max(turn * std::max(pipeline.unroll, 1) / kCachedInstructions - 1, 0.0);
    const double instructions = turn / own / pipeline.depth * redundancy;
    const double work = instructions * (1 + kFetchCost * overflow) *
                        (1 + patch_cost(pipeline) * patch_share(pipeline)) /
                        (machine_.instructions_per_cycle * kWarp);
    // The cache catches most of what neighbouring tiles both read.
    double bytes = pass_bytes_ * (0.85 + 0.15 * redundancy) / pipeline.depth + step_bytes_;
    for (const auto& [slot, value] : slots_) {
      const int size = size_of(request_.options(flow_.values[value].field).type);
      if (pipeline.interleaved_with(value) < 0 && !pipeline.partners.contains(value))
        bytes += size * gap_cost(buffers_.slots[slot].form.strides[flow_.axis(kX)], size) / pipeline.depth;
    }
    // An unaligned row is moved a cell at a time. In 3D that is slow only if a thread has 16 bytes of it, and
    // the step has no other stage whose work hides the wait.
    const int row_bytes = pipeline.lanes * element_;
    const bool unaligned = !pipeline.packed && pipeline.lanes > 1 &&
                           (!flow_.has_y() || (row_bytes == 16 && flow_.stages.size() == 1));
    const bool is_split = flow_.axes[kZ] >= 0 && (row_bytes > 16 || unaligned);
    const double memory = bytes / machine_.memory().bytes_per_cycle * (is_split ? kSplitRowCost : 1);
    // A thread's cells hide each other's latency, as warps do, unless each has divisions that branch.
    const double together = divides_ && element_ < 8 ? 1 : std::min(own, 4.0);
    const double waiting =
        (flow_.has_y() ? kWarpsToHideBarriers : kWarpsToHideLatency) / warps / std::sqrt(together);
    // Loads from rings and from memory cost the same for 4 bytes as for 16.
    const double narrow = flow_.has_y() ? kNarrowBytes / (pipeline.lanes * element_) : 0;
    const double share = (flow_.has_y() ? 0.7 : 0.8) + waiting + narrow;
    // A wide stencil has so many independent terms that few warps will do. But they all move their planes at
    // the barrier, and compute between, so the two times add up.
    const double both = is_wide(pipeline) ? kWideShare * (work + memory) : overlapped(work, memory) * share;
    return {both * cells / machine_.cores + machine_.launch_cycles / pipeline.depth, bytes, instructions,
            work > memory ? "arithmetic" : machine_.memory().name};
  }

  /// What a warp takes for one turn, on average.
  [[nodiscard]] double turn_instructions(const Pipeline& pipeline) const {
    constexpr double kLoop = 14;
    constexpr double kExchange = 3;
    constexpr double kPatchTest = 12;
    const double own = pipeline.lanes * pipeline.rows;
    // An address and a load or a store, and more for the way through shared memory.
    double count =
        kLoop + static_cast<double>(slots_.size()) * (pipeline.staged > 0 ? 5 : 1.5) * own / pipeline.pack;
    // An unaligned row is sorted on its way out, and each of its cells is tested.
    count += !pipeline.packed && !flow_.has_y() && pipeline.lanes > 1 ? 5 * own : 0;
    count += kPatchTest * strip_arrays_ * own / pipeline.pack;
    for (const Queue& queue : pipeline.queues) {
      const int ends = queue.reach_low[kY] + queue.reach_high[kY];
      count +=
          kExchange * words(queue) *
          ((queue.reach_low[kX] + queue.reach_high[kX]) * (pipeline.rows + (queue.age_xy >= 0 ? ends : 0)) +
           ends * pipeline.lanes);
    }
    for (const Pipeline::Task& task : pipeline.tasks) {
      // In 3D every cell is tested for its region.
      const Dataflow::Stage& stage = flow_.stages[task.stage];
      const double cell = issue_slots(stage.work) + (flow_.has_y() ? 2 : 0);
      if (stage.rare && strip_arrays_ == 0) continue;
      if (stage.patch) {
        const plan::CellsForm& cells = request_.problem.cells[stage.assignment];
        const auto share = static_cast<double>(cells.listed.value_or(cells.box.cells())) /
                           static_cast<double>(flow_.cells()) /
                           static_cast<double>(request_.staged.program.assignments[stage.assignment].period);
        count += (strip_arrays_ > 0 ? kPatchTest : 0) + std::min(2 * share, 1.0) * (cell + kPatchTest) * own;
        continue;
      }
      count += cell * own * (task.skips ? busy_warps(pipeline, task) : pipeline.warps) / pipeline.warps;
    }
    return count;
  }

  [[nodiscard]] int registers(const Pipeline& pipeline) const {
    int most_passing = 0;
    int most_read = 0;
    int kept = 0;
    for (const Queue& queue : pipeline.queues) {
      if (flow_.is_stashed(queue.value)) continue;
      const int sides =
          queue.ring > 0 && queue.age_x >= queue.age_y ? 0 : queue.reach_low[kX] + queue.reach_high[kX];
      const int ends = queue.ring > 0 ? 0 : queue.reach_low[kY] + queue.reach_high[kY];
      const int own = pipeline.lanes * pipeline.rows;
      // A computed plane takes the place of one that has just died, but all loads start with the turn.
      // Neighbours' cells stay until the last read at an offset, which in a star is also the first.
      const int corners = queue.age_xy >= 0 ? queue.oldest_y - queue.age_xy : 0;
      kept +=
          words(queue) * (own * (queue.planes - (queue.task >= 0             ? 1
                                                 : pipeline.is_loaded(queue) ? pipeline.staged
                                                                             : 0)) +
                          sides * pipeline.rows * (queue.oldest_x - queue.age_x) +
                          ends * pipeline.lanes * (queue.oldest_y - queue.age_y) + sides * ends * corners);
      most_passing =
          std::max(most_passing, words(queue) * (own + sides * pipeline.rows + ends * pipeline.lanes));
      most_read = std::max(
          most_read, words(queue) * (own + (queue.reach_low[kX] + queue.reach_high[kX]) * pipeline.rows +
                                     (queue.reach_low[kY] + queue.reach_high[kY]) * pipeline.lanes));
    }
    // A task makes its new partial sums while it still has the old ones.
    for (const Dataflow::Stage& stage : flow_.stages)
      kept += pipeline.partial_sums
                  ? stage.partial_words * pipeline.lanes * pipeline.rows * (pipeline.depth + 1)
                  : 0;
    // A wide stencil fetches all of a plane's neighbours at once.
    kept += is_wide(pipeline) || (pipeline.partial_sums && flow_.has_y()) ? most_read / 2 : 0;
    return kept + most_passing / 2 + kOtherRegisters +
           static_cast<int>(std::ranges::count_if(flow_.values,
                                                  [&](const Dataflow::Value& value) {
                                                    return !value.direct && !(value.strip && flow_.stashes);
                                                  })) /
               2 +
           (divides_ ? kDivisionRegisters : 0) + (loads_mirrors() ? kMirrorRegisters : 0) +
           (pipeline.packed || flow_.has_y() || pipeline.staged > 0 ? 0 : 12);
  }

 private:
  /// Whether each step is one 3D stencil that reads more than its nearest neighbours along the axes.
  [[nodiscard]] bool is_wide(const Pipeline& pipeline) const {
    return flow_.has_y() && flow_.stages.size() == 1 && pipeline.depth > 1 && slots_.size() == 2 &&
           (pipeline.partial_sums || std::ranges::max(pipeline.queues, {}, &Queue::ring).ring > 0);
  }

  /// The bytes that a cell takes in a load or a store.
  [[nodiscard]] int widest_cell(const Pipeline& pipeline) const {
    int widest = element_;
    for (const auto& [value, partner] : pipeline.partners)
      widest = std::max(widest, 2 * size_of(request_.options(flow_.values[value].field).type));
    return widest;
  }
  [[nodiscard]] int bytes_of(const Queue& queue) const {
    return size_of(request_.options(flow_.values[queue.value].field).type);
  }
  [[nodiscard]] int words(const Queue& queue) const { return std::max(bytes_of(queue) / 4, 1); }

  /// The warps of a block that have a row which some reader of the task needs.
  [[nodiscard]] int busy_warps(const Pipeline& pipeline, const Pipeline::Task& task) const {
    const Queue& made = pipeline.queues[pipeline.queue_of[task.level][flow_.stages[task.stage].outputs[0]]];
    return pipeline.warps - (pipeline.halo_low[kY] - made.need_low[kY]) / pipeline.rows -
           (pipeline.halo_high[kY] - made.need_high[kY]) / pipeline.rows;
  }

  /// Only 3D tiles test for them in every turn.
  [[nodiscard]] bool loads_mirrors() const {
    return flow_.has_y() && std::ranges::any_of(flow_.values, [&](const Dataflow::Value& value) {
             return value.loads_mirrors && is_mirrored_along_x(request_, flow_, value);
           });
  }

  [[nodiscard]] bool is_covered(int which) const {
    if (flow_.axes.at(which) < 0) return false;
    const int axis = flow_.axis(which);
    const auto whole = [&](const Dataflow::Stage& stage) {
      const analysis::Box& box = request_.problem.cells[stage.assignment].box;
      return stage.patch || (box.low[axis] == 0 && box.high[axis] == flow_.extent.at(which));
    };
    const auto constant = [&](const Dataflow::Value& value) {
      const Sides<Border>& sides = request_.field(value.field).borders[axis];
      return !request_.is_off_grid(value.field) &&
             (sides.low.mode == BorderMode::constant || sides.high.mode == BorderMode::constant);
    };
    return std::ranges::all_of(flow_.stages, whole) && std::ranges::none_of(flow_.values, constant);
  }

  void find_assumptions(Pipeline& pipeline) const {
    pipeline.covered = {is_covered(kZ), is_covered(kY), is_covered(kX)};
    pipeline.element = element_;
    pipeline.packed = pipeline.unit_stride = pipeline.same_strides = true;
    const int pack = std::min(pipeline.lanes, 16 / widest_cell(pipeline));
    std::optional<Dims> strides;
    for (const auto& [slot, value] : slots_) {
      const FieldOptions& options = request_.options(buffers_.slots[slot].field);
      for (const plan::ArrayForm* form : buffers_.forms_of(slot)) {
        pipeline.wide_offsets = pipeline.wide_offsets || needs_wide_offsets(*form);
        if (pipeline.partners.contains(value)) continue;
        if (pipeline.interleaved_with(value) >= 0) {
          plan::ArrayForm cells{
              form->shape.sub(0, options.rank), form->strides.sub(0, options.rank), {}, form->alignment};
          cells.strides[flow_.axis(kX)] = 1;
          pipeline.packed = pipeline.packed && pack_of(cells, size_of(options.type), flow_.axis(kX)) >= pack;
          continue;
        }
        pipeline.packed = pipeline.packed && pack_of(*form, size_of(options.type), flow_.axis(kX)) >= pack;
        pipeline.unit_stride = pipeline.unit_stride && form->strides[flow_.axis(kX)] == 1;
        const Dims own =
            plan::in_order(form->strides, flow_.order).sub(std::max(flow_.axes[kZ], 0), options.rank);
        pipeline.same_strides = pipeline.same_strides && strides.value_or(own) == own;
        strides = own;
      }
    }
    for (const Dataflow::Value& value : flow_.values)
      pipeline.wide_offsets = pipeline.wide_offsets || (request_.is_off_grid(value.field) &&
                                                        needs_wide_offsets(buffers_.slots[value.field].form));
    pipeline.packed = pipeline.packed && pipeline.unit_stride && !flow_.some_short(kX);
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

  static double patch_cost(const Pipeline& pipeline) {
    return pipeline.stash_bytes > 0 ? kStashCost : kPatchCost;
  }

  /// The share of its turns in which the slowest tile meets a rare patch.
  [[nodiscard]] double longest_patch(const Pipeline& pipeline) const {
    std::int64_t planes = 0;
    for (const Dataflow::Stage& stage : flow_.stages) {
      if (stage.rare && flow_.axes[kZ] >= 0)
        planes = std::max(planes, request_.problem.cells[stage.assignment].box.count(flow_.axis(kZ)));
    }
    return std::min(static_cast<double>(planes) / static_cast<double>(pipeline.tile[kZ]), 1.0);
  }

  /// The share of the turns that meet a rare patch.
  [[nodiscard]] double patch_share(const Pipeline& pipeline) const {
    std::vector<analysis::Box> boxes;
    double total = 0;
    for (const Dataflow::Stage& stage : flow_.stages) {
      const analysis::Box& box = request_.problem.cells[stage.assignment].box;
      if (!stage.rare || box.empty() || std::ranges::count(boxes, box) > 0) continue;
      boxes.push_back(box);
      double share = 1;
      for (int which = kZ; which <= kX; ++which) {
        if (flow_.axes.at(which) < 0) continue;
        const std::int64_t cells =
            box.count(flow_.axis(which)) + (which == kZ ? -pipeline.first_lag : pipeline.tile.at(which));
        share *= std::min(static_cast<double>(cells) / static_cast<double>(flow_.extent.at(which)), 1.0);
      }
      total += share;
    }
    return std::min(total, 1.0);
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
    // Tiles with patches take longer, and one of them may be among the last.
    return (waves + kPatchCost * longest_patch(pipeline)) *
           static_cast<double>(pipeline.tile[kZ] + (flow_.axes[kZ] < 0 ? 0 : pipeline.lead_in + 3));
  }

  const plan::Request& request_;
  const plan::Machine& machine_;
  const plan::Buffers& buffers_;
  const Dataflow& flow_;
  /// The arrays of the grid that are loaded or stored, each with its value.
  std::vector<std::pair<int, int>> slots_;
  int element_ = 1;
  int strip_arrays_ = 0;
  std::int64_t strip_loads_ = 0;
  std::size_t arguments_ = 0;
  std::int64_t instructions_ = 0;
  bool divides_ = false;
  double pass_bytes_ = 0;
  /// Those of arrays with a row for each step, which no depth saves.
  double step_bytes_ = 0;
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
  // Trading rows is cheaper than a ring, but takes registers for each row that is read.
  const bool far = std::ranges::any_of(flow.stages, [](const Dataflow::Stage& stage) {
    return std::ranges::any_of(stage.uses,
                               [](const Dataflow::Use& use) { return std::abs(use.offset[kY]) > 1; });
  });
  std::vector<Shape> shapes;
  for (int lanes = schedule.lanes != 0 ? schedule.lanes
                   : flow.axes[kZ] < 0 ? 2 * pack
                   : flow.has_y()      ? pack
                                       : 4;
       lanes >= std::max(schedule.lanes, 1); lanes /= 2) {
    for (const int rows : flow.has_y() ? choices(schedule.rows, {4, 3, 2, 1}) : std::vector{1}) {
      for (const int warps : choices(schedule.block ? ceil_div(schedule.block->product(), kWarp) : 0,
                                     flow.has_y() ? std::vector{16, 12, 8} : std::vector{4}))
        shapes.push_back({lanes, rows, warps, far});
    }
  }
  std::optional<std::pair<Pipeline, plan::Estimate>> chosen;
  for (const int depth : depths) {
    std::vector<Pipeline> forms;
    for (const Supply& supply : supplies(request, flow, depth, far))
      forms.push_back(unroll_steps(flow, depth, supply));
    for (Pipeline& form : forms) find_interleaved(request, buffers, form);
    std::ranges::stable_sort(forms, {}, [](const Pipeline& form) { return form.interleaved.empty(); });
    bool fits = false;
    for (const Shape& shape : shapes) {
      for (Pipeline& pipeline : forms) {
        if (std::string limit = model.fit(pipeline, shape); !limit.empty()) {
          why = std::move(limit);
          continue;
        }
        fits = true;
        const plan::Estimate estimate = model.estimate(pipeline);
        if (!chosen || estimate.cycles < 0.99 * chosen->second.cycles) chosen = {pipeline, estimate};
        break;
      }
    }
    if (!fits) break;
  }
  return chosen;
}

}  // namespace stencilc::backends::cuda
