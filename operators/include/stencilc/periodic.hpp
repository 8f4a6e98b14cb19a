#pragma once

#include <cstdint>
#include <vector>

#include "stencilc/program.hpp"

namespace stencilc {

/// Which layers `periodic_copy` fills.
struct PeriodicOptions {
  /// The layers that the array has at each end of each axis.
  std::int64_t ghost_layers = 1;
  /// How many of the layers are filled, from the inside out. 0 means all.
  std::int64_t thickness = 0;
};

/// The program that fills a field's ghost layers from the opposite side: one box for each direction,
/// in order, over all components. A direction has -1, 0 or 1 for each axis; opposites and corners
/// are not implied.
Program periodic_copy(const Field& field, const std::vector<Dims>& directions,
                      const PeriodicOptions& options = {});

/// Every direction of a rank but 0: the faces, edges and corners.
std::vector<Dims> all_directions(int rank);

}  // namespace stencilc
