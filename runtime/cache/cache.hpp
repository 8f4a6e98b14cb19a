#pragma once

#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "cache/folder.hpp"
#include "stencilc/context.hpp"
#include "toolchain.hpp"

namespace stencilc::cache {

/// Binaries by content: from memory, else from a folder, else from the compiler. Thread-safe.
class Cache {
 public:
  using BinaryRef = std::shared_ptr<const runtime::Binary>;

  Cache(const ContextOptions& options, const std::function<void(std::string_view)>& warn);

  BinaryRef get(const runtime::CompileJob& job, const runtime::Toolchain& toolchain);
  [[nodiscard]] CacheCounters counters() const;
  /// The user's folder, then the site's. Either may be missing.
  [[nodiscard]] const std::vector<std::unique_ptr<Folder>>& folders() const { return folders_; }

 private:
  struct Held {
    std::shared_future<BinaryRef> binary;
    /// 0 while it is being made.
    std::size_t bytes = 0;
    std::list<std::string>::iterator place;
  };

  BinaryRef fetch(const std::string& key, const runtime::CompileJob& job, const runtime::Recipe& recipe,
                  const runtime::Toolchain& toolchain);
  void count(std::int64_t CacheCounters::* counter);

  std::vector<std::unique_ptr<Folder>> folders_;
  std::function<void(std::string_view)> log_;
  mutable std::mutex mutex_;
  std::unordered_map<std::string, Held> held_;
  /// The keys of finished binaries, least recently used first.
  std::list<std::string> order_;
  std::size_t held_bytes_ = 0;
  CacheCounters counters_;
};

}  // namespace stencilc::cache
