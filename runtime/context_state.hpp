#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "cpu/module.hpp"
#include "cuda/gpu.hpp"
#include "stencilc/context.hpp"
#include "toolchain.hpp"

namespace stencilc {

class Context::State {
 public:
  /// From memory, else from disk, else from the compiler. Needs no GPU.
  std::shared_ptr<const runtime::Binary> build(const runtime::CompileJob& job);
  /// `build`, then load. Callers that hold a module at the same time share it.
  std::shared_ptr<const cpu::Module> load_cpu(const runtime::CompileJob& job);
  std::shared_ptr<const cuda::Module> load_cuda(const runtime::CompileJob& job);
  /// Throws DeviceError if there is no such GPU.
  std::shared_ptr<cuda::Gpu> gpu(int index);

  void warn(std::string_view message) const;
  /// The disk cache's folder, once it has been found safe to use; else empty.
  std::string cache_folder();
};

}  // namespace stencilc
