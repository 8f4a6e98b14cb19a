#include "cuda/gpu.hpp"

#include <fmt/format.h>

#include <array>

#include "stencilc/error.hpp"

namespace stencilc::cuda {
namespace {

// The driver's numbers for what we ask.
constexpr int kDeviceRegistersPerBlock = 12;
constexpr int kDeviceMultiprocessors = 16;
constexpr int kDeviceMajor = 75;
constexpr int kDeviceMinor = 76;
constexpr int kDeviceSharedOptIn = 97;
constexpr int kFunctionMaxThreads = 0;
constexpr int kFunctionLocalBytes = 3;
constexpr int kFunctionRegisters = 4;
constexpr int kFunctionDynamicShared = 8;
constexpr int kPointerMemoryType = 2;
constexpr int kPointerDevice = 9;
constexpr unsigned kHostMemory = 1;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventUntimed = 2;
constexpr int kCaptureRelaxed = 2;
constexpr int kCaptureActive = 1;
constexpr std::uintptr_t kLegacyStream = 1;
constexpr std::uintptr_t kPerThreadStream = 2;

bool is_legacy(Stream stream) { return reinterpret_cast<std::uintptr_t>(stream.handle) <= kLegacyStream; }

std::array<unsigned, 3> sizes_of(Dim3 sizes) {
  return {static_cast<unsigned>(sizes.x), static_cast<unsigned>(sizes.y), static_cast<unsigned>(sizes.z)};
}

}  // namespace

class Gpu::Current {
 public:
  explicit Current(const Gpu& gpu) : driver_(*gpu.driver_) {
    driver_.check(driver_.context_push(gpu.context_), "making the GPU's context current");
    driver_.exchange_capture_mode(&capture_mode_);
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    driver_.exchange_capture_mode(&capture_mode_);
    Driver::Handle popped = nullptr;
    driver_.context_pop(&popped);
  }

