#pragma once

// The files of this folder are built into the library once for each instruction set, and are also the text
// that NVRTC compiles, with SC_GPU defined. So they include no standard header, and every function is static:
// a linker would keep one copy of any other, which might have instructions that the processor lacks.

namespace stencilc::filters::kernels {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

constexpr int kAxes = 9;

/// A mean of more cells than this cuts its line into blocks as long as the window, from the line's start. A
/// window is then the tail of one block, summed backwards, plus the head of the next. So it takes three
/// additions whatever its size, and a NaN or a huge value touches only the windows that hold it.
constexpr int kShortBox = 8;

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;
template <class T>
constexpr bool kIsFloat = kSame<T, f32> || kSame<T, f64>;

/// These also take vectors.
template <class T>
static inline T lesser(T a, T b) {
  return a < b ? a : b;
}
template <class T>
static inline T greater(T a, T b) {
  return a < b ? b : a;
}

#ifdef SC_GPU
// Unrolling a loop over axes or rows would gain nothing, and take most of NVRTC's time.
#define SC_BRIEF _Pragma("unroll 1")
constexpr bool kOnGpu = true;
static inline int count_ones(u64 word) { return __popcll(word); }
static inline int trailing_zeros(u64 word) { return __clzll(__brevll(word)); }
static inline f64 magnitude(f64 x) { return fabs(x); }
static inline f64 square_root(f64 x) { return __dsqrt_rn(x); }
static inline u64 bits_of(f64 x) { return __double_as_longlong(x); }
#else
#define SC_BRIEF
constexpr bool kOnGpu = false;
static inline int count_ones(u64 word) { return __builtin_popcountll(word); }
static inline int trailing_zeros(u64 word) { return __builtin_ctzll(word); }
static inline f64 magnitude(f64 x) { return __builtin_fabs(x); }
static inline f64 square_root(f64 x) { return __builtin_sqrt(x); }
static inline u64 bits_of(f64 x) { return __builtin_bit_cast(u64, x); }
#endif

/// As C converts on x86-64: through i32 or i64, whose least value stands for all that are out of range.
template <class T>
static inline T convert(f64 x) {
  if constexpr (kIsFloat<T>) {
    return T(x);
  } else if constexpr (kSame<T, bool>) {
    return convert<u8>(x) != 0;
  } else if constexpr (sizeof(T) < 4 || kSame<T, i32>) {
    return T(i32(magnitude(x) < 0x1p31 ? x : -0x1p31));
  } else if constexpr (kSame<T, u64>) {
    return x >= 0x1p63 ? u64(convert<i64>(x - 0x1p63)) ^ u64(1) << 63 : u64(convert<i64>(x));
  } else {
    return T(i64(magnitude(x) < 0x1p63 ? x : -0x1p63));
  }
}

/// The values of an integer type. With a `count` of 0 it stands for a float type.
struct IntegerRange {
  f64 least;
  f64 count;
};

/// A sum of two such integers, wrapped. It also takes vectors.
template <class V>
static inline V wrapped(V sum, IntegerRange range) {
  return sum < range.least ? sum + range.count : sum >= range.least + range.count ? sum - range.count : sum;
}

/// Neighbours in a row of a window: `length` cells from `offset` on.
struct Run {
  i64 offset;
  i64 length;
};

}  // namespace stencilc::filters::kernels
