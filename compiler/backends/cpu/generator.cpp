// The back end for CPUs of any instruction set.
#include <fmt/format.h>

#include "analysis/cost.hpp"
#include "analysis/products.hpp"
#include "backends/cpu/cpu.hpp"

namespace stencilc::backends {
namespace {

/// Zen 5's. It can load two cache lines in a cycle, but most of a stencil's loads straddle two.
constexpr cpu::Rates kWideCore = {2.4, 1.0};

/// Whether a program declares temps, and is short enough to run as it is written.
bool has_own_placement(const ir::Program& program) {
  constexpr std::int64_t kMostInstructions = 4000;
  std::vector<ir::NodeRef> values;
  bool temps = false;
  for (const ir::Assignment& line : program.assignments) {
    if (line.block) continue;
    values.push_back(line.value);
    temps = temps || (line.field->options.temp && !ir::is_hidden(*line.field) && !line.field->fold);
  }
  return temps && analysis::work_of(values).instructions <= kMostInstructions;
}

class CpuGenerator final : public CodeGenerator {
 public:
  [[nodiscard]] std::string file(std::string_view name) const override { return fmt::format("cpu/{}", name); }

  [[nodiscard]] std::string instructions(const Target& target, std::string_view name,
                                         const codegen::Substitutions& values) const override {
    return cpu::render_for(target.simd, name, values);
  }

  [[nodiscard]] plan::Machine machine(const Target& target, int threads) const override {
    const cpu::InstructionSet& set = cpu::instruction_set(target.simd);
    const cpu::Core* const core = cpu::find_core(target.simd, target.cpu_name);
    const cpu::Rates rates = core != nullptr ? core->rates : target.wide_core ? kWideCore : set.rates;
    const int busy = threads * target.processes;
    // The last cache is shared with the cores that we do not use, which may be busy too.
    const double sharers = std::max(busy, 4);
    // Bytes a cycle for one core.
    const double second_rate = target.wide_core ? 64 : 32;
    const double last_rate = target.slow_l3 ? 6.5 : 24;
    return {.hertz = 3e9,
            .cores = threads,
            .vector_bytes = set.vector_bytes,
            .instructions_per_cycle = rates.instructions,
            .loads_per_cycle = rates.loads,
            .registers = set.registers,
            .levels = {{{"the first cache", static_cast<double>(target.l1_bytes), 0},
                        {"the second cache", static_cast<double>(target.l2_bytes), second_rate},
                        {"the last cache", static_cast<double>(target.l3_bytes) / sharers, last_rate},
                        {"memory", 0, busy > 8 ? 3.0 : 4.5}}},
            .launch_cycles = 600,
            .prices = {.keep = 4, .store = 60}};
  }

  void check(const Schedule& schedule) const override {
    if (schedule.indexing != Indexing::automatic || schedule.block || !schedule.range_check ||
        schedule.max_registers != 0)
      throw ScheduleError(
          "indexing, block, range_check and max_registers are for the cuda target, not for cpu");
  }

  [[nodiscard]] std::vector<std::optional<passes::Prices>> placements(const ir::Program& program,
                                                                      const Target& target) const override {
    const passes::Prices prices = machine(target, 1).prices;
    if (analysis::has_products(program)) return {prices};
    std::vector<std::optional<passes::Prices>> all{prices, passes::Prices{prices.store, prices.store}};
    // Prices count instructions, while an author's temps may be the ones that take the fewest bytes.
    if (has_own_placement(program)) all.emplace_back();
    return all;
  }

  [[nodiscard]] plan::Plan plan(const plan::Request& request) const override {
    return cpu::choose_plan(request, machine(request.target, request.problem.threads));
  }

  [[nodiscard]] codegen::Kernel print(const plan::Request& request, const plan::Buffers& buffers,
                                      const plan::Group& group, int number) const override {
    if (const auto* wavefront = std::get_if<plan::Wavefront>(&group.traversal))
      return cpu::print_wavefront(request, buffers, *wavefront, number);
    if (const auto* columns = std::get_if<plan::Columns>(&group.traversal))
      return codegen::columns_kernel(*this, request, buffers, *columns, number);
    const passes::Stage& stage = request.staged.stages[group.first];
    const auto* each = std::get_if<plan::Each>(&group.traversal);
    if (each == nullptr) return codegen::finish_kernel(*this, request, stage, number);
    codegen::Kernel kernel = codegen::each_kernel(*this, request, buffers, stage, *each, number);
    // A block that runs one cell at a time may have loops of its own that vectors serve.
    if (each->lanes == 1) kernel.flag = "-vectorize-loops";
    return kernel;
  }

  [[nodiscard]] std::string function(const Target& target, ir::Op op, Type type) const override {
    const ir::OpInfo& info = ir::info(op);
    const cpu::InstructionSet& set = cpu::instruction_set(target.simd);
    codegen::Substitutions values = cpu::architecture_of(target.simd).routine(set, info, type);
    values.insert({{"name", std::string(info.name)},
                   {"type", std::string(name_of(type))},
                   {"c_type", std::string(type == Type::f32 ? "float" : "double")},
                   {"suffix", std::string(type == Type::f32 ? "f" : "")},
                   {"bytes", std::to_string(set.vector_bytes)},
                   {"binary", info.arity == 2}});
    values.emplace("instructions", instructions(target, "function.in", values));
    return codegen::render(file("function.in"), values);
  }

  void add_neighbours(const KernelLaunch& launch, const Schedule& base,
                      std::vector<Schedule>& found) const override {
    if (launch.in_columns) add_around(found, base, &Schedule::chunk, launch.tile[1]);
    if (launch.in_columns) return add_around(found, base, &Schedule::tile_x, launch.tile[2]);
    if (launch.order.size() > 2) add_around(found, base, &Schedule::tile_y, launch.tile[1]);
    add_around(found, base, &Schedule::tile_x, launch.tile[2]);
    if (launch.skewed && launch.order.size() > 1) add_around(found, base, &Schedule::front, launch.tile[0]);
    if (!launch.skewed) found.emplace_back(base).streaming = !launch.streaming;
  }
};

}  // namespace

const CodeGenerator& cpu_generator() {
  static const CpuGenerator generator;
  return generator;
}

}  // namespace stencilc::backends
