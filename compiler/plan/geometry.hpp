#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "plan/sweep.hpp"

namespace stencilc::plan {

inline constexpr Dim3 kLargestBlock{1024, 1024, 64};
inline constexpr std::int64_t kMostThreads = 1024;
inline constexpr Dim3 kLargestGrid{2147483647, 65535, 65535};
inline constexpr std::array kEntries = {&Dim3::x, &Dim3::y, &Dim3::z};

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

/// The cells of a sweep's region along each axis, from the fastest, and then ones.
Dims counts_from_fastest(const Sweep& sweep);
/// The threads along x, y and z that cover the region, with the automatic indexing.
Dim3 threads_needed(const Sweep& sweep);

/// Throws ScheduleError for a block or grid that cannot launch, or that misses or overruns the region.
Geometry launch_geometry(const Sweep& sweep, const GeometryRequest& request);

/// Throws ScheduleError for a block that cannot launch.
void check_block(const Dim3& block, std::int64_t most_threads);
/// The block, halved until the kernel's registers allow it.
Dim3 launchable(Dim3 block, const GeometryRequest& request);
/// Halves the largest entry until the block's registers fit.
Dim3 limit_registers(Dim3 block, std::int64_t registers, std::int64_t registers_per_block);

bool needs_wide_offsets(const ArrayForm& form);
bool same_geometry(const ArrayForm& a, const ArrayForm& b);
/// The most elements along axis `x` that every row of the array can load as one aligned word.
int pack_of(const ArrayForm& form, int element_bytes, int x);

}  // namespace stencilc::plan
