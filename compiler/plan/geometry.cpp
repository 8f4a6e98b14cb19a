#include "plan/geometry.hpp"

#include <fmt/format.h>

#include <array>

namespace stencilc::plan {
namespace {

constexpr std::array kEntries = {&Dim3::x, &Dim3::y, &Dim3::z};

std::int64_t& largest(Dim3& block) {
  return block.**std::ranges::max_element(kEntries, {}, [&](auto entry) { return block.*entry; });
}

Dim3 trimmed(Dim3 block, Dim3 widths) {
  for (const auto entry : kEntries) block.*entry = std::min(block.*entry, widths.*entry);
  return block;
}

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

/// The block as asked for or by default, before any register limit.
Dim3 wanted_block(const Sweep& sweep, const GeometryRequest& request, Dim3 widths) {
  const int rank = sweep.order.size();
  if (sweep.indexing == Indexing::block) {
    Dim3 block = request.block.value_or(Dim3{128, 2, 1});
    for (const auto entry : kEntries) {
      if (block.*entry < 1 || block.*entry > kMostThreads) check_block(block, kMostThreads);
    }
    if (block.product() > kMostThreads) check_block(block, kMostThreads);
    if (request.permute_block) {
      // The entries go by size to the axes by speed.
      std::array sizes = {block.x, block.y, block.z};
      std::ranges::sort(sizes, std::greater());
      std::vector<std::int64_t> places;
      for (int i = rank - 1; i >= -3; --i) {
        const std::int64_t place = i < 0       ? -1 - i
                                   : rank == 4 ? std::max<std::int64_t>(sweep.order[i] - 1, 0)
                                               : sweep.order[i];
        if (std::ranges::count(places, place) == 0) places.push_back(place);
      }
      for (std::size_t i = 0; i < sizes.size(); ++i) block.*kEntries.at(places[i]) = sizes.at(i);
    }
    return fit_block(block, widths);
  }
  if (request.block) {
    check_block(*request.block, kMostThreads);
    return *request.block;
  }
  switch (sweep.indexing) {
    case Indexing::linear3d:
      return trimmed(rank == 1 ? Dim3{256} : rank == 2 ? Dim3{128, 2} : Dim3{128, 2, 2}, widths);
    case Indexing::blockwise4d:
      return {std::min(sweep.cells.box.count(static_cast<int>(sweep.order.back())), kMostThreads)};
    case Indexing::flat: return trimmed({256}, widths);
    default: return sweep.block;
  }
}

}  // namespace

Dim3 threads_needed(const Sweep& sweep, Indexing indexing) {
  const analysis::Box& box = sweep.cells.box;
  if (box.empty()) return {};
  const int rank = sweep.order.size();
  Dims counts;  // The fastest axis first.
  for (int i = rank - 1; i >= 0; --i) counts.push_back(box.count(static_cast<int>(sweep.order[i])));
  while (counts.size() < kMaxRank) counts.push_back(1);
  switch (indexing) {
    case Indexing::linear3d: return {counts[0], counts[1], counts[2]};
    case Indexing::blockwise4d: return {counts[1], counts[2], counts[3]};
    case Indexing::flat: return {sweep.cells.listed.value_or(box.cells())};
    case Indexing::block:
      if (rank == 4) return {box.count(0) * box.count(1), box.count(2), box.count(3)};
      return {box.count(0), rank > 1 ? box.count(1) : 1, rank > 2 ? box.count(2) : 1};
    case Indexing::automatic: break;
  }
  const int x = static_cast<int>(sweep.order.back());
  if (sweep.lanes > 1) counts[0] = ceil_div(box.high[x], sweep.lanes) - box.low[x] / sweep.lanes;
  if (sweep.aligned_warps) counts[0] += box.low[x] % 32;
  counts[rank - 1 - sweep.row_axis] = ceil_div(counts[rank - 1 - sweep.row_axis], sweep.rows);
  return {counts[0], counts[1], counts.sub(2, kMaxRank).product()};
}

Dim3 fit_block(Dim3 request, Dim3 widths) {
  Dim3 block;
  std::int64_t asked = 1;
  for (const auto entry : kEntries) {
    const std::int64_t share = request.*entry * std::max<std::int64_t>(asked / block.product(), 1);
    block.*entry = std::min({widths.*entry, share, kLargestBlock.*entry});
    asked *= request.*entry;
  }
  return block;
}

Dim3 limit_registers(Dim3 block, std::int64_t registers, std::int64_t registers_per_block) {
  while (block.product() > 1 && block.product() * registers > registers_per_block) largest(block) /= 2;
  return block;
}

Geometry launch_geometry(const Sweep& sweep, const GeometryRequest& request) {
  const Dim3 widths = threads_needed(sweep, sweep.indexing);
  const std::string_view scheme = name_of(sweep.indexing);
  if (request.grid && !request.block) throw ScheduleError("a manual grid needs a block too");
  if (request.grid && sweep.indexing == Indexing::automatic) {
    throw ScheduleError("a manual grid needs the indexing linear3d, blockwise4d, block or flat, not auto");
  }
  Geometry geometry{request.grid && request.block ? *request.block : wanted_block(sweep, request, widths),
                    {}};
  Dim3& block = geometry.block;
  if (!request.grid) {
    block = limit_registers(block, request.registers, request.registers_per_block);
    // Registers are handed out in batches, so the driver's own limit can be lower still.
    block = limit_registers(block, 1, request.most_threads);
  }
  check_block(block, request.most_threads);
  const bool rows_as_blocks = sweep.indexing == Indexing::blockwise4d;
  if ((rows_as_blocks || sweep.indexing == Indexing::flat) && block.y * block.z != 1) {
    throw ScheduleError(
        fmt::format("the indexing {} takes a block such as (256, 1, 1), not {}", scheme, to_string(block)));
  }

  const std::int64_t row = sweep.cells.box.count(static_cast<int>(sweep.order.back()));
  bool exact = !rows_as_blocks || block.x == row;
  bool covers = true;
  for (const auto entry : kEntries) {
    const std::int64_t each = rows_as_blocks ? 1 : block.*entry;
    const std::int64_t blocks = geometry.grid.*entry =
                                    request.grid ? (*request.grid).*entry : ceil_div(widths.*entry, each);
    if (request.grid && (blocks < 1 || blocks > kLargestGrid.*entry)) {
      throw ScheduleError(fmt::format("the grid {} cannot launch: its sizes must be from 1 to {}",
                                      to_string(*request.grid), to_string(kLargestGrid)));
    }
    covers = covers && blocks * each >= widths.*entry;
    exact = exact && blocks * each == widths.*entry;
  }
  if (!covers || (!exact && !request.range_check)) {
    throw ScheduleError(fmt::format(
        "the grid {} of blocks {} {}: in the indexing {}, the region takes {}", to_string(geometry.grid),
        to_string(block),
        covers ? "does not cover the region exactly, and with no range check it would go out of bounds"
               : "leaves cells out",
        scheme,
        rows_as_blocks ? fmt::format("{} blocks of {} threads", to_string(widths), row)
                       : to_string(widths) + " threads"));
  }
  return geometry;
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
