#pragma once

#include <memory>
#include <string>

#include "stencilc/error.hpp"
#include "system/library.hpp"
#include "toolchain.hpp"

namespace stencilc::cuda {

/// For a kernel whose arguments take `bytes`, where the GPU, its driver or NVRTC allows `most`.
ArgumentError too_many_arguments(std::size_t bytes, std::size_t most);

/// NVRTC 12 or 13, opened at run time. It needs no driver and no GPU.
class Nvrtc : public runtime::Toolchain {
 public:
  /// The first that compiles for `sm`, and whose code a driver for CUDA `driver_major` loads; 0 means any. It
  /// looks in the usual places if `path` is empty. Throws a ToolchainError that says which to install.
  static std::shared_ptr<const Nvrtc> find(const std::string& path, int sm, int driver_major = 0);
  explicit Nvrtc(system::Library library);

  [[nodiscard]] runtime::Recipe recipe(const runtime::CompileJob& job) const override;
  [[nodiscard]] runtime::Binary compile(const std::string& source,
                                        const runtime::Recipe& recipe) const override;

  /// The PTX that the source compiles through.
  [[nodiscard]] std::string ptx(const std::string& source, const runtime::Recipe& recipe) const;

 private:
  /// Empty if it suits.
  [[nodiscard]] std::string objection(int sm, int driver_major) const;
  /// 12.0 allows a kernel only 4096 bytes of arguments.
  [[nodiscard]] bool takes_large_arguments() const { return major_ > 12 || minor_ > 0; }
  /// Destroys the program with its last holder.
  [[nodiscard]] std::shared_ptr<void> build(const std::string& source, const runtime::Recipe& recipe) const;
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const;
  [[nodiscard]] std::string output(void* program, const char* size_call, const char* data_call) const;

  system::Library library_;
  int major_ = 0;
  int minor_ = 0;
};

}  // namespace stencilc::cuda
