#pragma once

#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "cache/folder.hpp"
#include "stencilc/context.hpp"
#include "system/fork.hpp"
#include "toolchain.hpp"

namespace stencilc::cache {

/// Binaries by content: from memory, else from a folder, else from the compiler. Thread-safe.
class Cache {
 public:
  using BinaryRef = std::shared_ptr<const runtime::Binary>;
  using ToolchainRef = std::shared_ptr<const runtime::Toolchain>;

  Cache(const ContextOptions& options, const std::function<void(std::string_view)>& warn);

  /// Of the threads that ask for one key at once, one fetches it and the others wait.
  BinaryRef get(const runtime::CompileJob& job, const ToolchainRef& toolchain);
  /// Null where `get` would have to wait for a compiler.
  BinaryRef find(const runtime::CompileJob& job, const ToolchainRef& toolchain);
  [[nodiscard]] CacheCounters counters() const;
  /// The user's folder, then the site's. Either may be missing.
  [[nodiscard]] const std::vector<std::unique_ptr<Folder>>& folders() const { return folders_; }

 private:
  struct Held {
    /// Null if its maker was interrupted.
    std::shared_future<BinaryRef> binary;
    /// A maker from before a fork will never finish.
    int forks = system::forks();
    /// 0 while it is being made.
    std::size_t bytes = 0;
    std::list<std::string>::iterator place;
  };

  /// Null if no folder has it. `reasons` then says why not.
  BinaryRef read(const std::string& key, std::vector<std::string>& reasons);
  /// Keeps a finished binary in memory. It needs the lock.
  void hold(const std::string& key, const runtime::Binary& binary);
  BinaryRef fetch(const std::string& key, const runtime::CompileJob& job, const runtime::Recipe& recipe,
                  const ToolchainRef& toolchain);
  [[nodiscard]] runtime::Binary compile(const std::string& source, const runtime::Recipe& recipe,
                                        const ToolchainRef& toolchain) const;
  void count(std::int64_t CacheCounters::* counter);

  std::vector<std::unique_ptr<Folder>> folders_;
  std::function<void(std::string_view)> log_;
  std::function<bool()> interrupted_;
  mutable system::Mutex mutex_;
  std::unordered_map<std::string, Held> held_;
  /// The keys of finished binaries, least recently used first.
  std::list<std::string> order_;
  std::size_t held_bytes_ = 0;
  CacheCounters counters_;
};

}  // namespace stencilc::cache
