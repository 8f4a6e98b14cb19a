#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "codegen/point.hpp"
#include "plan/geometry.hpp"
#include "plan/machine.hpp"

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
  std::int64_t plane = 0;
  std::int64_t slabs = 1;
  bool streaming = false;
  bool skewed = false;
  /// CPU: each step of a pass computes less of the halos. The wanted cells follow the assignments' boxes.
  bool tapers = false;
  /// CPU: the partial results that each of its reductions leaves. A GPU leaves one for each block.
  std::int64_t partials = 0;
  /// For each CPU thread, or shared by each GPU block.
  std::int64_t scratch_bytes = 0;

  /// On a GPU: a sweep's block and grid are settled at launch, and a pipeline's here.
  std::optional<plan::Sweep> sweep;
  bool pipelined = false;
  plan::Geometry geometry;
  /// For the kernel of an `each` block, whose arguments are all in the program's order: its loops.
  Dims each_order;
  std::vector<FaultSite> sites;
  bool in_columns = false;
  int last_assignment = 0;
  /// If set, it is launched for one plane at a time, in turn with the launches beside it that have the same.
  std::shared_ptr<const ir::Order> planes;
  /// For a pipeline: the shape that its tiles cover, in loop order.
  Dims covers;
  /// Its box's first axis counts the steps of the pass.
  bool whole_pass = false;
  /// It runs only in a run's first step. Such launches come first.
  bool opens = false;
  /// On a GPU: it may start before the launch before it has ended.
  bool overlaps = false;
  /// The bytes of a GPU thread's stack that are no spills.
  int stack_bytes = 0;
  /// It combines a reduction's partial results.
  bool finishes = false;
  /// The plan, in words: the traversal's name, its numbers, and where fields are held other than in memory.
  std::string kind;
  std::string description;
  std::vector<std::pair<int, std::string>> kept;
  plan::Estimate estimate;
  /// Of its point functions, which take most of the compiler's time.
  std::int64_t statements = 0;

  /// Whether it runs the stage that starts with this assignment. In columns, stages with the same cells share
  /// an entry.
  [[nodiscard]] bool has(int assignment) const {
    return in_columns ? assignment >= assignments.front() && assignment <= last_assignment
                      : std::ranges::count(assignments, assignment) > 0;
  }
  /// The order of the axes of an array in the argument block.
  [[nodiscard]] Dims order_for(int rank) const {
    return each_order.empty() && !finishes ? order : plan::program_order(rank);
  }
};

/// Generated code and how to run it. One pass is all the launches in order, then the arrays' rotation.
struct KernelSource {
  std::string text;
  std::vector<std::string> flags;
  std::vector<KernelLaunch> launches;
  plan::Buffers buffers;
  /// The most steps that one pass takes.
  int depth = 1;
  /// Whether the arrays rotate after each step of a pass, or once.
  bool rotates_each_step = true;
  /// The other plans that were weighed.
  std::vector<std::string> rejected;
};

}  // namespace stencilc
