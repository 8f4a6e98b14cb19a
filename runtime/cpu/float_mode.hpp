#pragma once

#include "cpu/arch.hpp"

namespace stencilc::cpu {

/// The host may round another way or flush subnormals; kernels must not.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if ((saved_ & ~arch::kStatusFlags) != arch::kDefaultMode) arch::set_float_mode(arch::kDefaultMode);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (((saved_ ^ arch::float_mode()) & ~arch::kStatusFlags) != 0) arch::set_float_mode(saved_);
  }

 private:
  arch::FloatMode saved_ = arch::float_mode();
};

}  // namespace stencilc::cpu
