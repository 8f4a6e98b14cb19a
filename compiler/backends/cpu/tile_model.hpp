// The cost model of a wavefront.
//
// A value is used again at four distances: by the next planes of its nest, by the next nests of its front, by
// the next front, and by the next pass. For each cache, the first of those working sets that does not fit
// says how many bytes must come through it.
#pragma once

#include "backends/cpu/cpu.hpp"

namespace stencilc::backends::cpu {

/// Cycles to find a loop's sheets in a plane, and to start on a row. Each sheet adds to both.
inline constexpr double kCallCycles = 90;
inline constexpr double kCallCyclesPerSheet = 6;
inline constexpr double kRowCycles = 24;

/// Sizes along z, y and x.
struct Extents {
  double z = 0;
  double y = 0;
  double x = 0;
};

/// What a loop takes for one cell.
struct LoopCost {
  double cycles = 0;
  double instructions = 0;
  double sheets = 0;
  Extents need;
  bool joins_rows = false;
};

/// What a nest takes. Bytes are for one cell.
struct NestCost {
  double cells = 0;
  /// The cells of a row, or 0 if it takes them one at a time.
  double width = 0;
  std::vector<LoopCost> loops;
  /// Moved if each plane that is read must be fetched each time, and if each array is fetched once.
  double plane_bytes = 0;
  double array_bytes = 0;
  /// Held for one plane's work: of the arrays, of the planes that two fronts both read, and of the rings.
  double touched_bytes = 0;
  double halo_bytes = 0;
  double ring_bytes = 0;
  Extents spread;
};

struct Tiling {
  std::int64_t front = 1;
  std::int64_t y = 1;
  std::int64_t x = 1;
  std::int64_t slabs = 1;
  bool fetches = false;
};

class TileModel {
 public:
  TileModel(const plan::Request& request, const plan::Machine& machine, const plan::Buffers& buffers,
            std::span<const plan::Nest> nests, const plan::Wavefront& wavefront);

  /// In loop order.
  Dims hull;
  Dims most_lag;

  [[nodiscard]] double resident_bytes() const {
    return resident_bytes_ * batch_ * size_.z * size_.y * size_.x;
  }
  [[nodiscard]] int element() const { return element_; }

  [[nodiscard]] plan::Estimate estimate(const Tiling& tiling, double threads) const;

 private:
  [[nodiscard]] Extents along(const Dims& dims, double absent) const {
    return {rank_ > 1 ? static_cast<double>(dims[wavefront_.z()]) : absent,
            rank_ > 2 ? static_cast<double>(dims[rank_ - 2]) : absent, static_cast<double>(dims.back())};
  }
  [[nodiscard]] int bytes_of(int field) const { return size_of(request_.options(field).type); }
  /// For each of so many cells. A view or a strip has fewer of its own.
  [[nodiscard]] double bytes_of(int field, double cells) const;
  [[nodiscard]] bool is_stored(const passes::Store& store) const;

  [[nodiscard]] Extents spread_of(const Dims& low, const Dims& high) const;

  LoopCost cost_of(const plan::Wavefront::Loop& loop, NestCost& nest);

  NestCost cost_of(const plan::Nest& nest, const plan::Wavefront::Nest& loops);

  /// What a pass moves if it touches each array once. A line is read before it is written.
  void count_streams(std::span<const plan::Nest> nests);

  /// A tile with its halo, over the tile.
  [[nodiscard]] static double shared(double overlap, double length, double whole) {
    return length < whole ? 1 + overlap / length : 1;
  }

  /// The bytes that a pass moves in one step, if each tile finds nothing in the caches.
  [[nodiscard]] double fresh_bytes(const Extents& tile) const;

  /// The bytes that come into a cache in one step.
  [[nodiscard]] double traffic(const Extents& tile, double thickness, double capacity, double threads,
                               bool followed, bool fetches) const;

  [[nodiscard]] double tiles_across(const Extents& tile) const;

  /// Whether a slab's tiles go to different threads, which then follow each other.
  [[nodiscard]] bool follows(const Extents& tile, double slabs, double threads) const;

  /// The time of a pass over that of its work: threads run out of tiles, and wait for the tile before theirs.
  [[nodiscard]] double idling(const Extents& tile, double slabs, double threads) const;

  /// Seams go a nest at a time, with a barrier before each, and through the memory if they outgrow the
  /// caches.
  [[nodiscard]] double seam_cycles(const Extents& tile, double slabs, double threads) const;

  const plan::Request& request_;
  const plan::Machine& machine_;
  const plan::Buffers& buffers_;
  const plan::Wavefront& wavefront_;
  int rank_;
  std::vector<NestCost> nests_;
  Extents size_;
  Extents lag_;
  Extents rise_;
  Extents wraps_;
  double step_lag_ = 0;
  /// The greatest of the nests'.
  Extents spread_;
  double most_cells_ = 0;
  double batch_ = 1;
  /// The turns of the inner loops in a step.
  double vectors_ = 0;
  int element_ = 1;
  /// For one cell: the bytes of all arrays, and those that a pass moves.
  double resident_bytes_ = 0;
  double pass_bytes_ = 0;
};

}  // namespace stencilc::backends::cpu
