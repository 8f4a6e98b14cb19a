#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "backends/backend.hpp"

namespace stencilc::backends::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kSector = 32;
inline constexpr int kMostRegisters = 255;
inline constexpr int kDivisionsAtOnce = 8;
/// The compute capability that can copy to shared memory without waiting.
inline constexpr int kFirstAsyncCopies = 80;

/// The turns of a warp's scheduler that a cell takes. Those in f64 take two, and a division has many steps.
/// A thread's neighbouring cells share about half of their widenings.
inline double issue_slots(const analysis::Work& work) {
  const std::int64_t slots = work.instructions + 6 * work.divisions - work.widenings / 2;
  return static_cast<double>(slots) * (work.widest == 8 ? 1.6 : 1);
}

/// The time of two things that go on side by side, but not perfectly.
inline double overlapped(double a, double b) { return std::max(a, b) + 0.15 * std::min(a, b); }

/// What cells that lie `stride` elements apart cost beyond their own bytes, as a multiple of those. Each
/// takes a sector of the second cache, which is twice as fast as the memory.
inline double gap_cost(std::int64_t stride, int size) {
  return static_cast<double>(std::clamp<std::int64_t>(std::abs(stride), 1, kSector / size) - 1) / 2;
}

/// How many of a cell's divisions start together, for a thread that has so many cells.
inline int divisions_at_once(int cells) { return std::max(kDivisionsAtOnce / cells, 1); }

/// One stage as one pass over memory. Throws ScheduleError for a schedule that breaks a limit.
plan::Group plan_sweep(const plan::Request& request, const plan::Machine& machine,
                       const plan::Buffers& buffers, int stage);

/// The stages from `first` to `last`.
struct Span {
  int first = 0;
  int last = 0;
};

/// Stages whose results go to spare arrays. With `many_steps` they are the whole step, and follow themselves.
/// Nothing if they cannot stay on the chip; `why` then says what stands in the way.
std::optional<plan::Dataflow> spare_dataflow(const plan::Request& request, const plan::Buffers& buffers,
                                             Span span, bool many_steps, std::string& why);
/// The same for stages of one nest, whose results go where a sweep's would.
std::optional<plan::Dataflow> nest_dataflow(const plan::Request& request, const plan::Buffers& buffers,
                                            Span span, std::string& why);

/// The sums of a stage that can take each plane as it arrives.
struct PartialSums {
  std::vector<const ir::Node*> sums;
  /// The registers that they take for a cell.
  int words = 0;
  /// By field, component and offset: how many turns before the cell's own it is read.
  std::map<std::tuple<std::string, int, Dims>, std::set<int>> early;
};
PartialSums find_partial_sums(const std::vector<ir::NodeRef>& values, int axis,
                              const std::function<bool(const ir::Node& access)>& may_be_early);

/// Gives each temp that nearly fills the fields' shape all of it, so that it shares their offsets and packs.
void widen_temps(const plan::Request& request, plan::Buffers& buffers);
/// Neighbouring tiles still read a changing field's old values, so the new ones go to a spare array.
void add_spares(const plan::Request& request, plan::Dataflow& flow, plan::Buffers& buffers);
/// Takes the memory from the temps that never leave the chip.
void free_temps(const plan::Request& request, const plan::Dataflow& flow, plan::Buffers& buffers);

/// For each source, the first of the kernel's arguments that has its shape, strides and origin.
std::vector<int> like_arguments(const plan::Buffers& buffers, const std::vector<int>& slots,
                                const std::vector<codegen::Source>& sources);
/// The code for views and strips, in a kernel whose threads load up to `lanes` cells along axis `x` at once.
std::string direct_text(const plan::Request& request, const plan::Buffers& buffers,
                        const KernelLaunch& launch, const std::vector<codegen::Source>& sources, int lanes);
/// The share of a box of cells that a field's array has cells for, from 0 to 1.
double array_share(const plan::Request& request, int field, double cells);

/// Lets the sweeps of a single step store their `next` values in place, where that is faster than the copy
/// home.
void avoid_copies(const plan::Request& request, const plan::Machine& machine, plan::Plan& plan);
/// The code that tells which cells lie in a seam.
std::string tiles_text(const plan::Seams& seams);
/// Gives the launch of a sweep that works in place its tiles, block and grid.
void place_tiles(const plan::Sweep& sweep, KernelLaunch& launch);
/// What it takes to copy a slot's array.
double copy_cycles(const plan::Request& request, const plan::Machine& machine, const plan::Slot& slot);
/// Marks the small kernels that need not wait for the ones before them.
void find_overlaps(const plan::Request& request, const plan::Machine& machine, plan::Plan& plan);

/// Whether a slot's arrays have the components of each cell side by side, and the cells along axis `x`.
bool is_interleaved(const plan::Request& request, const plan::Buffers& buffers, int slot, int x);
/// Lists the arrays that the pipeline can move in whole cells, or in pairs.
void find_interleaved(const plan::Request& request, const plan::Buffers& buffers, plan::Pipeline& pipeline);

/// The cells along `x` that an aligned word holds, if a slot's arrays have two components side by side. Else
/// 0.
int pack_of_pairs(const plan::Request& request, const plan::Buffers& buffers, int slot, int x);
/// The place of the store that writes the other component of the same cell, or -1.
int partner_of(const std::vector<passes::Store>& stores, const passes::Store& store);

/// How planes reach a pipeline's tasks.
struct Supply {
  /// The turns by which loads are issued before they are needed.
  int prefetch = 0;
  /// Whether they go through shared memory.
  bool staged = false;
  bool partial_sums = false;
};
/// The ways to feed a pipeline, from the best.
std::vector<Supply> supplies(const plan::Request& request, const plan::Dataflow& flow, int depth, bool rings);
/// The queues and tasks of `depth` steps.
plan::Pipeline unroll_steps(const plan::Dataflow& flow, int depth, Supply supply);

bool is_mirrored_along_x(const plan::Request& request, const plan::Dataflow& flow,
                         const plan::Dataflow::Value& value);
/// Finds the cells of a tile along y and x, from the shape of a block. False if the halo leaves none.
bool cut_tiles(const plan::Request& request, plan::Pipeline& pipeline);
/// Without `rings`, warps trade just their outer rows where those reach far enough.
void place_in_shared(const plan::Request& request, bool rings, plan::Pipeline& pipeline);

/// The best pipeline at one of `depths`, if any fits; else `why` names a limit.
std::optional<std::pair<plan::Pipeline, plan::Estimate>> best_pipeline(
    const plan::Request& request, const plan::Machine& machine, const plan::Buffers& buffers,
    const plan::Dataflow& flow, const std::vector<int>& depths, std::string& why);

plan::Plan choose_plan(const plan::Request& request, const plan::Machine& machine);

codegen::Kernel print_sweep(const plan::Request& request, const plan::Buffers& buffers,
                            const plan::Sweep& sweep, plan::Overlap overlap, int number);
codegen::Kernel print_seams(const plan::Request& request, const plan::Buffers& buffers,
                            const plan::Seams& seams, int number);
codegen::Kernel print_pipeline(const plan::Request& request, const plan::Buffers& buffers,
                               const plan::Pipeline& pipeline, int number);

}  // namespace stencilc::backends::cuda
