#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace stencilc::ir {

/// An array, as a field of a statement's rank sees it. Only staged programs have views. Along the axes that
/// it does not vary along, a view has one cell and the border `edge`, and is read at the offset 0.
struct ArrayView {
  /// What gives the index along one of the array's axes.
  struct Axis {
    enum class Kind : std::uint8_t {
      cell,   ///< The coordinate along the statement's axis `value`.
      fixed,  ///< `value` itself.
      step,   ///< The step's number, divided by `value`.
      level,  ///< The number of the step within its pass.
      entry,  ///< The cell's place in the statement's list. This axis has stride 1.
    };

    Kind kind = Kind::cell;
    std::int64_t value = 0;

    auto operator<=>(const Axis&) const = default;
  };

  std::string array;
  std::vector<Axis> axes;

  /// The array's axis of that kind, or -1.
  [[nodiscard]] int find(Axis::Kind kind) const {
    for (int axis = 0; axis < std::ssize(axes); ++axis) {
      if (axes[axis].kind == kind) return axis;
    }
    return -1;
  }
  /// The array's axis that moves on with the steps, or -1.
  [[nodiscard]] int time_axis() const { return std::max(find(Axis::Kind::step), find(Axis::Kind::level)); }

  auto operator<=>(const ArrayView&) const = default;
};

}  // namespace stencilc::ir
