#pragma once

#include <functional>
#include <future>

#include "stencilc/context.hpp"

namespace stencilc::system {

/// Runs `work` on a thread of its own, or here if none can start. `work` must not throw, and must own all
/// that it uses. The calling thread does not end before it does: code that is running cannot outlive `exit`.
void in_background(std::function<void()> work);

/// Waits for a future. Throws Interrupted when `interrupted`, if there is one, says so.
template <class Future>
void wait_for(const Future& future, const std::function<bool()>& interrupted) {
  while (interrupted && future.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout) {
    if (interrupted()) throw Interrupted();
  }
  future.wait();
}

}  // namespace stencilc::system
