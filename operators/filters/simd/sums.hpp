#pragma once

#include "filters/simd/vectors.hpp"

// Loops on buffers of f64. Each adds in the order that gives SciPy's bits.

namespace stencilc::filters::kernels {

/// Calls `body(Count<N>(), cells)` for all groups of vectors.
template <class Body>
SC_INLINE static inline void for_each_vector(Patch patch, Body body) {
  for (i64 y = 0; y < patch.rows; ++y) {
    f64* const row = static_cast<f64*>(patch.cells) + y * patch.pitch;
    for_each_group<f64>(patch.cols, [&](auto count, i64 x) SC_INLINE { body(count, row + x); });
  }
}

/// For a line along the rows: gives a vector's lanes a row each, and calls `body(column, step, count)` for
/// each channel's vectors. Returns the rows that are left over.
template <class Body>
SC_INLINE static inline Patch for_each_transposed(const LineJob& job, Body body) {
  Patch rest = job.patch;
  auto* const columns = static_cast<f64*>(job.spare);
  for (; rest.rows >= kDoubles; rest.rows -= kDoubles) {
    auto* const rows = static_cast<f64*>(rest.cells);
    for (i64 x = 0; x < rest.cols + (job.size - 1) * job.step; x += kDoubles)
      move_transposed(columns + x * kDoubles, kDoubles, rows + x, rest.pitch);
    for (i64 channel = 0; channel < job.step; ++channel)
      body(columns + channel * kDoubles, job.step * kDoubles, rest.cols / job.step);
    for (i64 x = 0; x < rest.cols; x += kDoubles)
      move_transposed(rows + x, rest.pitch, columns + x * kDoubles, kDoubles);
    rest.cells = rows + kDoubles * rest.pitch;
  }
  return rest;
}

template <int N>
SC_INLINE static inline void store_rounded(f64* to, const Doubles (&sums)[N], Rounding rounding) {
  SC_UNROLL
  for (int j = 0; j < N; ++j) store(to + j * kDoubles, rounded(sums[j], rounding));
}

template <int Symmetry>
static inline Doubles paired(Doubles low, Doubles high) {
  return Symmetry > 0 ? low + high : Symmetry < 0 ? low - high : low;
}

/// It loads every term.
template <int Symmetry>
static void plain_line(const LineJob job, Patch patch, i64 step) {
  const i64 first = Symmetry != 0 ? job.size / 2 : job.size - 1;
  for_each_vector(patch, [&]<int N>(Count<N>, f64* cells) SC_INLINE {
    Doubles sums[N];
    SC_UNROLL
    for (int j = 0; j < N; ++j)
      sums[j] = load<Doubles>(cells + first * step + j * kDoubles) * job.weights[first];
    const f64* low = cells;
    const f64* high = cells + (job.size - 1) * step;
    SC_ROLLED
    for (i64 k = 0; k < first; ++k, low += step, high -= step) {
      SC_UNROLL
      for (int j = 0; j < N; ++j)
        sums[j] += paired<Symmetry>(load<Doubles>(low + j * kDoubles), load<Doubles>(high + j * kDoubles)) *
                   job.weights[k];
    }
    store_rounded(cells, sums, job.rounding);
  });
}

/// Down one column of vectors. Neighbouring results share their terms, which rotate through the registers.
template <int Symmetry>
static void rotating_line(const LineJob job, f64* cells, i64 step, i64 count) {
  constexpr int kResults = kVectorBytes == 64 ? 8 : 4;
  const i64 first = Symmetry != 0 ? job.size / 2 : job.size - 1;
  for (; count >= kResults; count -= kResults, cells += kResults * step) {
    Doubles sums[kResults];
    Doubles lows[kResults];
    Doubles highs[kResults];
    const f64* low = cells + (kResults - 1) * step;
    const f64* high = cells + (job.size - 1) * step;
    SC_UNROLL
    for (int j = 0; j < kResults; ++j) {
      sums[j] = load<Doubles>(cells + (first + j) * step) * job.weights[first];
      lows[j] = load<Doubles>(cells + j * step);
      highs[j] = load<Doubles>(high + j * step);
      __builtin_prefetch(high + j * step + kDoubles);
    }
    const f64* weight = job.weights;
    const auto turn = [&]<int Turn>(Count<Turn>) SC_INLINE {
      if (weight == job.weights + first) return false;
      lows[(Turn + kResults - 1) % kResults] = load<Doubles>(low);
      highs[(kResults - Turn) % kResults] = load<Doubles>(high);
      SC_UNROLL
      for (int j = 0; j < kResults; ++j)
        sums[j] +=
            paired<Symmetry>(lows[(Turn + j) % kResults], highs[(kResults + j - Turn) % kResults]) * *weight;
      low += step, high -= step, ++weight;
      return true;
    };
    while (turn(Count<0>()) && turn(Count<1>()) && turn(Count<2>()) && turn(Count<3>()) &&
           (kResults == 4 || (turn(Count<4 % kResults>()) && turn(Count<5 % kResults>()) &&
                              turn(Count<6 % kResults>()) && turn(Count<7 % kResults>())))) {
    }
    SC_UNROLL
    for (int j = 0; j < kResults; ++j) store(cells + j * step, rounded(sums[j], job.rounding));
  }
  if (count > 0) plain_line<Symmetry>(job, {cells, step, kDoubles, count}, step);
}

template <int Symmetry>
static void weighted_line(const LineJob& job) {
  constexpr i64 kLeastRotating = 17;
  Patch rest = job.patch;
  if (job.step == rest.pitch && job.size >= kLeastRotating) {
    for (i64 x = 0; x < rest.cols; x += kDoubles)
      rotating_line<Symmetry>(job, static_cast<f64*>(rest.cells) + x, job.step, rest.rows);
    return;
  }
  if (job.step != rest.pitch && job.size >= kLeastRotating)
    rest = for_each_transposed(
        job, [&](f64* column, i64 step, i64 count) { rotating_line<Symmetry>(job, column, step, count); });
  plain_line<Symmetry>(job, rest, job.step);
}

SC_INLINE static inline Doubles mean_of(Doubles sum, const LineJob& job) {
  return job.reciprocal != 0 ? sum * job.reciprocal : sum / static_cast<f64>(job.size);
}

static void short_mean(const LineJob job) {
  for_each_vector(job.patch, [&]<int N>(Count<N>, f64* cells) SC_INLINE {
    Doubles sums[N] = {};
    SC_ROLLED
    for (i64 k = 0; k < job.size; ++k) {
      SC_UNROLL
      for (int j = 0; j < N; ++j) sums[j] += load<Doubles>(cells + k * job.step + j * kDoubles);
    }
    for (Doubles& sum : sums) sum = mean_of(sum, job);
    store_rounded(cells, sums, job.rounding);
  });
}

static void long_mean(const LineJob job) {
  const Patch patch = job.patch;
  auto* const cells = static_cast<f64*>(patch.cells);
  const auto plus = [](auto a, auto b) { return a + b; };
  const auto finish = [&](Doubles sum) SC_INLINE { return rounded(mean_of(sum, job), job.rounding); };
  if (job.step == patch.pitch) {
    return for_each_group<f64>(patch.cols, [&]<int N>(Count<N>, i64 x) SC_INLINE {
      running_box<Doubles, N>(cells + x, patch.pitch, patch.rows, job.size, job.phase, Doubles{}, plus,
                              finish);
    });
  }
  const Patch rest = for_each_transposed(job, [&](f64* column, i64 step, i64 count) SC_INLINE {
    running_box<Doubles, 1>(column, step, count, job.size, job.phase, Doubles{}, plus, finish);
  });
  const i64 count = patch.cols / job.step;
  for (i64 y = 0; y < rest.rows; ++y) {
    f64* const row = static_cast<f64*>(rest.cells) + y * patch.pitch;
    for (i64 channel = 0; channel < job.step; ++channel)
      running_box<f64, 1>(row + channel, job.step, count, job.size, job.phase, 0.0, plus,
                          [](f64 sum) { return sum; });
    for (i64 x = 0; x < patch.cols; x += kDoubles) store(row + x, finish(load<Doubles>(row + x)));
  }
}

static void line(const LineJob& job) {
  if (job.weights == nullptr) return job.size <= kShortBox ? short_mean(job) : long_mean(job);
  (job.symmetry > 0 ? weighted_line<1> : job.symmetry < 0 ? weighted_line<-1> : weighted_line<0>)(job);
}

static void weighted_sums(Patch patch, const SharedTap* taps, i64 count, i64 rows) {
  for (i64 y = 0; y < patch.rows; y += rows) {
    for_each_group<f64>(patch.cols, [&]<int N>(Count<N>, i64 x) SC_INLINE {
      f64* const cells = static_cast<f64*>(patch.cells) + y * patch.pitch + x;
      Doubles sums[kSumRows][N] = {};
      SC_ROLLED
      for (const SharedTap* tap = taps; tap < taps + count; ++tap) {
        Doubles values[N];
        SC_UNROLL
        for (int j = 0; j < N; ++j) values[j] = load<Doubles>(cells + tap->offset + j * kDoubles);
        SC_UNROLL
        for (int row = 0; row < kSumRows; ++row) {
          if ((tap->rows >> row & 1) == 0) continue;
          SC_UNROLL
          for (int j = 0; j < N; ++j) sums[row][j] += values[j] * tap->weights[row];
        }
      }
      SC_UNROLL
      for (int row = 0; row < kSumRows; ++row) {
        if (row < rows) store_rounded(cells + row * patch.pitch, sums[row], {});
      }
    });
  }
}

static void heights(Patch patch, Taps taps, bool greatest, bool single, IntegerRange range) {
  for_each_vector(patch, [&]<int N>(Count<N>, f64* cells) SC_INLINE {
    Doubles best[N];
    SC_UNROLL
    for (int j = 0; j < N; ++j)
      best[j] = load<Doubles>(cells + taps.offsets[0] + j * kDoubles) + taps.weights[0];
    SC_ROLLED
    for (i64 k = 1; k < taps.count; ++k) {
      SC_UNROLL
      for (int j = 0; j < N; ++j) {
        const Doubles sum = load<Doubles>(cells + taps.offsets[k] + j * kDoubles) + taps.weights[k];
        const Doubles own = single ? as_singles(sum) : range.count != 0 ? wrapped(sum, range) : sum;
        best[j] = greatest ? (own > best[j] ? own : best[j]) : (own < best[j] ? own : best[j]);
        best[j] = own != own ? own : best[j];  // NOLINT(misc-redundant-expression)
      }
    }
    store_rounded(cells, best, {});
  });
}

static void roots(Patch patch) {
  for (i64 y = 0; y < patch.rows; ++y) {
    f64* const row = static_cast<f64*>(patch.cells) + y * patch.pitch;
    for (i64 x = 0; x < patch.cols; ++x) row[x] = square_root(row[x]);
  }
}

}  // namespace stencilc::filters::kernels
