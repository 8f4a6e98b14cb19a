#pragma once

#include <string>
#include <string_view>

#include "codegen/render.hpp"
#include "plan/plan.hpp"

namespace stencilc::codegen {

/// What the printers that all back ends share need to know of the one that they print for.
class BackendTraits {
 public:
  virtual ~BackendTraits() = default;

  /// The path of one of its templates.
  [[nodiscard]] virtual std::string file(std::string_view name) const = 0;
  /// The part of that template which depends on the target's instruction set, if it has several.
  [[nodiscard]] virtual std::string instructions(const Target& /*target*/, std::string_view /*name*/,
                                                 const Substitutions& /*values*/) const {
    return "";
  }
  /// The definition of a math function for vectors of this type.
  [[nodiscard]] virtual std::string function(const Target& target, ir::Op op, Type type) const = 0;
  /// `threads` is how many a CPU's kernels get.
  [[nodiscard]] virtual plan::Machine machine(const Target& target, int threads) const = 0;
};

}  // namespace stencilc::codegen
