#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ir/program.hpp"

namespace stencilc::analysis {

/// Cells beyond, or within, each end of each axis.
struct Margin {
  Dims low;
  Dims high;

  static Margin none(int rank) { return {Dims::filled(rank, 0), Dims::filled(rank, 0)}; }
  /// Grows to take in `offset`.
  void include(const Dims& offset);
  [[nodiscard]] bool empty() const;
  bool operator==(const Margin&) const = default;
};

/// The cells that an assignment runs at, relative to the array that it writes.
struct Domain {
  /// The assignment's `over`, if it has one.
  std::shared_ptr<const Region> region;
  /// Else the array less these layers. They are negative for a temp that reaches out beyond it.
  Margin ghost;

  bool operator==(const Domain&) const = default;
};

/// Where each assignment of a canonical program runs.
struct Regions {
  /// One per assignment.
  std::vector<Domain> domains;
  /// One per field: how far a temp reaches beyond its nominal shape. Zero for other fields.
  std::vector<Margin> margins;
  /// One per field: the bound field whose shape and origin it must have, which may be itself. A
  /// temp's nominal shape is that field's, unless the temp's own is fixed.
  std::vector<int> shape_of;
};

/// Infers the ghost layers. Throws ProgramError where that would be a guess, and for a sure race.
Regions infer_regions(const ir::Program& program);

/// A domain with its numbers: every `step`th cell of [low, high), in whole-array coordinates.
struct Box {
  Dims low;
  /// One past the last cell.
  Dims high;
  Dims step;
  std::optional<int> parity;

  [[nodiscard]] std::int64_t count(int axis) const {
    return (high[axis] - low[axis] + step[axis] - 1) / step[axis];
  }
  [[nodiscard]] bool empty() const;
  bool operator==(const Box&) const = default;
};

}  // namespace stencilc::analysis
