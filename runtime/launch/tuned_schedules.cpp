#include "launch/tuned_schedules.hpp"
#include "analysis/products.hpp"

#include <fmt/format.h>

#include <cmath>

namespace stencilc::tuning {
namespace {

/// A schedule that suited another planner may be slower than this one's default, so the key tells them apart.
constexpr int kPlanner = 2;

}  // namespace

Record blank_record(const runtime::Compiled& compiled, const runtime::Executable& executable) {
  const Options& options = compiled.options;
  const plan::Problem& problem = executable.problem;
  std::string device =
      fmt::format("{}, {}", options.context.device_name(options.target), to_string(options.target));
  if (options.target.backend == Backend::cpu) device += fmt::format(", {} threads", problem.threads);

  // Each extent to the nearest power of two, in the order of the loops.
  const passes::Stage& stage = executable.staged->stages.back();
  const int field = stage.stores.empty() ? executable.staged->regions.footprints[stage.assignment].field
                                         : stage.stores.front().field;
  const plan::ArrayForm& form = problem.arrays[field];
  const Dims order = plan::loop_order(
      {*executable.staged, problem, executable.schedule, options.target, options.math}, stage.rank);
  std::vector<std::int64_t> sizes;
  for (const std::int64_t extent : plan::in_order(form.shape, order)) {
    sizes.push_back(
        std::int64_t{1} << std::lround(std::log2(static_cast<double>(std::max<std::int64_t>(extent, 1)))));
  }
  const int element = size_of(executable.staged->program.fields[field].decl->options.type);
  const bool odd = options.target.backend == Backend::cuda &&
                   plan::pack_of(form, element, static_cast<int>(order.back())) * element < 16;
  return {compiled.program.name(),
          fmt::format("# math {}\n{}", name_of(options.math), compiled.program.text()), device,
          fmt::format("{}, axes {}{}, {}, planner {}", fmt::join(sizes, "x"), fmt::join(order, " "),
                      odd ? ", odd rows" : "", problem.many_steps ? "many steps" : "one step", kPlanner)};
}

bool is_tunable(const runtime::Executable& executable) {
  return std::ranges::none_of(executable.staged->program.assignments, [](const ir::Assignment& line) {
    return analysis::is_product(line) && is_float(line.field->options.type);
  });
}

std::optional<Schedule> find_record(const runtime::Compiled& compiled,
                                    const runtime::Executable& executable) {
  const Options& options = compiled.options;
  if (!options.tuned || options.schedule != Schedule() || executable.staged->stages.empty())
    return std::nullopt;
  if (!is_tunable(executable)) return std::nullopt;
  if (options.target.backend == Backend::cuda && options.target.device >= options.context.cuda_devices())
    return std::nullopt;
  const std::string key = blank_record(compiled, executable).key();
  const std::string file = key + std::string(cache::kTuningSuffix);
  for (const std::unique_ptr<cache::Folder>& folder : options.context.state().cache().folders()) {
    const std::optional<std::string> bytes = folder->read(file);
    if (!bytes) continue;
    std::string fault;
    try {
      if (const std::optional<Record> record = decode(*bytes, key, fault))
        return Schedule::parse(record->schedule);
    } catch (const ScheduleError& error) {
      fault = error.what();
    }
    options.context.warn(
        fmt::format("the tuning record {}/{} is ignored, because {}; tune again to replace it",
                    folder->path(), file, fault));
  }
  return std::nullopt;
}

std::string store_record(const Context& context, const Record& record) {
  const auto& folders = context.state().cache().folders();
  const std::string file = record.key() + std::string(cache::kTuningSuffix);
  return !folders.empty() && folders.front()->write(file, encode(record))
             ? folders.front()->path() + "/" + file
             : "";
}

}  // namespace stencilc::tuning