 private:
  const Driver& driver_;
  /// In any other mode, allocating or waiting here would spoil a capture in any thread.
  int capture_mode_ = kCaptureRelaxed;
};

Gpu::Gpu(std::shared_ptr<const Driver> driver, int index) : driver_(std::move(driver)), index_(index) {
  if (index < 0 || index >= driver_->devices()) {
    throw DeviceError(fmt::format("there is no GPU {}: this machine has {}", index, driver_->devices()));
  }
  driver_->check(driver_->device_get(&device_, index), "opening the GPU");
  const auto ask = [&](int attribute) {
    int value = 0;
    driver_->check(driver_->device_attribute(&value, attribute, device_), "asking the GPU for its limits");
    return value;
  };
  std::array<char, 256> name{};
  driver_->check(driver_->device_name(name.data(), name.size() - 1, device_), "asking the GPU for its name");
  properties_ = {name.data(), 10 * ask(kDeviceMajor) + ask(kDeviceMinor), ask(kDeviceMultiprocessors),
                 ask(kDeviceRegistersPerBlock), ask(kDeviceSharedOptIn)};
  properties_.argument_bytes = properties_.sm >= 70 && driver_->version() >= 12010 ? 32764 : 4096;
  driver_->check(driver_->context_retain(&context_, device_), "opening the GPU's context");
}

Gpu::~Gpu() { driver_->context_release(device_); }

std::shared_ptr<void> Gpu::own(void* handle, Driver::Result (*release)(void*)) {
  // The driver itself waits for queued work before it frees memory or code.
  return {handle, [gpu = shared_from_this(), release](void* object) mutable {
            // A weak pointer keeps this deleter, which must not keep the GPU.
            const std::shared_ptr<Gpu> last = std::move(gpu);
            if (release == last->driver_->free) last->replays_.remove(object);
            try {
              const Current current(*last);
              release(object);
            } catch (const DeviceError&) {  // The context is ruined or the process is ending: all is freed.
            }
          }};
}

template <std::size_t N>
void Gpu::keep_for_replay(Stream stream, const std::array<const void*, N>& addresses) {
  if (const auto capture = capture_in_context(stream))
    replays_.keep(*driver_, *capture, nullptr, std::as_bytes(std::span(addresses)));
}

std::shared_ptr<void> Gpu::allocate(std::size_t bytes) {
  Replays::collect();
  const Current current(*this);
  void* data = nullptr;
  driver_->check(driver_->allocate(&data, std::max<std::size_t>(bytes, 1)),
                 fmt::format("allocating {} bytes on GPU {}", bytes, index_).c_str());
  std::shared_ptr<void> memory = own(data, driver_->free);
  replays_.add(memory, bytes);
  return memory;
}

std::shared_ptr<void> Gpu::allocate_pinned(std::size_t bytes) {
  const Current current(*this);
  void* data = nullptr;
  driver_->check(driver_->allocate_pinned(&data, std::max<std::size_t>(bytes, 1), 0),
                 fmt::format("pinning {} bytes for GPU {}", bytes, index_).c_str());
  return own(data, driver_->free_pinned);
}

std::int64_t Gpu::free_bytes() {
  const Current current(*this);
  std::size_t free = 0;
  std::size_t all = 0;
  driver_->check(driver_->memory_info(&free, &all), "asking for the GPU's free memory");
  return static_cast<std::int64_t>(free);
}

void Gpu::zero(void* data, std::size_t bytes, Stream stream) {
  const Current current(*this);
  keep_for_replay<1>(stream, {data});
  driver_->check(driver_->fill(data, 0, bytes, stream.handle), "clearing GPU memory");
}

void Gpu::copy(void* to, const void* from, std::size_t bytes, Stream stream) {
  const Current current(*this);
  keep_for_replay<2>(stream, {to, from});
  driver_->check(driver_->copy(to, from, bytes, stream.handle), "copying GPU memory");
}

bool Gpu::owns(const void* data, std::size_t bytes) {
  const Current current(*this);
  const auto reachable = [&](const void* address) {
    unsigned kind = 0;
    int device = -1;
    if (driver_->pointer_attribute(&kind, kPointerMemoryType, address) != 0) return false;
    return kind == kHostMemory ||
           (driver_->pointer_attribute(&device, kPointerDevice, address) == 0 && device == index_);
  };
  return reachable(data) && reachable(static_cast<const char*>(data) + bytes - 1);
}

void Gpu::launch(const Launch& launch, Stream stream) {
  const Current current(*this);
  const auto capture = capture_in_context(stream);
  if (capture) replays_.keep(*driver_, *capture, launch.function.module.lock(), launch.argument);
  const Driver::LaunchAttribute early{Driver::LaunchAttribute::kProgrammaticSerialization, {1}};
  const Driver::LaunchConfig config{sizes_of(launch.grid),
                                    sizes_of(launch.block),
                                    static_cast<unsigned>(launch.shared_bytes),
                                    stream.handle,
                                    &early,
                                    launch.overlaps && !capture ? 1U : 0U};
  void* parameter = const_cast<std::byte*>(launch.argument.data());
  driver_->check(driver_->launch(&config, launch.function.handle, &parameter, nullptr), "launching a kernel");
}

void Gpu::synchronize(Stream stream) {
  refuse_capture(stream, "it waits for the GPU");
  const Current current(*this);
  driver_->check(driver_->stream_synchronize(stream.handle), "waiting for the GPU");
}

std::shared_ptr<void> Gpu::make_stream() {
  const Current current(*this);
  Driver::Handle stream = nullptr;
  driver_->check(driver_->stream_create(&stream, kStreamNonBlocking), "making a stream");
  return own(stream, driver_->stream_destroy);
}

Graph Gpu::make_graph(const std::function<void(const Launcher&)>& list) {
  const Current current(*this);
  Driver::Handle graph = nullptr;
  driver_->check(driver_->graph_create(&graph, 0), "making a graph");
  const std::shared_ptr<void> held = own(graph, driver_->graph_destroy);
  Driver::Handle last = nullptr;
  list([&](const Launch& launch) {
    void* parameter = const_cast<std::byte*>(launch.argument.data());
    const Driver::KernelNode node{launch.function.handle, sizes_of(launch.grid), sizes_of(launch.block),
                                  static_cast<unsigned>(launch.shared_bytes), &parameter};
    const Driver::Handle before = last;
    const bool follows = before != nullptr;
    driver_->check(
        driver_->graph_add_kernel(&last, graph, follows ? &before : nullptr, follows ? 1 : 0, &node),
        "adding a kernel to a graph");
  });
  Driver::Handle executable = nullptr;
  driver_->check(driver_->graph_instantiate(&executable, graph, 0), "preparing a graph");
  return {own(executable, driver_->executable_destroy)};
}

void Gpu::launch(const Graph& graph, Stream stream) {
  const Current current(*this);
  driver_->check(driver_->graph_launch(graph.handle.get(), stream.handle), "launching a graph");
}

Event Gpu::mark(Stream stream) {
  const Current current(*this);
  Driver::Handle handle = nullptr;
  driver_->check(driver_->event_create(&handle, kEventUntimed), "making an event");
  Event event{own(handle, driver_->event_destroy)};
  driver_->check(driver_->event_record(handle, stream.handle), "recording an event");
  return event;
}

void Gpu::wait(const Event& event) {
  const Current current(*this);
  driver_->check(driver_->event_synchronize(event.handle.get()), "waiting for the GPU");
}

void Gpu::wait(const Event& event, Stream stream) {
  const Current current(*this);
  driver_->check(driver_->stream_wait(stream.handle, event.handle.get(), 0), "making a stream wait");
}

void Gpu::order(Stream earlier, Stream later) {
  // A graph cannot wait for work outside it. Whoever replays it orders that.
  if (capture_on(later) && !capture_on(earlier)) return;
  if (is_legacy(later))
    refuse_capture(earlier, "it runs on the default stream; give it the stream that captures");
  wait(mark(earlier), later);
}

std::optional<StreamId> Gpu::identify(Stream stream) {
  const auto handle = reinterpret_cast<std::uintptr_t>(stream.handle);
  if (handle == kPerThreadStream) return std::nullopt;
  if (is_legacy(stream)) return StreamId{UINT64_MAX};
  const Current current(*this);
  if (const auto capture = capture_in_context(stream)) return StreamId{handle, capture->id};
  StreamId id;
  driver_->check(driver_->stream_id(stream.handle, &id.stream), "looking at a stream");
  return id;
}

std::optional<Capture> Gpu::capture_on(Stream stream) {
  if (is_legacy(stream)) return std::nullopt;
  const Current current(*this);
  return capture_in_context(stream);
}

std::optional<Capture> Gpu::capture_in_context(Stream stream) {
  int status = 0;
  Capture capture;
  if (!is_legacy(stream)) {
    driver_->check(
        driver_->capture_info(stream.handle, &status, &capture.id, &capture.graph, nullptr, nullptr),
        "looking at a stream");
  }
  if (status == 0) return std::nullopt;
  return status == kCaptureActive ? capture : Capture();
}

void Gpu::refuse_capture(Stream stream, std::string_view why) {
  if (capture_on(stream))
    throw ArgumentError(fmt::format("this call cannot be captured in a CUDA graph, since {}", why));
}

Module::Module(std::shared_ptr<Gpu> gpu, const std::shared_ptr<const runtime::Binary>& binary)
    : gpu_(std::move(gpu)) {
  const Gpu::Current current(*gpu_);
  const Driver& driver = *gpu_->driver_;
  Driver::Handle handle = nullptr;
  driver.check(driver.module_load(&handle, binary->bytes.data()), "loading a kernel");
  handle_ = gpu_->own(handle, driver.module_unload);
}

Function Module::function(const std::string& name, std::int64_t shared_bytes) const {
  const Gpu::Current current(*gpu_);
  const Driver& driver = *gpu_->driver_;
  Function found{.module = handle_};
  driver.check(driver.module_function(&found.handle, handle_.get(), name.c_str()), "finding a kernel");
  if (shared_bytes > 0) {
    driver.check(
        driver.function_set_attribute(found.handle, kFunctionDynamicShared, static_cast<int>(shared_bytes)),
        "asking for shared memory");
  }
  for (const auto& [value, attribute] :
       {std::pair(&found.registers, kFunctionRegisters), std::pair(&found.local_bytes, kFunctionLocalBytes),
        std::pair(&found.max_threads, kFunctionMaxThreads)}) {
    driver.check(driver.function_attribute(value, attribute, found.handle), "asking a kernel for its limits");
  }
  return found;
}

}  // namespace stencilc::cuda
