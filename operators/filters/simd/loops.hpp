#pragma once

#include "filters/kernels/distances.hpp"
#include "filters/kernels/labels.hpp"

// The CPU's inner loops, which are built once for each instruction set. They work on buffers whose rows start
// at a cache line, and may read and write on to the end of a row's last one. A window's offsets count from
// its low corner, so a loop that goes forwards can work in place.

namespace stencilc::filters::kernels {

/// Cells that move between an array and a buffer. The strides count cells.
struct Block {
  void* to;
  i64 to_step;
  i64 to_pitch;
  const void* from;
  i64 from_step;
  i64 from_pitch;
  i64 cols;
  i64 rows;
  /// How many rows ahead to prefetch the array, which is `from` if this loads.
  i64 ahead;
  bool loads;
};

/// Part of a buffer, with the size of the result.
struct Patch {
  void* cells;
  i64 pitch;
  i64 cols;
  i64 rows;
};

/// The precision of the output, which a line's results get if another line reads them.
struct Rounding {
  enum Kind { kNone, kSingle, kInteger } kind;
  /// Of an integer type that fits i32: its least value, and how many it has less one.
  i32 least;
  u32 mask;
};

struct LineJob {
  Patch patch;
  /// Between the window's cells.
  i64 step;
  i64 size;
  /// Null for a mean.
  const f64* weights;
  /// 1 or -1 if weights pair up, else 0.
  int symmetry;
  /// If it is not 0, a mean multiplies by it and does not divide.
  f64 reciprocal;
  /// How far the first result lies into its block; see `kShortBox`.
  i64 phase;
  Rounding rounding;
  /// A vector for each cell of a row, for a line along the rows of a patch that has several.
  void* spare;
};

struct Taps {
  const i64* offsets;
  const f64* weights;
  i64 count;
};

/// A cell's weights for `kSumRows` results, one below the other. `rows` has a bit for each that it counts
/// for.
constexpr int kSumRows = 4;
struct SharedTap {
  i64 offset;
  u64 rows;
  f64 weights[kSumRows];
};

/// A correlation by transforms of two squares of cells, one above the other.
struct FourierJob {
  Patch patch;
  f64* results;
  i64 side;
  /// The rows of results that one square gives.
  i64 half;
  /// The cosine and sine of -2 pi k / side for each k.
  const f64* twiddles;
  const f64* spectrum;
  /// Room for a spectrum, and for the offset of each vector of results.
  f64* work;
  i64* doubtful;
  Taps taps;
  /// The error of a result is at most these times the cells' Euclidean norm and greatest magnitude.
  f64 error_of_norm;
  f64 error_of_peak;
  /// If it is not 0, the direct sums are exact multiples of it.
  f64 quantum;
  Rounding rounding;
};

/// A step of a selection network. `a`, `b`, `low` and `high` are slots, but for the offsets of cells.
struct Instruction {
  enum Kind { kLoad, kStore, kLesser, kGreater, kBoth } kind;
  i32 a;
  i32 b;
  i32 low;
  i32 high;
};

/// The bytes of a slot.
constexpr int kSlot = 256;

struct RankJob {
  Patch patch;
  void* results;
  void* spare;
  i64 rank;
  /// A box, and the cells between its columns.
  i64 height;
  i64 width;
  i64 step;
  /// A network for so many rows at a time.
  const Instruction* program;
  i64 length;
  i64 program_rows;
  /// Any window, and the cells that the buffer has.
  const Run* runs;
  i64 run_count;
  i64 cells;
};

/// Keys are unsigned words in the order of the values, so only minima are needed: a maximum flips every bit.
/// NaN is 0 either way.
struct KeyLoops {
  void (*least)(Patch to, const void* from, const i64* offsets, i64 count, bool joins);
  /// Of `size` rows.
  void (*least_of_rows)(Patch patch, i64 size);
  void (*median_of_3x3)(const RankJob& job);
  /// It makes two rows at a time.
  void (*median_of_5x5)(const RankJob& job);
  void (*network)(const RankJob& job);
  /// The spare memory has two keys and three u32 for each cell.
  void (*sliding_rank)(const RankJob& job);
  void (*keep_nan)(Patch results, const void* least);
};

struct TypeLoops {
  void (*widen)(Block block);
  void (*narrow)(Block block);
  /// Returns whether there is a NaN.
  bool (*to_keys)(Block block, u64 flip);
  void (*from_keys)(Block block, u64 flip);
  /// The number is that of a `Merge`.
  void (*merge)(Block block, int how);
};

template <class Job>
struct JobLoop {
  void (*run)(const Job& job, Range range);
};
template <class Jobs>
struct FamilyLoops;
template <class... Jobs>
struct FamilyLoops<Family<Jobs...>> : JobLoop<Jobs>... {};

struct Loops : FamilyLoops<MemoryJobs>,
               FamilyLoops<BitJobs>,
               FamilyLoops<LabelJobs>,
               FamilyLoops<BoxJobs>,
               FamilyLoops<EuclideanJobs>,
               FamilyLoops<SearchJobs> {
  int vector_bytes;
  /// In the order of `Type`, up to bool.
  TypeLoops types[11];
  /// For 1, 2, 4 and 8 bytes.
  KeyLoops keys[4];
  void (*line)(const LineJob& job);
  /// It makes 1 or `kSumRows` rows at a time.
  void (*sums)(Patch patch, const SharedTap* taps, i64 count, i64 rows);
  /// The least or greatest of the cells plus the weights, in the arithmetic of the input's type.
  void (*heights)(Patch patch, Taps taps, bool greatest, bool single, IntegerRange range);
  void (*roots)(Patch patch);
  /// Of one square of cells. It has side * side complex numbers, in an order of its own.
  void (*spectrum)(f64* spectrum, const f64* cells, i64 side, const f64* twiddles);
  void (*fourier)(const FourierJob& job);
  /// For a box of at most 65,535 bytes. The spare memory has 256 u16 for each column and one more.
  void (*histogram_rank)(const RankJob& job);
};

const Loops& portable_loops();
const Loops& avx2_loops();
const Loops& avx512_loops();

}  // namespace stencilc::filters::kernels
