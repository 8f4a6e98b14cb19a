#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "stencilc/dims.hpp"

namespace stencilc {

/// A CUDA block or grid.
struct Dim3 {
  std::int64_t x = 1;
  std::int64_t y = 1;
  std::int64_t z = 1;

  [[nodiscard]] std::int64_t product() const { return x * y * z; }
  bool operator==(const Dim3&) const = default;
};

/// The sizes as text, for messages.
std::string to_string(const Dim3& dim);

/// How GPU threads map to cells.
enum class Indexing : std::uint8_t {
  automatic,    ///< The planner chooses.
  linear3d,     ///< One thread a cell, the fastest axis on x. Up to rank 3.
  blockwise4d,  ///< One block a row. Up to rank 4.
  block,        ///< Array axes 0, 1 and 2 on x, y and z. Up to rank 4.
  flat,         ///< One linear index, unravelled.
};

/// Its name in a schedule's text.
std::string_view name_of(Indexing indexing);
/// The scheme with this name. Throws if there is none.
Indexing parse_indexing(std::string_view name);

/// A request for how to run a program. It changes the time and never the result. Whatever is left
/// at its default, the planner chooses.
struct Schedule {
  /// Cells along the fastest axis in one CPU vector or one GPU thread.
  int lanes = 0;
  /// Rows of cells computed together in registers.
  int rows = 0;
  /// Time steps per pass over memory; 1 means plain sweeps.
  int depth = 0;
  /// Cells per tile along the second fastest axis (CPU).
  std::int64_t tile_y = 0;
  /// Cells per tile along the fastest axis (CPU).
  std::int64_t tile_x = 0;
  /// Planes that one tile streams through in a pass of several steps.
  std::int64_t chunk = 0;
  /// Planes that a CPU's tile advances at a time, in a pass of several stages or steps.
  std::int64_t front = 0;
  /// Whether CPU stores bypass the cache.
  std::optional<bool> streaming;
  /// Whether temps are kept on the chip (true) or in memory (false).
  std::optional<bool> fuse;
  /// Whether computed indices are checked. They are, unless this says no; without the check a bad index
  /// touches any memory. The library's own operators check theirs only if this says yes.
  std::optional<bool> check_indices;

  /// How a GPU's threads are laid over the cells.
  Indexing indexing = Indexing::automatic;
  /// The threads of a GPU's block.
  std::optional<Dim3> block;
  /// For `Indexing::block`: give the largest block entry to the fastest axis.
  bool permute_block = true;
  /// Without the check, a launch must cover its region exactly.
  bool range_check = true;
  /// The most registers that a GPU thread may use.
  int max_registers = 0;

  /// Reads "rows=4,depth=8,block=32x4". The keys are the names above.
  static Schedule parse(std::string_view text);

  bool operator==(const Schedule&) const = default;
};

/// A form that `Schedule::parse` reads; empty for the default.
std::string to_string(const Schedule& schedule);

}  // namespace stencilc
