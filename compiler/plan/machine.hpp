#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "passes/stages.hpp"

namespace stencilc::plan {

/// What the cost model knows of a processor. A core is a CPU's core or a GPU's multiprocessor, and rates are
/// for one of them. They are typical of the kind, so they rank plans well but predict times roughly.
struct Machine {
  /// A cache or the memory.
  struct Level {
    std::string_view name;
    /// One core's share.
    double bytes = 0;
    double bytes_per_cycle = 0;
  };

  double hertz = 0;
  int cores = 1;
  /// The bytes that one instruction works on, and the instructions and the loads from the first cache in a
  /// cycle.
  int vector_bytes = 0;
  double instructions_per_cycle = 0;
  double loads_per_cycle = 0;
  /// CPU: vector registers. GPU: 32-bit registers.
  int registers = 0;
  /// GPU: the hardware runs a thread for each cell, where a CPU needs vectors and masks.
  bool thread_per_cell = false;
  std::int64_t shared_bytes = 0;
  /// From the core outwards. The last is the memory.
  std::array<Level, 4> levels;
  /// What it takes to start a kernel, or for a CPU's threads to meet.
  double launch_cycles = 0;
  passes::Prices prices;

  [[nodiscard]] const Level& memory() const { return levels.back(); }
};

/// The bytes that a GPU's thread with so many registers can spill at next to no cost.
inline int harmless_spill(int registers) { return registers / 4; }

/// What a group is expected to take for one step.
struct Estimate {
  double cycles = 0;
  /// For each cell: the bytes to and from memory, and the instructions, with those that tiles repeat.
  double bytes = 0;
  double instructions = 0;
  /// What takes the longest: "arithmetic", or the name of a level.
  std::string_view limit;
};

}  // namespace stencilc::plan
