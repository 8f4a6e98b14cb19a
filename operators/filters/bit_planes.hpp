#pragma once

#include "filters/arguments.hpp"

namespace stencilc::filters {

/// Makes binary images of one shape, in the form of kernels/bits.hpp.
class BitPlanes {
 public:
  /// `order` has the axes from the slowest to the fastest, and the windows say how far reads go.
  BitPlanes(const Dims& shape, const Dims& order, std::initializer_list<const Placed*> windows,
            Executor& executor);

  [[nodiscard]] i64 words() const { return words_; }
  [[nodiscard]] const kernels::BitLayout& layout() const { return layout_; }
  [[nodiscard]] kernels::Grid grid(const View& array) const {
    return grid_of(with_an_axis(array).transposed(order_));
  }
  /// The bits between neighbours along an axis.
  [[nodiscard]] i64 stride(int axis) const { return strides_[axis]; }
  /// The bits from a cell to each of a window's, or of its mirror image.
  [[nodiscard]] std::vector<i64> offsets(const Placed& window, bool mirrored = false) const;

  u64* empty() { return executor_.scratch<u64>(words_); }
  u64* pack(const View& array, bool invert, bool padding);
  /// True in every cell, and false in the padding.
  u64* cells();
  void unpack(const View& array, const u64* bits, bool invert) const;

 private:
  u64* pack(const kernels::Grid& grid, bool invert, bool padding);

  Dims shape_;
  Dims order_;
  Dims strides_;
  kernels::BitLayout layout_{};
  i64 words_ = 0;
  Executor& executor_;
};

}  // namespace stencilc::filters
