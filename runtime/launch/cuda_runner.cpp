#include <fmt/format.h>

#include <numeric>

#include "launch/runner.hpp"

namespace stencilc::runtime {
namespace {

/// Up to this size a kernel is over before the host has queued the next.
constexpr std::int64_t kSmallCells = 1 << 22;
constexpr std::int64_t kLaunchesPerGraph = 32;

class CudaRunner final : public Runner {
 public:
  explicit CudaRunner(const Setting& setting)
      : Runner(setting),
        gpu_(setting.options.context.state().gpu(setting.options.target.device)),
        module_(setting.options.context.state().load_cuda(executable().job)) {
    const Schedule& schedule = executable().schedule;
    bool recordable = !launches().empty();
    for (const KernelLaunch* launch : launches()) {
      if (const std::size_t bytes = block(0, calls_.size()).bytes();
          bytes > gpu_->properties().argument_bytes)
        throw cuda::too_many_arguments(bytes, gpu_->properties().argument_bytes);
      Call& call = calls_.emplace_back(Call{module_->function(launch->entry, launch->scratch_bytes),
                                            launch->geometry, launch->scratch_bytes});
      if (launch->sweep) {
        call.geometry = plan::launch_geometry(
            *launch->sweep,
            {setting.launch.block ? setting.launch.block : schedule.block, setting.launch.grid,
             schedule.permute_block, schedule.range_check, call.function.registers,
             gpu_->properties().registers_per_block, call.function.max_threads});
      }
      if (launch->sweep && launch->sweep->folds) {
        Dim3& threads = call.geometry.block;
        if (threads.product() % 32 != 0 && (setting.launch.block || schedule.block || !schedule.range_check))
          throw ScheduleError(fmt::format("a reduction needs whole warps of 32 threads, not the block {}",
                                          to_string(threads)));
        if (threads.product() % 32 != 0)
          threads.x = plan::round_up(threads.x, 32 / std::gcd(threads.y * threads.z, 32));
        hold_partials(*launch, call.geometry.grid.product());
      }
      plan::CellsForm cells = binding().cells[launch->assignments.back()].form();
      if (launch->whole_pass) cells.box.high[0] = depth();
      if (launch->planes) cells.box.high[launch->planes->axis] = cells.box.low[launch->planes->axis] + 1;
      if (!launch->each_order.empty()) {
        if (setting.launch.grid)
          throw ScheduleError("a statement with computed indices takes no manual grid");
        call.geometry = plan::each_geometry(cells, launch->each_order,
                                            setting.launch.block ? setting.launch.block : schedule.block,
                                            call.function.max_threads);
      }
      recordable = recordable && !launch->uses_step && !launch->planes && cells.box.cells() <= kSmallCells;
    }
    if (recordable)
      graph_passes_ = plan::round_up(plan::ceil_div(kLaunchesPerGraph, std::ssize(calls_)), period());
  }

  void set_parameters(const std::vector<std::vector<std::uint64_t>>& params) override {
    Runner::set_parameters(params);
    graph_ = {};
  }

  void prepare(std::int64_t steps) override {
    // Building a graph costs as much as several rounds of plain launches.
    if (graph_.handle || graph_passes_ == 0 || steps < 8 * graph_passes_ * depth()) return;
    graph_ = gpu_->make_graph([&](const cuda::Launcher& add) {
      for (std::int64_t pass = 0; pass < graph_passes_; ++pass)
        for_each_launch({.steps_each = depth(), .first_launch = opening()}, pass, add);
    });
  }

  [[nodiscard]] std::vector<LaunchShape> launch_shapes() const override {
    std::vector<LaunchShape> shapes;
    shapes.reserve(calls_.size());
    for (const Call& call : calls_) shapes.push_back({call.geometry.block, call.geometry.grid});
    return shapes;
  }

 private:
  struct Call {
    cuda::Function function;
    plan::Geometry geometry;
    std::int64_t shared_bytes;
  };

  [[nodiscard]] std::int64_t depth() const { return executable().source.depth; }

  template <class Take>
  void for_each_launch(const Passes& passes, std::int64_t pass, const Take& take) {
    for (std::size_t i = passes.first_launch; i < std::min(calls_.size(), passes.stop_launch);
         i = round_at(i).stop) {
      if (round_at(i).order == nullptr) {
        launch_parts(i, passes, pass, take);
        continue;
      }
      round_at(i).for_each([&](std::size_t own, std::int64_t plane) {
        if (pick_plane(own, plane, block(passes.before + pass, own).box()))
          launch_parts(own, passes, pass, take);
      });
    }
  }

  /// A grid that is too large for one launch goes in parts.
  template <class Take>
  void launch_parts(std::size_t i, const Passes& passes, std::int64_t pass, const Take& take) {
    constexpr Dim3 kMost = plan::kLargestGrid;
    const Call& call = calls_[i];
    const Dim3& grid = call.geometry.grid;
    ArgumentBlock& arguments = block(passes.before + pass, i);
    sc_abi::Launch& head = arguments.launch();
    head.step = passes.first_step + pass * passes.steps_each;
    head.steps = passes.steps_each;
    if (launches()[i]->sweep) std::ranges::copy(std::array{grid.x, grid.y, grid.z}, head.tile);
    auto& [x, y, z] = head.first_block;
    for (z = 0; z < grid.z; z += kMost.z) {
      for (y = 0; y < grid.y; y += kMost.y) {
        for (x = 0; x < grid.x; x += kMost.x) {
          const Dim3 part{std::min<std::int64_t>(grid.x - x, kMost.x),
                          std::min<std::int64_t>(grid.y - y, kMost.y),
                          std::min<std::int64_t>(grid.z - z, kMost.z)};
          take({call.function,
                part,
                call.geometry.block,
                call.shared_bytes,
                {static_cast<const std::byte*>(arguments.data()), arguments.bytes()},
                launches()[i]->overlaps});
        }
      }
    }
  }

  void advance(const Passes& passes) override {
    const bool whole = passes.steps_each == depth() && passes.first_launch == opening() &&
                       passes.stop_launch >= calls_.size();
    // One graph cannot be launched while another is captured.
    const bool in_rounds =
        graph_passes_ > 0 && passes.count >= graph_passes_ && whole && !gpu_->capture_on(stream());
    if (in_rounds) prepare(passes.count * depth());
    for (std::int64_t pass = 0; pass < passes.count;) {
      if (in_rounds && graph_.handle && (passes.before + pass) % period() == 0 &&
          passes.count - pass >= graph_passes_) {
        gpu_->launch(graph_, stream());
        pass += graph_passes_;
      } else {
        for_each_launch(passes, pass, [&](const cuda::Launch& launch) { gpu_->launch(launch, stream()); });
        ++pass;
      }
    }
  }

  /// Waits for the batch before the last, so that the GPU never idles.
  void pace() override {
    if (gpu_->capture_on(stream())) return;
    const cuda::Event earlier = std::exchange(latest_, gpu_->mark(stream()));
    if (earlier.handle) gpu_->wait(earlier);
  }

  [[nodiscard]] bool short_passes_are_cheap() const override { return false; }

  std::shared_ptr<cuda::Gpu> gpu_;
  std::shared_ptr<const cuda::Module> module_;
  std::vector<Call> calls_;
  std::int64_t graph_passes_ = 0;
  cuda::Graph graph_;
  cuda::Event latest_;
};

}  // namespace

std::unique_ptr<Runner> cuda_runner(const Runner::Setting& setting) {
  return std::make_unique<CudaRunner>(setting);
}

}  // namespace stencilc::runtime
