#pragma once

#include <memory>
#include <string>

#include "cpu/clang/plugin.hpp"
#include "toolchain.hpp"

namespace stencilc::cpu {

/// The Clang plugin, opened at first use.
class Clang : public runtime::Toolchain {
 public:
  static const Clang& instance();

  [[nodiscard]] runtime::Recipe recipe(const runtime::CompileJob& job) const override;
  [[nodiscard]] runtime::Binary compile(const std::string& source,
                                        const runtime::Recipe& recipe) const override;

  /// The widest vectors of a named processor.
  [[nodiscard]] Simd simd_of(const Target& target) const;
  /// Throws DeviceError if code for `target` could use instructions that this processor lacks.
  void check_runs_here(const Target& target) const;
  [[nodiscard]] const plugin::Api& api() const { return *api_; }

 private:
  struct Processor {
    std::string name;
    /// ",+avx2,-avx512f,"
    std::string features;
  };

  Clang();
  [[nodiscard]] Processor processor(const Target& target) const;

  const plugin::Api* api_;
  Processor host_;
};

/// An object file linked into this process. Its code goes when it does.
class Module {
 public:
  explicit Module(std::shared_ptr<const runtime::Binary> binary);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  /// Throws ToolchainError if there is no such symbol.
  [[nodiscard]] void* symbol(const std::string& name) const;

 private:
  const plugin::Api& api_;
  std::shared_ptr<const runtime::Binary> binary_;
  void* handle_;
};

}  // namespace stencilc::cpu
