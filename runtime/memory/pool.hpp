#pragma once

#include <list>
#include <mutex>
#include <optional>

#include "cuda/gpu.hpp"
#include "system/fork.hpp"

namespace stencilc::runtime {

/// Memory that scratch and spare arrays have given back. Fresh pages cost more than most kernels, and freeing
/// GPU memory waits for the whole device. Thread-safe.
class Pool {
 public:
  struct Piece {
    Device device;
    std::size_t bytes = 0;
    std::shared_ptr<void> memory;
    /// On a GPU: the stream whose later work may have it at once.
    std::optional<cuda::StreamId> stream;
    /// The end of the work that used it, for other streams, if that was marked.
    cuda::Event idle;
  };

  /// A piece of about this size for work on `stream`, if there is one.
  std::optional<Piece> take(Device device, std::size_t bytes, const std::optional<cuda::StreamId>& stream);
  /// Frees the oldest pieces of a device that has too many.
  void give(Piece piece);
  void clear();

 private:
  system::Mutex mutex_;
  std::list<Piece> pieces_;
};

}  // namespace stencilc::runtime
