#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "stencilc/array.hpp"

/// The runtime's threads and GPUs, for operators that bring loops of their own.
namespace stencilc::native {

/// The threads that a kernel gets by default: OMP_NUM_THREADS, else the cores that this process may use.
int default_threads();
/// The widest vectors that this processor has.
Simd host_simd();

/// Calls `body(part)` for each part in [0, parts), each on a thread of its own if so many can start, in the
/// default floating-point mode. The body must not throw.
void run_parts(int parts, const std::function<void(int)>& body);

/// CUDA C++ that includes no header. A context compiles it once, through its cache.
struct CudaSource {
  /// It must differ wherever the text does.
  std::string name;
  /// Gives the source. It is called only if the context has not loaded this name yet.
  std::function<std::string()> text;
};

/// One launch of a kernel from a CudaSource, on a grid with one axis.
struct CudaLaunch {
  /// An `extern "C"` kernel, which takes one argument by value.
  std::string entry;
  std::span<const std::byte> argument;
  std::int64_t blocks = 1;
  int threads = 1;
  std::int64_t shared_bytes = 0;
};

/// Queues a kernel.
void launch(const CudaSource& source, const CudaLaunch& call, Device device, Stream stream = {},
            const Context& context = Context::shared());

}  // namespace stencilc::native
