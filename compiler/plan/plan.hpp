#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "plan/columns.hpp"
#include "plan/each.hpp"
#include "plan/machine.hpp"
#include "plan/pipeline.hpp"
#include "plan/sweep.hpp"
#include "plan/wavefront.hpp"

namespace stencilc::plan {

/// The share of its time that a plan must gain for each value that it stores in a temp's array.
inline constexpr double kTempCharge = 0.03;

/// Combines the partial results of a reduction.
struct Finish {};

/// On a GPU: whether a kernel may start before the one before it has ended, and lets the next one do so.
struct Overlap {
  bool follows = false;
  bool leads = false;
};

/// The stages from `first` to `last`, as one kernel.
struct Group {
  int first = 0;
  int last = 0;
  std::variant<Finish, Each, Wavefront, Sweep, Pipeline, Seams, Columns> traversal;
  Estimate estimate;
  /// The slots whose values an earlier group of the step has left in another slot.
  std::map<int, int> moved;
  Overlap overlap;
};

/// How a staged program is run: its groups in order, and then the rotation of the arrays.
struct Plan {
  Buffers buffers;
  std::vector<Group> groups;
  /// The most steps that one pass takes. Above 1, each group takes them all.
  int depth = 1;
  /// Whether the arrays rotate after each step of a pass, or once.
  bool rotates_each_step = true;
  /// The other plans that were weighed, each with what it would take or what stands in its way.
  std::vector<std::string> rejected;

  /// For one step.
  [[nodiscard]] double cycles() const;
};

/// The group of a stage with computed indices, or nothing if that writes nothing.
std::optional<Group> irregular_group(const Request& request, const Machine& machine, const Buffers& buffers,
                                     int stage);

/// "4 steps in a pass: 1.3 times as long"
std::string slower(std::string_view other, double cycles, double best_cycles);

}  // namespace stencilc::plan
