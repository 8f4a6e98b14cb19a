#include "support/quick_plans.hpp"

#include <latch>

#include "kernel_state.hpp"
#include "launch/quick_start.hpp"

HeldBackgroundTasks::HeldBackgroundTasks() {
  const int threads = stencilc::runtime::compiling_threads();
  const auto busy = std::make_shared<std::latch>(threads);
  const std::shared_future<void> released = release_.get_future();
  for (int thread = 0; thread < threads; ++thread) {
    stencilc::system::start_background_task(
        [busy, released] {
          busy->count_down();
          released.wait();
        },
        threads);
  }
  busy->wait();
}

void start_quickly(const stencilc::Kernel& kernel) {
  stencilc::runtime::Compiled& compiled = *kernel.state().compiled;
  compiled.always_quick = true;
  if (compiled.earlier_steps) compiled.earlier_steps->always_quick = true;
}

bool is_on_quick_plan(const stencilc::BoundKernel& bound, std::int64_t steps) {
  return bound.state().runner(steps, stencilc::runtime::Wait::quick_plan)->code()->interim != nullptr;
}
