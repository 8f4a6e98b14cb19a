#pragma once

#include <map>

#include "stencilc/kernel.hpp"

namespace stencilc::runtime {

/// Adds arrays of floats to others, on a kernel's device.
class Sums {
 public:
  explicit Sums(const Options& options)
      : options_{.target = options.target, .lazy = true, .context = options.context} {}

  /// `more` has the shape of `sum`, or has further axes, over which it is summed.
  void add(const View& sum, const View& more, Stream stream);

 private:
  Options options_;
  std::map<std::tuple<Type, int, int>, Kernel> kernels_;
};

}  // namespace stencilc::runtime
