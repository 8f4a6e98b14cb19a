#pragma once

#include "filters/simd/vectors.hpp"

// Large tables of weights, by fast Fourier transforms, and yet with the bits of the direct sum. A transform's
// result differs from that sum by less than a known bound. Where both ends of the interval round to the same
// value of the output's type, that is the answer. The few other cells get the direct sum.
//
// A square is stored as strips of one vector's columns. Lanes never mix, except when it is transposed.

namespace stencilc::filters::kernels {

struct Complexes {
  Doubles re;
  Doubles im;
};

static inline Complexes operator+(Complexes a, Complexes b) { return {a.re + b.re, a.im + b.im}; }
static inline Complexes operator-(Complexes a, Complexes b) { return {a.re - b.re, a.im - b.im}; }
static inline Complexes times_i(Complexes a) { return {-a.im, a.re}; }
template <class Part>
static inline Complexes times(Complexes a, Part re, Part im) {
  return {a.re * re - a.im * im, a.re * im + a.im * re};
}

static inline void pair_up(Complexes* strip, i64 side) {
  for (Complexes* pair = strip; pair < strip + side; pair += 2) {
    const Complexes a = pair[0];
    pair[0] = a + pair[1];
    pair[1] = a - pair[1];
  }
}

/// By decimation in frequency, with radix 4. It leaves the frequencies in bit-reversed order.
static void forward(Complexes* strip, i64 side, const f64* twiddles) {
  i64 quarter = side / 4;
  for (i64 turn = 2; quarter > 0; quarter /= 4, turn *= 4) {
    for (i64 j = 0; j < quarter; ++j) {
      const auto twisted = [&](Complexes x, i64 power) SC_INLINE {
        return j == 0 ? x : times(x, twiddles[power * j * turn], twiddles[power * j * turn + 1]);
      };
      for (Complexes* x = strip + j; x < strip + side; x += 4 * quarter) {
        const Complexes even = x[0] + x[2 * quarter];
        const Complexes odd = x[quarter] + x[3 * quarter];
        const Complexes apart = x[0] - x[2 * quarter];
        const Complexes turned = times_i(x[quarter] - x[3 * quarter]);
        x[0] = even + odd;
        x[quarter] = twisted(even - odd, 2);
        x[2 * quarter] = twisted(apart - turned, 1);
        x[3 * quarter] = twisted(apart + turned, 3);
      }
    }
    if (quarter == 2) pair_up(strip, side);
  }
}

/// Undoes `forward`, but for a factor of `side`.
static void backward(Complexes* strip, i64 side, const f64* twiddles) {
  i64 quarter = 1 + trailing_zeros(side) % 2;
  if (quarter == 2) pair_up(strip, side);
  for (i64 turn = side / quarter / 2; quarter < side; quarter *= 4, turn /= 4) {
    for (i64 j = 0; j < quarter; ++j) {
      const auto twisted = [&](Complexes x, i64 power) SC_INLINE {
        return j == 0 ? x : times(x, twiddles[power * j * turn], -twiddles[power * j * turn + 1]);
      };
      for (Complexes* x = strip + j; x < strip + side; x += 4 * quarter) {
        const Complexes first = x[0];
        const Complexes second = twisted(x[quarter], 2);
        const Complexes third = twisted(x[2 * quarter], 1);
        const Complexes fourth = twisted(x[3 * quarter], 3);
        x[0] = (first + second) + (third + fourth);
        x[quarter] = (first - second) + times_i(third - fourth);
        x[2 * quarter] = (first + second) - (third + fourth);
        x[3 * quarter] = (first - second) - times_i(third - fourth);
      }
    }
  }
}

static void transpose_square(Complexes* square, i64 side) {
  for (i64 strip = 0; strip < side / kDoubles; ++strip) {
    for (i64 other = strip; other < side / kDoubles; ++other) {
      Complexes* const a = square + strip * side + other * kDoubles;
      Complexes* const b = square + other * side + strip * kDoubles;
      const auto swap = [&](Doubles Complexes::* part) SC_INLINE {
        Doubles from_a[kDoubles];
        Doubles from_b[kDoubles];
        SC_UNROLL
        for (int i = 0; i < kDoubles; ++i) from_a[i] = a[i].*part, from_b[i] = b[i].*part;
        transpose(from_a);
        transpose(from_b);
        SC_UNROLL
        for (int i = 0; i < kDoubles; ++i) b[i].*part = from_a[i], a[i].*part = from_b[i];
      };
      swap(&Complexes::re);
      swap(&Complexes::im);
    }
  }
}

static void spectrum(f64* into, const f64* cells, i64 side, const f64* twiddles) {
  auto* const square = reinterpret_cast<Complexes*>(into);
  for (i64 x = 0; x < side; x += kDoubles) {
    Complexes* const strip = square + x / kDoubles * side;
    for (i64 y = 0; y < side; ++y) strip[y] = {load<Doubles>(cells + y * side + x), Doubles{}};
    forward(strip, side, twiddles);
  }
  transpose_square(square, side);
  for (i64 x = 0; x < side; x += kDoubles) forward(square + x / kDoubles * side, side, twiddles);
}

/// Four vectors at a time, of which the last may repeat.
static void direct_sums(const FourierJob& job, i64 count) {
  const auto* const cells = static_cast<const f64*>(job.patch.cells);
  for (i64 first = 0; first < count; first += 4) {
    i64 places[4];
    SC_UNROLL
    for (int j = 0; j < 4; ++j) places[j] = job.doubtful[lesser(first + j, count - 1)];
    Doubles sums[4] = {};
    SC_ROLLED
    for (i64 k = 0; k < job.taps.count; ++k) {
      SC_UNROLL
      for (int j = 0; j < 4; ++j)
        sums[j] += load<Doubles>(cells + places[j] + job.taps.offsets[k]) * job.taps.weights[k];
    }
    SC_UNROLL
    for (int j = 0; j < 4; ++j) store(job.results + places[j], sums[j]);
  }
}

static void fourier(const FourierJob& given) {
  const FourierJob job = given;
  const i64 side = job.side;
  const Patch patch = job.patch;
  const auto* const cells = static_cast<const f64*>(patch.cells);
  auto* const square = reinterpret_cast<Complexes*>(job.work);
  Doubles squares{};
  Doubles peaks{};
  for (i64 x = 0; x < side; x += kDoubles) {
    Complexes* const strip = square + x / kDoubles * side;
    for (i64 y = 0; y < side; ++y) {
      const Complexes both{load<Doubles>(cells + y * patch.pitch + x),
                           load<Doubles>(cells + (job.half + y) * patch.pitch + x)};
      strip[y] = both;
      squares += both.re * both.re + both.im * both.im;
      peaks = greater(peaks, greater(greater(both.re, -both.re), greater(both.im, -both.im)));
    }
    forward(strip, side, job.twiddles);
  }
  f64 norm = 0;
  f64 peak = 0;
  for (int lane = 0; lane < kDoubles; ++lane) norm += squares[lane], peak = greater(peak, peaks[lane]);
  f64 error = square_root(norm) * job.error_of_norm + peak * job.error_of_peak;
  // The bound holds where nothing overflows or underflows. It must also be too small to wrap an integer.
  const bool trusted = norm < 1e200 && (peak == 0 || peak > 1e-100) &&
                       (job.rounding.kind == Rounding::kSingle || error < 0.25);
  // Adding this and taking it away leaves a multiple of the quantum.
  const f64 snap = error < job.quantum / 4 ? 0x1.8p52 * job.quantum : 0;
  if (snap != 0) error = 0;

  transpose_square(square, side);
  for (i64 x = 0; x < side; x += kDoubles) {
    Complexes* const strip = square + x / kDoubles * side;
    const Complexes* const factors = reinterpret_cast<const Complexes*>(job.spectrum) + x / kDoubles * side;
    forward(strip, side, job.twiddles);
    for (i64 y = 0; y < side; ++y) strip[y] = times(strip[y], factors[y].re, -factors[y].im);
    backward(strip, side, job.twiddles);
  }
  transpose_square(square, side);
  i64 doubts = 0;
  for (i64 x = 0; x < patch.cols; x += kDoubles) {
    Complexes* const strip = square + x / kDoubles * side;
    backward(strip, side, job.twiddles);
    for (i64 y = 0; y < patch.rows; ++y) {
      const Doubles sum = (y < job.half ? strip[y].re : strip[y - job.half].im) + snap - snap;
      const auto low = (Vector<u64>)rounded(sum - error, job.rounding);
      const auto high = (Vector<u64>)rounded(sum + error, job.rounding);
      store(job.results + y * patch.pitch + x, sum);
      if (!trusted || any_bit(low ^ high)) job.doubtful[doubts++] = y * patch.pitch + x;
    }
  }
  direct_sums(job, doubts);
}

}  // namespace stencilc::filters::kernels
