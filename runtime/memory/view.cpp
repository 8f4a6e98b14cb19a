#include <fmt/format.h>

#include <algorithm>

#include "stencilc/array.hpp"

namespace stencilc {
namespace {

/// Counted from the front.
int checked_axis(int axis, const Dims& shape) {
  if (axis < -shape.size() || axis >= shape.size()) {
    throw ArgumentError(fmt::format("an array of shape {} has no axis {}", to_string(shape), axis));
  }
  return axis < 0 ? axis + shape.size() : axis;
}

/// Everything else may then count elements and bytes without overflow.
void check_size(Type type, const Dims& shape, const Dims& strides) {
  constexpr double kMostBytes = 0x1p60;
  double elements = 1;
  double span = 1;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const auto extent = static_cast<double>(std::max<std::int64_t>(shape[axis], 1));
    const auto stride = static_cast<double>(strides[axis]);
    elements *= extent;
    span += (extent - 1) * std::max(stride, -stride);
  }
  if (const double bytes = std::max(elements, span) * size_of(type); bytes > kMostBytes) {
    throw ArgumentError(fmt::format("an array of {} with shape {} and strides {} is too large: {:.3g} bytes",
                                    name_of(type), to_string(shape), to_string(strides), bytes));
  }
}

void* advance(void* data, Type type, std::int64_t elements) {
  return data == nullptr ? nullptr : static_cast<char*>(data) + elements * size_of(type);
}

}  // namespace

std::string to_string(const Device& device) {
  return device.kind == Device::Kind::host ? "host" : fmt::format("cuda:{}", device.index);
}

View::View(void* data, Type type, const Dims& shape, const Dims& strides, Device device, bool writable)
    : data_(data), shape_(shape), strides_(strides), device_(device), type_(type), writable_(writable) {
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    throw ArgumentError(fmt::format("the shape {} has a negative size", to_string(shape)));
  }
  if (strides.empty()) strides_ = dense_strides(shape);
  if (strides_.size() != shape.size()) {
    throw ArgumentError(fmt::format("the shape {} needs {} strides, but got {}", to_string(shape),
                                    shape.size(), to_string(strides)));
  }
  check_size(type, shape_, strides_);
}

View View::slice(int axis, std::int64_t start, std::int64_t stop, std::int64_t step) const {
  axis = checked_axis(axis, shape_);
  if (step < 1) {
    throw ArgumentError(
        fmt::format("a slice's step must be positive, not {}; flipped() reverses an axis", step));
  }
  const std::int64_t extent = shape_[axis];
  const std::int64_t low = start < 0 ? start + extent : start;
  const std::int64_t high = stop < 0 ? stop + extent : stop;
  if (std::min(low, high) < 0 || std::max(low, high) > extent) {
    throw ArgumentError(
        fmt::format("the slice {}:{} is outside axis {}, which has {} cells", start, stop, axis, extent));
  }
  View result = *this;
  result.shape_[axis] = high > low ? (high - low - 1) / step + 1 : 0;
  if (result.shape_[axis] > 1) result.strides_[axis] *= step;
  if (result.size() > 0) result.data_ = advance(data_, type_, low * strides_[axis]);
  return result;
}

View View::box(const Dims& low, const Dims& high) const {
  if (low.size() != high.size() || low.size() > rank()) {
    throw ArgumentError(fmt::format("the box from {} to {} does not suit an array of shape {}",
                                    to_string(low), to_string(high), to_string(shape_)));
  }
  View result = *this;
  for (int axis = 0; axis < low.size(); ++axis) result = result.slice(axis, low[axis], high[axis]);
  return result;
}

View View::flipped(int axis) const {
  axis = checked_axis(axis, shape_);
  View result = *this;
  if (size() > 0) result.data_ = advance(data_, type_, (shape_[axis] - 1) * strides_[axis]);
  result.strides_[axis] = -strides_[axis];
  return result;
}

View View::transposed(const Dims& order) const {
  bool valid = order.size() == rank();
  for (int axis = 0; axis < rank(); ++axis) valid = valid && std::ranges::count(order, axis) == 1;
  if (!valid) {
    throw ArgumentError(
        fmt::format("the order {} must name each of the {} axes once", to_string(order), rank()));
  }
  View result = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    result.shape_[axis] = shape_[static_cast<int>(order[axis])];
    result.strides_[axis] = strides_[static_cast<int>(order[axis])];
  }
  return result;
}

View View::as_real() const {
  if (!is_complex(type_)) return *this;
  Dims doubled = strides_;
  // Only the stride of an axis with one cell, which is never used, can be large enough to wrap.
  for (std::int64_t& stride : doubled)
    stride = static_cast<std::int64_t>(2 * static_cast<std::uint64_t>(stride));
  return {data_, part_type(type_), shape_.concat({2}), doubled.concat({1}), device_, writable_};
}

void* View::checked_address(Type type, const Dims& index) const {
  if (device_.kind != Device::Kind::host) {
    throw ArgumentError(fmt::format("the array is on {}; copy it to the host first", to_string(device_)));
  }
  if (type != type_) {
    throw ArgumentError(fmt::format("the array holds {}, not {}", name_of(type_), name_of(type)));
  }
  bool inside = index.size() == rank();
  std::int64_t offset = 0;
  for (int axis = 0; inside && axis < rank(); ++axis) {
    inside = index[axis] >= 0 && index[axis] < shape_[axis];
    if (inside) offset += index[axis] * strides_[axis];
  }
  if (!inside) {
    throw ArgumentError(
        fmt::format("the index {} is outside an array of shape {}", to_string(index), to_string(shape_)));
  }
  if (data_ == nullptr) throw ArgumentError("the array has no memory");
  return advance(data_, type_, offset);
}

}  // namespace stencilc
