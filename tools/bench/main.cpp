// Measures the workloads of docs/performance.md through the public API.
#include "common/main.hpp"

#include <fmt/format.h>

#include <regex>

#include "common/measure.hpp"
#include "latency.hpp"
#include "solvers.hpp"
#include "workloads.hpp"

namespace {

using namespace stencilc;

struct Settings {
  std::string target = "cpu";
  int threads = 0;
  std::string filter;
  std::vector<std::string> schedules;
  double tune_seconds = 0;
  bool latency = false;
  std::int64_t cycles = 0;
  bool explain = false;
  bool list = false;
  bool compile_only = false;
};

void measure(const bench::Workload& workload, const Settings& settings, Options options, double bandwidth) {
  const Program program = Program::parse(workload.program);
  const Device device = Device::of(options.target);
  std::vector<Array> arrays;
  Arguments arguments;
  for (const Field& field : program.fields()) {
    const FieldOptions& form = field.options();
    arrays.push_back(Array::empty(form.type, workload.shape.concat(form.components),
                                  {device, workload.layout, form.components.size()}));
    fill_random(arrays.back(), arrays.size());
    arguments.emplace_back(field.name(), arrays.back());
  }
  if (workload.is_solver) bench::start_solver(program, arrays, options);
  for (const Param& param : program.params()) {
    if (param.options().value) continue;
    fill_random(arrays.emplace_back(Array::empty(Type::f64, param.options().shape)), 0);
    arguments.emplace_back(param.name(), arrays.back());
  }
  std::vector<std::string> schedules =
      settings.schedules.empty() ? std::vector{workload.schedule} : settings.schedules;
  if (settings.tune_seconds > 0) {
    schedules = {"", to_string(tune(compile(program, options), arguments,
                                    {workload.steps, settings.tune_seconds, false})
                                   .best.schedule)};
  }
  for (const std::string& schedule : schedules) {
    try {
      options.schedule = Schedule::parse(schedule == "default" ? "" : schedule);
      BoundKernel bound = compile(program, options).bind(arguments);
      const double rate = tools::rate_of(bound, workload.steps, options);
      fmt::print("{:<36}\t{:8.4g}\t{:5.0f}%\t{}\n", workload.name, rate / 1e9,
                 100 * rate * bound.cost().bytes_per_cell / bandwidth, schedule);
      if (settings.explain) fmt::print("{}", bound.explain(workload.steps));
    } catch (const ScheduleError& error) {
      fmt::print("{:<36}\t{:>8}\t{:>6}\t{}: {}\n", workload.name, "-", "-", schedule, error.what());
    }
    std::fflush(stdout);
  }
}

int run(const Settings& settings) {
  const Options options{
      .target = Target::parse(settings.target), .threads = settings.threads, .lazy = true, .tuned = false};
  const auto report = [](const std::string& name, double value, const std::string& unit) {
    fmt::print("{:<48}\t{:8.4g}\t{}\n", name, value, unit);
    std::fflush(stdout);
  };
  if (settings.latency) bench::measure_latency(options, report);
  if (settings.cycles > 0) bench::measure_memory(options, settings.cycles, report);
  if (settings.latency || settings.cycles > 0) return 0;
  std::vector<bench::Workload> chosen = bench::workloads(options.target.backend);
  std::erase_if(chosen, [pattern = std::regex(settings.filter)](const bench::Workload& each) {
    return !std::regex_search(each.name, pattern);
  });
  if (chosen.empty()) throw tools::UsageError(fmt::format("no workload matches '{}'", settings.filter));
  if (settings.list) {
    for (const bench::Workload& each : chosen)
      fmt::print("# {}, shape {}, {} steps\n{}\n", each.name, to_string(each.shape), each.steps,
                 each.program);
    return 0;
  }
  if (settings.compile_only) {
    for (const bench::Workload& workload : chosen) {
      Options own = options;
      own.schedule = Schedule::parse(settings.schedules.empty() || settings.schedules[0] == "default"
                                         ? workload.schedule
                                         : settings.schedules[0]);
      fmt::print("# {}\n{}", workload.name,
                 compile(workload.program, own).explain(workload.shape, workload.steps));
    }
    return 0;
  }
  const double bandwidth =
      tools::copy_bandwidth(options.target.backend == Backend::cuda ? 1 << 30 : 1 << 28, options);
  fmt::print("# {}: a copy moves {:.4g} GB/s. Billions of cells a second, and the share of that limit.\n",
             options.context.device_name(options.target), bandwidth / 1e9);
  for (const bench::Workload& workload : chosen) measure(workload, settings, options, bandwidth);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Measures stencilc's standard workloads.", "stencilc-bench");
  Settings settings;
  app.add_option("--target", settings.target, "cpu or cuda");
  app.add_option("--threads", settings.threads, "CPU threads (all cores)");
  app.add_option("--filter", settings.filter, "Only the workloads whose names match this regular expression");
  app.add_option("--schedule", settings.schedules, "Measure each of these schedules in place of the default");
  app.add_option("--tune", settings.tune_seconds, "Also measure what the tuner finds in this many seconds");
  app.add_flag("--latency", settings.latency, "Measure compile times, cache hits and memory instead");
  app.add_option("--cycles", settings.cycles,
                 "Measure memory over this many compile-and-drop cycles instead");
  app.add_flag("--explain", settings.explain, "Show each plan");
  app.add_flag("--compile-only", settings.compile_only,
               "Show the plans for the declared layouts, and measure nothing");
  app.add_flag("--list", settings.list, "Show the programs, and measure nothing");
  return tools::run_tool(app, argc, argv, [&] { return run(settings); });
}
