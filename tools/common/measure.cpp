#include "common/measure.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

namespace stencilc::tools {
namespace {

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

double median_seconds(const std::function<void()>& work, double budget_seconds) {
  work();
  std::vector<double> times;
  for (double spent = 0; times.size() < 3 || (spent < budget_seconds && times.size() < 101);
       spent += times.back()) {
    times.push_back(seconds_of(work));
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

double seconds_per_call(const std::function<void()>& queue, const Options& options) {
  std::int64_t calls = 1;
  const auto batch = [&] {
    for (std::int64_t i = 0; i < calls; ++i) queue();
    synchronize(Device::of(options.target), {}, options.context);
  };
  batch();
  calls = std::clamp<std::int64_t>(static_cast<std::int64_t>(0.01 / seconds_of(batch)), 1, 10000);
  return median_seconds(batch, options.target.backend == Backend::cuda ? 0.1 : 0.5) /
         static_cast<double>(calls);
}

double rate_of(BoundKernel& kernel, std::int64_t steps, const Options& options) {
  kernel.prepare(steps);
  // A series has rows for only one run, so each starts from step 0.
  return static_cast<double>(kernel.cost().cells) * static_cast<double>(steps) /
         seconds_per_call([&] { kernel.run(steps, {.first_step = 0}); }, options);
}

double copy_bandwidth(std::int64_t bytes, const Options& options) {
  const ArrayOptions place{.device = Device::of(options.target), .context = options.context};
  const Array from = Array::empty(Type::f32, {std::max<std::int64_t>(bytes / 4, 1)}, place);
  const Array to = Array::zeros(Type::f32, from.shape(), place);
  fill_random(from, 1, options.context);
  Options plain{.target = options.target.backend == Backend::cuda ? options.target : Target::cpu(),
                .threads = options.threads,
                .context = options.context};
  BoundKernel kernel = compile("field a, b: f32[1D]\nb = a", plain).bind({{"a", from}, {"b", to}});
  double seconds = seconds_per_call([&] { kernel(); }, plain);
  // The system's own copy uses every core, so it counts only when the kernel may too.
  if (options.threads == 0)
    seconds = std::min(seconds, seconds_per_call([&] { copy(to, from, {}, options.context); }, plain));
  return 8 * static_cast<double>(from.size()) / seconds;
}

}  // namespace stencilc::tools
