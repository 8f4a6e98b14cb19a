#pragma once

#include <memory>
#include <string>

#include "system/library.hpp"
#include "toolchain.hpp"

namespace stencilc::cuda {

/// NVRTC 12 or 13, opened at run time. It needs no driver and no GPU.
class Nvrtc : public runtime::Toolchain {
 public:
  /// Looks in the usual places if `path` is empty.
  explicit Nvrtc(const std::string& path);

  [[nodiscard]] runtime::Recipe recipe(const runtime::CompileJob& job) const override;
  [[nodiscard]] runtime::Binary compile(const std::string& source,
                                        const runtime::Recipe& recipe) const override;

  /// The PTX that the source compiles through.
  [[nodiscard]] std::string ptx(const std::string& source, const runtime::Recipe& recipe) const;

 private:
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
