#include "plan/indexing.hpp"

#include <fmt/format.h>

namespace stencilc::plan {
namespace {

Dim3 trimmed(Dim3 block, Dim3 widths) {
  for (const auto entry : kEntries) block.*entry = std::min(block.*entry, widths.*entry);
  return block;
}

/// The threads along x, y and z that cover the region. With blockwise4d they are blocks.
Dim3 widths_of(const Sweep& sweep) {
  const analysis::Box& box = sweep.cells.box;
  if (box.empty()) return {};
  const int rank = sweep.order.size();
  const Dims counts = counts_from_fastest(sweep);
  switch (sweep.indexing) {
    case Indexing::linear3d: return {counts[0], counts[1], counts[2]};
    case Indexing::blockwise4d: return {counts[1], counts[2], counts[3]};
    case Indexing::block:
      if (rank == 4) return {box.count(0) * box.count(1), box.count(2), box.count(3)};
      return {box.count(0), rank > 1 ? box.count(1) : 1, rank > 2 ? box.count(2) : 1};
    default: return {sweep.cells.listed.value_or(box.cells())};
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
      // The block's largest entry goes to the fastest axis in memory, and so on.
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
  if (request.block) return *request.block;
  switch (sweep.indexing) {
    case Indexing::linear3d:
      return trimmed(rank == 1 ? Dim3{256} : rank == 2 ? Dim3{128, 2} : Dim3{128, 2, 2}, widths);
    case Indexing::blockwise4d:
      return {std::min(sweep.cells.box.count(static_cast<int>(sweep.order.back())), kMostThreads)};
    default: return trimmed({256}, widths);
  }
}

}  // namespace

void check_indexing(const Schedule& schedule) {
  const bool manual = schedule.indexing != Indexing::automatic;
  if (!manual && !schedule.range_check)
    throw ScheduleError(
        "only linear3d, blockwise4d, block and flat can omit the range check, not the indexing auto");
  if (manual && (schedule.lanes > 1 || schedule.rows > 1 || schedule.depth > 1)) {
    throw ScheduleError(fmt::format(
        "the indexing {} has one cell and one step for each thread, so lanes, rows and depth must be 1",
        name_of(schedule.indexing)));
  }
}

void check_indexing(Indexing indexing, int rank) {
  const int most = indexing == Indexing::linear3d ? 3 : indexing == Indexing::flat ? kMaxRank : 4;
  if (rank > most) {
    throw ScheduleError(fmt::format("the indexing {} takes up to {} axes, but the fields have {}; use {}",
                                    name_of(indexing), most, rank,
                                    rank == 4 ? "blockwise4d, block, flat or auto" : "flat or auto"));
  }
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

Geometry manual_geometry(const Sweep& sweep, const GeometryRequest& request) {
  const Dim3 widths = widths_of(sweep);
  const std::string_view scheme = name_of(sweep.indexing);
  const Dim3 block =
      request.grid ? request.block.value() : launchable(wanted_block(sweep, request, widths), request);
  check_block(block, request.most_threads);
  Geometry geometry{block, {}};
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

}  // namespace stencilc::plan
