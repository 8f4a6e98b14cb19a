#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "emit/point.hpp"
#include "plan/geometry.hpp"

namespace stencilc {

/// A place where an index is checked as the kernel runs.
struct FaultSite {
  std::string name;
  /// The field, or -1 for an array var of `size` elements.
  int field = -1;
  std::int64_t size = 0;
  ir::Location where;
};

/// One call of an entry point. Its argument block holds the arrays of `slots`, the cells of
/// `assignments` and the values of `params`, in that order.
struct KernelLaunch {
  std::string entry;
  /// The program's axis for each loop.
  Dims order;
  std::vector<int> slots;
  std::vector<int> assignments;
  std::vector<codegen::ParamUse> params;
  bool uses_step = false;

  int lanes = 1;
  int rows = 1;
  std::array<std::int64_t, 3> tile{1, 1, 1};
  std::int64_t pitch = 0;
  std::int64_t margin = 0;
  std::int64_t band = 1;
  bool streaming = false;
  /// For each CPU thread, or shared by each GPU block.
  std::int64_t scratch_bytes = 0;

  /// On a GPU: a sweep's block and grid are settled at launch, and a pipeline's here.
  std::optional<plan::Sweep> sweep;
  plan::Geometry geometry;
  /// For the skeleton of `each`, whose arguments are all in the program's order: its loops.
  Dims each_order;
  std::vector<FaultSite> sites;
  /// CPU: the partial results that each of its reductions leaves. A GPU leaves one for each block.
  std::int64_t partials = 0;
  /// It combines a reduction's partial results.
  bool finishes = false;
  /// The plan, in words.
  std::string description;

  /// The order of the axes of an array in the argument block.
  [[nodiscard]] Dims order_for(int rank) const {
    return each_order.empty() && !finishes ? order : plan::program_order(rank);
  }
};

/// Generated code and how to run it. One pass is all the launches in order, then the rings' turn.
struct KernelSource {
  std::string text;
  std::vector<std::string> flags;
  std::vector<KernelLaunch> launches;
  plan::Buffers buffers;
  /// The most steps that one pass takes.
  int depth = 1;
  bool pipelined = false;
  /// Why a run of many steps takes them one at a time.
  std::string why_sweeps;
};

}  // namespace stencilc
