// The CPU's methods for lines and for tables of weights.
#include <cmath>
#include <numbers>

#include "filters/methods.hpp"

namespace stencilc::filters {
namespace {

using kernels::Rounding;

Rounding rounding_to(Type type) {
  if (is_float(type)) return {type == Type::f32 ? Rounding::kSingle : Rounding::kNone};
  const auto [least, count] = range_of(type);
  return {Rounding::kInteger, static_cast<std::int32_t>(least), static_cast<std::uint32_t>(count - 1)};
}

/// The first of two 1D filters has also filtered the constant border beyond the ends of the second's axis.
/// This puts the constant back.
void restore_constant(const Tile& tile, const Frame& frame, const Stage& stage, const BufferForm& form) {
  const bool along_y = stage.passes[1].axis == frame.y.number;
  const Reach reach = stage.reach(stage.passes[1].axis);
  if (reach.mode != BorderMode::constant) return;
  const i64 length = (along_y ? tile.rows : tile.cols) + reach.size - 1;
  const i64 start = reach.before - (along_y ? tile.y : tile.x);
  const i64 end = start + (along_y ? frame.y : frame.x).size;
  for (const auto& [first, last] : {std::pair(i64{0}, start), std::pair(end, length)}) {
    for (i64 y = along_y ? first : 0; first < last && y < (along_y ? last : tile.rows); ++y) {
      double* const row = reinterpret_cast<double*>(tile.cells) + y * form.pitch;
      std::fill(row + (along_y ? 0 : first) * frame.channels,
                row + (along_y ? tile.cols : last) * frame.channels,
                std::bit_cast<double>(form.contents.fill));
    }
  }
}

/// For integer means: a factor just above 1 / size, so that a truncated product equals the truncated
/// quotient. It is 0 if that cannot be guaranteed.
double whole_reciprocal(const Sweep& sweep, const BufferForm& form, i64 size) {
  const double fill = std::bit_cast<double>(form.contents.fill);
  const double largest =
      std::max({range_of(sweep.in.type()).count, range_of(sweep.out.type()).count, std::abs(fill)});
  const bool whole = !is_float(sweep.in.type()) && !is_float(sweep.out.type()) && fill == std::trunc(fill);
  return whole && largest * static_cast<double>(size) < 0x1p48 ? (1 + 0x1p-51) / static_cast<double>(size)
                                                               : 0;
}

/// For results in `kSumRows` rows, if that keeps the order of each one's terms. Else they are for one row.
std::pair<std::vector<kernels::SharedTap>, i64> shared_taps(const TapList& list, i64 pitch, i64 rows) {
  if (rows < kernels::kSumRows || !std::ranges::is_sorted(list.offsets)) rows = 1;
  rows = std::min<i64>(rows, kernels::kSumRows);
  std::vector<kernels::SharedTap> taps;
  std::array<std::size_t, kernels::kSumRows> next{};
  const auto offset_for = [&](i64 row) {
    return next.at(row) < list.offsets.size() ? list.offsets[next.at(row)] + row * pitch : INT64_MAX;
  };
  while (offset_for(rows - 1) != INT64_MAX) {
    kernels::SharedTap& tap = taps.emplace_back(kernels::SharedTap{INT64_MAX});
    for (i64 row = 0; row < rows; ++row) tap.offset = std::min(tap.offset, offset_for(row));
    for (i64 row = 0; row < rows; ++row) {
      if (offset_for(row) != tap.offset) continue;
      tap.rows |= u64{1} << row;
      tap.weights[row] = list.weights[next.at(row)++];
    }
  }
  return {std::move(taps), rows};
}

Method line_method(const Sweep& sweep, const Stage& stage, const Frame& frame, const BufferForm& form,
                   const kernels::Loops& loops) {
  std::array<int, 2> symmetries{};
  std::array<double, 2> reciprocals{};
  bool transposes = false;
  for (std::size_t i = 0; i < stage.passes.size(); ++i) {
    const Pass& pass = stage.passes[i];
    symmetries.at(i) = symmetry_of(pass.weights);
    if (pass.operation == Operation::mean)
      reciprocals.at(i) = whole_reciprocal(sweep, form, pass.window.shape[pass.axis]);
    transposes = transposes || (!pass.picks() && pass.axis == frame.x.number && frame.y.size > 1);
  }
  const Rounding between =
      stage.passes.size() == 2 && !form.contents.keyed ? rounding_to(sweep.out.type()) : Rounding();
  return {transposes ? form.pitch * loops.vector_bytes : 0,
          [&, symmetries, reciprocals, between](const Tile& tile) {
            kernels::Patch patch{tile.cells, form.pitch,
                                 (tile.cols + stage.reach(frame.x.number).size - 1) * frame.channels,
                                 tile.rows + stage.reach(frame.y.number).size - 1};
            for (std::size_t i = 0; i < stage.passes.size(); ++i) {
              const Pass& pass = stage.passes[i];
              const bool along_y = pass.axis == frame.y.number;
              const i64 size = pass.window.shape[pass.axis];
              const i64 step = along_y ? form.pitch : frame.channels;
              (along_y ? patch.rows : patch.cols) = along_y ? tile.rows : tile.cols * frame.channels;
              if (form.contents.keyed) {
                least_along(key_loops_for(loops, form.bytes), patch, step, size);
                continue;
              }
              if (i == 1) restore_constant(tile, frame, stage, form);
              loops.line({patch, step, size, pass.weights.empty() ? nullptr : pass.weights.data(),
                          symmetries.at(i), reciprocals.at(i), (along_y ? tile.y : tile.x) % size,
                          i == 0 ? between : Rounding(), tile.spare});
            }
            return tile.cells;
          }};
}

/// The greatest power of two of which all the weights are multiples.
double quantum_of(const std::vector<double>& weights) {
  int least = 0;
  for (const double weight : weights) {
    int exponent = 0;
    const auto digits = static_cast<u64>(std::ldexp(std::frexp(std::abs(weight), &exponent), 53));
    least = std::min(least, exponent - 53 + std::countr_zero(digits));
  }
  return std::ldexp(1, least);
}

Method fourier_method(const Sweep& sweep, TapList taps, const Choice& choice, const BufferForm& form,
                      Executor& executor) {
  const i64 side = choice.side;
  auto* const twiddles = executor.scratch<double>(2 * side);
  for (i64 k = 0; k < side; ++k) {
    const long double angle = -2 * std::numbers::pi_v<long double> * k / side;
    twiddles[2 * k] = static_cast<double>(std::cos(angle));
    twiddles[2 * k + 1] = static_cast<double>(std::sin(angle));
  }
  std::vector<double> square(side * side);
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < taps.offsets.size(); ++i) {
    const double weight = taps.weights[i];
    square[taps.offsets[i] / form.pitch * side + taps.offsets[i] % form.pitch] =
        weight / static_cast<double>(side * side);
    sum += std::abs(weight);
    squares += weight * weight;
  }
  auto* const spectrum = executor.scratch<double>(2 * side * side);
  const kernels::Loops& loops = executor.loops();
  loops.spectrum(spectrum, square.data(), side, twiddles);

