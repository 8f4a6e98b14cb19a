#pragma once

#include "filters/simd/vectors.hpp"

// Loops between arrays and buffers.

namespace stencilc::filters::kernels {

/// The array's cells some rows on, to prefetch. A tile's rows are too short for the processor to learn them.
template <class To, class From>
static inline const char* upcoming(const Block& block, const To* to, const From* from) {
  return block.loads ? reinterpret_cast<const char*>(from + block.ahead * block.from_pitch)
                     : reinterpret_cast<const char*>(to + block.ahead * block.to_pitch);
}

/// The compiler finds the vector instructions for a loop of fixed length.
template <int N, class To, class From>
SC_INLINE static inline void convert_cells(To* __restrict to, const From* __restrict from) {
  SC_ROLLED
  for (int i = 0; i < N; ++i) to[i] = convert<To>(static_cast<f64>(from[i]));
}

template <class To, class From>
static void convert_block(Block block) {
  constexpr int kCells = kVectorBytes / (sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  const bool dense = block.to_step == 1 && block.from_step == 1 && block.cols >= kCells;
  for (i64 y = 0; y < block.rows; ++y) {
    To* to = static_cast<To*>(block.to) + y * block.to_pitch;
    const From* from = static_cast<const From*>(block.from) + y * block.from_pitch;
    if (dense) {
      const char* const later = upcoming(block, to, from);
      SC_ROLLED
      for (i64 next = 0; next < block.cols; next += kCells) {
        const i64 x = lesser(next, block.cols - kCells);
        __builtin_prefetch(later + x * (kVectorBytes / kCells), 0, 2);
        convert_cells<kCells>(to + x, from + x);
      }
    } else {
      SC_ROLLED
      for (i64 x = 0; x < block.cols; ++x)
        convert_cells<1>(to + x * block.to_step, from + x * block.from_step);
    }
  }
}

/// Sets each cell to `map(old, cell)`, a vector at a time or in vectors of one lane, which wrap as longer
/// ones do. The two sides may be the same.
template <class T, class Map>
SC_INLINE static inline void map_block(Block block, Map map) {
  using V = Vector<T>;
  using One = Vector<T, 1>;
  const bool dense = block.to_step == 1 && block.from_step == 1 && block.cols >= kLanes<T>;
  for (i64 y = 0; y < block.rows; ++y) {
    T* to = static_cast<T*>(block.to) + y * block.to_pitch;
    const T* from = static_cast<const T*>(block.from) + y * block.from_pitch;
    if (dense) {
      const char* const later = upcoming(block, to, from);
      // The last vector overlaps the one before, so it is worked out first.
      const i64 last = block.cols - kLanes<T>;
      const V final = map(load<V>(to + last), load<V>(from + last));
      SC_ROLLED
      for (i64 x = 0; x < last; x += kLanes<T>) {
        __builtin_prefetch(later + x * sizeof(T), 0, 2);
        store(to + x, map(load<V>(to + x), load<V>(from + x)));
      }
      store(to + last, final);
    } else {
      SC_ROLLED
      for (i64 x = 0; x < block.cols; ++x, to += block.to_step, from += block.from_step)
        store(to, map(load<One>(to), load<One>(from)));
    }
  }
}

template <class Word>
static void flip_words(Block block, u64 flip) {
  map_block<Word>(block, [mask = static_cast<Word>(flip)](auto, auto word) { return word ^ mask; });
}

/// Copies a border whose cells run backwards or stand still, so that it can then be mapped in place in
/// vectors.
template <class Word>
static Block straightened(Block block) {
  if (block.to_step != 1 || block.cols < kLanes<Word> || (block.from_step != 0 && block.from_step != -1))
    return block;
  for (i64 y = 0; y < block.rows; ++y) {
    Word* __restrict const to = static_cast<Word*>(block.to) + y * block.to_pitch;
    const Word* __restrict const from = static_cast<const Word*>(block.from) + y * block.from_pitch;
    if (block.from_step == 0) {
      for (i64 x = 0; x < block.cols; ++x) to[x] = load<Word>(from);
    } else {
      for (i64 x = 0; x < block.cols; ++x) to[x] = load<Word>(from - x);
    }
  }
  return {block.to, 1, block.to_pitch, block.to, 1, block.to_pitch, block.cols, block.rows, 0};
}

template <class Word>
static bool integer_keys(Block block, u64 flip) {
  flip_words<Word>(straightened<Word>(block), flip);
  return false;
}

template <class Word>
constexpr Word kSignBit = Word(1) << (8 * sizeof(Word) - 1);
template <class Word>
constexpr Word kInfinity = static_cast<Word>(sizeof(Word) == 4 ? 0x7f800000 : 0x7ff0000000000000);
template <class Word>
constexpr Word kQuietNan = static_cast<Word>(sizeof(Word) == 4 ? 0x7fc00000 : 0x7ff8000000000000);

/// All ones where the top bit is set.
template <class Word, class V>
static inline V sign_mask(V words) {
  return -(words >> (8 * sizeof(Word) - 1));
}

template <class Word>
static bool float_keys(Block block, u64 flip) {
  Vector<Word> seen{};
  Word seen_alone = 0;
  map_block<Word>(straightened<Word>(block), [&, mask = static_cast<Word>(flip)]<class V>(V, V bits) {
    const V nan = sign_mask<Word>(kInfinity<Word> - (bits & ~kSignBit<Word>));
    if constexpr (sizeof(V) == kVectorBytes) {
      seen |= nan;
    } else {
      seen_alone |= nan[0];
    }
    return (bits ^ (sign_mask<Word>(bits) | kSignBit<Word>)^mask) & ~nan;
  });
  return seen_alone != 0 || any_bit(seen);
}

template <class Word>
static void key_floats(Block block, u64 flip) {
  map_block<Word>(block, [mask = static_cast<Word>(flip)]<class V>(V, V key) {
    const V bits = key ^ mask;
    return key == 0 ? V{} + kQuietNan<Word> : bits ^ (~sign_mask<Word>(bits) | kSignBit<Word>);
  });
}

/// `how` counts as `Merge` does.
template <class T>
static void merge_numbers(Block block, int how) {
  map_block<T>(block, [how](auto old, auto result) {
    return how == 1   ? old + result
           : how == 2 ? old - result
           : how == 3 ? result - old
           : how == 4 ? result * result
                      : old + result * result;
  });
}

static void merge_truths(Block block, int how) {
  map_block<u8>(block, [how](auto old, auto result) {
    return how == 4 ? result : how == 2 || how == 3 ? old ^ result : old | result;
  });
}

/// Signed integers are worked on as unsigned words.
template <class T, class Word>
static constexpr TypeLoops type_loops() {
  if constexpr (kIsFloat<T>) {
    return {convert_block<f64, T>, convert_block<T, f64>, float_keys<Word>, key_floats<Word>,
            merge_numbers<T>};
  } else if constexpr (kSame<T, bool>) {
    return {convert_block<f64, u8>, convert_block<T, f64>, integer_keys<u8>, flip_words<u8>, merge_truths};
  } else {
    return {convert_block<f64, T>, convert_block<T, f64>, integer_keys<Word>, flip_words<Word>,
            merge_numbers<Word>};
  }
}

}  // namespace stencilc::filters::kernels
