#pragma once

#include "filters/simd/vectors.hpp"

// Loops on buffers of keys: minima and ranks.

namespace stencilc::filters::kernels {

template <class Key>
static void least(Patch patch, const void* source, const i64* offsets, i64 count, bool joins) {
  using V = Vector<Key>;
  for (i64 y = 0; y < patch.rows; ++y) {
    Key* const to = static_cast<Key*>(patch.cells) + y * patch.pitch;
    const Key* const from = static_cast<const Key*>(source) + y * patch.pitch;
    const Key* const first = joins ? to : from + offsets[0];
    for_each_group<Key>(patch.cols, [&]<int N>(Count<N>, i64 x) SC_INLINE {
      V best[N];
      SC_UNROLL
      for (int j = 0; j < N; ++j) best[j] = load<V>(first + x + j * kLanes<Key>);
      SC_ROLLED
      for (i64 k = joins ? 0 : 1; k < count; ++k) {
        SC_UNROLL
        for (int j = 0; j < N; ++j)
          best[j] = lesser(best[j], load<V>(from + x + offsets[k] + j * kLanes<Key>));
      }
      SC_UNROLL
      for (int j = 0; j < N; ++j) store(to + x + j * kLanes<Key>, best[j]);
    });
  }
}

template <class Key>
static void least_of_rows(Patch patch, i64 size) {
  using V = Vector<Key>;
  for_each_group<Key>(patch.cols, [&]<int N>(Count<N>, i64 x) SC_INLINE {
    running_box<V, N>(
        static_cast<Key*>(patch.cells) + x, patch.pitch, patch.rows, size, 0, ~V{},
        [](V a, V b) { return lesser(a, b); }, [](V key) { return key; });
  });
}

template <class Key>
static void keep_nan(Patch patch, const void* minima) {
  using V = Vector<Key>;
  for (i64 x = 0; x < patch.rows * patch.pitch; x += kLanes<Key>) {
    Key* const cell = static_cast<Key*>(patch.cells) + x;
    store(cell, load<V>(static_cast<const Key*>(minima) + x) == 0 ? V{} : load<V>(cell));
  }
}

/// With each row of three sorted, it is the median of the greatest low, the median middle and the least high.
template <class Key>
static void median_of_3x3(const RankJob& job) {
  using V = Vector<Key>;
  struct Sorted {
    V low, middle, high;
  };
  const Patch patch = job.patch;
  const i64 step = job.step;
  const auto median = [](V a, V b, V c) SC_INLINE { return greater(lesser(a, b), lesser(greater(a, b), c)); };
  const auto sorted = [&](const Key* row) SC_INLINE {
    const V a = load<V>(row);
    const V b = load<V>(row + step);
    const V c = load<V>(row + 2 * step);
    return Sorted{lesser(lesser(a, b), c), median(a, b, c), greater(greater(a, b), c)};
  };
  for (i64 x = 0; x < patch.cols; x += kLanes<Key>) {
    const Key* from = static_cast<const Key*>(patch.cells) + x;
    Key* to = static_cast<Key*>(job.results) + x;
    Sorted a = sorted(from);
    Sorted b = sorted(from + patch.pitch);
    SC_ROLLED
    for (i64 y = 0; y < patch.rows; ++y, from += patch.pitch, to += patch.pitch) {
      const Sorted c = sorted(from + 2 * patch.pitch);
      store(to, median(greater(greater(a.low, b.low), c.low), median(a.middle, b.middle, c.middle),
                       lesser(lesser(a.high, b.high), c.high)));
      a = b;
      b = c;
    }
  }
}

template <class V, int N>
struct SortedList {
  V items[N > 0 ? N : 1];
};

/// Every second item, from the first or the second on.
template <int First, class V, int N>
SC_INLINE static inline auto alternate(const SortedList<V, N>& list) {
  SortedList<V, (N + 1 - First) / 2> half{};
  SC_UNROLL
  for (int i = First; i < N; i += 2) half.items[i / 2] = list.items[i];
  return half;
}

/// Batcher's odd-even merge, in registers. The compiler drops what has no use.
template <class V, int N, int M>
SC_INLINE static inline SortedList<V, N + M> merged(const SortedList<V, N>& a, const SortedList<V, M>& b) {
  if constexpr (N == 0) {
    return b;
  } else if constexpr (M == 0) {
    return a;
  } else if constexpr (N + M == 2) {
    return {{lesser(a.items[0], b.items[0]), greater(a.items[0], b.items[0])}};
  } else {
    const auto even = merged(alternate<0>(a), alternate<0>(b));
    const auto odd = merged(alternate<1>(a), alternate<1>(b));
    constexpr int kOdd = N / 2 + M / 2;
    constexpr int kEven = N + M - kOdd;
    SortedList<V, N + M> all{{even.items[0]}};
    all.items[N + M - 1] = kOdd == kEven ? odd.items[kOdd - 1] : even.items[kEven - 1];
    SC_UNROLL
    for (int i = 0; i < (N + M - 1) / 2; ++i) {
      all.items[2 * i + 1] = lesser(odd.items[i], even.items[i + 1]);
      all.items[2 * i + 2] = greater(odd.items[i], even.items[i + 1]);
    }
    return all;
  }
}

/// Two windows, one below the other, share the merge of four sorted rows.
template <class Key>
static void median_of_5x5(const RankJob& job) {
  using V = Vector<Key>;
  const Patch patch = job.patch;
  const i64 step = job.step;
  const auto sorted = [&](const Key* row) SC_INLINE {
    const auto one = [&](int i) SC_INLINE { return SortedList<V, 1>{{load<V>(row + i * step)}}; };
    return merged(merged(one(0), one(1)), merged(one(2), merged(one(3), one(4))));
  };
  for (i64 x = 0; x < patch.cols; x += kLanes<Key>) {
    const Key* from = static_cast<const Key*>(patch.cells) + x;
    Key* to = static_cast<Key*>(job.results) + x;
    SortedList<V, 5> first = sorted(from);
    SortedList<V, 5> third = sorted(from + 2 * patch.pitch);
    SortedList<V, 5> fourth = sorted(from + 3 * patch.pitch);
    SortedList<V, 10> upper = merged(sorted(from + patch.pitch), third);
    SC_ROLLED
    for (i64 y = 0; y < patch.rows; y += 2, from += 2 * patch.pitch, to += 2 * patch.pitch) {
      const SortedList<V, 5> fifth = sorted(from + 4 * patch.pitch);
      const SortedList<V, 10> lower = merged(fourth, fifth);
      const SortedList<V, 20> shared = merged(upper, lower);
      const auto median = [&](const SortedList<V, 5>& row) SC_INLINE {
        V least = shared.items[12];
        SC_UNROLL
        for (int i = 0; i < 5; ++i) least = lesser(least, greater(shared.items[11 - i], row.items[i]));
        return least;
      };
      store(to, median(first));
      first = third;
      third = fifth;
      fourth = sorted(from + 5 * patch.pitch);
      upper = lower;
      store(to + patch.pitch, median(fourth));
    }
  }
}

template <class Key>
static void network(const RankJob& given) {
  using V = Vector<Key>;
  const RankJob job = given;
  auto* const slots = static_cast<char*>(job.spare);
  const auto run_program = [&]<int N>(Count<N>, const Key* from, Key* to) SC_INLINE {
    SC_ROLLED
    for (i64 i = 0; i < job.length; ++i) {
      const Instruction own = job.program[i];
      const auto slot = [&](i32 number)
                            SC_INLINE { return reinterpret_cast<V*>(slots + i64{number} * kSlot); };
      V a[N];
      V b[N];
      if (own.kind == Instruction::kLoad) {
        SC_UNROLL
        for (int j = 0; j < N; ++j) slot(own.low)[j] = load<V>(from + own.a + j * kLanes<Key>);
        continue;
      }
      SC_UNROLL
      for (int j = 0; j < N; ++j) a[j] = slot(own.a)[j], b[j] = slot(own.b)[j];
      if (own.kind == Instruction::kStore) {
        SC_UNROLL
        for (int j = 0; j < N; ++j) store(to + own.low + j * kLanes<Key>, a[j]);
        continue;
      }
      if (own.kind != Instruction::kGreater) {
        SC_UNROLL
        for (int j = 0; j < N; ++j) slot(own.low)[j] = lesser(a[j], b[j]);
      }
      if (own.kind != Instruction::kLesser) {
        SC_UNROLL
        for (int j = 0; j < N; ++j) slot(own.high)[j] = greater(a[j], b[j]);
      }
    }
  };
  for (i64 y = 0; y < job.patch.rows; y += job.program_rows) {
    for_each_group<Key>(job.patch.cols, [&](auto count, i64 x) SC_INLINE {
      const i64 offset = y * job.patch.pitch + x;
      run_program(count, static_cast<const Key*>(job.patch.cells) + offset,
                  static_cast<Key*>(job.results) + offset);
    });
  }
}

/// Perreault and Hébert's method, at the same cost for any box: each column keeps a histogram, and the box's
/// is their running sum. These are cumulative, so the result is the number of bins that do not exceed the
/// rank.
static void histogram_rank(const RankJob& given) {
  using V = Vector<u16>;
  constexpr int kVectors = 256 / kLanes<u16>;
  struct Histogram {
    V bins[kVectors];
  };
  const RankJob job = given;
  // What a key adds to the bins starts at 255 less the key.
  u16 stair[512];
  for (int i = 0; i < 512; ++i) stair[i] = i >= 255 ? 1 : 0;
  const auto steps = [&](u8 key, int j) SC_INLINE { return load<V>(stair + 255 - key + j * kLanes<u16>); };
  const auto* const cells = static_cast<const u8*>(job.patch.cells);
  const i64 pitch = job.patch.pitch;
  const i64 width = job.patch.cols + job.width - 1;
  auto* const columns = static_cast<Histogram*>(job.spare);
  for (i64 x = 0; x < width; ++x) {
    Histogram column{};
    SC_ROLLED
    for (i64 y = 0; y < job.height - 1; ++y) {
      SC_UNROLL
      for (int j = 0; j < kVectors; ++j) column.bins[j] += steps(cells[y * pitch + x], j);
    }
    columns[x] = column;
  }
  for (i64 y = 0; y < job.patch.rows; ++y) {
    const u8* const top = cells + y * pitch;
    const u8* const bottom = top + (job.height - 1) * pitch;
    u8* const results = static_cast<u8*>(job.results) + y * pitch;
    Histogram box{};
    SC_ROLLED
    for (i64 x = 0; x < width; ++x) {
      const u8 entering = bottom[x];
      SC_UNROLL
      for (int j = 0; j < kVectors; ++j) box.bins[j] += columns[x].bins[j] += steps(entering, j);
      const i64 first = x - job.width + 1;
      if (first < 0) continue;
      const u8 leaving = top[first];
      V below{};
      SC_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        below -= (V)(box.bins[j] <= static_cast<u16>(job.rank));
        box.bins[j] -= columns[first].bins[j];
        columns[first].bins[j] -= steps(leaving, j);
      }
      u64 counts = 0;
      for (int lane = 0; lane < kLanes<u64>; ++lane) counts += ((Vector<u64>)below)[lane];
      results[first] = counts * 0x0001000100010001 >> 48;
    }
    for (i64 x = job.patch.cols; x < width; ++x) {
      SC_UNROLL
      for (int j = 0; j < kVectors; ++j) columns[x].bins[j] -= steps(top[x], j);
    }
  }
}