  // The first bound is Percival's for a convolution by three transforms (Math. Comp. 72, 2003, theorem 5.1),
  // in which each level rounds a sum, a product and a twiddle. The second is that of the direct sum.
  constexpr double kRoundoff = 0x1p-53 * 1.01;
  const double levels = 3 * 2 * std::log2(static_cast<double>(side));
  const double fill = std::bit_cast<double>(form.contents.fill);
  const kernels::FourierJob shared{
      .side = side,
      .half = choice.rows / 2,
      .twiddles = twiddles,
      .spectrum = spectrum,
      .error_of_norm = (levels + 1) * (2 + std::sqrt(5.0)) * kRoundoff * std::sqrt(squares),
      .error_of_peak = static_cast<double>(taps.offsets.size() + 2) * kRoundoff * sum,
      .quantum = !is_float(sweep.in.type()) && fill == std::trunc(fill) ? quantum_of(taps.weights) : 0,
      .rounding = rounding_to(sweep.out.type())};
  const i64 work_bytes = 16 * side * side;
  return {work_bytes + 2 * form.result_bytes,
          [&, shared, work_bytes, taps = std::move(taps)](const Tile& tile) {
            std::byte* const results = tile.spare + work_bytes;
            kernels::FourierJob job = shared;
            job.patch = {tile.cells, form.pitch, tile.cols, tile.rows};
            job.work = reinterpret_cast<double*>(tile.spare);
            job.results = reinterpret_cast<double*>(results);
            job.doubtful = reinterpret_cast<i64*>(results + form.result_bytes);
            job.taps = {taps.offsets.data(), taps.weights.data(), std::ssize(taps.offsets)};
            loops.fourier(job);
            return results;
          }};
}

}  // namespace

Method make_method(const Sweep& sweep, const Stage& stage, const Choice& choice, const BufferForm& form,
                   Executor& executor) {
  const kernels::Loops& loops = executor.loops();
  if (choice.algorithm == Algorithm::lines) return line_method(sweep, stage, choice.frame, form, loops);
  if (choice.algorithm >= Algorithm::runs) return make_order_method(stage, choice, form, loops);
  const Type input = sweep.in.type();
  TapList list = taps_of(stage.passes[0], choice.frame.buffer_strides(stage, form.pitch, form.plane), input);
  if (choice.algorithm == Algorithm::fourier)
    return fourier_method(sweep, std::move(list), choice, form, executor);
  const auto patch_of = [&](const Tile& tile) {
    return kernels::Patch{tile.cells, form.pitch, tile.cols * choice.frame.channels, tile.rows};
  };
  if (choice.algorithm == Algorithm::sums) {
    return {0, [&, patch_of, shared = shared_taps(list, form.pitch, choice.rows)](const Tile& tile) {
              loops.sums(patch_of(tile), shared.first.data(), std::ssize(shared.first), shared.second);
              return tile.cells;
            }};
  }
  return {0, [&, patch_of, input, list = std::move(list)](const Tile& tile) {
            loops.heights(
                patch_of(tile), {list.offsets.data(), list.weights.data(), std::ssize(list.offsets)},
                stage.passes[0].operation == Operation::maximum, input == Type::f32, range_of(input));
            return tile.cells;
          }};
}

}  // namespace stencilc::filters
