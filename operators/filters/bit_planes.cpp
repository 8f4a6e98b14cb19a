#include "filters/bit_planes.hpp"

namespace stencilc::filters {
namespace {

constexpr double kCyclesPerByte = 3;

kernels::u8 byte_of(bool bit) { return bit ? 0xff : 0; }

/// A GPU's thread takes 32 bytes of an array, or a whole word of bits if it reads none.
int grain_for(const kernels::Grid& grid) { return grid.truth == 0 ? 8 : std::max(4 / grid.bytes, 1); }

}  // namespace

BitPlanes::BitPlanes(const Dims& shape, const Dims& order, std::initializer_list<const Placed*> windows,
                     Executor& executor)
    : shape_(shape), order_(order), strides_(shape), executor_(executor) {
  i64 bits = 1;
  i64 farthest = 0;
  for (int i = order.size() - 1; i >= 0; --i) {
    const int axis = static_cast<int>(order[i]);
    // The padding need not exceed the axis's length, since any read further out also finds only the border.
    i64 reach = 0;
    for (const Placed* window : windows)
      reach = std::max<i64>({reach, window->center[axis], window->shape[axis] - 1 - window->center[axis]});
    reach = std::min<i64>(reach, shape[axis]);
    layout_.extent[i] = round_up(shape[axis] + (i > 0 ? reach : 0), i == order.size() - 1 ? 8 : 1);
    strides_[axis] = bits;
    farthest += reach * bits;
    bits *= layout_.extent[i];
  }
  layout_.margin = divide_up(farthest, 64) + kernels::kBatch + 1;
  words_ = divide_up(bits, 64) + 2 * layout_.margin;
}

std::vector<i64> BitPlanes::offsets(const Placed& window, bool mirrored) const {
  std::vector<i64> all;
  window.for_each_cell([&](i64, const Dims& index) {
    i64 offset = 0;
    for (int axis = 0; axis < shape_.size(); ++axis)
      offset += std::clamp(index[axis] - window.center[axis], -shape_[axis], shape_[axis]) * strides_[axis];
    all.push_back(mirrored ? -offset : offset);
  });
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

u64* BitPlanes::pack(const kernels::Grid& grid, bool invert, bool padding) {
  u64* const bits = empty();
  const int grain = grain_for(grid);
  executor_.run(kernels::Pack{grid, layout_, reinterpret_cast<kernels::u8*>(bits), byte_of(invert),
                              byte_of(padding), grain},
                8 * words_ / grain, grain * kCyclesPerByte);
  return bits;
}

u64* BitPlanes::pack(const View& array, bool invert, bool padding) {
  return pack(grid(array), invert, padding);
}

u64* BitPlanes::cells() {
  // Any address will do, since nothing is read.
  kernels::Grid nothing = grid(View(&layout_, Type::u8, shape_, Dims::filled(shape_.size(), 0)));
  nothing.truth = 0;
  return pack(nothing, true, false);
}

void BitPlanes::unpack(const View& array, const u64* bits, bool invert) const {
  const int grain = grain_for(grid(array));
  executor_.run(kernels::Unpack{grid(array), layout_, reinterpret_cast<const kernels::u8*>(bits),
                                byte_of(invert), grain},
                8 * words_ / grain, grain * kCyclesPerByte);
}

}  // namespace stencilc::filters
