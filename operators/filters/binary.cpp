// Binary morphology. A dilation is an erosion of the false cells, by the structure's mirror image.
#include <deque>
#include <ranges>

#include "filters/bit_planes.hpp"
#include "filters/forest.hpp"

namespace stencilc::filters {
namespace {

/// A GPU does this many erosions between two checks of whether anything still changes.
constexpr i64 kErosionsPerLook = 32;

class Eroder {
 public:
  /// Only the true cells of `free` change. With `is_whole` those are all cells.
  Eroder(BitPlanes& planes, const Placed& structure, bool mirrored, const u64* free, bool is_whole,
         Executor& executor)
      : planes_(planes), executor_(executor), free_(free) {
    // A box is its edges, one after another.
    if (is_whole && structure.footprint.empty() && structure.shape.product() > 9) {
      for (int axis = 0; axis < structure.shape.size(); ++axis) {
        Placed edge{Dims::filled(structure.shape.size(), 1), Dims::filled(structure.shape.size(), 0), {axis}};
        edge.shape[axis] = structure.shape[axis];
        edge.center[axis] = structure.center[axis];
        if (edge.shape[axis] > 1) rounds_.push_back(planes.offsets(edge, mirrored));
      }
    } else {
      rounds_.push_back(planes.offsets(structure, mirrored));
    }
    for (const std::vector<i64>& offsets : rounds_) tables_.push_back(executor.table(offsets));
  }

  /// Returns the result, which may have taken the place of `bits`.
  const u64* run(u64* bits, i64 iterations) {
    const bool endless = iterations < 1;
    const bool shrinks = std::ranges::binary_search(rounds_[0], 0);
    if (endless && shrinks && rounds_.size() == 1) {
      const bool symmetric =
          std::ranges::equal(rounds_[0], std::views::reverse(rounds_[0]), {}, {}, std::negate());
      if (symmetric && 64 * planes_.words() < INT32_MAX) return flood(bits);
      if (!executor_.gpu()) return settle(bits);
    }
    u64* next = planes_.empty();
    u64* const between = rounds_.size() > 1 ? planes_.empty() : nullptr;
    u64* const saved = endless && !shrinks ? planes_.empty() : nullptr;
    const i64 period = executor_.gpu() ? kErosionsPerLook : 1;
    for (i64 done = 1;; ++done) {
      const u64* from = bits;
      for (std::size_t i = 0; i < rounds_.size(); ++i) {
        u64* const to = (rounds_.size() - i) % 2 == 1 ? next : between;
        erode(to, from, tables_[i], std::ssize(rounds_[i]));
        from = to;
      }
      std::swap(bits, next);
      if (done == iterations) return bits;
      if (done % period != 0) continue;
      if (!differ(bits, next)) return bits;
      if (saved == nullptr) continue;
      // Without its centre, a structure can go round in a cycle, which Brent's method finds.
      if (done > period && !differ(bits, saved))
        throw ArgumentError(
            "the cells change back and forth for ever, since the structure lacks its centre; give a number "
            "of iterations");
      if (std::has_single_bit(static_cast<u64>(done / period))) {
        const auto view = [&](u64* words) { return View(words, {planes_.words()}, {}, executor_.device()); };
        executor_.copy(view(saved), view(bits));
      }
    }
  }

 private:
  void erode(u64* to, const u64* from, const i64* offsets, i64 count) const {
    executor_.run(kernels::Erode{to, from, free_, from, offsets, count}, planes_.words(),
                  2 + 0.3 * static_cast<double>(count));
  }

  bool differ(const u64* a, const u64* b) {
    if (found_ == nullptr) found_ = executor_.scratch<u64>(1);
    executor_.run(kernels::Clear{found_}, 1, 1);
    executor_.run(kernels::Differ{a, b, found_}, planes_.words(), 1);
    return executor_.fetch(found_) != 0;
  }

  /// With a symmetric structure, the free true cells form connected components. Any that loses a cell to the
  /// first erosion loses all in the end, so the work does not depend on the length of a path.
  const u64* flood(u64* bits) const {
    const std::vector<i64>& offsets = rounds_[0];
    u64* const eroded = planes_.empty();
    erode(eroded, bits, tables_[0], std::ssize(offsets));
    u64* const open = planes_.empty();
    const i64* const centre = tables_[0] + offsets.size() / 2;
    executor_.run(kernels::Erode{open, bits, free_, free_, centre, 1}, planes_.words(), 2);
    std::vector<kernels::Link> links;
    for (const i64 offset : offsets) {
      if (offset < -1) links.push_back({offset, 0});
    }
    const kernels::Forest forest =
        join_runs(open, planes_.words(), std::ranges::binary_search(offsets, -1), links, executor_).forest;
    executor_.run(kernels::JoinEroded{forest, eroded}, planes_.words(), 2);
    executor_.run(kernels::Flood{forest, bits}, planes_.words(), 20);
    return bits;
  }

