// Before:  each statement of an ordered block runs on one plane, and then all threads meet.
// After:   a thread takes a few columns through all planes, and then through those of the next block.
//
// That needs columns that do not depend on each other. The temps between the blocks then stay on the chip.
#pragma once

#include <map>
#include <set>
#include <span>

#include "plan/buffers.hpp"
#include "plan/machine.hpp"

namespace stencilc::plan {

struct Columns {
  /// What a body uses of one component, in one column at or beside the cell's.
  struct Track {
    int slot = 0;
    int component = 0;
    /// In loop order, with 0 along the columns.
    Dims offset;
    /// The least and the greatest offset along the columns.
    std::int64_t first = 0;
    std::int64_t last = 0;
    /// Whether it is read in a plane that the body has not written.
    bool loads = false;
    bool stores = false;
    /// A bit for each loop axis along which it may leave its array.
    unsigned leaves = 0;
  };

  /// What a cell computes in a plane. All its loads come before its stores.
  struct Body {
    int sweep = 0;
    /// A bit for each step that it does.
    std::uint64_t steps = 0;
    /// Whether it has a loop of its own over many planes.
    bool steady = false;
    std::vector<passes::Store> stores;
    std::vector<Track> tracks;
  };

  /// The ordered axis is the last, and neighbouring lanes lie along the one before it.
  Dims order;
  /// For each way through the planes, whether it counts down.
  std::vector<bool> backward;
  /// A step is a run of statements with the same cells. These are their first assignments.
  std::vector<int> assignments;
  /// One for each step, and then those that join the steps of a stretch of planes.
  std::vector<Body> bodies;
  /// The temps with no array: for each slot, the planes of its ring, or 0 for whole columns.
  std::map<int, int> scratch;
  /// The slots whose arrays have their columns side by side in memory, and so must be transposed.
  std::set<int> turned;

  /// The cells of a CPU's vector, and the columns of a CPU's tile or a GPU's warp.
  int lanes = 1;
  std::int64_t width = 1;
  /// The planes that are loaded together, and those of the longest scratch column.
  std::int64_t chunk = 1;
  std::int64_t planes = 0;
  std::int64_t tiles = 0;
  bool wide_offsets = false;

  [[nodiscard]] int axis() const { return static_cast<int>(order.back()); }
};

/// The ordered block that starts at the stage `first`, with the later stages that can run in the same
/// columns. Each of those is one of the `nests`. Nothing if the columns depend on each other.
struct ColumnGroup {
  int last = 0;
  Columns columns;
  Estimate estimate;
};
std::optional<ColumnGroup> plan_columns(const Request& request, const Machine& machine,
                                        std::span<const Nest> nests, Buffers& buffers, int first);

/// Chooses the tiles and the scratch for a CPU's caches or a GPU's shared memory. `cells` is the steps' hull.
void fit_columns(const Request& request, const Machine& machine, const analysis::Box& cells, Buffers& buffers,
                 Columns& columns);

}  // namespace stencilc::plan
