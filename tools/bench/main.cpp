// Measures the workloads of docs/reference/performance/ through the public API.
#include "common/main.hpp"

#include <fmt/format.h>

#include <regex>

#include "arguments.hpp"
#include "common/measure.hpp"
#include "latency.hpp"
#include "workloads.hpp"

namespace {

using namespace stencilc;

/// The workloads whose starts `--latency` measures.
constexpr const char* kStarts = R"(^(sweep heat3d f32|sweep box7 f32|filter 31x31|solver \w+)$)";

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
  const auto [arrays, arguments] = bench::arguments_for(workload, options);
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
  if (settings.latency && settings.filter.empty()) bench::measure_latency(options, report);
  if (settings.cycles > 0) bench::measure_memory(options, settings.cycles, report);
  if (settings.cycles > 0 && !settings.latency) return 0;
  std::vector<bench::Workload> chosen = bench::workloads(options.target.backend);
  const std::regex pattern(settings.latency && settings.filter.empty() ? kStarts : settings.filter);
  std::erase_if(chosen, [&](const bench::Workload& each) { return !std::regex_search(each.name, pattern); });
  if (chosen.empty()) throw tools::UsageError(fmt::format("no workload matches '{}'", settings.filter));
  if (settings.latency) {
    bench::measure_starts(chosen, options, report);
    return 0;
  }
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
  app.add_flag("--latency", settings.latency,
               "Measure compile times, cache hits and starts instead; with --filter, only starts");
  app.add_option("--cycles", settings.cycles,
                 "Measure memory over this many compile-and-drop cycles instead");
  app.add_flag("--explain", settings.explain, "Show each plan");
  app.add_flag("--compile-only", settings.compile_only,
               "Show the plans for the declared layouts, and measure nothing");
  app.add_flag("--list", settings.list, "Show the programs, and measure nothing");
  return tools::run_tool(app, argc, argv, [&] { return run(settings); });
}
