#pragma once

#include <string_view>

#include "filters/executor.hpp"

// Checks what callers give, and puts it in the forms that the kernels take.

namespace stencilc::filters {

/// Refuses an array that does not hold real numbers.
void check_input(std::string_view name, const View& array);
/// The same, and one that is not where the input is, or has another shape.
void check_beside(std::string_view name, const View& array, const View& input, const Dims& shape);
/// The same, and one that cannot be written.
void check_output(std::string_view name, const View& array, const View& input, const Dims& shape);

/// An array with no axes gets one.
View with_an_axis(const View& array);
/// The axes from the slowest in memory to the fastest.
Dims slowest_first(const View& array);
kernels::Grid grid_of(const View& array);

/// A window that has been checked, with an entry for each of the array's axes.
struct Placed {
  Dims shape;
  Dims center;
  /// The window's own axes, in its order.
  Dims axes;
  /// Empty for a whole box.
  std::span<const std::uint8_t> footprint;

  /// The cells that count.
  [[nodiscard]] i64 count() const;
  /// Calls `visit(entry, index)` for each of those, in the window's C order.
  template <class Visit>
  void for_each_cell(Visit visit) const {
    Dims index = Dims::filled(shape.size(), 0);
    for (i64 entry = 0, entries = shape.product(); entry < entries; ++entry) {
      if (footprint.empty() || footprint[entry] != 0) visit(entry, index);
      for (int i = axes.size() - 1; i >= 0; --i) {
        const int axis = static_cast<int>(axes[i]);
        if (++index[axis] < shape[axis]) break;
        index[axis] = 0;
      }
    }
  }
};

/// It refers to the window's footprint.
Placed place(const Window& window, int rank);
/// The same, for a structure with 3 cells along every axis.
Placed place_cube(const Window& structure, int rank);

}  // namespace stencilc::filters
