#include "plan/sweep.hpp"

namespace stencilc::plan {
namespace {

constexpr int kCacheLine = 64;

void choose_registers(const Request& request, const SweepFacts& facts, Sweep& sweep) {
  const int rank = facts.counts.size();
  const int native = register_bytes(request.target.simd);
  // A whole cache line at a time suits streaming stores, unless so many values are live that they spill.
  const bool crowded = facts.streams + std::ssize(sweep.stores) > 8;
  int bytes = crowded ? native : std::max(native, std::min(kCacheLine, 2 * native));
  if (facts.rolled) bytes = 2 * native;
  sweep.lanes = std::max(1, std::min(bytes / facts.element, 2 * bytes / facts.work.widest));

  sweep.row_axis = std::max(rank - 2, 0);
  // Rows in registers pay where loads, not memory, are the limit, and neighbouring rows share them.
  const std::int64_t loads_per_stream = facts.work.loads / std::max(facts.streams, 1);
  if (rank > 1 && !crowded && (facts.rolled || (facts.spread[sweep.row_axis] > 0 && loads_per_stream > 16))) {
    sweep.rows = facts.work.instructions <= 64 || facts.rolled ? 4 : facts.work.instructions <= 256 ? 2 : 1;
  }
  // Eight chains of sums keep the multipliers busy. Laid along the row, they open few streams.
  if (sweep.rows > 1 && !facts.rolled && facts.counts.back() * facts.element >= std::int64_t{32} * native) {
    sweep.rows = 2;
    sweep.lanes = 4 * native / std::max(facts.element, facts.work.widest);
  }
  if (request.schedule.lanes != 0) sweep.lanes = request.schedule.lanes;
  if (request.schedule.rows != 0) sweep.rows = request.schedule.rows;
  if (rank == 1 || !sweep.cells.dense()) sweep.rows = 1;
}

/// The planes or rows that are read again must still be in the core's own cache.
void choose_tiles(const Request& request, const SweepFacts& facts, Sweep& sweep) {
  const int rank = facts.counts.size();
  const std::int64_t width = std::max<std::int64_t>(facts.counts.back(), 1);
  const std::int64_t height = rank > 1 ? std::max<std::int64_t>(facts.counts[rank - 2], 1) : 1;
  const std::int64_t budget = request.target.l2_bytes / 2 / facts.element;
  const std::int64_t passing = facts.streams + std::ssize(sweep.stores);
  const std::int64_t planes = rank > 2 ? facts.reuse[rank - 3] : 0;
  const std::int64_t rows = rank > 1 ? facts.reuse[rank - 2] : 0;

  sweep.tile_x = width;
  sweep.tile_y = height;
  if (planes > 0) {
    const std::int64_t least_rows = 4 * std::max<std::int64_t>(rows, 2);
    sweep.tile_x = std::min(width, std::max<std::int64_t>(budget / (planes + passing) / least_rows, 512));
    sweep.tile_y = std::max(least_rows, budget / (planes + passing) / sweep.tile_x - rows);
  } else if (rows > 0) {
    sweep.tile_x = std::min(width, std::max<std::int64_t>(budget / (rows + passing * sweep.rows), 512));
  }
  // Enough tiles that the threads get even shares.
  const std::int64_t outer = std::max<std::int64_t>(facts.counts.product() / width / height, 1);
  // A reduction has a partial result for each tile, so its tiles must not depend on the threads.
  const std::int64_t threads =
      sweep.folds ? std::clamp<std::int64_t>(facts.counts.product() >> 18, 1, 16) : request.problem.threads;
  const std::int64_t wanted = threads > 1 || (sweep.folds && facts.counts.product() > 1 << 14)
                                  ? ceil_div((threads > 1 ? 32 : 4) * threads, outer)
                                  : 1;
  sweep.tile_y = ceil_div(height, std::max(ceil_div(height, sweep.tile_y), wanted));
  sweep.tile_y = round_up(sweep.tile_y, sweep.rows);
  const std::int64_t across = std::max(ceil_div(width, sweep.tile_x),
                                       std::min(wanted / ceil_div(height, sweep.tile_y), width / 2048));
  sweep.tile_x = round_up(ceil_div(width, across), sweep.lanes);

  if (request.schedule.tile_y != 0) sweep.tile_y = round_up(request.schedule.tile_y, sweep.rows);
  if (request.schedule.tile_x != 0) sweep.tile_x = request.schedule.tile_x;
}

}  // namespace

Sweep cpu_sweep(const Request& request, const Buffers& buffers, const passes::Stage& stage) {
  Sweep sweep;
  const SweepFacts facts = start_sweep(request, buffers, stage, sweep);
  choose_registers(request, facts, sweep);
  choose_tiles(request, facts, sweep);

  // A store to a line that was just read costs no further read, so only fresh outputs stream.
  const bool in_place = std::ranges::any_of(sweep.stores, [&](const passes::Store& store) {
    return std::ranges::count(stage.reads, buffers.destination[store.field], &analysis::Read::field) > 0;
  });
  const auto stored = std::ranges::count_if(
      sweep.stores, [&](const passes::Store& store) { return !request.field(store.field).decl->fold; });
  const std::int64_t bytes = sweep.cells.box.cells() * facts.element * (facts.streams + stored);
  const bool whole_lines = sweep.lanes * facts.element >= kCacheLine || stored <= 2;
  sweep.streaming = request.schedule.streaming.value_or(
      !in_place && whole_lines && bytes > request.target.l3_bytes &&
      facts.counts.back() * facts.element >= std::int64_t{8} * kCacheLine);
  return sweep;
}

}  // namespace stencilc::plan
