// Stands in for the CUDA driver: one GPU that is as strict as a real one, and runs all work at once.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "cpu/clang.hpp"
#include "streams.hpp"
#include "threads.hpp"

namespace {

constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;
constexpr int kInvalidContext = 201;
constexpr int kIllegalAddress = 700;
constexpr int kLaunchFailed = 719;
const std::size_t kPage = getpagesize();

struct Function {
  shim::Kernel kernel;
  std::size_t argument_bytes = 0;
  std::size_t shared_limit = 48 << 10;
  /// Expires when its module is unloaded.
  std::shared_ptr<char> loaded = std::make_shared<char>();
};

struct Module {
  stencilc::cpu::Module code;
  std::map<std::string, Function> functions;
};

std::recursive_mutex mutex;
// Never destroyed: the host's statics may call the driver as the process ends.
auto& allocations = *new std::map<const char*, std::size_t>;
auto& failures = *new std::map<std::string, std::pair<int, long>>;
auto& counts = *new std::map<std::string, long>;
thread_local int context_depth = 0;

/// Counts a call, and gives the failure that a test has arranged for it.
int enter(const std::string& name, bool needs_context) {
  const long count = ++counts[name];
  if (const auto found = failures.find(name); found != failures.end() && count >= found->second.second)
    return found->second.first;
  return needs_context && context_depth == 0 ? kInvalidContext : 0;
}

template <class T, class Value>
int give(T* out, Value value) {
  *out = value;
  return 0;
}

template <class T>
int destroy(void* handle) {
  delete static_cast<T*>(handle);
  return 0;
}

/// The memory ends at a page that cannot be touched, and starts as NaNs.
int allocate(void** out, std::size_t bytes) {
  const std::size_t used = (bytes + 15) / 16 * 16;
  const std::size_t pages = (used + kPage - 1) / kPage * kPage;
  if (bytes > std::size_t{4} << 30) return kOutOfMemory;
  if (const int result = shim::check_capture_mode(); result != 0) return result;
  auto* const base =
      static_cast<char*>(mmap(nullptr, pages + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(base + kPage, pages, PROT_READ | PROT_WRITE);
  std::memset(base + kPage, 0xff, pages);
  allocations[base + kPage + pages - used] = used;
  return give(out, base + kPage + pages - used);
}

/// The addresses are not given out again, so that any later use faults.
int release(void* data) {
  if (const int result = shim::check_capture_mode(); result != 0) return result;
  const auto found = allocations.extract(static_cast<char*>(data));
  if (!found) return kInvalidValue;
  const std::size_t pages = (found.mapped() + kPage - 1) / kPage * kPage;
  char* const base = static_cast<char*>(data) + found.mapped() - pages - kPage;
  return mmap(base, pages + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == base
             ? 0
             : kInvalidValue;
}

int pointer_attribute(void* out, int attribute, const void* pointer) {
  auto after = allocations.upper_bound(static_cast<const char*>(pointer));
  if (after == allocations.begin() || (--after, pointer >= after->first + after->second))
    return kInvalidValue;
  return give(static_cast<int*>(out), attribute == 2 ? 2 : 0);
}

int device_attribute(int* out, int attribute, int) {
  const std::map<int, int> values = {{12, 65536}, {16, 4}, {75, 9}, {76, 0}, {97, 232448}};
  return give(out, values.at(attribute));
}

int load_module(void** out, const void* image) {
  std::size_t size = 0;
  std::memcpy(&size, image, sizeof size);
  const std::string object(static_cast<const char*>(image) + sizeof size, size);
  return give(out, new Module{stencilc::cpu::Module(
                       std::make_shared<stencilc::runtime::Binary>(stencilc::runtime::Binary{"", object}))});
}

int find_function(void** out, void* handle, const char* entry) {
  Module& module = *static_cast<Module*>(handle);
  const std::string name = entry;
  const auto* const facts = static_cast<const long*>(module.code.symbol(name + "_facts"));
  const shim::Kernel kernel{reinterpret_cast<void (*)(const void*)>(module.code.symbol(name + "_shim")),
                            static_cast<shim::State**>(module.code.symbol("shim_state")), facts[1] != 0};
  return give(out, &module.functions.try_emplace(name, Function{kernel, static_cast<std::size_t>(facts[0])})
                        .first->second);
}

/// CUDA_KERNEL_NODE_PARAMS, as far as it is used.
struct KernelNode {
  void* function;
  unsigned gx, gy, gz, bx, by, bz, shared;
  void** parameters;
};

/// Null if a GPU would refuse the launch.
shim::Work work_of(const KernelNode& node) {
  const Function& function = *static_cast<Function*>(node.function);
  const unsigned threads = node.bx * node.by * node.bz;
  if (node.gx == 0 || node.gy == 0 || node.gz == 0 || node.gy > 65535 || node.gz > 65535) return nullptr;
  if (threads == 0 || threads > 1024 || node.bz > 64 || node.shared > function.shared_limit) return nullptr;
  const auto* const first = static_cast<const long*>(node.parameters[0]);
  return [node, kernel = function.kernel, loaded = std::weak_ptr(function.loaded),
          argument = std::vector<long>(first, first + function.argument_bytes / sizeof(long))] {
    if (loaded.expired()) return kIllegalAddress;
    const bool done = shim::launch(kernel, {node.gx, node.gy, node.gz}, {node.bx, node.by, node.bz},
                                   node.shared, argument.data());
    return done ? 0 : kLaunchFailed;
  };
}

struct LaunchConfig {
  unsigned gx, gy, gz, bx, by, bz, shared;
  void* stream;
};

int launch(const LaunchConfig* config, void* handle, void** parameters, void**) {
  const auto [gx, gy, gz, bx, by, bz, shared, stream] = *config;
  const shim::Work work = work_of({handle, gx, gy, gz, bx, by, bz, shared, parameters});
  return work ? shim::queue(stream, work) : kInvalidValue;
}

/// Nodes run in the order in which they come, so each must wait for the one before.
int add_kernel(std::size_t* out, shim::Graph* graph, const std::size_t* after, std::size_t count,
               const KernelNode* node) {
  const shim::Work work = work_of(*node);
  if (!work || (count == 1 ? *after : count) != graph->nodes.size()) return kInvalidValue;
  graph->nodes.push_back(work);
  return give(out, graph->nodes.size());
}

int driver_version(int* out) {
  const char* const given = secure_getenv("SHIM_DRIVER_VERSION");
  return give(out, given != nullptr ? std::stoi(given) : 99000);
}

using Calls = std::map<std::pair<std::string, int>, void*>;

/// Wraps `Body` in the lock, the count and the checks.
template <auto Body, bool NeedsContext, class Tag, class... Arguments>
void add_as(Calls& calls, const char* name, int version, int (*)(Arguments...)) {
  static const char* const own = name;
  calls[{name, version}] = reinterpret_cast<void*>(+[](Arguments... arguments) {
    const std::scoped_lock lock(mutex);
    const int result = enter(own, NeedsContext);
    return result != 0 ? result : Body(arguments...);
  });
}

#define CALL(name, version, needs_context, ...)                               \
  {                                                                           \
    constexpr auto kBody = __VA_ARGS__;                                       \
    add_as<kBody, needs_context, struct name>(calls, #name, version, +kBody); \
  }

Calls all_calls() {
  Calls calls;
  CALL(cuInit, 2000, false, [](unsigned) { return 0; })
  CALL(cuDriverGetVersion, 2020, false, driver_version)
  CALL(cuGetErrorName, 6000, false, [](int, const char** out) { return give(out, "CUDA_ERROR_OF_THE_SHIM"); })
  CALL(cuDeviceGetCount, 2000, false, [](int* out) { return give(out, 1); })
  CALL(cuDeviceGet, 2000, false, [](int* out, int index) { return give(out, index); })
  CALL(cuDeviceGetName, 2000, false,
       [](char* out, int size, int) { return std::snprintf(out, size, "CPU shim") > 0 ? 0 : 1; })
  CALL(cuDeviceGetAttribute, 2000, false, device_attribute)
  CALL(cuDevicePrimaryCtxRetain, 7000, false, [](void** out, int) { return give(out, &allocations); })
  CALL(cuDevicePrimaryCtxRelease, 11000, false, [](int) { return 0; })
  CALL(cuCtxPushCurrent, 4000, false, [](void*) { return give(&context_depth, context_depth + 1); })
  CALL(cuCtxPopCurrent, 4000, true, [](void**) { return give(&context_depth, context_depth - 1); })
  CALL(cuModuleLoadData, 2000, true, load_module)
  CALL(cuModuleUnload, 2000, true, destroy<Module>)
  CALL(cuModuleGetFunction, 2000, true, find_function)
  CALL(cuFuncGetAttribute, 2020, true, [](int* out, int what, void*) {
    return give(out, what == 0 ? 1024 : what == 4 ? 32 : 0);
  })
  CALL(cuFuncSetAttribute, 9000, true, [](void* function, int, int bytes) {
    return give(&static_cast<Function*>(function)->shared_limit, bytes);
  })
  CALL(cuLaunchKernelEx, 11060, true, launch)
  CALL(cuMemAlloc, 3020, true, allocate)
  CALL(cuMemGetInfo, 3020, true, [](std::size_t* free, std::size_t* all) {
    *free = *all = 1 << 30;
    return 0;
  })
  CALL(cuMemFree, 3020, true, release)
  CALL(cuMemHostAlloc, 2020, true,
       [](void** out, std::size_t bytes, unsigned) { return allocate(out, bytes); })
  CALL(cuMemFreeHost, 2000, true, release)
  CALL(cuPointerGetAttribute, 4000, true, pointer_attribute)
  CALL(cuMemcpyAsync, 4000, true, [](void* to, const void* from, std::size_t bytes, void* stream) {
    return shim::queue(stream, [=] { return std::memcpy(to, from, bytes) == to ? 0 : 1; });
  })
  CALL(cuMemsetD8Async, 3020, true, [](void* to, unsigned char byte, std::size_t bytes, void* stream) {
    return shim::queue(stream, [=] { return std::memset(to, byte, bytes) == to ? 0 : 1; });
  })
  CALL(cuStreamCreate, 2000, true, [](void** out, unsigned) { return give(out, new shim::Stream); })
  CALL(cuStreamDestroy, 4000, true, destroy<shim::Stream>)
  CALL(cuStreamGetId, 12000, true,
       [](shim::Stream* stream, unsigned long long* out) { return give(out, stream->id); })
  CALL(cuStreamSynchronize, 2000, true, shim::synchronize)
  CALL(cuStreamWaitEvent, 3020, true, shim::wait_for_event)
  CALL(cuStreamBeginCapture, 10010, true, shim::begin_capture)
  CALL(cuStreamEndCapture, 10000, true, shim::end_capture)
  CALL(cuStreamGetCaptureInfo, 11030, true, shim::capture_info)
  CALL(cuThreadExchangeStreamCaptureMode, 10010, false, shim::exchange_capture_mode)
  CALL(cuUserObjectCreate, 11030, true,
       [](void** out, void* object, void (*release)(void*), unsigned, unsigned) {
         return give(out, new std::shared_ptr<void>(object, release));
       })
  CALL(cuGraphRetainUserObject, 11030, true,
       [](shim::Graph* graph, std::shared_ptr<void>* object, unsigned, unsigned) {
         graph->objects.push_back(*object);
         return destroy<std::shared_ptr<void>>(object);
       })
  CALL(cuGraphCreate, 10000, true, [](void** out, unsigned) { return give(out, new shim::Graph); })
  CALL(cuGraphAddKernelNode, 12000, true, add_kernel)
  CALL(cuGraphInstantiateWithFlags, 11040, true,
       [](void** out, shim::Graph* graph, unsigned long long) { return give(out, new shim::Graph(*graph)); })
  CALL(cuGraphDestroy, 10000, true, destroy<shim::Graph>)
  CALL(cuGraphLaunch, 10000, true, shim::launch_graph)
  CALL(cuGraphExecDestroy, 10000, true, destroy<shim::Graph>)
  CALL(cuEventCreate, 2000, true, [](void** out, unsigned) { return give(out, new shim::Event); })
  CALL(cuEventRecord, 2000, true, shim::record_event)
  CALL(cuEventSynchronize, 2000, true, shim::synchronize_event)
  CALL(cuEventDestroy, 4000, true, destroy<shim::Event>)
  return calls;
}

}  // namespace

extern "C" {

/// Like the real one, it answers an unknown name with success and a null pointer.
int cuGetProcAddress_v2(const char* name, void** out, int version, unsigned long long, int*) {
  static const Calls calls = all_calls();
  const auto found = calls.find({name, version});
  const std::scoped_lock lock(mutex);
  return give(out, found == calls.end() || failures.contains(std::string("missing ") + name) ? nullptr
                                                                                             : found->second);
}

/// Makes a call fail with `result` from now on, after `skip` more that work. A null name clears all.
void shim_fail(const char* name, int result, long skip) {
  const std::scoped_lock lock(mutex);
  if (name == nullptr) return failures.clear();
  failures[name] = {result, counts[name] + skip + 1};
}

long shim_calls(const char* name) {
  const std::scoped_lock lock(mutex);
  return counts[name];
}

long shim_allocations() {
  const std::scoped_lock lock(mutex);
  return std::ssize(allocations);
}

int shim_context_depth() { return context_depth; }
}
