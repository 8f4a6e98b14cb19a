#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "cache/cache.hpp"
#include "cpu/clang.hpp"
#include "cuda/gpu.hpp"
#include "cuda/nvrtc.hpp"
#include "memory/pool.hpp"
#include "stencilc/context.hpp"
#include "system/fork.hpp"
#include "tables/registry.hpp"

namespace stencilc {

class Context::State : public std::enable_shared_from_this<State> {
 public:
  explicit State(const ContextOptions& options);

  /// From memory, else from disk, else from the compiler. Needs no GPU.
  std::shared_ptr<const runtime::Binary> build(const runtime::CompileJob& job);
  /// The same, but null in place of a wait for the compiler.
  std::shared_ptr<const runtime::Binary> find(const runtime::CompileJob& job);
  /// `build`, then load. Callers that hold a module at the same time share it.
  std::shared_ptr<const cpu::Module> load_cpu(const runtime::CompileJob& job);
  std::shared_ptr<const cuda::Module> load_cuda(const runtime::CompileJob& job);
  /// Throws DeviceError if there is no such GPU.
  std::shared_ptr<cuda::Gpu> gpu(int index);
  std::shared_ptr<const cuda::Driver> driver();

  void warn(std::string_view message) const { warn_(message); }
  /// Only a context's first remark is passed on.
  void note(std::string_view message);
  [[nodiscard]] bool starts_quickly() const { return options_.quick_start.value_or(true); }
  cache::Cache& cache() { return cache_; }
  tables::Registry& tables() { return tables_; }
  runtime::Pool& pool() { return pool_; }
  /// One that suits the target's `sm`, and the driver if the code is for a GPU here.
  std::shared_ptr<const cuda::Nvrtc> nvrtc(const Target& target);

  /// What `make` gave when this key was first asked for. It stays as long as the context.
  template <class T, class Make>
  std::shared_ptr<const T> kept(const std::string& key, Make make) {
    std::unique_lock lock(mutex_);
    if (const auto known = kept_.find(key); known != kept_.end())
      return std::static_pointer_cast<const T>(known->second);
    lock.unlock();
    const auto made = std::make_shared<const T>(make());
    lock.lock();
    return std::static_pointer_cast<const T>(kept_.emplace(key, made).first->second);
  }
  /// This context, for what it keeps: that must not own it in turn.
  Context borrowed() { return Context(std::shared_ptr<State>(std::shared_ptr<State>(), this)); }

 private:
  std::shared_ptr<const runtime::Toolchain> toolchain(const Target& target);
  template <class Module, class Load>
  std::shared_ptr<const Module> share(const std::string& key, Load load);

  ContextOptions options_;
  std::function<void(std::string_view)> warn_;
  std::atomic<bool> noted_ = false;
  cache::Cache cache_;
  tables::Registry tables_;
  runtime::Pool pool_;
  system::ForkSafe<std::recursive_mutex> mutex_;
  std::shared_ptr<const cuda::Driver> driver_;
  /// By `sm`, and the major version of the driver or 0.
  std::map<std::pair<int, int>, std::shared_ptr<const cuda::Nvrtc>> nvrtcs_;
  std::map<int, std::shared_ptr<cuda::Gpu>> gpus_;
  std::map<std::string, std::weak_ptr<const void>> modules_;
  std::map<std::string, std::shared_ptr<const void>> kept_;
};

}  // namespace stencilc
