#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "filters/simd/loops.hpp"
#include "stencilc/filters.hpp"
#include "stencilc/native.hpp"

/// The text of the files in kernels/.
namespace stencilc::operators::filters::kernels {
extern const char* const kArguments;
extern const char* const kBits;
extern const char* const kCells;
extern const char* const kDistances;
extern const char* const kJobs;
extern const char* const kLabels;
}  // namespace stencilc::operators::filters::kernels

namespace stencilc::filters {

using kernels::i64;
using kernels::u64;
namespace embedded = operators::filters::kernels;

constexpr i64 divide_up(i64 count, i64 size) { return (count + size - 1) / size; }
constexpr i64 round_up(i64 count, i64 size) { return divide_up(count, size) * size; }

/// Files of kernels/, as one source for NVRTC.
std::string cuda_text(std::initializer_list<const char*> files);

/// Does one call's work where its arrays are, and holds its working memory until it goes.
class Executor {
 public:
  Executor(Device device, const RunOptions& options);

  [[nodiscard]] bool gpu() const { return device_ != Device::host(); }
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const RunOptions& options() const { return options_; }
  [[nodiscard]] const kernels::Loops& loops() const { return *loops_; }

  /// Dense, with the axes in C order.
  View scratch(Type type, const Dims& shape);
  template <class T>
  T* scratch(i64 count) {
    return static_cast<T*>(scratch(Type::u8, {std::max<i64>(count, 1), i64{sizeof(T)}}).data());
  }
  u64* zeros(i64 count);
  /// A copy that jobs can read.
  template <class T>
  const T* table(const std::vector<T>& values) {
    static_assert(sizeof(T) % sizeof(u64) == 0);
    return static_cast<const T*>(upload(std::as_bytes(std::span(values))));
  }
  /// It waits for a GPU.
  template <class T>
  T fetch(const T* place) const {
    T value = gpu() ? T() : *place;
    if (gpu()) copy(View(&value, {1}), View(place, {1}, {}, device_));
    return value;
  }
  void copy(const View& to, const View& from) const {
    stencilc::copy(to, from, options_.stream, options_.context);
  }

  /// How many threads of a CPU are worth waking for so many cycles.
  [[nodiscard]] int threads_for(double cycles) const;
  /// How many values `Range::worker` takes for a job whose items take so many cycles each.
  [[nodiscard]] i64 workers(i64 items, double cycles) const {
    return gpu() ? items : std::min<i64>(items, threads_for(cycles * static_cast<double>(items)));
  }
  /// Gives each of some threads a share of the items.
  static void share(i64 items, i64 threads, const std::function<void(kernels::Range)>& body);

  template <class Job>
  void run(const Job& job, i64 items, double cycles) const {
    if (items == 0) return;
    if (gpu()) {
      const kernels::Launch<Job> argument{job, items};
      return launch_job(Job::kName, std::as_bytes(std::span(&argument, 1)), items);
    }
    const auto loop = static_cast<const kernels::JobLoop<Job>&>(*loops_).run;
    share(items, workers(items, cycles), [&](kernels::Range range) { loop(job, range); });
  }
  void launch(const native::CudaSource& source, const native::CudaLaunch& call) const {
    native::launch(source, call, device_, options_.stream, options_.context);
  }

 private:
  const void* upload(std::span<const std::byte> bytes);
  void launch_job(std::string_view name, std::span<const std::byte> argument, i64 items) const;

  Device device_;
  const RunOptions& options_;
  const kernels::Loops* loops_;
  std::vector<Array> held_;
};

}  // namespace stencilc::filters
