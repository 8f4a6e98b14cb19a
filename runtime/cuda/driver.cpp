#include "cuda/driver.hpp"

#include <fmt/format.h>

#include "stencilc/error.hpp"
#include "system/fork.hpp"

namespace stencilc::cuda {
namespace {

constexpr int kOutOfMemory = 2;
constexpr int kNotInitialized = 3;

std::vector<std::string> driver_places(std::string path) {
  if (path.empty()) path = system::environment("STENCILC_CUDA_DRIVER");
  return {path.empty() ? "libcuda.so.1" : path};
}

bool poisons_context(Driver::Result result) {
  return result == 700 || result == 702 || result == 710 || (result >= 714 && result <= 719);
}

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): `find` sets each call or throws.
Driver::Driver(const std::string& path) : library_(driver_places(path)) {
  if (!library_) {
    throw DeviceError(
        fmt::format("there is no GPU: the CUDA driver did not open ({}); the cpu target runs anywhere",
                    library_.failure()));
  }
  const auto address_of = reinterpret_cast<Result (*)(const char*, void**, int, unsigned long long, int*)>(
      library_.symbol("cuGetProcAddress_v2"));
  if (address_of == nullptr)
    throw DeviceError("the CUDA driver is too old: stencilc needs one for CUDA 12 or later");
  // Each at the version of the signature that we declare: later ones have other arguments.
  const auto find = [&]<class Function>(Function& function, const char* name, int version) {
    void* address = nullptr;
    if (address_of(name, &address, version, 0, nullptr) != 0 || address == nullptr) {
      throw DeviceError(fmt::format("the CUDA driver has no {}", name));
    }
    function = reinterpret_cast<Function>(address);
  };
  find(init, "cuInit", 2000);
  find(driver_version, "cuDriverGetVersion", 2020);
  find(error_name, "cuGetErrorName", 6000);
  find(device_count, "cuDeviceGetCount", 2000);
  find(device_get, "cuDeviceGet", 2000);
  find(device_name, "cuDeviceGetName", 2000);
  find(device_attribute, "cuDeviceGetAttribute", 2000);
  find(context_retain, "cuDevicePrimaryCtxRetain", 7000);
  find(context_release, "cuDevicePrimaryCtxRelease", 11000);
  find(context_push, "cuCtxPushCurrent", 4000);
  find(context_pop, "cuCtxPopCurrent", 4000);
  find(module_load, "cuModuleLoadData", 2000);
  find(module_unload, "cuModuleUnload", 2000);
  find(module_function, "cuModuleGetFunction", 2000);
  find(function_attribute, "cuFuncGetAttribute", 2020);
  find(function_set_attribute, "cuFuncSetAttribute", 9000);
  find(launch, "cuLaunchKernelEx", 11060);
  find(allocate, "cuMemAlloc", 3020);
  find(memory_info, "cuMemGetInfo", 3020);
  find(free, "cuMemFree", 3020);
  find(allocate_pinned, "cuMemHostAlloc", 2020);
  find(free_pinned, "cuMemFreeHost", 2000);
  find(pointer_attribute, "cuPointerGetAttribute", 4000);
  find(copy, "cuMemcpyAsync", 4000);
  find(fill, "cuMemsetD8Async", 3020);
  find(stream_create, "cuStreamCreate", 2000);
  find(stream_destroy, "cuStreamDestroy", 4000);
  find(stream_synchronize, "cuStreamSynchronize", 2000);
  find(stream_wait, "cuStreamWaitEvent", 3020);
  find(stream_id, "cuStreamGetId", 12000);
  find(capture_info, "cuStreamGetCaptureInfo", 11030);
  find(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode", 10010);
  find(user_object_create, "cuUserObjectCreate", 11030);
  find(graph_retain, "cuGraphRetainUserObject", 11030);
  find(graph_create, "cuGraphCreate", 10000);
  find(graph_add_kernel, "cuGraphAddKernelNode", 12000);
  find(graph_instantiate, "cuGraphInstantiateWithFlags", 11040);
  find(graph_destroy, "cuGraphDestroy", 10000);
  find(graph_launch, "cuGraphLaunch", 10000);
  find(executable_destroy, "cuGraphExecDestroy", 10000);
  find(event_create, "cuEventCreate", 2000);
  find(event_record, "cuEventRecord", 2000);
  find(event_synchronize, "cuEventSynchronize", 2000);
  find(event_destroy, "cuEventDestroy", 4000);
  check(init(0), "there is no GPU: starting the CUDA driver");
  check(driver_version(&version_), "asking the CUDA driver for its version");
  check(device_count(&devices_), "counting the GPUs");
}

void Driver::fail(Result result, const char* doing) const {
  const char* name = nullptr;
  if (error_name(result, &name) != 0 || name == nullptr) name = "an unknown error";
  const char* advice = "";
  if (result == kOutOfMemory) advice = "; the GPU is out of memory";
  if (result == kNotInitialized && system::forks() > 0)
    advice = "; CUDA does not survive a fork, so spawn the process, or fork before the GPU is first used";
  if (poisons_context(result)) {
    advice = "; this has ruined the CUDA context, and the process must start again to use the GPU";
  }
  throw DeviceError(fmt::format("{} failed with {} ({}){}", doing, name, result, advice));
}

}  // namespace stencilc::cuda
