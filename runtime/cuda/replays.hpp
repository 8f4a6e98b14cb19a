#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>

#include "cuda/driver.hpp"
#include "system/fork.hpp"

namespace stencilc::cuda {

/// A graph that the caller is capturing from a stream.
struct Capture {
  unsigned long long id = 0;
  /// Null if the capture has failed.
  Driver::Handle graph = nullptr;
};

/// A caller's graph may be replayed long after the call that it captured, so it shares in owning the memory
/// and code of ours that it uses. Thread-safe.
class Replays {
 public:
  void add(const std::shared_ptr<void>& memory, std::size_t bytes);
  void remove(const void* memory);

  /// Gives the graph `module`, if there is one, and each allocation that a word of `arguments` points into.
  /// A number that looks like an address only keeps memory for longer.
  void keep(const Driver& driver, const Capture& capture, std::shared_ptr<void> module,
            std::span<const std::byte> arguments);

  /// Lets go of what destroyed graphs have kept. The driver allows no calls where it reports them.
  static void collect();

 private:
  using Kept = std::set<std::shared_ptr<void>>;
  struct Allocation {
    std::size_t bytes;
    std::weak_ptr<void> memory;
  };

  std::shared_ptr<Kept> kept_by(const Driver& driver, const Capture& capture);

  system::Mutex mutex_;
  std::map<std::uintptr_t, Allocation> allocations_;
  std::map<unsigned long long, std::weak_ptr<Kept>> captures_;
};

}  // namespace stencilc::cuda