/// A radix sort, which gives each cell its place. It returns the sorted keys.
template <class Key>
static const Key* sort_cells(const Key* cells, i64 count, Key* keys, u32* numbers, u32* places) {
  u32 starts[sizeof(Key)][256] = {};
  for (i64 i = 0; i < count; ++i) {
    SC_UNROLL
    for (unsigned digit = 0; digit < sizeof(Key); ++digit) ++starts[digit][cells[i] >> 8 * digit & 255];
    numbers[i] = static_cast<u32>(i);
  }
  int half = 0;
  for (unsigned digit = 0; digit < sizeof(Key); ++digit) {
    u32* const start = starts[digit];
    if (start[cells[0] >> 8 * digit & 255] == count) continue;
    for (u32 value = 0, total = 0; value < 256; ++value) {
      total += start[value];
      start[value] = total - start[value];
    }
    const u32* const from = numbers + half * count;
    half = 1 - half;
    for (i64 i = 0; i < count; ++i) {
      const i64 place = half * count + start[cells[i] >> 8 * digit & 255]++;
      keys[place] = cells[i];
      numbers[place] = from[i];
    }
    cells = keys + half * count;
  }
  for (i64 i = 0; i < count; ++i) places[numbers[half * count + i]] = static_cast<u32>(i);
  return cells;
}

