#pragma once

#include <cstdint>
#include <functional>

#include "stencilc/stencilc.hpp"

namespace stencilc::tools {

/// The median time of `work`, after one run that does not count. `work` must wait for the device.
double median_seconds(const std::function<void()>& work, double budget_seconds = 0.5);

/// The time of one call of `queue`, with enough calls between waits that waiting does not show.
double seconds_per_call(const std::function<void()>& queue, const Options& options);

/// Cells times steps in a second.
double rate_of(BoundKernel& kernel, std::int64_t steps, const Options& options);

/// Bytes read and written in a second by the fastest plain copy of an array of this size.
double copy_bandwidth(std::int64_t bytes, const Options& options);

}  // namespace stencilc::tools
