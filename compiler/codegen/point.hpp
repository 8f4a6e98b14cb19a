#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "codegen/operations.hpp"

namespace stencilc::codegen {

/// The cells of one source at one offset along all but the fastest axis.
struct Line {
  int source = 0;
  /// In loop order, with 0 for the fastest axis.
  Dims offset;
  /// The least and the greatest offset along the fastest axis.
  std::int64_t first = 0;
  std::int64_t last = 0;
};

struct PointRequest {
  /// It is emitted as `Point<number>`.
  int number = 0;
  std::vector<ir::NodeRef> values;
  /// For comments, and safe in them: one per value.
  std::vector<std::string> targets;
  Dims order;
  /// This many neighbouring cells along that loop axis are computed together.
  int rows = 1;
  int row_axis = 0;
  /// This many f64 divisions of a cell start together, or 0 to leave each to the compiler.
  int divisions = 0;
  /// For a quick plan's accessor, whose loads name a source and their offsets in place of a line.
  bool quick = false;
  /// For an accessor that visits the planes along one of the program's axes in turn: that axis, and the sums
  /// that keep partial results from one turn to the next. Each has the value whose cells outside the region
  /// it carries along, or -1.
  std::optional<std::pair<int, std::map<const ir::Node*, int>>> partial_sums;
  Math math = Math::reproducible;
  std::function<int(const ir::Node& access)> source_of;
  std::function<bool(const ir::FieldDecl& field)> is_strip;
  /// If it is set: whether the accessor can load an access's cells as the pairs of components that they are.
  std::function<bool(const ir::Node& access)> is_pair;
};

struct Point {
  std::string text;
  std::vector<Line> lines;
};

/// Prints what a cell loads, computes and stores, for any accessor.
Point print_point(const PointRequest& request, Needs& needs);

}  // namespace stencilc::codegen
