#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "cuda/driver.hpp"
#include "stencilc/array.hpp"
#include "stencilc/schedule.hpp"
#include "toolchain.hpp"

namespace stencilc::cuda {

struct Properties {
  std::string name;
  int sm = 0;
  int multiprocessors = 0;
  int registers_per_block = 0;
  std::int64_t shared_bytes = 0;
  std::int64_t l2_bytes = 0;
};

struct Function {
  void* handle = nullptr;
  int registers = 0;
  int local_bytes = 0;
  /// The largest block that this function can launch.
  int max_threads = 0;
};

class Gpu;

/// A cubin loaded on one GPU. It is unloaded after the work queued with it.
class Module {
 public:
  Module(std::shared_ptr<Gpu> gpu, const std::shared_ptr<const runtime::Binary>& binary);

  /// Opts the function in to `shared_bytes` of dynamic shared memory.
  [[nodiscard]] Function function(const std::string& name, std::int64_t shared_bytes = 0) const;

 private:
  std::shared_ptr<Gpu> gpu_;
  std::shared_ptr<void> handle_;
};

/// A recorded sequence of launches.
struct Graph {
  std::shared_ptr<void> handle;
};

/// A point in a stream.
struct Event {
  std::shared_ptr<void> handle;
};

/// One GPU's primary context. Each call makes it current and restores the caller's. Failures are
/// DeviceErrors.
class Gpu : public std::enable_shared_from_this<Gpu> {
 public:
  Gpu(std::shared_ptr<const Driver> driver, int index);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  [[nodiscard]] const Properties& properties() const { return properties_; }

  /// Freed after the work that is queued when the last holder lets go.
  std::shared_ptr<void> allocate(std::size_t bytes);
  /// Host memory that copies reach without waiting.
  std::shared_ptr<void> allocate_pinned(std::size_t bytes);
  void zero(void* data, std::size_t bytes, Stream stream);
  /// Between any two of host and device memory.
  void copy(void* to, const void* from, std::size_t bytes, Stream stream);
  /// Whether [data, data + bytes) is memory that this GPU can address.
  bool owns(const void* data, std::size_t bytes);

  /// The kernel takes one argument by value, the block at `arguments`. Allocates nothing.
  void launch(const Function& function, Dim3 grid, Dim3 block, std::int64_t shared_bytes, Stream stream,
              const void* arguments);
  void synchronize(Stream stream);
  /// One that does not wait for the default stream.
  std::shared_ptr<void> make_stream();

  /// Records what `queue` launches on the stream that it is given. Nothing runs.
  Graph record(const std::function<void(Stream)>& queue);
  void launch(const Graph& graph, Stream stream);

  Event mark(Stream stream);
  void wait(const Event& event);
  /// The stream waits, and the host does not.
  void wait(const Event& event, Stream stream);

 private:
  friend class Module;
  class Current;

  /// Holds a driver object, and calls `release` on it with the context current.
  std::shared_ptr<void> own(void* handle, Driver::Result (*release)(void*), bool after_queued_work);

  std::shared_ptr<const Driver> driver_;
  int index_;
  int device_ = 0;
  Driver::Handle context_ = nullptr;
  Properties properties_;
};

}  // namespace stencilc::cuda