/// Slides a window along each row, with a bit for each of its cells at that cell's place in the sorted tile.
/// A step costs two bits for each run, and a short walk from the last result.
static void slide_places(const RankJob job, const u32* places, u64* bits, i64 y, u32* found) {
  const u32* const row = places + y * job.patch.pitch;
  __builtin_memset(bits, 0, (job.cells + 63) / 64 * sizeof(u64));
  const auto toggle = [&](u32 place) { bits[place >> 6] ^= u64(1) << (place & 63); };
  for (const Run* run = job.runs; run < job.runs + job.run_count; ++run) {
    SC_ROLLED
    for (i64 k = 0; k < run->length; ++k) toggle(row[run->offset + k]);
  }
  u32 word = 0;
  i64 below = 0;
  for (i64 x = 0;; ++x) {
    while (below > job.rank) below -= count_ones(bits[--word]);
    while (below + count_ones(bits[word]) <= job.rank) below += count_ones(bits[word++]);
    u64 rest = bits[word];
#ifdef __AVX512F__
    rest = _pdep_u64(u64(1) << (job.rank - below), rest);
#else
    for (i64 k = below; k < job.rank; ++k) rest &= rest - 1;
#endif
    found[x] = 64 * word + trailing_zeros(rest);
    if (x + 1 == job.patch.cols) return;
    SC_ROLLED
    for (const Run* run = job.runs; run < job.runs + job.run_count; ++run) {
      const u32 leaving = row[x + run->offset];
      const u32 entering = row[x + run->offset + run->length];
      toggle(leaving);
      toggle(entering);
      below += i64(entering < 64 * word) - i64(leaving < 64 * word);
    }
  }
}

template <class Key>
static void sliding_rank(const RankJob& job) {
  // Each of the arrays starts at a whole word.
  const i64 room = (job.cells + 7) / 8 * 8;
  auto* const keys = static_cast<Key*>(job.spare);
  auto* const numbers = reinterpret_cast<u32*>(keys + 2 * room);
  u32* const places = numbers + 2 * room;
  const Key* const sorted =
      sort_cells(static_cast<const Key*>(job.patch.cells), job.cells, keys, numbers, places);
  u32* const found = numbers + room;
  for (i64 y = 0; y < job.patch.rows; ++y) {
    slide_places(job, places, reinterpret_cast<u64*>(numbers), y, found);
    Key* const results = static_cast<Key*>(job.results) + y * job.patch.pitch;
    SC_ROLLED
    for (i64 x = 0; x < job.patch.cols; ++x) results[x] = sorted[found[x]];
  }
}

template <class Key>
static constexpr KeyLoops key_loops() {
  return {least<Key>,   least_of_rows<Key>, median_of_3x3<Key>, median_of_5x5<Key>,
          network<Key>, sliding_rank<Key>,  keep_nan<Key>};
}

}  // namespace stencilc::filters::kernels
