#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/buffers.hpp"
#include "plan/dataflow.hpp"

namespace stencilc::plan {

/// Several steps, or several stages of one, in one pass over memory.
///
/// A tile streams along z. At each turn every task computes one plane, `lag` planes behind the
/// front, from the few planes that its inputs keep. Tiles overlap, so none waits for another.
struct Pipeline {
  /// The last few planes of one value at one time level.
  struct Window {
    int value = 0;
    /// The task that fills it, or -1 for a load from memory.
    int task = -1;
    int lag = 0;
    /// CPU: how many rows it trails within a plane.
    int lag_y = 0;
    /// A plane has age 0 in the turn that makes it. Ages below this are kept.
    int planes = 1;
    /// How far beyond a tile it must be right.
    Triple need_low{};
    Triple need_high{};
    /// How far from a cell it is read.
    Triple reach_low{};
    Triple reach_high{};
    /// GPU: the youngest age that is read at an offset along y, along x, and along both; or -1.
    int age_y = -1;
    int age_x = -1;
    int age_xy = -1;
    /// The first task that reads it, or -1.
    int first_reader = -1;
    /// CPU: the window whose oldest plane it is computed into, in place; or -1.
    int donor = -1;
  };

  /// One phase at one time level.
  struct Task {
    int phase = 0;
    int level = 0;
  };

  Dataflow flow;
  Buffers buffers;
  int depth = 1;
  std::vector<Window> windows;
  std::vector<Task> tasks;
  /// For each time level, the window of each value.
  std::vector<std::vector<int>> window_of;
  /// The most that any window needs beyond a tile.
  Triple halo_low{};
  Triple halo_high{};
  /// The most that one step reaches along each axis. CPU: 0 along x if nothing is read past a row's ends.
  Triple step_reach{};

  /// The cells that a tile is responsible for.
  std::array<std::int64_t, 3> tile{};
  int lanes = 1;
  /// The cells before a tile's first in a row of a window.
  int margin = 0;

  /// CPU: the rows that a task computes at a time, and the elements in a window's row.
  int band = 1;
  std::int64_t pitch = 0;
  bool streaming = false;
  std::int64_t scratch_bytes = 0;

  /// GPU: a thread's rows, a block's warps, and the blocks that should share a multiprocessor.
  int rows = 1;
  int warps = 1;
  int resident = 1;
  int unroll = 1;
  /// GPU: whether rows are made of aligned packs.
  bool packed = false;
  /// GPU: along z, y and x, whether no cell needs to keep its value or a constant border's.
  std::array<bool, 3> covered{};
  bool wide_offsets = false;
  bool unit_stride = false;
  std::int64_t shared_bytes = 0;

  [[nodiscard]] std::int64_t tiles() const;
};

/// CPU: room before the first window and after the last, for idle lanes to read.
inline constexpr std::int64_t kPipelineGuardBytes = 2048;

/// CPU: the elements between two planes.
inline constexpr std::int64_t kPlaneGap = 64;

struct Timing {
  /// Loads are issued this many turns before they are needed.
  int prefetch = 0;
  /// Rows of other threads arrive one turn late.
  bool late_rows = false;
};

/// Works out the windows and tasks of `depth` steps.
Pipeline unroll_steps(const Request& request, const Dataflow& flow, int depth, Timing timing);

bool has_temps(const Request& request);
int element_bytes(const Request& request, const Pipeline& pipeline, const Pipeline::Window& window);
/// What a pass reads and writes for each cell, and what a step of sweeps does.
std::int64_t pass_bytes(const Request& request, const Dataflow& flow);
std::int64_t sweep_bytes(const Request& request);

/// Nothing if sweeps are better or the only way; `why` then says so. If the schedule asks for a
/// depth that cannot be had, these throw ScheduleError.
std::optional<Pipeline> cpu_pipeline(const Request& request, std::string& why);
std::optional<Pipeline> cuda_pipeline(const Request& request, std::string& why);

}  // namespace stencilc::plan
