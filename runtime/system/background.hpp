#pragma once

#include <pthread.h>

#include <functional>
#include <future>
#include <vector>

#include "stencilc/context.hpp"
#include "system/background_tasks.hpp"

namespace stencilc::system {

/// Threads with room for a compiler's stack. They are joined when this ends.
class Threads {
 public:
  Threads() = default;
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads();

  /// False if no thread can start.
  bool start(const std::function<void()>& work);

 private:
  struct Thread {
    pthread_t handle;
    /// A forked child has none of its parent's.
    int forks;
  };

  std::vector<Thread> threads_;
};

/// Runs `work` on a thread of its own, or here if none can start. `work` must not throw, and must own all
/// that it uses. The calling thread does not end before it does: code that is running cannot outlive `exit`.
void in_background(const std::function<void()>& work);

/// Waits for a future. Throws Interrupted when `interrupted`, if there is one, says so. In a background task,
/// only its cancellation does that.
template <class Future>
void wait_for(const Future& future, const std::function<bool()>& interrupted) {
  const BackgroundTask* const task = BackgroundTask::current();
  while ((task != nullptr || interrupted) &&
         future.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout) {
    if (task != nullptr ? task->cancelled.load() : interrupted()) throw Interrupted();
  }
  future.wait();
}

}  // namespace stencilc::system
