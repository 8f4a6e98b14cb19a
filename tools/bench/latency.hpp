#pragma once

#include <functional>
#include <string>

#include "workloads.hpp"

namespace stencilc::bench {

using Report = std::function<void(const std::string& name, double value, const std::string& unit)>;

/// Compile times, cache hits, call overhead and memory. It must run before anything else has compiled.
void measure_latency(const Options& options, const Report& report);
/// The times from a program's text, on an empty cache, until its run can start, until that is done, and until
/// its best plan is there.
void measure_starts(const std::vector<Workload>& chosen, const Options& options, const Report& report);

/// Compiles, runs and drops so many different kernels.
void measure_memory(const Options& options, std::int64_t cycles, const Report& report);

}  // namespace stencilc::bench
