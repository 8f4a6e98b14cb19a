#pragma once

#include <string>

#include "toolchain.hpp"

namespace stencilc::cpu {

/// An object file linked into this process. Its code goes when it does.
class Module {
 public:
  /// Throws ToolchainError if there is no such symbol.
  [[nodiscard]] void* symbol(const std::string& name) const;
  [[nodiscard]] const runtime::Binary& binary() const;
};

}  // namespace stencilc::cpu
