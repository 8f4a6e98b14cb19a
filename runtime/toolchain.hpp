#pragma once

#include <map>
#include <string>
#include <vector>

#include "stencilc/target.hpp"

namespace stencilc::runtime {

/// What to compile. The source, the flags, the target's instruction set and the toolchain make the key.
struct CompileJob {
  std::string source;
  /// Beyond those that the toolchain always passes.
  std::vector<std::string> flags;
  /// Resolved.
  Target target;
  /// For the cache tool only.
  std::string name;
  std::string program;
};

/// What the GPU assembler reports for an entry point.
struct Resources {
  int registers = 0;
  /// Spills and other local memory, for each thread.
  int local_bytes = 0;
};

/// An object file or a cubin.
struct Binary {
  std::string key;
  std::string bytes;
  std::map<std::string, Resources> resources;
  double compile_seconds = 0;
};

}  // namespace stencilc::runtime
