#include "cache/cache.hpp"

#include <fmt/format.h>

#include <chrono>

#include "cache/entry.hpp"
#include "stencilc/error.hpp"
#include "system/background.hpp"
#include "system/library.hpp"

namespace stencilc::cache {
namespace {

constexpr std::size_t kMemoryBytes = std::size_t{4} << 20;
constexpr std::int64_t kFolderBytes = std::int64_t{1} << 30;

bool switched_on(const char* variable) {
  const std::string value = system::environment(variable);
  return !value.empty() && value != "0";
}

std::int64_t folder_cap(const ContextOptions& options, const std::function<void(std::string_view)>& warn) {
  if (options.cache_bytes > 0) return options.cache_bytes;
  const std::string text = system::environment("STENCILC_CACHE_SIZE");
  try {
    return text.empty() ? kFolderBytes : parse_size(text);
  } catch (const Error& error) {
    warn(fmt::format("STENCILC_CACHE_SIZE is ignored: {}", error.what()));
    return kFolderBytes;
  }
}

}  // namespace

Cache::Cache(const ContextOptions& options, const std::function<void(std::string_view)>& warn)
    : interrupted_(options.interrupted) {
  if (options.cache_log || switched_on("STENCILC_CACHE_LOG")) log_ = warn;
  if (!options.disk_cache) return;
  const bool trusted = options.trust_cache || switched_on("STENCILC_CACHE_TRUST");
  const std::string own = options.cache_dir.empty() ? default_folder() : options.cache_dir;
  folders_.push_back(
      std::make_unique<Folder>(Folder::Settings{own, folder_cap(options, warn), false, trusted}, warn));
  const std::string site = options.site_cache_dir.empty() ? system::environment("STENCILC_SITE_CACHE_DIR")
                                                          : options.site_cache_dir;
  if (!site.empty())
    folders_.push_back(std::make_unique<Folder>(Folder::Settings{site, 0, true, trusted}, warn));
}

CacheCounters Cache::counters() const {
  const std::scoped_lock lock(mutex_);
  return counters_;
}

void Cache::count(std::int64_t CacheCounters::* counter) {
  const std::scoped_lock lock(mutex_);
  ++(counters_.*counter);
}

Cache::BinaryRef Cache::get(const runtime::CompileJob& job, const ToolchainRef& toolchain) {
  const runtime::Recipe recipe = toolchain->recipe(job);
  const std::string key = key_of(recipe, job.source);
  std::unique_lock lock(mutex_);
  for (auto found = held_.find(key); found != held_.end(); found = held_.find(key)) {
    if (found->second.bytes == 0 && found->second.forks != system::forks()) break;
    ++counters_.memory_hits;
    if (found->second.bytes != 0) order_.splice(order_.end(), order_, found->second.place);
    const std::shared_future<BinaryRef> pending = found->second.binary;
    lock.unlock();
    system::wait_for(pending, interrupted_);
    if (pending.get()) return pending.get();
    lock.lock();
  }
  std::promise<BinaryRef> promise;
  held_[key] = {promise.get_future()};
  lock.unlock();

  BinaryRef binary;
  try {
    binary = fetch(key, job, recipe, toolchain);
  } catch (const Interrupted&) {
    lock.lock();
    held_.erase(key);
    promise.set_value(nullptr);
    throw;
  } catch (...) {
    lock.lock();
    held_.erase(key);
    promise.set_exception(std::current_exception());
    throw;
  }
  promise.set_value(binary);
  lock.lock();
  hold(key, *binary);
  return binary;
}

Cache::BinaryRef Cache::find(const runtime::CompileJob& job, const ToolchainRef& toolchain) {
  const std::string key = key_of(toolchain->recipe(job), job.source);
  std::unique_lock lock(mutex_);
  if (const auto found = held_.find(key); found != held_.end() && found->second.bytes != 0) {
    ++counters_.memory_hits;
    order_.splice(order_.end(), order_, found->second.place);
    return found->second.binary.get();
  }
  lock.unlock();
  std::vector<std::string> reasons;
  BinaryRef binary = read(key, reasons);
  lock.lock();
  if (std::promise<BinaryRef> promise; binary && held_.emplace(key, Held{promise.get_future()}).second) {
    promise.set_value(binary);
    hold(key, *binary);
  }
  return binary;
}

void Cache::hold(const std::string& key, const runtime::Binary& binary) {
  Held& held = held_[key];
  held.bytes = binary.bytes.size() + sizeof held;
  held.place = order_.insert(order_.end(), key);
  for (held_bytes_ += held.bytes; held_bytes_ > kMemoryBytes && order_.size() > 1; order_.pop_front()) {
    held_bytes_ -= held_.extract(order_.front()).mapped().bytes;
  }
}

runtime::Binary Cache::compile(const std::string& source, const runtime::Recipe& recipe,
                               const ToolchainRef& toolchain) const {
  const auto work = [=] {
    const system::ForkDelay delay;  // The compilers have locks of their own.
    return toolchain->compile(source, recipe);
  };
  if (!interrupted_ || system::BackgroundTask::current() != nullptr) return work();
  // Neither compiler can be stopped, so it gets a thread that can be left behind.
  const auto task = std::make_shared<std::packaged_task<runtime::Binary()>>(work);
  std::future<runtime::Binary> binary = task->get_future();
  system::in_background([task] { (*task)(); });
  system::wait_for(binary, interrupted_);
  return binary.get();
}

Cache::BinaryRef Cache::read(const std::string& key, std::vector<std::string>& reasons) {
  const std::string file = key + std::string(kKernelSuffix);
  for (const std::unique_ptr<Folder>& folder : folders_) {
    const std::optional<std::string> bytes = folder->read(file);
    std::string fault;
    if (std::optional<Entry> entry = bytes ? decode(*bytes, key, fault) : std::nullopt) {
      count(&CacheCounters::disk_hits);
      entry->binary.from_disk = true;
      return std::make_shared<const runtime::Binary>(std::move(entry->binary));
    }
    reasons.push_back(bytes
                          ? fmt::format("the entry in {} is of no use: {}", folder->path(), fault)
                          : fmt::format("{} has no entry with this source and these flags", folder->path()));
  }
  return nullptr;
}

Cache::BinaryRef Cache::fetch(const std::string& key, const runtime::CompileJob& job,
                              const runtime::Recipe& recipe, const ToolchainRef& toolchain) {
  std::vector<std::string> reasons;
  if (BinaryRef stored = read(key, reasons)) return stored;
  count(&CacheCounters::misses);
  if (log_) {
    log_(
        fmt::format("cache miss for {} ({}, {}, key {}): {}", job.name, recipe.target, recipe.toolchain, key,
                    reasons.empty() ? "the disk cache is off" : fmt::format("{}", fmt::join(reasons, "; "))));
  }
  const auto start = std::chrono::steady_clock::now();
  Entry entry{job.name, recipe, job.program, job.source, compile(job.source, recipe, toolchain)};
  entry.binary.key = key;
  entry.binary.compile_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  count(&CacheCounters::compiles);
  if (!folders_.empty()) folders_.front()->write(key + std::string(kKernelSuffix), encode(entry));
  return std::make_shared<const runtime::Binary>(std::move(entry.binary));
}

}  // namespace stencilc::cache
