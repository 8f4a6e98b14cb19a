#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "cuda/driver.hpp"
#include "cuda/replays.hpp"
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
  /// The most that a kernel's arguments may take.
  std::size_t argument_bytes = 0;
};

struct Function {
  void* handle = nullptr;
  int registers = 0;
  int local_bytes = 0;
  /// The largest block that this function can launch.
  int max_threads = 0;
  std::weak_ptr<void> module;
};

struct Launch {
  const Function& function;
  Dim3 grid;
  Dim3 block;
  std::int64_t shared_bytes;
  /// The kernel's one argument, which it takes by value.
  std::span<const std::byte> argument;
  /// It may start once the kernel before it says so.
  bool overlaps = false;
};

using Launcher = std::function<void(const Launch&)>;

/// Names a stream for good, which its handle does not. Work under one name is done in order.
struct StreamId {
  unsigned long long stream = 0;
  /// While it is captured, its work goes to a graph, which runs at some other time.
  std::optional<unsigned long long> capture;

  bool operator==(const StreamId&) const = default;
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

/// A sequence of launches that is queued as one.
struct Graph {
  std::shared_ptr<void> handle;
};

/// A point in a stream.
struct Event {
  std::shared_ptr<void> handle;
};

/// One GPU's primary context. Each call makes it current and restores the caller's, and none spoils a graph
/// capture on another stream. Failures are DeviceErrors.
class Gpu : public std::enable_shared_from_this<Gpu> {
 public:
  Gpu(std::shared_ptr<const Driver> driver, int index);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  [[nodiscard]] const Properties& properties() const { return properties_; }

  /// Freed after the work that is queued on any stream when the last holder lets go. A graph that captures
  /// work on it is a holder.
  std::shared_ptr<void> allocate(std::size_t bytes);
  /// Host memory that copies reach without waiting.
  std::shared_ptr<void> allocate_pinned(std::size_t bytes);
  [[nodiscard]] std::int64_t free_bytes();
  void zero(void* data, std::size_t bytes, Stream stream);
  /// Between any two of host and device memory.
  void copy(void* to, const void* from, std::size_t bytes, Stream stream);
  /// Whether [data, data + bytes) is memory that this GPU can address.
  bool owns(const void* data, std::size_t bytes);

  /// Allocates nothing.
  void launch(const Launch& launch, Stream stream);
  template <class Argument>
  void launch(const Function& function, Dim3 grid, Dim3 block, std::int64_t shared_bytes, Stream stream,
              const Argument* argument) {
    launch({function, grid, block, shared_bytes, std::as_bytes(std::span(argument, 1))}, stream);
  }
  void synchronize(Stream stream);
  /// One that does not wait for the default stream.
  std::shared_ptr<void> make_stream();

  /// Chains the launches that `list` gives. Nothing runs. It is built node by node, since any thread that
  /// waits for the device would spoil a capture.
  Graph make_graph(const std::function<void(const Launcher&)>& list);
  void launch(const Graph& graph, Stream stream);

  Event mark(Stream stream);
  void wait(const Event& event);
  /// The stream waits, and the host does not.
  void wait(const Event& event, Stream stream);
  /// As `order_streams`.
  void order(Stream earlier, Stream later);

  /// Nothing for the handle that means another stream in each thread.
  std::optional<StreamId> identify(Stream stream);
  /// Nothing unless the stream's work goes into a graph of the caller's.
  std::optional<Capture> capture_on(Stream stream);
  /// Throws ArgumentError if it does. `why` completes "this call cannot be captured, since".
  void refuse_capture(Stream stream, std::string_view why);

 private:
  friend class Module;
  class Current;

  /// These two need the context to be current.
  std::optional<Capture> capture_in_context(Stream stream);
  template <std::size_t N>
  void keep_for_replay(Stream stream, const std::array<const void*, N>& addresses);
  /// Holds a driver object, and calls `release` on it with the context current.
  std::shared_ptr<void> own(void* handle, Driver::Result (*release)(void*));

  std::shared_ptr<const Driver> driver_;
  int index_;
  int device_ = 0;
  Driver::Handle context_ = nullptr;
  Properties properties_;
  Replays replays_;
};

}  // namespace stencilc::cuda
