#pragma once

#include "derivatives/derivatives.hpp"
#include "launch/compiled.hpp"

namespace stencilc::runtime {

/// An adjoint, and the forward step that fills its tapes, ready to be bound.
struct CompiledAdjoint {
  derivatives::Adjoint adjoint;
  std::shared_ptr<Compiled> taping;
  std::shared_ptr<Compiled> reverse;
};

/// The derivatives of one kernel that have been asked for. Thread-safe.
class DerivedKernels {
 public:
  std::shared_ptr<const CompiledAdjoint> adjoint(const Compiled& kernel, std::vector<std::string> wrt,
                                                 const std::map<std::string, Dims>& grids, bool stepwise);
  std::shared_ptr<Compiled> with_tangents(const Compiled& kernel, std::vector<std::string> wrt);

 private:
  system::Mutex mutex_;
  std::map<std::tuple<std::vector<std::string>, std::map<std::string, Dims>, bool>,
           std::shared_ptr<const CompiledAdjoint>>
      adjoints_;
  std::map<std::vector<std::string>, std::shared_ptr<Compiled>> tangents_;
};

/// Sets all the elements of an array to 0.
void clear(const View& array, Stream stream, const Context& context);

/// Throws if an argument has an origin, which derivatives do not take.
void refuse_origins(const Arguments& arguments);

}  // namespace stencilc::runtime
