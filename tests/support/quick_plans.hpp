#pragma once

#include <future>

#include "stencilc/stencilc.hpp"

/// Waits until all background tasks are done, and keeps later ones from starting for as long as it lives.
class HeldBackgroundTasks {
 public:
  HeldBackgroundTasks();
  HeldBackgroundTasks(const HeldBackgroundTasks&) = delete;
  HeldBackgroundTasks& operator=(const HeldBackgroundTasks&) = delete;
  ~HeldBackgroundTasks() { release_.set_value(); }

 private:
  std::promise<void> release_;
};

/// Makes a kernel start on its quick plan, whatever that gains.
void start_quickly(const stencilc::Kernel& kernel);
/// Whether the last run of this length has ended on a quick plan.
bool is_on_quick_plan(const stencilc::BoundKernel& bound, std::int64_t steps);
