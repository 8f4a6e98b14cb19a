#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "ir/node.hpp"
#include "stencilc/target.hpp"

namespace stencilc::codegen {

/// A parameter as a kernel holds it: all its elements, in one type, from a multiple of 8 bytes.
struct ParamUse {
  ir::ParamRef param;
  Type type = Type::f64;

  [[nodiscard]] std::string member(std::size_t index) const;
};

/// What the point functions of one kernel need from around them.
struct Needs {
  std::vector<ParamUse> params;
  std::set<std::pair<ir::Op, Type>> functions;
  /// Whether the derived operations are called: min, floor_div and the like.
  bool operations = false;
  bool step = false;
};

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
  Math math = Math::reproducible;
  std::function<int(const ir::Node& access)> source_of;
};

struct Point {
  std::string text;
  std::vector<Line> lines;
};

/// Prints what a cell loads, computes and stores, for any accessor.
Point print_point(const PointRequest& request, Needs& needs);

/// The generated code's name for an element type: "f32". Bools are bytes.
std::string_view element_name(Type type);
/// A user's name as part of an identifier.
std::string identifier(std::string_view name);

}  // namespace stencilc::codegen
