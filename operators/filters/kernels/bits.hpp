#pragma once

#include "jobs.hpp"

// Binary images, with a bit for each cell. Padding follows each row and plane, and there are margins before
// and after them all. So a neighbour is always the same number of bits away, and nothing tests for a border.

namespace stencilc::filters::kernels {

struct BitLayout {
  /// With the padding. The last is a multiple of 8.
  i64 extent[kAxes];
  /// The words before the first cell.
  i64 margin;
};

/// The bytes of items that have `grain` each.
static inline Range bytes_of(Range items, int grain) {
  return {items.first * grain, items.last * grain, items.worker};
}

/// Cuts a range of bytes into rows, and calls `visit(first, last, address, cells)` for each. The first byte's
/// cell has the address, and so many cells are left in its row: none or fewer in the padding.
template <class Visit>
static inline void for_each_bit_row(const Grid& grid, const BitLayout& layout, Range range, Visit visit) {
  const int last = grid.rank - 1;
  const i64 row_bytes = layout.extent[last] / 8;
  SC_BRIEF
  for (i64 first = range.first, stop = 0; first < range.last; first = stop) {
    i64 rest = first - 8 * layout.margin;
    i64 offset = 0;
    i64 cells = 0;
    stop = 8 * layout.margin;
    if (rest >= 0) {
      const i64 byte = take_digit(rest, row_bytes);
      stop = first + row_bytes - byte;
      offset = 8 * byte * grid.stride[last];
      cells = grid.size[last] - 8 * byte;
      SC_BRIEF
      for (int axis = last - 1; axis >= 0; --axis) {
        const i64 index = take_digit(rest, layout.extent[axis]);
        offset += index * grid.stride[axis];
        if (index >= grid.size[axis]) cells = 0;
      }
      if (rest > 0) cells = 0;
    }
    stop = lesser(stop, range.last);
    visit(first, stop, cells > 0 ? grid.data + offset : nullptr, cells);
  }
}

/// Eight cells of one byte each.
#ifdef SC_GPU
using Octet = u64;
#else
using Octet [[gnu::aligned(1), gnu::may_alias]] = u64;
#endif
constexpr u64 kLowBits = 0x0101010101010101;

static inline bool has_octets(const Grid& grid, const char* cells) {
  return grid.bytes == 1 && grid.stride[grid.rank - 1] == 1 &&
         (!kOnGpu || reinterpret_cast<u64>(cells) % 8 == 0);
}

/// 1 in each byte that is not 0.
static inline u64 true_bytes(u64 octet) {
  return (((octet & 0x7f * kLowBits) + 0x7f * kLowBits) | octet) >> 7 & kLowBits;
}

/// An item is `grain` bytes of `bits`. A grid with no `truth` is all false, and is not read.
struct Pack {
  static constexpr const char* kName = "Pack";
  Grid grid;
  BitLayout layout;
  u8* bits;
  /// 0xff or 0.
  u8 invert;
  u8 padding;
  int grain;
};

static inline void run(const Pack& job, Range range) {
  const i64 step = job.grid.stride[job.grid.rank - 1];
  const u64 truth = job.grid.truth;
  const u8 invert = job.invert;
  u8* const bits = job.bits;
  for_each_bit_row(
      job.grid, job.layout, bytes_of(range, job.grain), [&](i64 byte, i64 stop, const char* cells, i64 left) {
        const i64 whole = lesser(stop - byte, greater<i64>(left, 0) / 8);
        const auto gather = [&](i64 first, int count) {
          u32 found = 0;
          with_word(job.grid.bytes, [&]<class Word>(Word) {
            for (int i = 0; i < count; ++i)
              found |= u32((*reinterpret_cast<const Word*>(cells + (first + i) * step) & truth) != 0) << i;
          });
          return found;
        };
        if (truth == 0) {
          SC_BRIEF
          for (i64 i = 0; i < whole; ++i) bits[byte + i] = invert;
        } else if (has_octets(job.grid, cells)) {
          const Octet* octets =
              reinterpret_cast<const Octet*>(cells);  // NOLINT: auto would drop the attributes.
          SC_BRIEF
          for (i64 i = 0; i < whole; ++i)
            bits[byte + i] = (true_bytes(octets[i]) * 0x0102040810204080 >> 56) ^ invert;
        } else {
          SC_BRIEF
          for (i64 i = 0; i < whole; ++i) bits[byte + i] = gather(8 * i, 8) ^ invert;
        }
        byte += whole;
        if (const int rest = static_cast<int>(left % 8); byte < stop && rest > 0) {
          const u32 inside = (1U << rest) - 1;
          bits[byte++] =
              (((truth == 0 ? 0 : gather(8 * whole, rest)) ^ invert) & inside) | (job.padding & ~inside);
        }
        SC_BRIEF
        for (; byte < stop; ++byte) bits[byte] = job.padding;
      });
}

/// An item is `grain` bytes of `bits`.
struct Unpack {
  static constexpr const char* kName = "Unpack";
  Grid grid;
  BitLayout layout;
  const u8* bits;
  u8 invert;
  int grain;
};

static inline void run(const Unpack& job, Range range) {
  const i64 step = job.grid.stride[job.grid.rank - 1];
  const u64 one = job.grid.one;
  const u8 invert = job.invert;
  for_each_bit_row(
      job.grid, job.layout, bytes_of(range, job.grain), [&](i64 byte, i64 stop, char* cells, i64 left) {
        const u8* const bits = job.bits + byte;
        const i64 count = lesser(8 * (stop - byte), left);
        i64 x = 0;
        if (count > 0 && has_octets(job.grid, cells)) {
          Octet* octets = reinterpret_cast<Octet*>(cells);  // NOLINT: auto would drop the attributes.
          SC_BRIEF
          for (i64 i = 0; i < count / 8; ++i)
            octets[i] = true_bytes(u8(bits[i] ^ invert) * kLowBits & 0x8040201008040201);
          x = count / 8 * 8;
        }
        with_word(job.grid.bytes, [&]<class Word>(Word) {
          SC_BRIEF
          for (; x < count; ++x)
            *reinterpret_cast<Word*>(cells + x * step) = ((bits[x >> 3] ^ invert) >> (x & 7) & 1) * one;
        });
      });
}

/// The 64 bits that start so many bits from a word's first.
static inline u64 bits_at(const u64* word, i64 offset) {
  const u64* const low = word + (offset >> 6);
  const int shift = static_cast<int>(offset & 63);
  return low[0] >> shift | low[1] << 1 << (63 - shift);
}

/// An item is a word. Where `free` has a 1, it becomes whether `from` is true at all offsets. Elsewhere it is
/// that of `kept`.
struct Erode {
  static constexpr const char* kName = "Erode";
  u64* to;
  const u64* from;
  const u64* free;
  const u64* kept;
  const i64* offsets;
  i64 count;
};

static inline void run(const Erode& job, Range range) {
  for (i64 first = range.first; first < range.last; first += kBatch) {
    const i64 words = lesser<i64>(kBatch, range.last - first);
    u64 any = 0;
    for (i64 i = 0; i < words; ++i) any |= job.free[first + i];
    u64 all[kBatch];
    for (u64& word : all) word = ~u64(0);
    // The margins have room for the reads of a batch that has any cell.
    for (i64 tap = 0; any != 0 && tap < job.count; ++tap) {
      for (int i = 0; i < kBatch; ++i) all[i] &= bits_at(job.from + first + i, job.offsets[tap]);
    }
    for (i64 i = first; i < first + words; ++i)
      job.to[i] = (all[i - first] & job.free[i]) | (job.kept[i] & ~job.free[i]);
  }
}

/// Sets `found` if any word differs.
struct Differ {
  static constexpr const char* kName = "Differ";
  const u64* a;
  const u64* b;
  u64* found;
};

static inline void run(const Differ& job, Range range) {
  for (i64 i = range.first; i < range.last; ++i) {
    if (job.a[i] != job.b[i]) return raise_to(job.found, 1);
  }
}

using BitJobs = Family<Pack, Unpack, Erode, Differ>;

}  // namespace stencilc::filters::kernels
