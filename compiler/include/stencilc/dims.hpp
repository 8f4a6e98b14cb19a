#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "stencilc/error.hpp"

namespace stencilc {

/// The most spatial axes that a field may have.
inline constexpr int kMaxRank = 6;
/// The most component axes that a field may have, after its spatial ones.
inline constexpr int kMaxComponentAxes = 3;

/// One integer per axis: a shape, strides or an offset. Never allocates.
class Dims {
 public:
  /// The most entries that it can hold.
  static constexpr int kCapacity = kMaxRank + kMaxComponentAxes;

  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }
  /// `size` entries that are all `value`.
  static Dims filled(int size, std::int64_t value) {
    Dims dims;
    while (dims.size_ < size) dims.push_back(value);
    return dims;
  }

  /// The number of axes.
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  std::int64_t& operator[](int axis) { return begin()[axis]; }
  std::int64_t operator[](int axis) const { return begin()[axis]; }
  [[nodiscard]] std::int64_t back() const { return begin()[size_ - 1]; }
  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return begin() + size_; }
  [[nodiscard]] const std::int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return begin() + size_; }

  /// Appends an entry. Throws ArgumentError beyond `kCapacity`.
  void push_back(std::int64_t value) {
    if (size_ == kCapacity) throw ArgumentError("more than " + std::to_string(kCapacity) + " axes");
    begin()[size_++] = value;
  }
  /// The entries [from, to).
  [[nodiscard]] Dims sub(int from, int to) const { return Dims(std::span(begin() + from, begin() + to)); }
  /// These entries followed by those of `tail`.
  [[nodiscard]] Dims concat(const Dims& tail) const {
    Dims joined = *this;
    for (const std::int64_t value : tail) joined.push_back(value);
    return joined;
  }
  /// The product of the entries, which for a shape is its number of elements.
  [[nodiscard]] std::int64_t product() const {
    std::int64_t result = 1;
    for (const std::int64_t value : *this) result *= value;
    return result;
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
  friend std::strong_ordering operator<=>(const Dims& a, const Dims& b) {
    return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<std::int64_t, kCapacity> values_{};
  int size_ = 0;
};

/// As NumPy prints a shape: "(3, 4)", "(5,)".
std::string to_string(const Dims& dims);

/// The index of the `flat`th element of `shape`, in C order.
Dims unravel(std::int64_t flat, const Dims& shape);
/// The place of `index` among the elements of `shape`, in C order.
std::int64_t ravel(const Dims& index, const Dims& shape);

/// How a dense array of shape (spatial..., components...) lies in memory.
enum class Layout : std::uint8_t {
  c,    ///< The last axis is fastest, so components are interleaved.
  f,    ///< The first axis is fastest, and components are slowest.
  soa,  ///< One C-ordered block per component.
  aos,  ///< The same as `c`.
};

/// The strides, in elements, of a dense array whose last `component_axes` axes are components.
Dims dense_strides(const Dims& shape, Layout layout = Layout::c, int component_axes = 0);

}  // namespace stencilc
