#pragma once

#include "filters/kernels/arguments.hpp"
#include "filters/sweep.hpp"

// Joins the source of a kernel from the files in tiles/. The opening comment of tiles/cells.cu explains how.

namespace stencilc::filters {

struct TileKernel {
  std::string_view method;
  Type cell;
  bool is_long = false;
  /// Whether it is for this job's window and tile alone.
  bool is_fixed = false;
};

/// It refers to its arguments.
native::CudaSource tile_source(const TileKernel& kernel, const Sweep& sweep, const Frame& frame,
                               const kernels::TileJob& job, const std::vector<i64>& tables);

}  // namespace stencilc::filters
