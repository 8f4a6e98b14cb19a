#pragma once

#include <map>

#include "stencilc/kernel.hpp"

namespace stencilc::runtime {

/// Adds arrays of floats to others, on a kernel's device. No index can be out of range, so nothing waits.
class Sums {
 public:
  explicit Sums(const Options& options)
      : options_{.target = options.target,
                 .schedule = {.check_indices = false},
                 .lazy = true,
                 .context = options.context} {}

  /// `more` has the shape of `sum`, or has further axes, over which it is summed.
  void add(const View& sum, const View& more, Stream stream);
  /// A copy in f32 of an f16 or a bf16 array, for the work on this stream.
  Array widened(const View& halves, Stream stream);
  /// Changes the signs of an array that owns all the memory that it spans.
  void negate(const View& array, Stream stream);

 private:
  Options options_;
  std::map<Type, Kernel> negations_;
  std::map<std::tuple<Type, int, int>, Kernel> kernels_;
  std::map<Type, Kernel> widenings_;
};

}  // namespace stencilc::runtime
