#pragma once

#include <map>
#include <string>
#include <vector>

#include "stencilc/target.hpp"

namespace stencilc::runtime {

/// What to compile.
struct CompileJob {
  std::string source;
  /// Beyond those that the toolchain always passes.
  std::vector<std::string> flags;
  /// Resolved.
  Target target;
  /// For people who look into the cache.
  std::string name;
  std::string program;
};

/// All that decides a binary, beside its source.
struct Recipe {
  std::string toolchain;
  /// "cpu:znver4" or "cuda:sm_90". The processor's features are among the flags.
  std::string target;
  std::vector<std::string> flags;
  int abi = 0;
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
  bool from_disk = false;
};

/// A compiler in this process. Thread-safe. Failures are ToolchainErrors.
class Toolchain {
 public:
  virtual ~Toolchain() = default;
  [[nodiscard]] virtual Recipe recipe(const CompileJob& job) const = 0;
  [[nodiscard]] virtual Binary compile(const std::string& source, const Recipe& recipe) const = 0;
};

}  // namespace stencilc::runtime
