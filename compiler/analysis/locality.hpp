#pragma once

#include <set>
#include <string>

#include "analysis/regions.hpp"

namespace stencilc::analysis {

/// How a canonical program lies on one grid, so that parts of the grid can be computed apart.
struct Locality {
  int rank = 0;
  /// The fields that have the grid's cells, temps and strips included. Each part needs the others whole.
  std::set<std::string> fields;
  /// The fields that snapshots go to. They have the grid's cells after their first axis.
  std::set<std::string> movies;
  /// For each axis, whether some field wraps around it, and whether some is mirrored at its ends.
  Dims wraps;
  Dims mirrors;
  /// For each axis, whether some field has an entry beyond the last cell. Parts are then cut from a grid that
  /// has that entry too.
  Dims faces;
  /// For each axis, whether a block takes its planes in order, so that each part needs all of them.
  Dims ordered;

  [[nodiscard]] bool has(const ir::FieldRef& field) const { return fields.contains(field->name); }
};

/// Throws ProgramError, at the statement, if a cell may depend on cells at any distance.
Locality find_locality(const ir::Program& canonical, const Regions& regions);

/// The cell of the grid that a statement works around: an index for each axis, or none for its own cell.
using Anchor = std::vector<ir::NodeRef>;
Anchor anchor_of(const ir::Assignment& line, const Locality& locality);

/// How far from the anchor a gather lies, if that is fixed.
std::optional<Dims> offset_from(const Anchor& anchor, const ir::Node& gather);

/// For each axis, the farthest that a statement reads a profile, or the like, from its own coordinate.
Dims profile_reach(const ir::Assignment& line, const Locality& locality);

/// The elements of fields that a statement writes at computed indices, and then those that it reads.
std::vector<ir::NodeRef> gathers_of(const ir::Assignment& line);

}  // namespace stencilc::analysis
