#pragma once

#include "backends/backend.hpp"
#include "backends/cpu/instruction_sets.hpp"

namespace stencilc::backends::cpu {

inline constexpr int kLineBytes = 64;
/// Below this length, a row's start and its ends take much of its time.
inline constexpr int kShortRowBytes = 8 * kLineBytes;
/// A second copy of a point function takes time to compile, so only those up to this length get one.
inline constexpr std::int64_t kMostCopiedInstructions = 256;

inline bool any_loop(const plan::Wavefront& wavefront, bool plan::Wavefront::Loop::* property) {
  return std::ranges::any_of(wavefront.loops, property);
}

inline Masks masks_of(const plan::Request& request) { return instruction_set(request.target.simd).masks; }

/// What the planner has settled of a wavefront before it has loops.
struct Outline {
  bool skewed = false;
  bool rings_hold_fronts = false;
  std::set<int> written_back;
};

/// The loops and rings of some nests, with their vectors, but no tiles yet.
plan::Wavefront make_loops(const plan::Request& request, const plan::Machine& machine,
                           const plan::Buffers& buffers, std::span<const plan::Nest> nests,
                           const Outline& outline);

/// The cells that a stage computes in a step, on average.
double cells_of(const plan::Request& request, const passes::Stage& stage);

/// Whether some sum among the values is rolled into a loop.
bool is_rolled(const std::vector<ir::NodeRef>& values);

/// Pads the rows of spares and temps, so that they lie in cache lines as those of the user's arrays do.
void match_strides(const plan::Request& request, plan::Buffers& buffers);

/// Chooses the loops that mask their rows' ends, and those that load whole cache lines.
void choose_alignment(const plan::Request& request, const plan::Machine& machine,
                      const plan::Buffers& buffers, plan::Wavefront& wavefront);

/// Whether some of a loop's reads lie in a border.
bool meets_borders(const plan::Request& request, const plan::Wavefront::Loop& loop);

/// Whether a loop takes several rows in one call, each of fewer than `kShortRowBytes`.
bool has_short_rows(const plan::Request& request, const plan::Wavefront& wavefront,
                    const plan::Wavefront::Loop& loop, int element);

/// Whether a loop should take the rows of a plane as one.
bool gains_by_joining(const plan::Request& request, const plan::Buffers& buffers,
                      const plan::Wavefront& wavefront, const plan::Wavefront::Loop& loop);

/// Chooses the loops that read through borders without buffers. It follows `choose_alignment`.
void choose_borders(const plan::Request& request, const plan::Machine& machine, plan::Wavefront& wavefront);

/// The cells that a loop reads in one row.
struct ReadRow {
  int slot = 0;
  int component = 0;
  /// In loop order, with 0 along x.
  Dims offset;
  std::int64_t width = 1;
};

/// How many cells into a cache line the row is expected to be, where the row that the loop writes starts one.
/// Nothing if it is loaded where it lies.
std::optional<int> phase_of(const plan::Request& request, const plan::Buffers& buffers,
                            const plan::Wavefront& wavefront, int number, const ReadRow& row);

/// Works out how far each nest must trail those before it.
void skew(const plan::Request& request, const plan::Buffers& buffers, std::span<const plan::Nest> nests,
          plan::Wavefront& wavefront);

/// Chooses the tiles for the wavefront's depth. Its cycles are infinite if no tile's rings fit.
plan::Estimate choose_tiles(const plan::Request& request, const plan::Machine& machine,
                            const plan::Buffers& buffers, std::span<const plan::Nest> nests,
                            plan::Wavefront& wavefront);

plan::Plan choose_plan(const plan::Request& request, const plan::Machine& machine);

codegen::Kernel print_wavefront(const plan::Request& request, const plan::Buffers& buffers,
                                const plan::Wavefront& wavefront, int number);

}  // namespace stencilc::backends::cpu
