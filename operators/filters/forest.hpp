#pragma once

#include "filters/executor.hpp"

namespace stencilc::filters {

/// The runs of true bits of a binary image, with a tree for each connected component.
struct Components {
  kernels::Forest forest;
  /// With run 0, which has no cells.
  i64 runs;
};

/// `linked` says whether neighbours in a row are connected.
Components join_runs(const u64* bits, i64 words, bool linked, const std::vector<kernels::Link>& links,
                     Executor& executor);

/// Turns each value into the sum of those before it.
void running_totals(i64* values, i64 count, Executor& executor);

}  // namespace stencilc::filters
