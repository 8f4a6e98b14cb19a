#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "filters/simd/loops.hpp"

#define SC_INLINE __attribute__((always_inline))
#define SC_UNROLL _Pragma("GCC unroll 16")
#define SC_ROLLED _Pragma("GCC unroll 1")

namespace stencilc::filters::kernels {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(Lanes * sizeof(T))]] = T;
};
template <class T, int Lanes = kLanes<T>>
using Vector = typename VectorOf<T, Lanes>::Type;
using Doubles = Vector<f64>;
constexpr int kDoubles = kLanes<f64>;

template <int N>
struct Count {};

template <class V>
static inline V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
static inline void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

/// Calls `body(Count<N>(), x)` to cover `cols` cells with groups of N vectors. Several hide each other's
/// latency.
template <class T, class Body>
SC_INLINE static inline void for_each_group(i64 cols, Body body) {
  i64 x = 0;
  SC_ROLLED
  for (; cols - x > 3 * kLanes<T>; x += 4 * kLanes<T>) body(Count<4>(), x);
  SC_ROLLED
  for (; x < cols; x += kLanes<T>) body(Count<1>(), x);
}

template <class V>
static inline bool any_bit(V vector) {
#if defined(__AVX512F__)
  return _mm512_test_epi64_mask((__m512i)vector, (__m512i)vector) != 0;
#elif defined(__AVX2__)
  return _mm256_testz_si256((__m256i)vector, (__m256i)vector) == 0;
#else
  return (((Vector<u64>)vector)[0] | ((Vector<u64>)vector)[1]) != 0;
#endif
}

// GCC 12 converts its own vectors a half at a time, so these name the instructions. Their masked forms start
// from no undefined value, of which it would warn.

static inline Doubles as_singles(Doubles x) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtps_pd(0xff, _mm512_maskz_cvtpd_ps(0xff, x));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(_mm256_cvtpd_ps(x));
#else
  return __builtin_convertvector(__builtin_convertvector(x, Vector<f32, kDoubles>), Doubles);
#endif
}

static inline Doubles as_integers(Doubles x, Rounding type) {
  const auto wrap = [=](auto whole) {
    return (((Vector<u32, kDoubles>)whole - u32(type.least)) & type.mask) + u32(type.least);
  };
#if defined(__AVX512F__)
  return _mm512_maskz_cvtepi32_pd(0xff, (__m256i)wrap(_mm512_maskz_cvttpd_epi32(0xff, x)));
#elif defined(__AVX2__)
  return _mm256_cvtepi32_pd((__m128i)wrap(_mm256_cvttpd_epi32(x)));
#elif defined(__aarch64__)
  // NEON saturates, where x86-64 gives the least value for all that are out of range.
  using Integers = Vector<i32, kDoubles>;
  const auto within = (x > -0x1p31) & (x < 0x1p31);
  const auto whole = __builtin_convertvector(within ? x : -0x1p31, Vector<i64>);
  return __builtin_convertvector((Integers)wrap(__builtin_convertvector(whole, Integers)), Doubles);
#else
  using Integers = Vector<i32, kDoubles>;
  return __builtin_convertvector((Integers)wrap(Integers{convert<i32>(x[0]), convert<i32>(x[1])}), Doubles);
#endif
}

SC_INLINE static inline Doubles rounded(Doubles x, Rounding type) {
  return type.kind == Rounding::kNone     ? x
         : type.kind == Rounding::kSingle ? as_singles(x)
                                          : as_integers(x, type);
}

/// Swaps the blocks of `Width` lanes that lie off the diagonal, and then smaller ones.
template <int Width = kDoubles / 2>
SC_INLINE static inline void transpose(Doubles (&rows)[kDoubles]) {
  constexpr auto kLow = [](int lane) { return (lane & Width) == 0 ? lane : kDoubles + lane - Width; };
#if defined(__AVX512F__)
#define SC_LANES(more)                                                                              \
  kLow(0) more, kLow(1) more, kLow(2) more, kLow(3) more, kLow(4) more, kLow(5) more, kLow(6) more, \
      kLow(7) more
#elif defined(__AVX2__)
#define SC_LANES(more) kLow(0) more, kLow(1) more, kLow(2) more, kLow(3) more
#else
#define SC_LANES(more) kLow(0) more, kLow(1) more
#endif
  SC_UNROLL
  for (int i = 0; i < kDoubles; ++i) {
    if ((i & Width) != 0) continue;
    const Doubles a = rows[i];
    const Doubles b = rows[i + Width];
    rows[i] = __builtin_shufflevector(a, b, SC_LANES(+0));
    rows[i + Width] = __builtin_shufflevector(a, b, SC_LANES(+Width));
  }
  if constexpr (Width > 1) transpose<Width / 2>(rows);
}

/// Moves a square of `kDoubles` rows, and transposes it.
SC_INLINE static inline void move_transposed(f64* to, i64 to_pitch, const f64* from, i64 from_pitch) {
  Doubles rows[kDoubles];
  SC_UNROLL
  for (int i = 0; i < kDoubles; ++i) rows[i] = load<Doubles>(from + i * from_pitch);
  transpose(rows);
  SC_UNROLL
  for (int i = 0; i < kDoubles; ++i) store(to + i * to_pitch, rows[i]);
}

/// The method of van Herk, and of Gil and Werman, in place on N vectors side by side; see `kShortBox`.
template <class V, int N, class T, class Join, class Finish>
SC_INLINE static inline void running_box(T* cells, i64 step, i64 count, i64 size, i64 phase, V identity,
                                         Join join, Finish finish) {
  constexpr int kStride = sizeof(V) / sizeof(T);  // NOLINT(bugprone-sizeof-expression): V may be T.
  for (i64 start = -phase; start < count; start += size) {
    const i64 first = greater<i64>(start, 0);
    const i64 end = start + size;
    const i64 stop = lesser(end, count);
    V total[N];
    const auto add = [&](i64 i) SC_INLINE {
      SC_UNROLL
      for (int j = 0; j < N; ++j) total[j] = join(total[j], load<V>(cells + i * step + j * kStride));
    };
    for (V& each : total) each = identity;
    SC_ROLLED
    for (i64 i = end - 1; i >= first; --i) {
      add(i);
      SC_UNROLL
      for (int j = 0; j < N; ++j) store(cells + i * step + j * kStride, total[j]);
    }
    for (V& each : total) each = identity;
    SC_ROLLED
    for (i64 i = end; i < first + size - 1; ++i) add(i);
    SC_ROLLED
    for (i64 i = first; i < stop; ++i) {
      if (i > start) add(i + size - 1);
      SC_UNROLL
      for (int j = 0; j < N; ++j) {
        T* const cell = cells + i * step + j * kStride;
        store(cell, finish(join(load<V>(cell), total[j])));
      }
    }
  }
}

}  // namespace stencilc::filters::kernels
