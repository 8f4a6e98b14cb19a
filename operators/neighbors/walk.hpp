#pragma once

#include <functional>

#include "neighbors/space.hpp"
#include "stencilc/each.hpp"

namespace stencilc::operators::neighbors {

/// The programs in which a group of destinations goes down the boxes of one segment of sources. Each such
/// task leaves a result for each of its destinations, so none takes long, however large a radius is.
class Walk {
 public:
  explicit Walk(const Space& space);

  [[nodiscard]] const Pair& pair() const { return pair_; }

  /// Writes "pair_counts".
  [[nodiscard]] Program count() const;
  /// Reads those, "pair_starts" within a list and "pair_offsets", and writes "pair_indices".
  [[nodiscard]] Program fill() const;
  /// Writes "pair_sums", with a row for each term.
  [[nodiscard]] Program sum(const std::vector<Expr>& terms) const;

 private:
  using Statements = std::vector<Statement>;

  [[nodiscard]] Expr source(int row, const Expr& k) const;
  [[nodiscard]] Expr destination(int row) const;
  [[nodiscard]] Expr difference(int axis, const Expr& k) const;
  [[nodiscard]] Expr is_near(const Expr& k) const;
  [[nodiscard]] Expr squared_distance(const Expr& box, bool farthest) const;
  [[nodiscard]] Statement descend(int level, const Expr& parent, const Statements& in_leaf) const;
  [[nodiscard]] Program program(const std::string& name, const Statements& body) const;

  const Space& space_;
  Field sources_;
  Field destinations_;
  Field boxes_;
  Field source_order_;
  Field destination_order_;
  Field tasks_;
  std::vector<Param> periods_;
  std::vector<Param> first_boxes_;
  Var group_;
  Var segment_;
  /// The destination's coordinates and squared radius.
  std::vector<Var> own_;
  /// The destination's index and smoothing length.
  Var number_;
  Var length_;
  Counter leaf_;
  Counter slot_;
  Pair pair_;
};

}  // namespace stencilc::operators::neighbors