  /// Where cells only ever turn false, the end does not depend on the order. So a word is looked at again
  /// only after one that it reads has changed, and a long winding path costs no more than its length.
  const u64* settle(u64* bits) const {
    const std::vector<i64>& offsets = rounds_[0];
    std::vector<i64> readers;
    for (const i64 offset : offsets) readers.insert(readers.end(), {-(offset >> 6), -((offset + 63) >> 6)});
    std::ranges::sort(readers);
    readers.erase(std::unique(readers.begin(), readers.end()), readers.end());
    std::deque<i64> waiting;
    std::vector<char> is_waiting(planes_.words(), 1);
    const auto visit = [&](i64 word) {
      const u64 before = bits[word];
      for (u64 last = 0; (bits[word] & free_[word]) != 0 && std::exchange(last, bits[word]) != bits[word];) {
        u64 all = ~u64{0};
        for (const i64 offset : offsets) all &= kernels::bits_at(bits + word, offset);
        bits[word] &= all | ~free_[word];
      }
      for (std::size_t i = 0; bits[word] != before && i < readers.size(); ++i) {
        const i64 reader = word + readers[i];
        if ((bits[reader] & free_[reader]) != 0 && std::exchange(is_waiting[reader], 1) == 0)
          waiting.push_back(reader);
      }
      is_waiting[word] = 0;
    };
    for (i64 word = 0; word < planes_.words(); ++word) visit(word);
    for (; !waiting.empty(); waiting.pop_front()) visit(waiting.front());
    return bits;
  }

  BitPlanes& planes_;
  Executor& executor_;
  const u64* free_;
  std::vector<std::vector<i64>> rounds_;
  std::vector<const i64*> tables_;
  u64* found_ = nullptr;
};

BitPlanes planes_for(const View& input, std::initializer_list<const Placed*> windows, Executor& executor) {
  return {with_an_axis(input).shape(), slowest_first(with_an_axis(input)), windows, executor};
}

void erode_or_dilate(const View& input, const View& output, const Window& window,
                     const BinaryOptions& options, bool dilates) {
  check_output("output", output, input, input.shape());
  if (options.mask) check_beside("mask", *options.mask, input, input.shape());
  const Placed structure = place(window, input.rank());
  if (input.size() == 0) return;
  Executor executor(input.device(), options.run);
  BitPlanes planes = planes_for(input, {&structure}, executor);
  const u64* const free = options.mask ? planes.pack(*options.mask, false, false) : planes.cells();
  Eroder eroder(planes, structure, dilates, free, !options.mask, executor);
  planes.unpack(output,
                eroder.run(planes.pack(input, dilates, options.border != dilates), options.iterations),
                dilates);
}

}  // namespace

void binary_erosion(const View& input, const View& output, const Window& structure,
                    const BinaryOptions& options) {
  erode_or_dilate(input, output, structure, options, false);
}

void binary_dilation(const View& input, const View& output, const Window& structure,
                     const BinaryOptions& options) {
  erode_or_dilate(input, output, structure, options, true);
}

void binary_hit_or_miss(const View& input, const View& output, const Window& hit, const Window& miss,
                        const RunOptions& options) {
  check_output("output", output, input, input.shape());
  const std::array structures{place(hit, input.rank()), place(miss, input.rank())};
  if (input.size() == 0) return;
  Executor executor(input.device(), options);
  BitPlanes planes = planes_for(input, {&structures[0], &structures[1]}, executor);
  const u64* found = planes.cells();
  for (const bool misses : {false, true}) {
    const std::vector<i64> offsets = planes.offsets(structures.at(misses));
    u64* const fewer = planes.empty();
    executor.run(kernels::Erode{fewer, planes.pack(input, misses, misses), found, found,
                                executor.table(offsets), std::ssize(offsets)},
                 planes.words(), 4);
    found = fewer;
  }
  planes.unpack(output, found, false);
}

void binary_fill_holes(const View& input, const View& output, const Window& structure,
                       const RunOptions& options) {
  check_output("output", output, input, input.shape());
  const Placed placed = place(structure, input.rank());
  if (input.size() == 0) return;
  Executor executor(input.device(), options);
  BitPlanes planes = planes_for(input, {&placed}, executor);
  // Everything starts as filled, and the background then spreads inwards through the false cells.
  Eroder eroder(planes, placed, true, planes.pack(input, true, false), false, executor);
  planes.unpack(output, eroder.run(planes.cells(), 0), false);
}

Window binary_structure(int rank, int connectivity) {
  Window cube{Dims::filled(rank, 3)};
  for (std::int64_t entry = 0; entry < cube.shape.product(); ++entry)
    cube.footprint.push_back(rank - std::ranges::count(unravel(entry, cube.shape), 1) <= connectivity);
  return cube;
}

}  // namespace stencilc::filters
