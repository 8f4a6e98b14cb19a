// Runs a sweep on a GPU, by a kernel made from tiles/. That depends on the types and the method, and on no
// size or weight. Only a small window on a large array gets a kernel of its own.
#include <fmt/format.h>

#include "filters/gpu_source.hpp"
#include "stencilc/border.hpp"

namespace stencilc::filters {
namespace {

using kernels::kChunk;
using kernels::kTileThreads;

/// A box of more cells is faster straight from the array than in tiles.
constexpr i64 kLongestTiledBox = 255;
/// On an array this large, the index arithmetic for a short window takes as long as the memory does, and a
/// selection network is ten times as fast as a search.
constexpr i64 kCellsForOwnKernel = i64{1} << 22;
constexpr i64 kLongestFixed = 5;
constexpr i64 kLargestGpuNetwork = 64;

class TileLauncher {
 public:
  TileLauncher(const Sweep& sweep, Executor& executor)
      : sweep_(sweep),
        executor_(executor),
        frame_(frame_of(sweep)),
        first_(sweep.stages[0]),
        contents_(contents_of(sweep, first_)) {
    const auto axis_of = [](const Axis& axis) { return kernels::TileAxis{axis.size, axis.from, axis.to}; };
    job_ = {.in = sweep.in.data(),
            .out = sweep.out.data(),
            .y = axis_of(frame_.y),
            .x = axis_of(frame_.x),
            .channels = static_cast<int>(frame_.channels)};
    for (const Axis& axis : frame_.outer) job_.outer[job_.outer_count++] = axis_of(axis);
    for (const Stage& stage : sweep.stages) {
      halo_y_ = std::max(halo_y_, stage.reach(frame_.y.number).size - 1);
      halo_x_ = std::max(halo_x_, stage.reach(frame_.x.number).size - 1);
    }
    check_buffer(first_, static_cast<double>(halo_y_ + 1) * static_cast<double>(halo_x_ + 1) *
                             static_cast<double>(frame_.planes(first_)));
  }

  void run() {
    TileKernel kernel{method_name(), cell_type()};
    const i64 longest = std::max(halo_y_, halo_x_) + 1;
    kernel.is_long =
        (kernel.method == "MEANS" || kernel.method == "LEAST_LINES") && longest > kLongestTiledBox;
    kernel.is_fixed = kernel.method == "NETWORK" || (sweep_.in.size() >= kCellsForOwnKernel &&
                                                     longest <= kLongestFixed && frame_.planes(first_) <= 3);
    native::CudaLaunch call{.entry = "sc_tiles", .threads = kTileThreads};
    kernel.is_long ? plan_long_box(call) : plan_tiles(call);
    for (const Stage& stage : sweep_.stages) job_.stages[job_.stage_count++] = describe(stage);
    job_.tables = executor_.table(tables_);
    call.argument = std::as_bytes(std::span(&job_, 1));
    executor_.launch(tile_source(kernel, sweep_, frame_, job_, tables_), call);
  }

 private:
  [[nodiscard]] std::string_view method_name() const {
    if (first_.passes.empty()) return "LEAST_LINES";
    const Pass& pass = first_.passes[0];
    switch (pass.operation) {
      case Operation::correlate: return "SUMS";
      case Operation::correlate_line: return "LINES";
      case Operation::mean: return "MEANS";
      case Operation::rank:
        return pass.window.count() <= kLargestGpuNetwork && sweep_.in.size() >= kCellsForOwnKernel ? "NETWORK"
                                                                                                   : "RANK";
      default: return pass.axis >= 0 ? "LEAST_LINES" : pass.picks() ? "LEAST" : "HEIGHTS";
    }
  }

  /// Sums are taken in f64, but the buffers have 4 bytes a cell if those hold every input and result.
  [[nodiscard]] Type cell_type() const {
    if (contents_.keyed) return size_of(contents_.type) == 8 ? Type::u64 : Type::u32;
    for (const Type type : {Type::i32, Type::f32}) {
      const auto fits = [&](Type own) { return own == type || (!is_float(own) && size_of(own) < 4); };
      const auto keeps_fill = [&](const Stage& stage) {
        return holds(type, std::bit_cast<double>(contents_of(sweep_, stage).fill));
      };
      if (fits(sweep_.in.type()) && fits(sweep_.out.type()) && std::ranges::all_of(sweep_.stages, keeps_fill))
        return type;
    }
    return Type::f64;
  }

