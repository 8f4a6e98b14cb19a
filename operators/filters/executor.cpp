#include "filters/executor.hpp"

#include <fmt/format.h>

#include <cstring>
#include <sstream>

namespace stencilc::filters {
namespace {

/// The least work that is worth another thread, since waking one takes about as long.
constexpr double kCyclesPerThread = 60'000;
constexpr int kJobThreads = 128;

const kernels::Loops& loops_for([[maybe_unused]] Simd most) {
#ifdef STENCILC_WIDE_LOOPS
  const Simd simd = most == Simd::detect ? native::host_simd() : std::min(most, native::host_simd());
  if (simd == Simd::avx512) return kernels::avx512_loops();
  if (simd == Simd::avx2) return kernels::avx2_loops();
#endif
  return kernels::portable_loops();
}

struct JobFamily {
  std::vector<std::string_view> jobs;
  native::CudaSource source;
};

template <class... Jobs, class... Files>
JobFamily family_of(kernels::Family<Jobs...> /*jobs*/, const char* name, Files... files) {
  const auto text = [=] {
    std::string source =
        cuda_text({embedded::kJobs, files...}) + "using namespace stencilc::filters::kernels;\n";
    for (const char* job : {Jobs::kName...}) {
      source += fmt::format(R"(
using {0}Launch = Launch<{0}>;
extern "C" __global__ void sc_{0}(const __grid_constant__ {0}Launch launch) {{
  const i64 item = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (item < launch.items) run(launch.job, {{item, item + 1, item}});
}}
)",
                            job);
    }
    return source;
  };
  return {{Jobs::kName...}, {name, text}};
}

}  // namespace

std::string cuda_text(std::initializer_list<const char*> files) {
  std::stringstream all;
  all << "#define SC_GPU\n" << embedded::kCells;
  for (const char* file : files) all << file;
  std::string text;
  for (std::string line; std::getline(all, line);) {
    if (!line.starts_with("#include") && line != "#pragma once") text += line + "\n";
  }
  return text;
}

Executor::Executor(Device device, const RunOptions& options)
    : device_(device), options_(options), loops_(&loops_for(options.simd)) {}

View Executor::scratch(Type type, const Dims& shape) {
  return held_.emplace_back(Array::scratch(type, shape, device_, options_.stream, options_.context));
}

u64* Executor::zeros(i64 count) {
  u64* const words = scratch<u64>(count);
  run(kernels::Clear{words}, count, 0.5);
  return words;
}

const void* Executor::upload(std::span<const std::byte> bytes) {
  const i64 count = std::ssize(bytes) / i64{sizeof(u64)};
  u64* const words = scratch<u64>(count);
  if (!gpu()) {
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(words));
    return words;
  }
  for (i64 first = 0; first < count; first += kernels::Put::kWords) {
    kernels::Put put{words + first};
    const i64 own = std::min<i64>(kernels::Put::kWords, count - first);
    std::memcpy(put.words, bytes.data() + first * sizeof(u64), own * sizeof(u64));
    run(put, own, 1);
  }
  return words;
}

int Executor::threads_for(double cycles) const {
  if (cycles < 2 * kCyclesPerThread) return 1;
  const int most = options_.threads > 0 ? options_.threads : native::default_threads();
  return static_cast<int>(std::min<double>(most, cycles / kCyclesPerThread));
}

void Executor::share(i64 items, i64 threads, const std::function<void(kernels::Range)>& body) {
  native::run_parts(static_cast<int>(threads),
                    [&](int part) { body({items * part / threads, items * (part + 1) / threads, part}); });
}

void Executor::launch_job(std::string_view name, std::span<const std::byte> argument, i64 items) const {
  const std::array families = {
      family_of(kernels::MemoryJobs(), "filter_tables"),
      family_of(kernels::BitJobs(), "filter_bits", embedded::kBits),
      family_of(kernels::LabelJobs(), "filter_labels", embedded::kBits, embedded::kLabels),
      family_of(kernels::BoxJobs(), "filter_objects", embedded::kBits, embedded::kLabels),
      family_of(kernels::EuclideanJobs(), "filter_distances", embedded::kDistances),
      family_of(kernels::SearchJobs(), "filter_searches", embedded::kDistances)};
  for (const auto& [jobs, source] : families) {
    if (std::ranges::count(jobs, name) > 0)
      launch(source, {fmt::format("sc_{}", name), argument, divide_up(items, kJobThreads), kJobThreads});
  }
}

}  // namespace stencilc::filters
