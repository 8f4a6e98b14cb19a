#pragma once

#include <list>
#include <mutex>
#include <optional>

#include "cuda/gpu.hpp"

namespace stencilc::runtime {

/// Memory that scratch arrays have given back. Fresh pages cost more than most kernels, and freeing GPU
/// memory waits for the whole device. Thread-safe.
class Pool {
 public:
  struct Piece {
    Device device;
    std::size_t bytes = 0;
    std::shared_ptr<void> memory;
    /// On a GPU: the end of the work that used it.
    cuda::Event idle;
  };

  /// A piece of about this size, if there is one.
  std::optional<Piece> take(Device device, std::size_t bytes);
  /// Frees the oldest pieces of a device that has too many.
  void give(Piece piece);
  void clear();

 private:
  std::mutex mutex_;
  std::list<Piece> pieces_;
};

}  // namespace stencilc::runtime
