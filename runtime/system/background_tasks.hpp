#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "system/fork.hpp"

namespace stencilc::system {

/// Work that nobody waits for. It may outlive its caller, so it never calls the host.
struct BackgroundTask {
  /// The one that this thread is doing, or null.
  static BackgroundTask* current();

  std::atomic<bool> done = false;
  /// The end of the process waits for it. Any other task is then cancelled, and should end soon.
  std::atomic<bool> outlasts_exit = false;
  std::atomic<bool> cancelled = false;
  /// What it had to tell the host. Read it only when it is done.
  std::vector<std::string> warnings;
  /// A forked child never finishes its parent's.
  const int forks = system::forks();
};

/// Tasks start in their order, on at most `threads` threads, or here if none can start. `work` must not
/// throw, and must own all that it uses.
std::shared_ptr<BackgroundTask> start_background_task(std::function<void()> work, int threads);

/// Stands in for `__cxa_atexit` in a library that tasks use, whose statics must outlive them.
int destroy_after_tasks(void (*destroy)(void*), void* object, void* library);

}  // namespace stencilc::system
