#pragma once

#include "bits.hpp"

// Connected components, by the spot finder's method with runs of true bits in place of pixels. Runs are
// numbered in C order from 1, and joined into trees whose roots have the lowest numbers. So the roots are in
// the order of the labels.

namespace stencilc::filters::kernels {

/// Running totals are taken in groups of this many, and then of the groups' sums.
constexpr int kScanGroup = 32;

/// An item is a group.
struct SumGroups {
  static constexpr const char* kName = "SumGroups";
  const i64* values;
  i64 count;
  i64* sums;
};

static inline void run(const SumGroups& job, Range range) {
  for (i64 group = range.first; group < range.last; ++group) {
    const i64 stop = lesser(job.count, kScanGroup * (group + 1));
    i64 sum = 0;
    for (i64 i = kScanGroup * group; i < stop; ++i) sum += job.values[i];
    job.sums[group] = sum;
  }
}

/// Each value becomes the sum of those before it. With no `starts` there is one group.
struct ScanGroups {
  static constexpr const char* kName = "ScanGroups";
  i64* values;
  i64 count;
  const i64* starts;
};

static inline void run(const ScanGroups& job, Range range) {
  for (i64 group = range.first; group < range.last; ++group) {
    const i64 stop = lesser(job.count, kScanGroup * (group + 1));
    i64 sum = job.starts != nullptr ? job.starts[group] : 0;
    for (i64 i = kScanGroup * group; i < stop; ++i) {
      const i64 own = job.values[i];
      job.values[i] = sum;
      sum += own;
    }
  }
}

struct Forest {
  const u64* bits;
  /// All ones if neighbours in a row are connected. With 0, each true bit is a run.
  u64 linked;
  /// For each word, how many runs start before it.
  i64* before;
  /// For each run. In the end it is minus the label.
  i32* parent;
};

static inline u64 run_starts(const Forest& forest, i64 word) {
  const u64 own = forest.bits[word];
  return own == 0 ? 0 : own & ~(forest.linked & (own << 1 | forest.bits[word - 1] >> 63));
}

/// The last run that starts at this bit or before.
static inline i32 run_at(const Forest& forest, i64 bit) {
  return static_cast<i32>(forest.before[bit >> 6] +
                          count_ones(run_starts(forest, bit >> 6) << (63 - (bit & 63))));
}

/// An item is a word.
struct CountRuns {
  static constexpr const char* kName = "CountRuns";
  Forest forest;
};

static inline void run(const CountRuns& job, Range range) {
  for (i64 word = range.first; word < range.last; ++word)
    job.forest.before[word] = count_ones(run_starts(job.forest, word));
}

struct PlantRuns {
  static constexpr const char* kName = "PlantRuns";
  i32* parent;
};

static inline void run(const PlantRuns& job, Range range) {
  for (i64 i = range.first; i < range.last; ++i) job.parent[i] = static_cast<i32>(i);
}

/// It halves the way for later climbers.
static inline i32 root_of(i32* parent, i32 node) {
  for (i32 above = peek(parent + node); above != node; above = peek(parent + node)) {
    const i32 next = peek(parent + above);
    if (next == above) return above;
    poke(parent + node, next);
    node = next;
  }
  return node;
}

static inline void join_trees(i32* parent, i32 a, i32 b) {
  a = root_of(parent, a);
  b = root_of(parent, b);
  while (a != b) {
    const i32 higher = greater(a, b);
    b = lesser(a, b);
    const i32 found = swap_if(parent + higher, higher, b);
    a = found == higher ? b : root_of(parent, found);
  }
}

/// A neighbour in an earlier row.
struct Link {
  i64 offset;
  /// Its step along the row, if the cell straight across is a neighbour too and rows are linked. Else 0.
  i64 slant;
};

/// An item is a word.
struct JoinRuns {
  static constexpr const char* kName = "JoinRuns";
  Forest forest;
  const Link* links;
  i64 count;
};

static inline void run(const JoinRuns& job, Range range) {
  const Forest forest = job.forest;
  for (i64 word = range.first; word < range.last; ++word) {
    const u64* const own = forest.bits + word;
    for (i64 i = 0; *own != 0 && i < job.count; ++i) {
      const Link link = job.links[i];
      u64 contacts = *own & bits_at(own, link.offset);
      // Two runs need only one contact.
      if (link.slant != 0) contacts &= ~bits_at(own, link.offset - link.slant) & ~bits_at(own, link.slant);
      contacts &= ~(contacts << 1 & forest.linked);
      for (; contacts != 0; contacts &= contacts - 1) {
        const i64 bit = 64 * word + trailing_zeros(contacts);
        join_trees(forest.parent, run_at(forest, bit), run_at(forest, bit + link.offset));
      }
    }
  }
}

/// Calls `visit(bits, run)` with the part of each run that lies in a word.
template <class Visit>
static inline void for_each_run(const Forest& forest, i64 word, Visit visit) {
  for (u64 left = forest.bits[word]; left != 0;) {
    const u64 lowest = left & -left;
    const u64 part = forest.linked != 0 ? left & ~(left + lowest) : lowest;
    visit(part, run_at(forest, 64 * word + trailing_zeros(left)));
    left &= ~part;
  }
}

/// An item is a word. A run that has lost a bit in `eroded` joins the tree of run 0.
struct JoinEroded {
  static constexpr const char* kName = "JoinEroded";
  Forest forest;
  const u64* eroded;
};

static inline void run(const JoinEroded& job, Range range) {
  for (i64 word = range.first; word < range.last; ++word) {
    const u64 lost = job.forest.bits[word] & ~job.eroded[word];
    if (lost == 0) continue;
    for_each_run(job.forest, word, [&](u64 part, i32 own) {
      if ((part & lost) != 0) join_trees(job.forest.parent, 0, own);
    });
  }
}

/// An item is a word. The runs in the tree of run 0 turn false in `bits`.
struct Flood {
  static constexpr const char* kName = "Flood";
  Forest forest;
  u64* bits;
};

static inline void run(const Flood& job, Range range) {
  for (i64 word = range.first; word < range.last; ++word) {
    for_each_run(job.forest, word, [&](u64 part, i32 own) {
      if (root_of(job.forest.parent, own) == 0) job.bits[word] &= ~part;
    });
  }
}

struct Roots {
  i32* parent;
  i64 count;
  /// For each 64 runs: which are roots, and how many roots come before. Run 0 is the background's.
  u64* marks;
  i64* before;
};

/// An item is 64 runs.
struct MarkRoots {
  static constexpr const char* kName = "MarkRoots";
  Roots roots;
};

static inline void run(const MarkRoots& job, Range range) {
  for (i64 word = range.first; word < range.last; ++word) {
    u64 marks = 0;
    for (i64 i = 64 * word; i < lesser(64 * word + 64, job.roots.count); ++i)
      marks |= u64(job.roots.parent[i] == i) << (i & 63);
    job.roots.marks[word] = marks;
    job.roots.before[word] = count_ones(marks);
  }
}

/// An item is a run. It climbs to a root, or to a run that has its label already.
struct NumberRuns {
  static constexpr const char* kName = "NumberRuns";
  Roots roots;
};

static inline void run(const NumberRuns& job, Range range) {
  const Roots roots = job.roots;
  for (i64 i = range.first; i < range.last; ++i) {
    i32 node = peek(roots.parent + i);
    i32 above = peek(roots.parent + node);
    for (; above >= 0 && above != node; above = peek(roots.parent + node)) node = above;
    const i64 label =
        roots.before[node >> 6] + count_ones(roots.marks[node >> 6] & ((u64(1) << (node & 63)) - 1));
    poke(roots.parent + i, above < 0 ? above : static_cast<i32>(-label));
  }
}

/// An item is a byte of the bits. The grid holds integers.
struct Paint {
  static constexpr const char* kName = "Paint";
  Grid grid;
  BitLayout layout;
  Forest forest;
};

static inline void run(const Paint& job, Range range) {
  const Forest forest = job.forest;
  const i64 step = job.grid.stride[job.grid.rank - 1];
  for_each_bit_row(job.grid, job.layout, range, [&](i64 byte, i64 stop, char* cells, i64 left) {
    if (left <= 0) return;
    const i64 end = 8 * byte + lesser(8 * (stop - byte), left);
    const i32* label = forest.parent + run_at(forest, 8 * byte - 1);
    with_word(job.grid.bytes, [&]<class Word>(Word) {
      for (i64 bit = 8 * byte, offset = 0; bit < end;) {
        u64 own = forest.bits[bit >> 6] >> (bit & 63);
        u64 starts = run_starts(forest, bit >> 6) >> (bit & 63);
        for (const i64 next = lesser(end, (bit | 63) + 1); bit < next;
             ++bit, offset += step, own >>= 1, starts >>= 1) {
          label += starts & 1;
          *reinterpret_cast<Word*>(cells + offset) = -*label & -static_cast<i32>(own & 1);
        }
      }
    });
  });
}

/// An item is a cell. Words above `limit` are negative numbers.
struct FindGreatest {
  static constexpr const char* kName = "FindGreatest";
  Grid grid;
  u64 limit;
  u64* greatest;
};

static inline void run(const FindGreatest& job, Range range) {
  const i64 step = job.grid.stride[job.grid.rank - 1];
  with_word(job.grid.bytes, [&]<class Word>(Word) {
    const auto limit = static_cast<Word>(job.limit);
    Word most = 0;
    for_each_row(job.grid, range, [&](i64, const i64*, const char* cells, i64 count) {
      const auto take = [&](i64 stride) {
        SC_BRIEF
        for (i64 x = 0; x < count; ++x) {
          const Word own = *reinterpret_cast<const Word*>(cells + x * stride);
          most = greater<Word>(most, own > limit ? 0 : own);
        }
      };
      step == sizeof(Word) ? take(sizeof(Word)) : take(step);
    });
    raise_to(job.greatest, most);
  });
}

/// An item is a cell. For each label from 1 to `last` and each axis, `boxes` gets the axis's size less the
/// start, and then the stop. So both only rise from 0.
struct FindBoxes {
  static constexpr const char* kName = "FindBoxes";
  Grid grid;
  u64 last;
  u64* boxes;
};

static inline void run(const FindBoxes& job, Range range) {
  const int row_axis = job.grid.rank - 1;
  const i64 step = job.grid.stride[row_axis];
  with_word(job.grid.bytes, [&]<class Word>(Word) {
    for_each_row(job.grid, range, [&](i64, const i64* index, const char* cells, i64 count) {
      const auto label_at = [&](i64 x) -> u64 { return *reinterpret_cast<const Word*>(cells + x * step); };
      SC_BRIEF
      for (i64 x = 0; x < count;) {
        const u64 label = label_at(x);
        const i64 start = x;
        while (++x < count && label_at(x) == label) {
        }
        if (label - 1 >= job.last) continue;
        u64* box = job.boxes + 2 * (row_axis + 1) * (label - 1);
        SC_BRIEF
        for (int axis = 0; axis <= row_axis; ++axis, box += 2) {
          raise_to(box, job.grid.size[axis] - index[axis] - (axis == row_axis ? start : 0));
          raise_to(box + 1, index[axis] + (axis == row_axis ? x : 1));
        }
      }
    });
  });
}

using LabelJobs = Family<SumGroups, ScanGroups, CountRuns, PlantRuns, JoinRuns, JoinEroded, Flood, MarkRoots,
                         NumberRuns, Paint>;
using BoxJobs = Family<FindGreatest, FindBoxes>;

}  // namespace stencilc::filters::kernels
