#include "latency.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>

#include "common/measure.hpp"
#include "workloads.hpp"

namespace stencilc::bench {
namespace {

double resident_megabytes() {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return static_cast<double>(pages * sysconf(_SC_PAGESIZE)) / 1e6;
}

}  // namespace

void measure_latency(const Options& options, const Report& report) {
  const std::vector<Workload> all = workloads(options.target.backend);
  const auto program = [&](const std::string& name) {
    return std::ranges::find(all, name, &Workload::name)->program;
  };
  const auto compile_in = [&](const std::string& text, const ContextOptions& context) {
    return compile(text, {.target = options.target, .threads = options.threads, .context = Context(context)});
  };
  const std::string heat = program("sweep heat3d f32");
  // Starting the GPU is not the compiler's doing.
  const Array tiny = Array::zeros(Type::f32, {4, 4, 4}, {.device = Device::of(options.target)});
  const Array other = Array::zeros(Type::f32, tiny.shape(), {.device = tiny.device()});

  const double memory_before = resident_megabytes();
  const auto start = std::chrono::steady_clock::now();
  BoundKernel bound = compile_in(heat, {.disk_cache = false}).bind({{"u", tiny}, {"v", other}});
  report("first compile heat3d, opening the libraries",
         std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count(), "ms");
  report("bound call, 4x4x4", 1e6 * tools::seconds_per_call([&] { bound(); }, options), "us");
  report("memory for the toolchain", resident_megabytes() - memory_before, "MB");
  for (const char* name : {"sweep heat3d f32", "sweep box7 f32", "filter 31x31", "steps d3q19 f32"}) {
    report(fmt::format("cold compile {}", name),
           1e3 * tools::median_seconds([&] { compile_in(program(name), {.disk_cache = false}); }), "ms");
  }

  std::string folder = std::filesystem::temp_directory_path() / "stencilc-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw ArgumentError("cannot make a temporary folder");
  const Array u = Array::zeros(Type::f32, {64, 64, 64}, {.device = tiny.device()});
  const Array v = Array::zeros(Type::f32, u.shape(), {.device = tiny.device()});
  const auto from_disk = [&] {
    compile(heat, {.target = options.target, .lazy = true, .context = Context({.cache_dir = folder})})
        .bind({{"u", u}, {"v", v}})
        .prepare(1);
  };
  report("disk-cache hit, from text to a loaded kernel", 1e3 * tools::median_seconds(from_disk), "ms");
  std::filesystem::remove_all(folder);
}

}  // namespace stencilc::bench
