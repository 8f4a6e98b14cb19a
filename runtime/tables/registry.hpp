#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "stencilc/context.hpp"
#include "system/fork.hpp"

namespace stencilc::tables {

/// Finds device copies and derived tables by key while someone holds them. It holds none itself.
class Registry {
 public:
  /// Of several threads that ask at once, one calls `make` and the others wait for it.
  template <class T, class Make>
  std::shared_ptr<T> share(const std::string& key, Make make) {
    const std::shared_ptr<Slot> slot = find(key);
    const std::scoped_lock lock(slot->mutex);
    std::shared_ptr<T> held = std::static_pointer_cast<T>(slot->value.lock());
    if (!held) slot->value = held = make();
    return held;
  }

  [[nodiscard]] TableCounters counters() const { return {hashes, uploads, hits, derivations, device_bytes}; }

  std::atomic<std::int64_t> hashes = 0;
  std::atomic<std::int64_t> uploads = 0;
  std::atomic<std::int64_t> hits = 0;
  std::atomic<std::int64_t> derivations = 0;
  std::atomic<std::int64_t> device_bytes = 0;

 private:
  struct Slot {
    std::mutex mutex;
    std::weak_ptr<void> value;
    int forks = system::forks();
  };

  std::shared_ptr<Slot> find(const std::string& key);

  system::Mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Slot>> slots_;
  std::size_t next_sweep_ = 0;
};

}  // namespace stencilc::tables
