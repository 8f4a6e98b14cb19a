// What threads may share. These also run under ThreadSanitizer.
#include <atomic>
#include <latch>
#include <thread>

#include "stencilc/cache.hpp"
#include "stencilc/stencil.hpp"
#include "support/quick_plans.hpp"
#include "support/targets.hpp"

namespace {

/// How many of the threads, which all start at once, say true.
template <class Body>
int together(int count, Body body) {
  std::latch start(count);
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int number = 0; number < count; ++number) {
    threads.emplace_back([&, number] {
      start.arrive_and_wait();
      if (body(number)) ++right;
    });
  }
  threads.clear();
  return right;
}

bool multiplies(const sc::Kernel& kernel, int factor) {
  const sc::Array u = counting({3});
  kernel({{"u", u}});
  return u.at<double>({2}) == 2 * factor;
}

std::string times(int factor) { return "field u: f64[1D]\nu = u * " + std::to_string(factor); }

}  // namespace

TEST_CASE("many threads make the first call, and each key is compiled once") {
  const TemporaryFolder folder;
  const sc::Context context({.cache_dir = folder.path});
  const sc::Kernel shared = sc::compile(times(9), {.lazy = true, .context = context});
  CHECK(together(24, [&](int number) {
          const int factor = 2 + number % 3;
          return multiplies(sc::compile(times(factor), {.lazy = true, .context = context}), factor) &&
                 multiplies(shared, 9);
        }) == 24);
  CHECK(context.counters().compiles == 4);
}

TEST_CASE("contexts share a folder while it is cleared") {
  const TemporaryFolder folder;
  CHECK(together(6, [&](int number) {
          bool right = true;
          for (int factor = 2; factor < 5; ++factor) {
            if (number == 0) sc::CacheFolder(folder.path).clear();
            const sc::Context context({.cache_dir = folder.path, .cache_bytes = 80 << 10});
            right =
                right && multiplies(sc::compile(times(factor), {.lazy = true, .context = context}), factor);
          }
          return right;
        }) == 6);
}

TEST_CASE("96 workers cause one derivation, one hash and one upload", "[gpu]") {
  const Machine machine = cuda_machine();
  const sc::Kernel kernel = sc::compile("field t, v: f64[1D]\nv = t + 1", machine.options());
  std::latch all_hold(96);
  CHECK(together(96, [&](int) {
          const sc::Table table =
              sc::Table::derive("ramp", {}, {}, [] { return counting({64}); }, machine.context);
          const sc::Array v = machine.upload(counting({64}));
          kernel({{"t", table}, {"v", v}});
          all_hold.arrive_and_wait();
          return v.to_host().at<double>({63}) == 64;
        }) == 96);
  const sc::TableCounters counters = machine.context.table_counters();
  CHECK(std::vector{counters.derivations, counters.hashes, counters.uploads, counters.device_bytes} ==
        std::vector<std::int64_t>{1, 1, 1, 0});
  CHECK(counters.hits >= 95);
}

TEST_CASE("threads run on a quick plan while the best one compiles, and all change over", "[gpu]") {
  const Machine machine = cuda_machine();
  const sc::Kernel kernel = sc::compile("field v: f64[1D]\nv = v + 2", machine.options());
  start_quickly(kernel);
  CHECK(together(4, [&](int) {
          const sc::Array v = machine.upload(counting({8}));
          sc::BoundKernel bound = kernel.bind({{"v", v}});
          bound.prepare(1, false);
          int calls = 0;
          for (; is_on_quick_plan(bound, 1); ++calls) bound();
          return v.to_host().at<double>({7}) == 7 + 2 * calls;
        }) == 4);
}

TEST_CASE("threads share a Stencil while its weights change") {
  sc::Stencil stencil(sc::Weights::from({2}, {1, 1}), {.runtime_weights = true});
  CHECK(together(8, [&](int number) {
          stencil.set_weights(sc::Weights::from({2}, {number, 2 - number}));
          const std::array ones{1.0, 1.0};
          return stencil(sc::View(ones.data(), {2})).at<double>({1}) == 2;
        }) == 8);
}
