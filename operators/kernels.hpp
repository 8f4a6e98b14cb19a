#pragma once

#include <map>
#include <string>

#include "stencilc/kernel.hpp"

namespace stencilc::operators {

/// An operator's programs, each parsed once. Thread-safe.
class Kernels {
 public:
  /// Of the caller's schedule, only `check_indices` and `max_registers` count.
  explicit Kernels(const Options& options);

  /// With `in_vectors`, a CPU runs its blocks several cells at a time, whatever the planner expects.
  Kernel get(const std::string& name, const std::string& text, bool in_vectors = false);
  /// The same for a built program, in vectors of `lanes`. It is not remembered.
  [[nodiscard]] Kernel compile(const Program& program, std::int64_t lanes, bool checked = false) const;

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] Device device() const { return Device::of(options_.target); }
  [[nodiscard]] bool gpu() const { return options_.target.backend == Backend::cuda; }
  [[nodiscard]] Array scratch(Type type, const Dims& shape, Stream stream) const {
    return Array::scratch(type, shape, device(), stream, options_.context);
  }
  /// For a field that a program declares and, as it is configured, does not use.
  [[nodiscard]] View nothing(Type type, int rank) const {
    return {nullptr, type, Dims::filled(rank, 0), {}, device()};
  }

 private:
  Options options_;
  std::map<std::string, Kernel> kernels_;
};

inline std::int64_t groups_of(std::int64_t size, std::int64_t count) { return (count + size - 1) / size; }

}  // namespace stencilc::operators
