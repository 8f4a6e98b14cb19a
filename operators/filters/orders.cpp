// The CPU's methods for minima, maxima and ranks.
#include "filters/methods.hpp"
#include "filters/networks.hpp"

namespace stencilc::filters {
namespace {

/// The least of any footprint, after Urbach and Wilkinson. Each cell of the buffer becomes the least of 1, 2,
/// 4, ... cells along its row, and a run of any length is two such spans that overlap.
class RunMinimum {
 public:
  RunMinimum(const std::vector<kernels::Run>& runs, i64 step) : step_(step) {
    const bool all_short = std::ranges::max(runs, {}, &kernels::Run::length).length <= 4;
    for (const auto& [offset, length] : runs) {
      const int level = all_short ? 0 : static_cast<int>(std::bit_width(static_cast<u64>(length))) - 1;
      const i64 span = i64{1} << level;
      if (level >= std::ssize(levels_)) levels_.resize(level + 1);
      for (i64 first = 0; first < length; first += span)
        levels_[level].push_back(offset + std::min(first, length - span) * step);
    }
  }

  /// Overwrites the cells, which have `cells.cols` in each of `cells.rows`.
  void operator()(const kernels::KeyLoops& loops, kernels::Patch results, kernels::Patch cells) const {
    bool started = false;
    i64 span = 1;
    for (std::size_t level = 0; level < levels_.size(); ++level) {
      if (levels_[level].empty()) continue;
      const i64 factor = (i64{1} << level) / span;
      cells.cols -= (factor - 1) * span * step_;
      least_along(loops, cells, span * step_, factor);
      span *= factor;
      loops.least(results, cells.cells, levels_[level].data(), std::ssize(levels_[level]),
                  std::exchange(started, true));
    }
  }

 private:
  i64 step_;
  std::vector<std::vector<i64>> levels_;
};

}  // namespace

void least_along(const kernels::KeyLoops& loops, kernels::Patch patch, i64 step, i64 size) {
  constexpr i64 kMostAtOnce = 5;
  if (step == patch.pitch && size > kMostAtOnce) return loops.least_of_rows(patch, size);
  // Along a row, the span grows fivefold in each round.
  for (i64 span = 1; span < size;) {
    const i64 next = std::min(kMostAtOnce * span, size);
    std::array<i64, kMostAtOnce> offsets{};
    const i64 count = divide_up(next, span);
    for (i64 k = 0; k < count; ++k) offsets.at(k) = std::min(k * span, next - span) * step;
    loops.least({patch.cells, patch.pitch, patch.cols + (size - next) * step, patch.rows}, patch.cells,
                offsets.data(), count, false);
    span = next;
  }
}

Method make_order_method(const Stage& stage, const Choice& choice, const BufferForm& form,
                         const kernels::Loops& loops) {
  const Pass& pass = stage.passes[0];
  const Frame& frame = choice.frame;
  const std::vector<i64> offsets =
      taps_of(pass, frame.buffer_strides(stage, form.pitch, form.plane), Type::f64).offsets;
  const std::vector<kernels::Run> runs = runs_of(offsets, frame.channels);
  const kernels::RankJob window{.rank = pass.rank,
                                .height = stage.reach(frame.y.number).size,
                                .width = stage.reach(frame.x.number).size,
                                .step = frame.channels,
                                .program_rows = network_rows(stage, frame)};
  const kernels::KeyLoops& keys = key_loops_for(loops, form.bytes);
  NetworkProgram program;
  void (*rank)(const kernels::RankJob&) = nullptr;
  i64 work_bytes = 0;
  if (choice.algorithm == Algorithm::small_median) {
    rank = window.width == 3 ? keys.median_of_3x3 : keys.median_of_5x5;
  } else if (choice.algorithm == Algorithm::network) {
    rank = keys.network;
    program = program_of(window_network(offsets, window.program_rows, form.pitch, pass.rank), form.pitch);
    work_bytes = i64{program.slots} * kernels::kSlot;
  } else if (choice.algorithm == Algorithm::histogram) {
    rank = loops.histogram_rank;
    work_bytes = 512 * form.pitch;
  } else if (choice.algorithm == Algorithm::sliding) {
    rank = keys.sliding_rank;
    work_bytes = (2 * form.bytes + 12) * form.planes * form.plane;
  }

  return {form.result_bytes + (rank != nullptr ? std::max(work_bytes, form.result_bytes) : 0),
          [&, window, runs, rank, program, minimum = RunMinimum(runs, frame.channels)](const Tile& tile) {
            const kernels::Patch results{tile.spare, form.pitch, tile.cols * frame.channels, tile.rows};
            const kernels::Patch cells{
                tile.cells, form.pitch, (tile.cols + window.width - 1) * frame.channels,
                (form.planes - 1) * form.plane / form.pitch + tile.rows + window.height - 1};
            if (rank == nullptr) {
              minimum(keys, results, cells);
              return tile.spare;
            }
            kernels::RankJob job = window;
            job.patch = {tile.cells, form.pitch, results.cols, results.rows};
            job.results = tile.spare;
            job.spare = tile.spare + form.result_bytes;
            job.program = program.instructions.data();
            job.length = std::ssize(program.instructions);
            job.runs = runs.data();
            job.run_count = std::ssize(runs);
            job.cells = (cells.rows - 1) * form.pitch + cells.cols;
            rank(job);
            if (tile.has_nan) {
              // NaN has the least key.
              minimum(keys, {job.spare, form.pitch, results.cols, results.rows}, cells);
              keys.keep_nan(results, job.spare);
            }
            return tile.spare;
          }};
}

}  // namespace stencilc::filters
