#pragma once

#include <optional>
#include <string>

#include "backends/backend.hpp"

namespace stencilc::backends::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kMostRegisters = 255;
inline constexpr int kDivisionsAtOnce = 8;

/// The turns of a warp's scheduler that a cell takes. Those in f64 take two, and a division has many steps.
inline double issue_slots(const analysis::Work& work) {
  return static_cast<double>(work.instructions + 6 * work.divisions) * (work.widest == 8 ? 1.6 : 1);
}

/// The time of two things that go on side by side, but not perfectly.
inline double overlapped(double a, double b) { return std::max(a, b) + 0.15 * std::min(a, b); }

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

/// Gives each temp that nearly fills the fields' shape all of it, so that it shares their offsets and packs.
void widen_temps(const plan::Request& request, plan::Buffers& buffers);
/// Neighbouring tiles still read a changing field's old values, so the new ones go to a spare array.
void add_spares(const plan::Request& request, plan::Dataflow& flow, plan::Buffers& buffers);
/// Takes the memory from the temps that never leave the chip.
void free_temps(const plan::Request& request, const plan::Dataflow& flow, plan::Buffers& buffers);

/// The cells of a view or a strip that a thread with so many lanes along axis `x` can load as one word.
int direct_width(const plan::Request& request, const plan::Buffers& buffers, int field, int x, int lanes);
/// The share of a box of cells that a field's array has cells for, from 0 to 1.
double array_share(const plan::Request& request, int field, double cells);

/// The same flow for the faces of the grid and for its interior, each with the strips that matter there over
/// `depth` steps. Empty if no interior is left.
std::vector<plan::Dataflow> split_at_strips(const plan::Buffers& buffers, const plan::Dataflow& flow,
                                            int depth);

/// The queues and tasks of `depth` steps. Loads are issued `prefetch` turns before they are needed, and if
/// `staged`, go through shared memory.
plan::Pipeline unroll_steps(const plan::Dataflow& flow, int depth, int prefetch, bool staged);

/// The best pipeline at one of `depths`, if any fits; else `why` names a limit.
std::optional<std::pair<plan::Pipeline, plan::Estimate>> best_pipeline(
    const plan::Request& request, const plan::Machine& machine, const plan::Buffers& buffers,
    const plan::Dataflow& flow, const std::vector<int>& depths, std::string& why);

plan::Plan choose_plan(const plan::Request& request, const plan::Machine& machine);

codegen::Kernel print_sweep(const plan::Request& request, const plan::Buffers& buffers,
                            const plan::Sweep& sweep, int number);
codegen::Kernel print_pipeline(const plan::Request& request, const plan::Buffers& buffers,
                               const plan::Pipeline& pipeline, int number);

}  // namespace stencilc::backends::cuda
