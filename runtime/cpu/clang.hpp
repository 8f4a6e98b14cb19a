#pragma once

#include <memory>
#include <set>
#include <string>

#include "backends/cpu/instruction_sets.hpp"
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
  /// The processor's name, and how it differs from that model: "znver4,-avx512vnni".
  [[nodiscard]] std::string describe(const Target& target) const;
  [[nodiscard]] std::string disassemble(const std::string& object) const;
  /// Throws DeviceError if code for `target` could use instructions that this processor lacks.
  void check_runs_here(const Target& target) const;
  [[nodiscard]] const plugin::Api& api() const { return *api_; }

 private:
  struct Processor {
    const backends::cpu::Architecture* architecture;
    std::string name;
    /// Those that generated code may use.
    std::set<std::string> features;

    /// Applies "+avx2,-avx512f".
    void change(const std::string& changes);
  };

  Clang();
  [[nodiscard]] Processor model(const std::string& name) const;
  /// From the model of that name, as "+avx2" and "-avx512f".
  [[nodiscard]] std::vector<std::string> differences(const Processor& cpu, const std::string& name) const;
  [[nodiscard]] std::vector<std::string> processor_flags(const Processor& cpu) const;
  [[nodiscard]] Processor processor(const Target& target) const;

  const plugin::Api* api_;
  Processor host_;
  bool small_libmvec_;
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
