// The description of an NVIDIA GPU.
#include <fmt/format.h>

#include "backends/cuda/cuda.hpp"
#include "common/totals_abi.hpp"
#include "plan/indexing.hpp"

namespace stencilc::backends {
namespace {

class CudaGenerator final : public CodeGenerator {
 public:
  [[nodiscard]] std::string file(std::string_view name) const override {
    return fmt::format("cuda/{}", name);
  }

  [[nodiscard]] plan::Machine machine(const Target& target, int /*threads*/) const override {
    return {.hertz = 1.9e9,
            .cores = target.multiprocessors,
            .vector_bytes = 4 * cuda::kWarp,
            .instructions_per_cycle = 3.9,
            .loads_per_cycle = 1,
            .registers = 65536,
            .thread_per_cell = true,
            .shared_bytes = target.shared_bytes,
            .levels = {{{"registers", 4 * 65536, 0},
                        {"the first cache", static_cast<double>(target.shared_bytes), 128},
                        {"the second cache", 192 << 10, 24},
                        {"memory", 0, 12}}},
            .launch_cycles = 3500,
            .prices = {.keep = 4, .store = 100}};
  }

  void check(const Schedule& schedule) const override {
    check_range("lanes", schedule.lanes, 16);
    plan::check_indexing(schedule);
  }

  [[nodiscard]] std::vector<std::optional<passes::Prices>> placements(const ir::Program& /*program*/,
                                                                      const Target& target) const override {
    const passes::Prices prices = machine(target, 1).prices;
    return {prices, passes::Prices{3 * prices.keep, prices.store},
            passes::Prices{prices.store, prices.store}};
  }

  [[nodiscard]] plan::Plan plan(const plan::Request& request) const override {
    plan::Plan best = cuda::choose_plan(request, machine(request.target, 1));
    cuda::find_overlaps(request, machine(request.target, 1), best);
    return best;
  }

  [[nodiscard]] std::optional<Schedule> quick_schedule() const override {
    return Schedule{.lanes = 1, .rows = 1, .depth = 1, .fuse = false};
  }

  [[nodiscard]] codegen::Kernel print(const plan::Request& request, const plan::Buffers& buffers,
                                      const plan::Group& group, int number) const override {
    if (const auto* sweep = std::get_if<plan::Sweep>(&group.traversal))
      return cuda::print_sweep(request, buffers, *sweep, group.overlap, number);
    if (const auto* pipeline = std::get_if<plan::Pipeline>(&group.traversal))
      return cuda::print_pipeline(request, buffers, *pipeline, number);
    if (const auto* seams = std::get_if<plan::Seams>(&group.traversal))
      return cuda::print_seams(request, buffers, *seams, number);
    if (const auto* columns = std::get_if<plan::Columns>(&group.traversal))
      return codegen::columns_kernel(*this, request, buffers, *columns, number);
    const passes::Stage& stage = request.staged.stages[group.first];
    if (const auto* each = std::get_if<plan::Each>(&group.traversal))
      return codegen::each_kernel(*this, request, buffers, stage, *each, number);
    codegen::Kernel kernel = codegen::finish_kernel(*this, request, stage, number);
    const bool product =
        request.staged.program.assignments[stage.assignment].block->finishes->fold == Fold::product;
    kernel.launch.scratch_bytes = sc_totals::kTableWords * sizeof(double);
    kernel.launch.geometry = {{product ? plan::kMostThreads : sc_totals::kTableWords}, {1}};
    return kernel;
  }

  [[nodiscard]] std::string function(const Target& /*target*/, ir::Op op, Type /*type*/) const override {
    const ir::OpInfo& info = ir::info(op);
    return info.arity == 2 ? fmt::format("SC_BINARY({0}, T, SC_CALL({0}, a.v[i], b.v[i]))\n", info.name)
                           : fmt::format("SC_UNARY({0}, SC_CALL({0}, a.v[i]))\n", info.name);
  }

  void add_neighbours(const KernelLaunch& launch, const Schedule& base,
                      std::vector<Schedule>& found) const override {
    if (launch.in_columns) return add_around(found, base, &Schedule::chunk, launch.tile[1]);
    if (!launch.pipelined) {
      for (const Dim3 block : {Dim3{32, 4}, Dim3{32, 8}, Dim3{64, 4}, Dim3{128}, Dim3{128, 2}, Dim3{256},
                               Dim3{16, 16}, Dim3{32, 16}})
        found.emplace_back(base).block = block;
      return;
    }
    add_around(found, base, &Schedule::chunk, launch.tile[0]);
    for (const std::int64_t warps : {2, 4, 8, 12, 16, 20, 24, 32})
      found.emplace_back(base).block = Dim3{cuda::kWarp, warps};
    for (const int registers : {96, 128, 168, 255}) found.emplace_back(base).max_registers = registers;
  }
};

}  // namespace

const CodeGenerator& cuda_generator() {
  static const CudaGenerator generator;
  return generator;
}

}  // namespace stencilc::backends
