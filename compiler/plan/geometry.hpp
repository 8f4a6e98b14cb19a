#pragma once

#include <cstdint>
#include <optional>

#include "plan/sweep.hpp"

namespace stencilc::plan {

inline constexpr Dim3 kLargestBlock{1024, 1024, 64};
inline constexpr std::int64_t kMostThreads = 1024;
inline constexpr Dim3 kLargestGrid{2147483647, 65535, 65535};

/// The grid may be larger than one launch takes.
struct Geometry {
  Dim3 block;
  Dim3 grid;
};

struct GeometryRequest {
  std::optional<Dim3> block;
  /// A manual grid.
  std::optional<Dim3> grid;
  bool permute_block = true;
  bool range_check = true;
  /// Of the compiled kernel and the device; 0 if they are not known.
  int registers = 0;
  int registers_per_block = 0;
  int most_threads = kMostThreads;
};

/// The threads that cover a sweep's region along x, y and z.
Dim3 threads_needed(const Sweep& sweep, Indexing indexing);

/// Throws ScheduleError for a block or grid that cannot launch, or that misses or overruns the region.
Geometry launch_geometry(const Sweep& sweep, const GeometryRequest& request);

/// Gives the threads that a narrow axis cannot use to the axes after it.
Dim3 fit_block(Dim3 request, Dim3 widths);
/// Halves the largest entry until the block's registers fit.
Dim3 limit_registers(Dim3 block, std::int64_t registers, std::int64_t registers_per_block);

bool needs_wide_offsets(const ArrayForm& form);
bool same_geometry(const ArrayForm& a, const ArrayForm& b);
/// The most elements along axis `x` that every row of the array can load as one aligned word.
int pack_of(const ArrayForm& form, int element_bytes, int x);

}  // namespace stencilc::plan
