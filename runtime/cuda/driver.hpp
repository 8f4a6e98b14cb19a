#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "system/library.hpp"

namespace stencilc::cuda {

/// The CUDA driver, opened at run time. Its few calls are declared here, so that building needs no toolkit.
class Driver {
 public:
  using Result = int;
  using Handle = void*;

  /// CUlaunchAttribute.
  struct LaunchAttribute {
    /// Lets a kernel start when the one before it says so.
    static constexpr int kProgrammaticSerialization = 6;
    int id = 0;
    alignas(8) std::array<int, 16> value{};
  };
  /// CUlaunchConfig.
  struct LaunchConfig {
    std::array<unsigned, 3> grid;
    std::array<unsigned, 3> block;
    unsigned shared_bytes = 0;
    Handle stream = nullptr;
    const LaunchAttribute* attributes = nullptr;
    unsigned attribute_count = 0;
  };
  /// CUDA_KERNEL_NODE_PARAMS_v2.
  struct KernelNode {
    Handle function;
    std::array<unsigned, 3> grid;
    std::array<unsigned, 3> block;
    unsigned shared_bytes;
    void** parameters;
    void** extra = nullptr;
    Handle kernel = nullptr;
    Handle context = nullptr;
  };

  /// Throws DeviceError if there is no driver, or it finds no GPU.
  explicit Driver(const std::string& path);

  [[nodiscard]] int devices() const { return devices_; }
  /// The latest CUDA that it supports: 12040 for 12.4.
  [[nodiscard]] int version() const { return version_; }
  /// Throws DeviceError, which says what was being done, unless `result` is success.
  void check(Result result, const char* doing) const {
    if (result != 0) fail(result, doing);
  }

  Result (*init)(unsigned);
  Result (*driver_version)(int*);
  Result (*error_name)(Result, const char**);
  Result (*device_count)(int*);
  Result (*memory_info)(std::size_t*, std::size_t*);
  Result (*device_get)(int*, int);
  Result (*device_name)(char*, int, int);
  Result (*device_attribute)(int*, int, int);
  Result (*context_retain)(Handle*, int);
  Result (*context_release)(int);
  Result (*context_push)(Handle);
  Result (*context_pop)(Handle*);
  Result (*module_load)(Handle*, const void*);
  Result (*module_unload)(Handle);
  Result (*module_function)(Handle*, Handle, const char*);
  Result (*function_attribute)(int*, int, Handle);
  Result (*function_set_attribute)(Handle, int, int);
  Result (*launch)(const LaunchConfig*, Handle, void**, void**);
  Result (*allocate)(void**, std::size_t);
  Result (*free)(void*);
  Result (*allocate_pinned)(void**, std::size_t, unsigned);
  Result (*free_pinned)(void*);
  Result (*pointer_attribute)(void*, int, const void*);
  Result (*copy)(void*, const void*, std::size_t, Handle);
  Result (*fill)(void*, unsigned char, std::size_t, Handle);
  Result (*stream_create)(Handle*, unsigned);
  Result (*stream_destroy)(Handle);
  Result (*stream_synchronize)(Handle);
  Result (*stream_wait)(Handle, Handle, unsigned);
  Result (*stream_id)(Handle, unsigned long long*);
  Result (*capture_info)(Handle, int*, unsigned long long*, Handle*, const Handle**, std::size_t*);
  Result (*exchange_capture_mode)(int*);
  Result (*user_object_create)(Handle*, void*, void (*)(void*), unsigned, unsigned);
  Result (*graph_retain)(Handle, Handle, unsigned, unsigned);
  Result (*graph_create)(Handle*, unsigned);
  Result (*graph_add_kernel)(Handle*, Handle, const Handle*, std::size_t, const KernelNode*);
  Result (*graph_instantiate)(Handle*, Handle, unsigned long long);
  Result (*graph_destroy)(Handle);
  Result (*graph_launch)(Handle, Handle);
  Result (*executable_destroy)(Handle);
  Result (*event_create)(Handle*, unsigned);
  Result (*event_record)(Handle, Handle);
  Result (*event_synchronize)(Handle);
  Result (*event_destroy)(Handle);

 private:
  [[noreturn]] void fail(Result result, const char* doing) const;

  system::Library library_;
  int devices_ = 0;
  int version_ = 0;
};

}  // namespace stencilc::cuda
