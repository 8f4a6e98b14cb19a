#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "kernels.hpp"
#include "stencilc/neighbors.hpp"

namespace stencilc::operators::neighbors {

/// Particles are sorted by cell. A leaf is this many in a row, and each box above has this many below it.
constexpr std::int64_t kFan = 8;
constexpr int kLevels = 6;
/// The boxes of this level, counted from the leaves, are segments: the most that one thread searches.
constexpr int kSegmentLevel = 3;

/// What the programs of one search have in common.
struct Space {
  Type type = Type::f64;
  int dimensions = 0;
  NeighborOptions options;
  /// The destinations that search together: a vector, or a warp.
  std::int64_t group = 0;

  [[nodiscard]] bool wraps(int axis) const { return !options.periodic.empty() && options.periodic[axis]; }
  /// The ends of the axes, and the periods, as the positions' type has them. 0 where an axis does not wrap.
  [[nodiscard]] Sides<double> ends(int axis) const;
  [[nodiscard]] double period(int axis) const;
  /// The lines that a program starts with: the constants `dimensions`, `wraps` and `group`, the cast `real`
  /// to the positions' type, and then `declared`, where "{real}" stands for that type.
  [[nodiscard]] std::string heading(std::string_view declared) const;
};

/// A 1D array, or an error that says what `needs` how many bytes.
Array allocate(Type type, std::int64_t count, const Kernels& kernels, std::string_view needs);

/// Memory that is used again, and grows only past its largest size so far.
class Buffer {
 public:
  View fitted(Type type, const Dims& shape, const Kernels& kernels);

 private:
  Array bytes_;
};

}  // namespace stencilc::operators::neighbors