  void plan_long_box(native::CudaLaunch& call) {
    const i64 size = std::max(halo_y_, halo_x_) + 1;
    const i64 length = (halo_y_ > 0 ? frame_.y : frame_.x).size;
    job_.tiles_x = divide_up(std::min(size, length), i64{kernels::kLongChunks} * kChunk);
    job_.tiles_y = job_.tiles_x * divide_up(length, size);
    job_.tiles = sweep_.in.size() / length * job_.tiles_y;
    call.blocks = divide_up(job_.tiles, kTileThreads);
  }

  struct Shape {
    i64 rows;
    i64 cols;
    i64 pitch;
    i64 plane;
    /// Of the first buffer, and of both.
    i64 first;
    i64 cells;
  };

  [[nodiscard]] Shape shape_for(i64 rows, i64 cols) const {
    const i64 pitch = (cols + halo_x_) * frame_.channels | 1;
    const i64 plane = (rows + halo_y_) * pitch;
    // A line along x that comes first also passes over the halo's rows.
    const bool x_first = std::ranges::any_of(sweep_.stages, [&](const Stage& stage) {
      return stage.passes.size() == 2 && stage.passes[0].axis == frame_.x.number;
    });
    const i64 first = plane * frame_.planes(first_);
    return {rows, cols, pitch, plane, first, first + (x_first ? plane : rows * pitch)};
  }

  /// The tile that takes the fewest turns of a block's threads for each result, and lets enough blocks run.
  void plan_tiles(native::CudaLaunch& call) {
    const Target gpu = executor_.options().context.resolve(Target::cuda(executor_.device().index));
    const i64 bytes = size_of(cell_type());
    const i64 most_cols = round_up(frame_.x.size, kChunk);
    const i64 least_rows = frame_.y.number >= 0 && first_.separable() ? kChunk : 1;
    const i64 most_rows = round_up(frame_.y.size, least_rows);
    const auto tiles_of = [&](const Shape& shape) {
      return frame_.batch() * divide_up(frame_.y.size, shape.rows) * divide_up(frame_.x.size, shape.cols);
    };
    std::optional<Shape> best;
    double least = 0;
    for (i64 rows = least_rows; rows < 2 * most_rows && rows <= 4096; rows *= 2) {
      for (i64 width = 16; width <= 32768; width *= 2) {
        const i64 cols = std::min((width / frame_.channels - halo_x_) / kChunk * kChunk, most_cols);
        if (cols < kChunk) continue;
        const Shape shape = shape_for(std::min(rows, most_rows), cols);
        const i64 resident = gpu.shared_bytes / (shape.cells * bytes);
        if (resident == 0) break;
        const i64 loads = frame_.planes(first_) * (shape.rows + halo_y_) * round_up(shape.pitch - 1, 32);
        // With fewer rows than a warp has lanes, the lanes meet in the banks of shared memory.
        const i64 work = round_up(shape.rows * (shape.pitch - 1), i64{kTileThreads} * kChunk) *
                         (shape.rows < 32 && halo_x_ > 0 ? 4 : 2);
        const double slowdown = resident > 3 ? 1 : resident == 3 ? 1.15 : resident == 2 ? 1.4 : 2;
        const double cost =
            slowdown * static_cast<double>(std::max<i64>(tiles_of(shape), 2 * gpu.multiprocessors) *
                                           (loads + work + 2000));
        if (!best || cost < least) best = shape, least = cost;
        if (cols == most_cols) break;
      }
    }
    const Shape shape = best ? *best
                             : shape_for(std::min(round_up(halo_y_ + 1, kChunk), most_rows),
                                         std::min(round_up(halo_x_ + 1, kChunk), most_cols));
    check_buffer(first_, static_cast<double>(shape.cells));
    job_.rows = static_cast<int>(shape.rows);
    job_.cols = static_cast<int>(shape.cols);
    job_.pitch = static_cast<int>(shape.pitch);
    job_.plane = static_cast<int>(shape.plane);
    job_.second = static_cast<int>(shape.first);
    job_.buffer = shape.cells;
    job_.tiles_x = divide_up(frame_.x.size, shape.cols);
    job_.tiles_y = divide_up(frame_.y.size, shape.rows);
    job_.tiles = tiles_of(shape);
    if (job_.tiles > INT32_MAX)
      throw ArgumentError(fmt::format("a GPU cannot filter {} small planes in one call", frame_.batch()));
    call.blocks = job_.tiles;
    if (best) {
      call.shared_bytes = shape.cells * bytes;
      return;
    }
    constexpr i64 kLeastSpill = i64{16} << 20;
    call.blocks = std::clamp<i64>(std::max<i64>(sweep_.in.size(), kLeastSpill) / shape.cells, 1, call.blocks);
    job_.spill = executor_.scratch<std::byte>(call.blocks * shape.cells * bytes);
  }

