#pragma once

#include "jobs.hpp"

// Distance transforms. A site is a false cell, with its coordinates packed into one word, the first axis
// highest. The working arrays are dense and in C order.

namespace stencilc::filters::kernels {

constexpr u64 kNoSite = ~u64(0);
constexpr u32 kNoSteps = ~u32(0);

struct Space {
  int rank;
  i64 cells;
  i64 size[kAxes];
  int shift[kAxes];
  u64 mask[kAxes];
  f64 sampling[kAxes];
};

static inline i32 coordinate(const Space& space, u64 site, int axis) {
  return static_cast<i32>(site >> space.shift[axis] & space.mask[axis]);
}

/// The site at a place in C order among the first `axes`.
static inline u64 site_of(const Space& space, i64 flat, int axes) {
  u64 site = 0;
  SC_BRIEF
  for (int axis = axes - 1; axis >= 0; --axis)
    site |= u64(take_digit(flat, space.size[axis])) << space.shift[axis];
  return site;
}

static inline void write_indices(const Space& space, i32* indices, i64 flat, u64 site) {
  SC_BRIEF
  for (int axis = 0; axis < space.rank; ++axis)
    indices[axis * space.cells + flat] = coordinate(space, site, axis);
}

/// An item is a cell. A false one gets 0 steps, and is its own site. Either array may be null.
struct Seed {
  static constexpr const char* kName = "Seed";
  Grid grid;
  Space space;
  u32* steps;
  u64* sites;
  /// `kNoSite`, or 0 if a true cell starts as its own site too.
  u64 unknown;
};

static inline void run(const Seed& job, Range range) {
  const i64 step = job.grid.stride[job.grid.rank - 1];
  const u64 unknown = job.unknown;
  with_word(job.grid.bytes, [&]<class Word>(Word) {
    const auto truth = static_cast<Word>(job.grid.truth);
    for_each_row(job.grid, range, [&](i64 flat, const i64* index, const char* cells, i64 count) {
      const auto is_true = [=](i64 x) {
        return (*reinterpret_cast<const Word*>(cells + x * step) & truth) != 0;
      };
      u64 site = 0;
      SC_BRIEF
      for (int axis = 0; axis < job.space.rank; ++axis) site |= u64(index[axis]) << job.space.shift[axis];
      if (u32* const steps = job.steps) {
        SC_BRIEF
        for (i64 x = 0; x < count; ++x) steps[flat + x] = -u32(is_true(x));
      }
      if (u64* const sites = job.sites) {
        SC_BRIEF
        for (i64 x = 0; x < count; ++x) sites[flat + x] = (site + x) | (unknown & -u64(is_true(x)));
      }
    });
  });
}

/// An item is a line along the first axis. Each cell gets the nearest site of its line, the lower of two.
struct SweepColumns {
  static constexpr const char* kName = "SweepColumns";
  Space space;
  u64* sites;
};

static inline void run(const SweepColumns& job, Range range) {
  const i64 rows = job.space.size[0];
  const i64 pitch = job.space.cells / rows;
  const int shift = job.space.shift[0];
  for (i64 y = 1; y < rows; ++y) {
    u64* const row = job.sites + y * pitch;
    SC_BRIEF
    for (i64 x = range.first; x < range.last; ++x) {
      const u64 above = row[x - pitch];
      row[x] = row[x] == kNoSite ? above : row[x];
    }
  }
  for (i64 y = rows - 2; y >= 0; --y) {
    u64* const row = job.sites + y * pitch;
    // `kNoSite` is far from every row.
    const auto gap = [=](u64 site) {
      return greater(static_cast<i64>(site >> shift) - y, y - static_cast<i64>(site >> shift));
    };
    SC_BRIEF
    for (i64 x = range.first; x < range.last; ++x) {
      const u64 below = row[x + pitch];
      row[x] = gap(below) < gap(row[x]) ? below : row[x];
    }
  }
}

/// An item is a line along `axis`, whose cells have their nearest sites across the axes before. It keeps
/// those that are nearest to some point of the line, as Maurer, Qi and Raghavan do, and gives each cell its
/// own. Along the last axis, `sites` gets the bits of the distances instead.
struct SweepLines {
  static constexpr const char* kName = "SweepLines";
  Space space;
  int axis;
  u64* sites;
  /// Room for a line for each worker, with these strides between workers and between entries.
  u64* stacks;
  i64 stack_pitch;
  i64 stack_step;
  /// May be null.
  i32* indices;
  /// The square of every distance if there is no site. With 0, one is taken to lie before the first cell.
  f64 empty;
};

static inline void run(const SweepLines& job, Range range) {
  const Space& space = job.space;
  const int axis = job.axis;
  const bool last = axis == space.rank - 1;
  const i64 length = space.size[axis];
  const f64 spacing = space.sampling[axis];
  i64 step = 1;
  SC_BRIEF
  for (int later = axis + 1; later < space.rank; ++later) step *= space.size[later];
  u64* const stack = job.stacks + range.worker * job.stack_pitch;
  const i64 stack_step = job.stack_step;

  /// A site's place along the line, and the square of its distance from the line.
  struct Seen {
    i32 along;
    f64 aside;
  };
  for (i64 line = range.first; line < range.last; ++line) {
    const i64 start = line / step * step * length + line % step;
    const u64 own = site_of(space, line / step, axis);
    const auto seen = [&](u64 site) {
      f64 aside = 0;
      SC_BRIEF
      for (int earlier = 0; earlier < axis; ++earlier) {
        const f64 gap =
            (coordinate(space, site, earlier) - coordinate(space, own, earlier)) * space.sampling[earlier];
        aside += gap * gap;
      }
      return Seen{coordinate(space, site, axis), aside};
    };

    i64 kept = 0;
    Seen u{};
    Seen v{};
    SC_BRIEF
    for (i64 i = 0; i < length; ++i) {
      const u64 site = job.sites[start + i * step];
      if (site == kNoSite) continue;
      const Seen w = seen(site);
      while (kept >= 2) {
        const f64 a = (v.along - u.along) * spacing;
        const f64 b = (w.along - v.along) * spacing;
        const f64 c = a + b;
        if (c * v.aside - b * u.aside - a * w.aside - a * b * c <= 0) break;
        v = u;
        if (--kept >= 2) u = seen(stack[(kept - 2) * stack_step]);
      }
      stack[kept++ * stack_step] = site;
      u = v;
      v = w;
    }

    if (kept == 0) {
      SC_BRIEF
      for (i64 i = 0; last && i < length; ++i) {
        f64 square = 0;
        SC_BRIEF
        for (int each = 0; each <= axis; ++each) {
          const f64 gap = (coordinate(space, own + i, each) + (each == 0 ? 1 : 0)) * space.sampling[each];
          square += gap * gap;
          if (job.indices != nullptr) job.indices[each * space.cells + start + i] = each == 0 ? -1 : 0;
        }
        job.sites[start + i] = bits_of(square_root(job.empty != 0 ? job.empty : square));
      }
      continue;
    }

    i64 at = 0;
    u = seen(stack[0]);
    if (kept > 1) v = seen(stack[stack_step]);
    SC_BRIEF
    for (i64 i = 0; i < length; ++i) {
      const auto square_to = [&](Seen site) {
        const f64 gap = (site.along - static_cast<i32>(i)) * spacing;
        return site.aside + gap * gap;
      };
      f64 square = square_to(u);
      while (at + 1 < kept && square_to(v) < square) {
        square = square_to(v);
        u = v;
        if (++at + 1 < kept) v = seen(stack[(at + 1) * stack_step]);
      }
      job.sites[start + i * step] = last ? bits_of(square_root(square)) : stack[at * stack_step];
      if (last && job.indices != nullptr)
        write_indices(space, job.indices, start + i, stack[at * stack_step]);
    }
  }
}

/// A neighbour in an earlier row.
struct Neighbor {
  i64 offset;
  i64 along_row;
  /// A bit for each other axis along which it lies below the cell, and above.
  u32 below;
  u32 above;
};

/// An item is a row. Each cell takes one step more than its best earlier neighbour, the first among equals.
/// A CPU takes whole rows in order. A GPU takes a slanted front of segments, which do not depend on each
/// other.
struct Chamfer {
  static constexpr const char* kName = "Chamfer";
  Space space;
  u32* steps;
  /// May be null.
  u64* sites;
  const Neighbor* neighbors;
  i64 count;
  /// Whether the cell before in the row is a neighbour too.
  bool linked;
  /// 1, or -1 to flip every axis.
  i64 direction;
  i64 segment;
  i64 front;
};

static inline void run(const Chamfer& job, Range range) {
  const i64 width = job.space.size[job.space.rank - 1];
  const i64 direction = job.direction;
  for (i64 row = range.first; row < range.last; ++row) {
    u32 at_start = 0;
    u32 at_end = 0;
    i64 lag = 0;
    i64 rest = row;
    SC_BRIEF
    for (int axis = job.space.rank - 2; axis >= 0; --axis) {
      const i64 index = take_digit(rest, job.space.size[axis]);
      at_start |= u32(index == 0) << axis;
      at_end |= u32(index == job.space.size[axis] - 1) << axis;
      lag += index << (job.space.rank - 1 - axis);
    }
    const i64 first = kOnGpu ? (job.front - lag) * job.segment : 0;
    const i64 stop = lesser(first + job.segment, width);
    if (first < 0 || first >= width) continue;
    const i64 origin = direction > 0 ? row * width : job.space.cells - 1 - row * width;
    u32* const steps = job.steps + origin;
    u64* const sites = job.sites != nullptr ? job.sites + origin : nullptr;
    const auto one_more = [](u32 count) { return greater(count, count + 1); };
    const auto offer = [&](i64 x, i64 from) {
      if (one_more(steps[from]) >= steps[x]) return;
      steps[x] = steps[from] + 1;
      sites[x] = sites[from];
    };

    for (i64 i = 0; i < job.count; ++i) {
      const Neighbor other = job.neighbors[i];
      if ((other.below & at_start) != 0 || (other.above & at_end) != 0) continue;
      const i64 low = greater(first, -other.along_row);
      const i64 high = lesser(stop, width - other.along_row);
      const i64 begin = direction > 0 ? low : 1 - high;
      const i64 offset = direction * other.offset;
      if (sites != nullptr) {
        SC_BRIEF
        for (i64 x = begin; x < begin + high - low; ++x) offer(x, x + offset);
      } else {
        SC_BRIEF
        for (i64 x = begin; x < begin + high - low; ++x)
          steps[x] = lesser(steps[x], one_more(steps[x + offset]));
      }
    }
    if (!job.linked) continue;
    if (sites != nullptr) {
      SC_BRIEF
      for (i64 x = greater<i64>(first, 1); x < stop; ++x) offer(direction * x, direction * (x - 1));
    } else {
      // Within four cells only the last waits for the four before.
      u64 carried = first > 0 ? steps[direction * (first - 1)] : kNoSteps;
      i64 x = first;
      for (; x + 4 <= stop; x += 4) {
        u64 own = kNoSteps;
        for (int i = 0; i < 4; ++i) {
          own = lesser<u64>(steps[direction * (x + i)], own + 1);
          steps[direction * (x + i)] = lesser(own, carried + i + 1);
        }
        carried = lesser(own, carried + 4);
      }
      for (; x < stop; ++x) steps[direction * x] = carried = lesser<u64>(steps[direction * x], carried + 1);
    }
  }
}

/// An item is a cell.
struct WriteIndices {
  static constexpr const char* kName = "WriteIndices";
  Space space;
  const u64* sites;
  i32* indices;
};

static inline void run(const WriteIndices& job, Range range) {
  for (i64 flat = range.first; flat < range.last; ++flat)
    write_indices(job.space, job.indices, flat, job.sites[flat]);
}

/// An item is a cell. The sites that are `marked` go to the list, in any order.
struct ListSites {
  static constexpr const char* kName = "ListSites";
  const u64* sites;
  const bool* marked;
  u64* list;
  u64* count;
};

static inline void run(const ListSites& job, Range range) {
  for (i64 flat = range.first; flat < range.last; ++flat) {
    if (job.marked[flat] && job.sites[flat] != kNoSite) job.list[take_number(job.count)] = job.sites[flat];
  }
}

/// An item is a cell. One with no site gets the nearest of the list, and the highest among equals. The list
/// has room for a whole last batch.
struct TrySites {
  static constexpr const char* kName = "TrySites";
  Space space;
  u64* sites;
  const u64* list;
  i64 count;
  /// Whether the gaps along the axes are squared, and whether they are added or the greatest counts.
  bool squares;
  bool adds;
};

static inline void run(const TrySites& job, Range range) {
  const Space& space = job.space;
  for (i64 flat = range.first; flat < range.last; ++flat) {
    if (job.sites[flat] != kNoSite) continue;
    const u64 own = site_of(space, flat, space.rank);
    u64 best = 0;
    f64 least = 0x1p1023;
    for (i64 first = 0; first < job.count; first += kBatch) {
      f64 costs[kBatch] = {};
      SC_BRIEF
      for (int axis = 0; axis < space.rank; ++axis) {
        const i32 here = coordinate(space, own, axis);
        for (int i = 0; i < kBatch; ++i) {
          const f64 gap =
              magnitude((coordinate(space, job.list[first + i], axis) - here) * space.sampling[axis]);
          costs[i] = job.adds ? costs[i] + (job.squares ? gap * gap : gap) : greater(costs[i], gap);
        }
      }
      for (i64 i = 0; i < lesser<i64>(kBatch, job.count - first); ++i) {
        if (costs[i] > least) continue;
        best = costs[i] < least ? job.list[first + i] : greater(best, job.list[first + i]);
        least = costs[i];
      }
    }
    job.sites[flat] = best;
  }
}

using EuclideanJobs = Family<Seed, SweepColumns, SweepLines>;
using SearchJobs = Family<Chamfer, WriteIndices, ListSites, TrySites>;

}  // namespace stencilc::filters::kernels
