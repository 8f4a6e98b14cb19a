#include "latency.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>

#include "arguments.hpp"
#include "common/measure.hpp"

namespace stencilc::bench {
namespace {

double resident_megabytes() {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return static_cast<double>(pages * sysconf(_SC_PAGESIZE)) / 1e6;
}

struct Growing {
  std::string name;
  int usual = 0;
  std::function<std::string(int)> make;
};

std::vector<Growing> growing_programs() {
  return {{"terms", 25,
           [](int n) {
             return fmt::format("field u, v: f32[2D]\nv = sum(i in 0..{}: u[i // 16, i % 16] * (i + 0.5))",
                                n);
           }},
          {"components", 9,
           [](int n) {
             return fmt::format(
                 "field f({0}): f32[2D] layout soa\nlet all = sum(q in 0..{0}: f(q))\nfor q in 0..{0} {{ "
                 "f(q) = f(q) / all }}",
                 n);
           }},
          {"stages", 2, [](int n) {
             return fmt::format(
                 "field a, b: f32[2D]\nboundary a, b: edge\nfor i in 0..{} {{\na = b[1,0] + i\nb = a[0,1] - "
                 "i\n}}",
                 n / 2);
           }}};
}

/// Adds copies of the folder's one entry under other keys. They list as it does.
void crowd(const std::filesystem::path& folder, int count) {
  const std::filesystem::path first = std::filesystem::directory_iterator(folder)->path();
  std::string bytes(std::filesystem::file_size(first), 0);
  std::ifstream(first, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  const std::size_t place = bytes.find(first.stem().string());
  for (int number = 1; number < count; ++number) {
    const std::string key = fmt::format("{:032x}", number);
    std::ofstream(folder / (key + ".kernel"), std::ios::binary) << bytes.replace(place, key.size(), key);
  }
}

void measure_disk(const std::string& program, const Options& options, const Report& report) {
  std::string folder = std::filesystem::temp_directory_path() / "stencilc-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw ArgumentError("cannot make a temporary folder");
  const Array u = Array::zeros(Type::f32, {64, 64, 64}, {.device = Device::of(options.target)});
  const Array v = Array::zeros(Type::f32, u.shape(), {.device = u.device()});
  const auto from_disk = [&] {
    compile(program, {.target = options.target, .lazy = true, .context = Context({.cache_dir = folder})})
        .bind({{"u", u}, {"v", v}})
        .prepare(1);
  };
  report("disk-cache hit, from text to a loaded kernel", 1e3 * tools::median_seconds(from_disk), "ms");
  crowd(folder, 10000);
  report("the same among 10,000 entries", 1e3 * tools::median_seconds(from_disk), "ms");
  report("listing 10,000 entries", 1e3 * tools::median_seconds([&] { (void)CacheFolder(folder).list(); }),
         "ms");
  std::filesystem::remove_all(folder);
}

}  // namespace

void measure_latency(const Options& options, const Report& report) {
  const std::vector<Workload> all = workloads(options.target.backend);
  const auto program = [&](const std::string& name) {
    return std::ranges::find(all, name, &Workload::name)->program;
  };
  const auto compile_cold = [&](const std::string& text) {
    const Context context({.disk_cache = false, .quick_start = false});
    return compile(text, {.target = options.target, .threads = options.threads, .context = context});
  };
  const std::string heat = program("sweep heat3d f32");
  // Starting the GPU is not the compiler's doing.
  const Array tiny = Array::zeros(Type::f32, {4, 4, 4}, {.device = Device::of(options.target)});
  const Array other = Array::zeros(Type::f32, tiny.shape(), {.device = tiny.device()});

  const double memory_before = resident_megabytes();
  const auto start = std::chrono::steady_clock::now();
  BoundKernel bound = compile_cold(heat).bind({{"u", tiny}, {"v", other}});
  report("first compile heat3d, opening the libraries",
         std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count(), "ms");
  report("bound call, 4x4x4", 1e6 * tools::seconds_per_call([&] { bound(); }, options), "us");
  report("memory for the toolchain", resident_megabytes() - memory_before, "MB");
  for (const char* name : {"sweep heat3d f32", "sweep box7 f32", "filter 31x31", "steps d3q19 f32"}) {
    report(fmt::format("cold compile {}", name),
           1e3 * tools::median_seconds([&] { compile_cold(program(name)); }), "ms");
  }

  for (const Growing& growing : growing_programs()) {
    const auto seconds = [&](int size) {
      return tools::median_seconds([&] { compile_cold(growing.make(size)); });
    };
    report(fmt::format("cold compile, {} {} over {}", 10 * growing.usual, growing.name, growing.usual),
           seconds(10 * growing.usual) / seconds(growing.usual), "times");
  }
  measure_disk(heat, options, report);
  for (const std::int64_t megabytes : {1, 126}) {
    const Table table(Array::zeros(Type::u8, {megabytes << 20}));
    constexpr int kHits = 1000;
    report(fmt::format("table hit, {} MB", megabytes), 1e6 / kHits * tools::median_seconds([&] {
                                                         for (int hit = 0; hit < kHits; ++hit)
                                                           (void)table.on(tiny.device());
                                                       }),
           "us");
  }
}

void measure_starts(const std::vector<Workload>& chosen, const Options& options, const Report& report) {
  for (const Workload& workload : chosen) {
    const auto [arrays, arguments] = arguments_for(workload, options);
    Options cold = options;
    cold.context = Context({.disk_cache = false});
    const auto start = std::chrono::steady_clock::now();
    const auto report_time = [&](std::string_view what) {
      report(fmt::format("{} {}", what, workload.name),
             std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count(),
             "ms");
    };
    BoundKernel bound = compile(workload.program, cold).bind(arguments);
    bound.prepare(workload.steps, false);
    report_time("cold start");
    bound.run(workload.steps);
    bound.synchronize();
    report_time("first run done");
    bound.prepare(workload.steps);
    report_time("best plan ready");
  }
}

void measure_memory(const Options& options, std::int64_t cycles, const Report& report) {
  const Context context({.disk_cache = false});
  const Array u = Array::zeros(Type::f32, {64}, {.device = Device::of(options.target), .context = context});
  for (std::int64_t cycle = 1; cycle <= cycles; ++cycle) {
    compile(fmt::format("field u: f32[1D]\nu = u + {}", cycle),
            {.target = options.target, .lazy = true, .context = context})({{"u", u}});
    if (cycle % std::max<std::int64_t>(cycles / 5, 1) == 0)
      report(fmt::format("resident after {} kernels", cycle), resident_megabytes(), "MB");
  }
}

}  // namespace stencilc::bench
