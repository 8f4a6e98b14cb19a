#pragma once

#include <cstddef>

/// Runs a CUDA kernel's threads on the CPU, one block after another.
namespace shim {

struct Index {
  unsigned x, y, z;
};

/// As device.in declares it.
struct State {
  Index thread, block, block_size, grid_size;
  unsigned char* shared;
  void (*barrier)(bool whole_block);
  unsigned long long (*shuffle)(unsigned long long bits, int distance);
};

struct Kernel {
  /// Takes the address of the kernel's one argument.
  void (*entry)(const void*) = nullptr;
  State** state = nullptr;
  /// Whether its threads wait for each other.
  bool cooperates = false;
};

/// False if the threads of a block deadlock.
bool launch(const Kernel& kernel, Index grid, Index block, std::size_t shared_bytes, const void* argument);

}  // namespace shim
