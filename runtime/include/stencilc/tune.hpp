#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "stencilc/kernel.hpp"

namespace stencilc {

/// One schedule that the tuner has tried.
struct Trial {
  Schedule schedule;
  /// Cells times steps in a second; 0 if it did not run.
  double rate = 0;
  /// Why it did not run, or was rejected.
  std::string problem;
};

/// What `tune` optimises for, and for how long.
struct TuneOptions {
  /// The length of the runs to tune for. Sweeps and runs of many steps have a record each.
  std::int64_t steps = 1;
  /// No trial starts after this many seconds.
  double seconds = 30;
  /// Whether the best schedule goes into the cache folder, where later runs find it.
  bool store = true;
  /// Gets each trial and the share of the time that is spent. Returning false ends the search.
  std::function<bool(const Trial& trial, double spent)> progress;
};

/// What `tune` has found.
struct TuneResult {
  /// The trial whose schedule was chosen.
  Trial best;
  /// All trials in order. The first is the default schedule's.
  std::vector<Trial> trials;
  /// The record's file; empty if none was stored.
  std::string record;
};

/// Searches for the fastest schedule on scratch arrays that are laid out like those in `arguments`,
/// which are not changed. Each candidate must give the default schedule's bits. Later runs of the
/// program on this device and on arrays of about this size use the result.
TuneResult tune(const Kernel& kernel, const Arguments& arguments, const TuneOptions& options = {});

}  // namespace stencilc
