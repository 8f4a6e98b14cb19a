#pragma once

#include <cstdint>
#include <vector>

#include "analysis/regions.hpp"
#include "ir/program.hpp"
#include "stencilc/array.hpp"
#include "stencilc/target.hpp"

namespace stencilc::reference {

/// An array and the coordinates of its first cell. Borders lie at the ends of `view`.
struct PlacedArray {
  View view;
  Dims origin;
};

/// The cells of one assignment.
struct Cells {
  analysis::Box box;
  /// In place of the box: distinct cells, one coordinate per axis each.
  std::optional<std::vector<Dims>> list;
  /// What `extent` gives.
  Dims extent;
};

/// A canonical program's arguments, already checked.
struct Inputs {
  /// Host arrays, one per field of the program, temps included.
  std::vector<PlacedArray> arrays;
  /// One per param: its elements in C order, as `Number::bits` of its type, or of f64 if it has none.
  std::vector<std::vector<std::uint64_t>> params;
  /// One per assignment.
  std::vector<Cells> cells;
};

/// Runs one step in the plainest way: each assignment over all its cells, one after another. It is
/// the oracle for the other targets, so it shares no code with the planners or the templates.
void interpret(const ir::Program& canonical, Math math, const Inputs& inputs, std::int64_t step);

}  // namespace stencilc::reference
