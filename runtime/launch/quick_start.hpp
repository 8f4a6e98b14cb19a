// On a cold cache, a run starts on a plan that compiles quickly. The best plan compiles as a background task,
// and takes over between two steps. No plan changes a bit, so only the time tells them apart.
#pragma once

#include "launch/runner.hpp"
#include "system/background_tasks.hpp"

namespace stencilc::runtime {

/// What all runs on one quick plan share.
struct Interim {
  /// The memory that its spares and temps take beyond the best plan's.
  std::int64_t extra_bytes = 0;
  std::atomic<int> calls = 0;
  /// Whether the best plan could not be compiled.
  std::atomic<bool> failed = false;

  /// It guards the rest.
  system::Mutex mutex;
  /// It compiles the best plan.
  std::shared_ptr<system::BackgroundTask> task;
};

/// The most threads that compile best plans at once.
int compiling_threads();

/// A Runner, unless the caller waits only for a quick plan and gets one.
std::unique_ptr<Stepper> start_stepper(const std::shared_ptr<Compiled>& program, const Binding& binding,
                                       std::int64_t steps, const LaunchOptions& launch, OwnedArrays& owned,
                                       Wait wait);

}  // namespace stencilc::runtime
