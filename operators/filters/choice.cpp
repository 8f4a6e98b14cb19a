// Picks the CPU's algorithm for a stage, and the shape of its tiles. The costs are cycles for each cell, as
// measured on Zen 5. They change the time, and never the result.
#include <cmath>

#include "filters/methods.hpp"

namespace stencilc::filters {
namespace {

/// What loading and storing a vector takes.
constexpr double kMoveCycles = 8;
constexpr double kFourierCycles = 13;
constexpr double kNetworkCyclesPerTap = 9;
constexpr double kHistogramCycles = 55;
constexpr double kSlideCyclesPerRun = 7;
constexpr double kSortCyclesPerByte = 15;
constexpr i64 kLargestNetwork = 2048;
/// A tile stays in the second cache, unless its halo would then take too great a share.
constexpr i64 kTileBytes = 320 << 10;
constexpr i64 kTileOverHalo = 5;
constexpr i64 kLeastRowBytes = 1536;

double real(i64 count) { return static_cast<double>(count); }

/// The side of the best transform, if any is better than `choice`.
void try_fourier(const Sweep& sweep, const Stage& stage, double lanes, Choice& choice) {
  const Type type = sweep.out.type();
  if (type != Type::f32 && type != Type::i32 && !(is_integer(type) && size_of(type) < 4)) return;
  const std::span<const double> weights = stage.passes[0].weights;
  if (!std::ranges::all_of(weights, [](double weight) { return std::abs(weight) < 1e50; })) return;
  const Frame frame = frame_of(sweep, true);
  if (frame.planes(stage) > 1) return;
  for (i64 side = 32; side <= 1024; side *= 2) {
    const i64 rows = 2 * (side - stage.reach(frame.y.number).size + 1);
    const i64 cols = (side - stage.reach(frame.x.number).size + 1) / 8 * 8;
    if (rows < 1 || cols < 1) continue;
    // The weights take one more transform. Squares that outgrow the L2 cache are slower.
    const double squares =
        real(frame.batch() * divide_up(frame.y.size, rows) * divide_up(frame.x.size, cols)) + 1;
    const double each =
        real(side * side) * std::log2(real(side)) * kFourierCycles * (side > 128 ? 1.5 : 1) / lanes;
    if (const double cycles =
            (squares * each + 20 * real(side * side)) / real(sweep.in.size()) + (frame.x.from == 1 ? 1 : 4);
        cycles < choice.cycles)
      choice = {Algorithm::fourier, frame, cycles, rows, cols, side};
  }
}

void choose_rank(const Sweep& sweep, const Stage& stage, i64 bytes, double lanes, Choice& choice) {
  const Pass& pass = stage.passes[0];
  const i64 count = pass.window.count();
  const auto is_box = [&](const Frame& frame) {
    return pass.window.footprint.empty() && frame.planes(stage) == 1;
  };
  if (const i64 side = stage.reach(choice.frame.x.number).size;
      is_box(choice.frame) && (side == 3 || side == 5) && count == side * side && pass.rank == count / 2) {
    choice.algorithm = Algorithm::small_median;
    choice.cycles = (kMoveCycles + real(count)) / lanes;
    return;
  }
  const Frame plain = frame_of(sweep, true);
  const double runs = real(pass.window.shape.product()) / real(stage.reach(plain.x.number).size);
  Choice best{Algorithm::sliding, plain, kSlideCyclesPerRun * runs + kSortCyclesPerByte * real(bytes) + 20};
  if (const double cycles = kHistogramCycles * 64 / lanes;
      bytes == 1 && is_box(plain) && count <= UINT16_MAX && cycles < best.cycles)
    best = {Algorithm::histogram, plain, cycles};
  // A window of one row shares no work with the next, and it takes time to build the network.
  const double sharing = network_rows(stage, choice.frame) > 1 ? 1 : std::log2(real(count)) / 2;
  const double used_lanes = std::min(lanes, real(choice.frame.x.size * choice.frame.channels));
  const double cycles =
      real(count) * sharing * (kNetworkCyclesPerTap / used_lanes + 3000 / real(sweep.in.size()));
  if (count <= kLargestNetwork && cycles < best.cycles) best = {Algorithm::network, choice.frame, cycles};
  choice = best;
}

/// Wide tiles read memory best, and tall ones load less halo.
void shape_tiles(const Sweep& sweep, i64 bytes, const Executor& executor, Choice& choice) {
  const Frame& frame = choice.frame;
  i64 halo_y = 0;
  i64 halo_x = 0;
  i64 planes = 1;
  for (const Stage& stage : sweep.stages) {
    halo_y = std::max(halo_y, stage.reach(frame.y.number).size - 1);
    halo_x = std::max(halo_x, stage.reach(frame.x.number).size - 1);
    planes = std::max(planes, frame.planes(stage));
  }
  i64 rows = 0;
  i64 cols = 0;
  if (choice.algorithm == Algorithm::sliding) {
    rows = halo_y > 0 ? std::max<i64>(2 * halo_y, 16) : 1;
    cols = std::max<i64>(4 * halo_x, halo_y > 0 ? 128 : 1024);
  } else if (choice.algorithm == Algorithm::histogram) {
    rows = std::max<i64>(8 * halo_y, 16);
    cols = std::max<i64>(4 * halo_x, 768);
  } else {
    const i64 budget = kTileBytes / (bytes * frame.channels * planes);
    rows = std::min(std::max<i64>(kTileOverHalo * halo_y, 16), frame.y.size);
    cols = std::max({budget / (rows + halo_y), kTileOverHalo * halo_x,
                     divide_up(kLeastRowBytes, bytes * frame.channels)});
    if (cols >= frame.x.size) rows = std::max(rows, budget / (frame.x.size + halo_x) - halo_y);
  }
  // The tiles are made alike, and every thread gets as many.
  const i64 threads = executor.threads_for(choice.cycles * real(sweep.in.size()));
  i64 across = divide_up(frame.x.size, cols);
  i64 down = divide_up(frame.y.size, rows);
  if (frame.batch() * across * down < 8 * threads && frame.batch() * across * down % threads != 0) {
    i64& more = frame.y.size > 2 * halo_y + threads ? down : across;
    more = round_up(more, threads);
  }
  choice.rows = std::min(round_up(divide_up(frame.y.size, down), 8), frame.y.size);
  choice.cols = std::min(round_up(divide_up(frame.x.size, across), 256 / bytes), frame.x.size);
}

}  // namespace

i64 network_rows(const Stage& stage, const Frame& frame) {
  return static_cast<i64>(
      std::bit_floor(static_cast<u64>(std::min<i64>(stage.reach(frame.y.number).size, 8))));
}

Choice choose(const Sweep& sweep, const Stage& stage, const Executor& executor) {
  const i64 bytes = size_of(contents_of(sweep, stage).type);
  const double lanes = real(executor.loops().vector_bytes) / real(bytes);
  Choice choice{Algorithm::lines, frame_of(sweep), kMoveCycles / lanes};
  if (stage.separable()) {
    for (const Pass& pass : stage.passes)
      choice.cycles += (pass.weights.empty() ? 8 : real(std::ssize(pass.weights))) / lanes;
  } else if (const Pass& pass = stage.passes[0]; pass.operation == Operation::rank) {
    check_buffer(stage, real(pass.window.shape.product()));
    choose_rank(sweep, stage, bytes, lanes, choice);
  } else if (pass.operation == Operation::correlate) {
    choice.algorithm = Algorithm::sums;
    choice.cycles += real(std::ssize(pass.weights) - std::ranges::count(pass.weights, 0.0)) / lanes;
    if (pass.weights.size() > 32) try_fourier(sweep, stage, lanes, choice);
  } else {
    choice.algorithm = pass.picks() ? Algorithm::runs : Algorithm::heights;
    choice.cycles +=
        4 * (pass.picks() ? std::sqrt(real(pass.window.count())) : real(pass.window.count())) / lanes;
  }
  if (choice.algorithm != Algorithm::fourier) shape_tiles(sweep, bytes, executor, choice);
  return choice;
}

}  // namespace stencilc::filters
