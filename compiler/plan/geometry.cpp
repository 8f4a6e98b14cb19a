#include "plan/geometry.hpp"

#include <fmt/format.h>

#include "plan/indexing.hpp"

namespace stencilc::plan {
namespace {

std::int64_t& largest(Dim3& block) {
  return block.**std::ranges::max_element(kEntries, {}, [&](auto entry) { return block.*entry; });
}

}  // namespace

void check_block(const Dim3& block, std::int64_t most_threads) {
  for (const auto entry : kEntries) {
    if (block.*entry < 1 || block.*entry > kLargestBlock.*entry) {
      throw ScheduleError(fmt::format("the block {} cannot launch: its sizes must be from 1 to {}",
                                      to_string(block), to_string(kLargestBlock)));
    }
  }
  if (block.product() > most_threads) {
    throw ScheduleError(fmt::format(
        "the block {} cannot launch: it has {} threads, and the limit {}is {}", to_string(block),
        block.product(), most_threads < kMostThreads ? "for this kernel's registers " : "", most_threads));
  }
}

Dims counts_from_fastest(const Sweep& sweep) {
  Dims counts;
  for (int i = sweep.order.size() - 1; i >= 0; --i)
    counts.push_back(sweep.cells.box.count(static_cast<int>(sweep.order[i])));
  while (counts.size() < kMaxRank) counts.push_back(1);
  return counts;
}

Dim3 threads_needed(const Sweep& sweep) {
  const analysis::Box& box = sweep.cells.box;
  if (box.empty()) return {};
  const int rank = sweep.order.size();
  Dims counts = counts_from_fastest(sweep);
  const int x = static_cast<int>(sweep.order.back());
  if (sweep.lanes > 1) counts[0] = ceil_div(box.high[x], sweep.lanes) - box.low[x] / sweep.lanes;
  if (sweep.aligned_warps) counts[0] += box.low[x] % 32;
  if (sweep.shared_cells > 0) counts[0] = ceil_div(counts[0], 32 - sweep.shared_cells) * 32;
  counts[rank - 1 - sweep.row_axis] = ceil_div(counts[rank - 1 - sweep.row_axis], sweep.rows);
  return {counts[0], counts[1], counts.sub(2, kMaxRank).product()};
}

Dim3 limit_registers(Dim3 block, std::int64_t registers, std::int64_t registers_per_block) {
  while (block.product() > 1 && block.product() * registers > registers_per_block) largest(block) /= 2;
  return block;
}

Dim3 launchable(Dim3 block, const GeometryRequest& request) {
  check_block(block, kMostThreads);
  block = limit_registers(block, request.registers, request.registers_per_block);
  // Registers are handed out in batches, so the driver's own limit can be lower still.
  return limit_registers(block, 1, request.most_threads);
}

Geometry launch_geometry(const Sweep& sweep, const GeometryRequest& request) {
  if (request.grid && !request.block) throw ScheduleError("a manual grid needs a block too");
  if (sweep.indexing != Indexing::automatic) return manual_geometry(sweep, request);
  if (request.grid)
    throw ScheduleError("a manual grid needs the indexing linear3d, blockwise4d, block or flat, not auto");
  const Dim3 block = launchable(request.block.value_or(sweep.block), request);
  const Dim3 threads = threads_needed(sweep);
  return {block, {ceil_div(threads.x, block.x), ceil_div(threads.y, block.y), ceil_div(threads.z, block.z)}};
}

bool needs_wide_offsets(const ArrayForm& form) {
  std::int64_t span = 0;
  for (int axis = 0; axis < form.shape.size(); ++axis) {
    span += form.shape[axis] * (form.shape[axis] > 1 ? std::abs(form.strides[axis]) : 0);
    if (axis < form.origin.size() && std::abs(form.origin[axis]) + form.shape[axis] > 1 << 29) return true;
  }
  return span > INT32_MAX - (1 << 20);
}

bool same_geometry(const ArrayForm& a, const ArrayForm& b) {
  return a.shape == b.shape && a.strides == b.strides && a.origin == b.origin;
}

int pack_of(const ArrayForm& form, int element_bytes, int x) {
  if (form.strides[x] != 1) return 1;
  std::int64_t bits = form.shape[x] | form.alignment / element_bytes;
  for (int axis = 0; axis < form.shape.size(); ++axis)
    bits |= axis != x && form.shape[axis] > 1 ? form.strides[axis] : 0;
  return static_cast<int>(bits & -bits);
}

}  // namespace stencilc::plan
