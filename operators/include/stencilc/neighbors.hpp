#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "stencilc/kernel.hpp"

namespace stencilc {

/// Positions in 1 to 3 dimensions, as f32 or f64, and smoothing lengths of the same type.
struct Particles {
  /// Smoothing lengths: an array with one for each particle, or one number for all.
  using Lengths = std::variant<View, double>;

  /// From an array of shape (n) or (n, dimensions).
  Particles(const View& positions, const Lengths& lengths);
  /// From one array for each axis.
  Particles(std::vector<View> axes, const Lengths& lengths) : coordinates(std::move(axes)), h(lengths) {}

  /// One array for each axis.
  std::vector<View> coordinates;
  /// The smoothing lengths.
  Lengths h;
};

/// Which particles are neighbours, and where the search runs.
struct NeighborOptions {
  /// The search radius, in smoothing lengths.
  double radius_scale = 2;
  /// The ends of each axis that wraps around: none at all, or an entry for each axis.
  std::vector<std::optional<Sides<double>>> periodic;
  /// The particles must be where its target is.
  Options compile;
};

/// Destination i has the sources `indices[offsets[i]]` up to `indices[offsets[i + 1]]`.
struct NeighborLists {
  Array offsets;  ///< i64
  Array indices;  ///< i32
};

/// What a sum knows of a destination `i` and its neighbour `j`. Other values come from `field.at(j)`.
struct Pair {
  /// The index of the destination.
  Expr i;
  /// The index of the source.
  Expr j;
  /// The position of i less that of j, or of its nearest image, along each axis.
  std::vector<Expr> d;
  /// The distance.
  Expr r;
  /// The square of the distance.
  Expr r2;
  /// The destination's smoothing length.
  Expr hi;
  /// The source's smoothing length.
  Expr hj;
};

class NeighborSum;

/// Finds the neighbours of particles. Source j is a neighbour of destination i if their distance is below
/// radius_scale * max(hi, hj). It copies what it needs of the particles. Each call queues its work on
/// `stream` and waits for it. Copies share everything; use them from one thread at a time.
class NeighborSearch {
 public:
  /// Without `destinations`, the sources are both.
  explicit NeighborSearch(const Particles& sources, const std::optional<Particles>& destinations = {},
                          const NeighborOptions& options = {}, Stream stream = {});

  /// Takes new positions and lengths, of any number of particles, in the memory that it has. If they are
  /// refused, the old ones stay.
  void update(const Particles& sources, const std::optional<Particles>& destinations = {},
              Stream stream = {});

  /// The permutation, as i32, that sorts the sources by cell. It holds until the next update.
  [[nodiscard]] View source_order() const;
  /// The permutation that sorts the destinations by cell.
  [[nodiscard]] View destination_order() const;

  /// The length of all the lists together.
  std::int64_t pairs(Stream stream = {});
  /// The neighbours of each destination, in the order of `source_order`.
  NeighborLists lists(Stream stream = {});
  /// As `lists`, into the caller's arrays. `indices` has `pairs()` elements or more.
  void lists_into(const View& offsets, const View& indices, Stream stream = {});

  /// The expressions that the terms of a `sum` are made of.
  [[nodiscard]] const Pair& pair() const;
  /// Adds up each term over each destination's neighbours. It follows this search's updates.
  [[nodiscard]] NeighborSum sum(const std::vector<Expr>& terms) const;

  class State;

 private:
  std::shared_ptr<State> state_;
};

/// A compiled sum over neighbours, which stores no list.
class NeighborSum {
 public:
  /// An array for each term, with one element of the positions' type for each destination. `arguments` are
  /// the terms' fields and parameters.
  std::vector<Array> operator()(const Arguments& arguments = {}, Stream stream = {}) const;
  /// Computes the sums into the caller's arrays, which may be among the arguments.
  void into(const std::vector<View>& out, const Arguments& arguments = {}, Stream stream = {}) const;

 private:
  friend class NeighborSearch;
  NeighborSum(std::shared_ptr<NeighborSearch::State> search, Kernel kernel, std::size_t terms)
      : search_(std::move(search)), kernel_(std::move(kernel)), terms_(terms) {}

  std::shared_ptr<NeighborSearch::State> search_;
  Kernel kernel_;
  std::size_t terms_;
};

}  // namespace stencilc
