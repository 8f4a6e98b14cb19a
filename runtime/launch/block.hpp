#pragma once

#include <cstdint>
#include <vector>

#include "common/abi.hpp"
#include "launch/arrays.hpp"
#include "launch/compiled.hpp"

namespace stencilc::runtime {

/// The bytes that one launch takes at one pass, laid out as the kernel's `Args`.
class ArgumentBlock {
 public:
  /// `list` is the launch's index list in the device's memory, if it has one, and `fault` the run's record
  /// there.
  ArgumentBlock(const Executable& executable, const KernelLaunch& launch, const Binding& binding,
                const SlotArrays& arrays, int turn, const View& list, const View& fault);

  sc_abi::Launch& launch() { return *reinterpret_cast<sc_abi::Launch*>(words_.data()); }
  [[nodiscard]] const void* data() const { return words_.data(); }
  [[nodiscard]] std::size_t bytes() const { return words_.size() * sizeof(words_[0]); }

 private:
  void append(const void* data, std::size_t bytes);

  std::vector<long long> words_;
};

}  // namespace stencilc::runtime
