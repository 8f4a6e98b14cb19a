#pragma once

#include "filters/executor.hpp"
#include "stencilc/selection.hpp"

namespace stencilc::filters {

/// A network for several neighbouring cells, with the offset of each input.
struct WindowNetwork {
  SelectionNetwork network;
  std::vector<i64> offsets;
};

/// The window has these rising offsets, and lies on `count` cells that are `step` apart. Offsets with the
/// same quotient by `step` are a row.
WindowNetwork window_network(const std::vector<i64>& window, i64 count, i64 step, i64 rank);

/// For the CPU's loop, which stores result j at the offset j * step.
struct NetworkProgram {
  std::vector<kernels::Instruction> instructions;
  int slots = 0;
};

NetworkProgram program_of(const WindowNetwork& source, i64 step);

}  // namespace stencilc::filters
