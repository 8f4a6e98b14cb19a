#pragma once

#include <map>

#include "analysis/locality.hpp"

namespace stencilc::analysis {

/// The cells around a box: for each face, edge and corner that is needed, how deep it is.
class Halo {
 public:
  /// Takes in the box moved by `offset`, and all between.
  void include(const Dims& offset);
  /// A signed depth along each axis for each piece. All zeros stand for the box itself.
  [[nodiscard]] std::vector<Dims> pieces() const;
  [[nodiscard]] Margin hull(int rank) const;

 private:
  /// By their signs.
  std::map<Dims, Dims> pieces_;
};

/// What it takes to get the cells of one box right for some steps.
struct Halos {
  /// For each field, the values that are needed at the start. Empty if there are none.
  std::vector<Halo> fields;
  /// For each assignment, how far around the box it must be right in the first step.
  std::vector<Margin> statements;
  /// The layers that statements must leave at the ends of an array, since reads there have no border.
  Margin clip;
  /// Arrays that reach this far around the box hold all of that.
  Margin window;
};

/// Only the axes that are `cut` count.
Halos find_halos(const ir::Program& canonical, const Regions& regions, const Locality& locality,
                 const Dims& cut, std::int64_t steps);

}  // namespace stencilc::analysis
