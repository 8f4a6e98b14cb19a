#pragma once

#include <cstdint>
#include <vector>

#include "common/abi.hpp"
#include "launch/arrays.hpp"
#include "launch/compiled.hpp"
#include "launch/device_list.hpp"

namespace stencilc::runtime {

/// The bytes that one launch takes at one pass, laid out as the kernel's `Args`.
class ArgumentBlock {
 public:
  /// `lists` has an entry for each of the launch's assignments, and `fault` is the run's record on the
  /// device.
  ArgumentBlock(const Executable& executable, const KernelLaunch& launch, const Binding& binding,
                const SlotArrays& arrays, int turn, const std::vector<DeviceList>& lists, const View& fault);

  sc_abi::Launch& launch() { return *reinterpret_cast<sc_abi::Launch*>(words_.data()); }
  /// The box of the launch's first assignment.
  sc_abi::Box& box() { return *reinterpret_cast<sc_abi::Box*>(&words_[first_box_]); }
  /// The same in a copy of the block.
  sc_abi::Box& box_in(void* copy) const {
    return *reinterpret_cast<sc_abi::Box*>(static_cast<long long*>(copy) + first_box_);
  }
  [[nodiscard]] const void* data() const { return words_.data(); }
  [[nodiscard]] std::size_t bytes() const { return words_.size() * sizeof(words_[0]); }

 private:
  void append(const void* data, std::size_t bytes);

  std::vector<long long> words_;
  std::size_t first_box_ = 0;
};

}  // namespace stencilc::runtime
