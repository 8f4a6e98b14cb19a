#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "analysis/halos.hpp"

namespace stencilc::runtime {

/// The cells [low, high) of a grid.
struct Brick {
  Dims low;
  Dims high;

  [[nodiscard]] Dims shape() const;
  [[nodiscard]] bool empty() const { return shape().product() == 0; }
  [[nodiscard]] bool holds(const Dims& cell) const;
  [[nodiscard]] Brick within(const Brick& other) const;
  /// The same cells, in an array whose first cell is at `origin`.
  [[nodiscard]] Brick from(const Dims& origin) const;
  bool operator==(const Brick&) const = default;
};

/// Boxes that together hold the cells of `outer` that are not in `inner`, which lies within it.
std::vector<Brick> rim_of(Brick outer, const Brick& inner);

/// For each of a statement's points, the cells at its corners in C order, less those that do not count.
using Corners = std::vector<std::vector<std::optional<Dims>>>;

/// The cells of a grid that some arrays hold: a range of each axis, or the axis with its middle cut out. So
/// the grid's own ends stay at the arrays' ends, where borders of every mode work as they do on the whole.
struct GridWindow {
  /// The grid's shape, the fields that lie on it, and the movies of it.
  Dims whole;
  std::set<std::string> fields;
  std::set<std::string> movies;
  /// The arrays' shape. Their cell i is the grid's `offset + i`, and from `junction` on `gap` further.
  Dims shape;
  Dims offset;
  Dims junction;
  Dims gap;
  /// The cells that are wanted. Further out, values may be wrong.
  Brick wanted;
  /// If not 0, a pass may take no more steps than this, and need get only the wanted cells right.
  int halo_steps = 0;
  /// Statements leave these layers at an end that is not the grid's.
  analysis::Margin clip;
  /// As in Staging, for the whole grid, so that all its parts can meet a bad index alike.
  std::set<std::string> unviewable;
  /// By assignment, the cells of the grid that points touch here.
  std::map<std::size_t, Corners> corners;

  /// For each axis, 1 if `whole` counts an entry beyond the last cell, which only the fields on faces have.
  Dims faces;
  /// Whether the arrays that reach a grid's end have the entries that repeat a first face.
  bool repeats_faces = false;

  /// Those of the grid that a field has, which has `extra` entries beyond the cells.
  [[nodiscard]] Brick entries(const Dims& extra) const;
  /// How many of the arrays' cells come before this coordinate of the grid.
  [[nodiscard]] std::int64_t position(int axis, std::int64_t coordinate) const;
  /// The cells of a box that the arrays hold, which lie side by side there.
  [[nodiscard]] Brick in_arrays(const Brick& cells) const;
  /// The part of a box of the grid that the arrays hold, in their coordinates.
  [[nodiscard]] analysis::Box in_arrays(const analysis::Box& box, bool clipped) const;
  /// The same for one cell.
  [[nodiscard]] std::optional<Dims> in_arrays(const Dims& cell, bool clipped) const;
};

}  // namespace stencilc::runtime
