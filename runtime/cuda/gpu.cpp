#include "cuda/gpu.hpp"

#include <fmt/format.h>

#include <array>

namespace stencilc::cuda {
namespace {

// The driver's numbers for what we ask.
constexpr int kDeviceRegistersPerBlock = 12;
constexpr int kDeviceMultiprocessors = 16;
constexpr int kDeviceL2Bytes = 38;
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
constexpr int kCaptureThreadLocal = 1;

}  // namespace

class Gpu::Current {
 public:
  explicit Current(const Gpu& gpu) : driver_(*gpu.driver_) {
    driver_.check(driver_.context_push(gpu.context_), "making the GPU's context current");
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    Driver::Handle popped = nullptr;
    driver_.context_pop(&popped);
  }

 private:
  const Driver& driver_;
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
  properties_ = {name.data(),
                 10 * ask(kDeviceMajor) + ask(kDeviceMinor),
                 ask(kDeviceMultiprocessors),
                 ask(kDeviceRegistersPerBlock),
                 ask(kDeviceSharedOptIn),
                 ask(kDeviceL2Bytes)};
  driver_->check(driver_->context_retain(&context_, device_), "opening the GPU's context");
}

Gpu::~Gpu() { driver_->context_release(device_); }

std::shared_ptr<void> Gpu::own(void* handle, Driver::Result (*release)(void*), bool after_queued_work) {
  return {handle, [gpu = shared_from_this(), release, after_queued_work](void* object) {
            // This fails only when the context is ruined or the process is ending, and then all is freed
            // anyway.
            const Driver& driver = *gpu->driver_;
            if (driver.context_push(gpu->context_) != 0) return;
            if (after_queued_work) driver.context_synchronize();
            release(object);
            Driver::Handle popped = nullptr;
            driver.context_pop(&popped);
          }};
}

std::shared_ptr<void> Gpu::allocate(std::size_t bytes) {
  const Current current(*this);
  void* data = nullptr;
  driver_->check(driver_->allocate(&data, std::max<std::size_t>(bytes, 1)),
                 fmt::format("allocating {} bytes on GPU {}", bytes, index_).c_str());
  return own(data, driver_->free, true);
}

std::shared_ptr<void> Gpu::allocate_pinned(std::size_t bytes) {
  const Current current(*this);
  void* data = nullptr;
  driver_->check(driver_->allocate_pinned(&data, std::max<std::size_t>(bytes, 1), 0),
                 fmt::format("pinning {} bytes for GPU {}", bytes, index_).c_str());
  return own(data, driver_->free_pinned, true);
}

void Gpu::zero(void* data, std::size_t bytes, Stream stream) {
  const Current current(*this);
  driver_->check(driver_->fill(data, 0, bytes, stream.handle), "clearing GPU memory");
}

void Gpu::copy(void* to, const void* from, std::size_t bytes, Stream stream) {
  const Current current(*this);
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

void Gpu::launch(const Function& function, Dim3 grid, Dim3 block, std::int64_t shared_bytes, Stream stream,
                 const void* arguments) {
  const Current current(*this);
  void* parameter = const_cast<void*>(arguments);
  driver_->check(driver_->launch(function.handle, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                 shared_bytes, stream.handle, &parameter, nullptr),
                 "launching a kernel");
}

void Gpu::synchronize(Stream stream) {
  const Current current(*this);
  driver_->check(driver_->stream_synchronize(stream.handle), "waiting for the GPU");
}

std::shared_ptr<void> Gpu::make_stream() {
  const Current current(*this);
  Driver::Handle stream = nullptr;
  driver_->check(driver_->stream_create(&stream, kStreamNonBlocking), "making a stream");
  return own(stream, driver_->stream_destroy, false);
}

Graph Gpu::record(const std::function<void(Stream)>& queue) {
  const Current current(*this);
  const std::shared_ptr<void> held_stream = make_stream();
  void* const stream = held_stream.get();
  driver_->check(driver_->capture_begin(stream, kCaptureThreadLocal), "recording launches");
  std::exception_ptr failure;
  try {
    queue({stream});
  } catch (...) {
    failure = std::current_exception();
  }
  Driver::Handle graph = nullptr;
  const Driver::Result ended = driver_->capture_end(stream, &graph);
  const std::shared_ptr<void> held_graph = ended == 0 ? own(graph, driver_->graph_destroy, false) : nullptr;
  if (failure) std::rethrow_exception(failure);
  driver_->check(ended, "recording launches");
  Driver::Handle executable = nullptr;
  driver_->check(driver_->graph_instantiate(&executable, graph, 0), "preparing recorded launches");
  return {own(executable, driver_->executable_destroy, false)};
}

void Gpu::launch(const Graph& graph, Stream stream) {
  const Current current(*this);
  driver_->check(driver_->graph_launch(graph.handle.get(), stream.handle), "launching recorded kernels");
}

Event Gpu::mark(Stream stream) {
  const Current current(*this);
  Driver::Handle handle = nullptr;
  driver_->check(driver_->event_create(&handle, kEventUntimed), "making an event");
  Event event{own(handle, driver_->event_destroy, false)};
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

Module::Module(std::shared_ptr<Gpu> gpu, const std::shared_ptr<const runtime::Binary>& binary)
    : gpu_(std::move(gpu)) {
  const Gpu::Current current(*gpu_);
  const Driver& driver = *gpu_->driver_;
  Driver::Handle handle = nullptr;
  driver.check(driver.module_load(&handle, binary->bytes.data()), "loading a kernel");
  handle_ = gpu_->own(handle, driver.module_unload, true);
}

Function Module::function(const std::string& name, std::int64_t shared_bytes) const {
  const Gpu::Current current(*gpu_);
  const Driver& driver = *gpu_->driver_;
  Function found;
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