  kernels::TileReach describe(const Stage& stage, const Axis& axis) {
    const Reach reach = stage.reach(axis.number);
    const i64 border = std::ssize(tables_);
    for (i64 i = 0; reach.size > 1 && i < reach.size; ++i)
      tables_.push_back(
          border_position(reach.mode, i - reach.before + (i < reach.before ? 0 : axis.size), axis.size)
              .value_or(-1));
    return {static_cast<int>(reach.size), static_cast<int>(reach.before), border};
  }

  i64 add_weights(std::span<const double> weights) {
    for (const double weight : weights) tables_.push_back(std::bit_cast<i64>(weight));
    return std::ssize(tables_) - std::ssize(weights);
  }

  kernels::TileStage describe(const Stage& stage) {
    const Contents contents = contents_of(sweep_, stage);
    kernels::TileStage own{.y = describe(stage, frame_.y),
                           .x = describe(stage, frame_.x),
                           .halo_y = static_cast<int>(stage.reach(frame_.y.number).size - 1),
                           .halo_x = static_cast<int>(stage.reach(frame_.x.number).size - 1),
                           .planes = static_cast<int>(frame_.planes(stage)),
                           .range = range_of(sweep_.in.type()),
                           .fill = contents.fill,
                           .flip = contents.flip,
                           .squares = stage.merge == Merge::square || stage.merge == Merge::add_square,
                           .adds = stage.merge != Merge::assign && stage.merge != Merge::square,
                           .negates_result = stage.merge == Merge::subtract,
                           .negates_output = stage.merge == Merge::subtract_from,
                           .root = stage.root};
    for (std::size_t i = 0; i < frame_.outer.size(); ++i) own.outer[i] = describe(stage, frame_.outer[i]);
    if (stage.separable()) {
      for (const Pass& pass : stage.passes) {
        const i64 size = pass.window.shape[pass.axis];
        const std::array reciprocal{1 / static_cast<double>(size)};
        const bool refill = &pass != &stage.passes.back() &&
                            stage.reach(stage.passes.back().axis).mode == BorderMode::constant;
        own.lines[own.line_count++] = {pass.axis == frame_.y.number, static_cast<int>(size),
                                       symmetry_of(pass.weights), refill,
                                       add_weights(pass.weights.empty() ? reciprocal : pass.weights)};
      }
      return own;
    }
    const TapList taps =
        taps_of(stage.passes[0], frame_.buffer_strides(stage, job_.pitch, job_.plane), sweep_.in.type());
    own.weights = add_weights(taps.weights);
    own.rank = static_cast<int>(stage.passes[0].rank);
    own.runs = std::ssize(tables_);
    for (const auto& [offset, length] : runs_of(taps.offsets, frame_.channels)) {
      tables_.insert(tables_.end(), {offset, length});
      ++own.run_count;
    }
    return own;
  }

  const Sweep& sweep_;
  Executor& executor_;
  Frame frame_;
  const Stage& first_;
  Contents contents_;
  i64 halo_y_ = 0;
  i64 halo_x_ = 0;
  kernels::TileJob job_{};
  std::vector<i64> tables_;
};

}  // namespace

void run_on_gpu(const Sweep& sweep, Executor& executor) { TileLauncher(sweep, executor).run(); }

}  // namespace stencilc::filters
