#pragma once

#include <optional>
#include <string>

#include "backends/backend.hpp"

namespace stencilc::backends::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kMostRegisters = 255;

/// One stage as one pass over memory. Throws ScheduleError for a schedule that breaks a limit.
plan::Group plan_sweep(const plan::Request& request, const plan::Machine& machine,
                       const plan::Buffers& buffers, int stage);

/// All stages of a step, whose results go to spare arrays. Nothing if they cannot stay on the chip; `why`
/// then says what stands in the way.
std::optional<plan::Dataflow> step_dataflow(const plan::Request& request, bool many_steps, std::string& why);
/// The same for a nest, whose results go where a sweep's would.
std::optional<plan::Dataflow> nest_dataflow(const plan::Request& request, const plan::Buffers& buffers,
                                            const plan::Nest& nest, std::string& why);

/// Neighbouring tiles still read a changing field's old values, so a whole step writes the new ones
/// elsewhere.
plan::Buffers spare_buffers(const plan::Request& request, const plan::Dataflow& flow);

/// The queues and tasks of `depth` steps, with loads issued `prefetch` turns before they are needed.
plan::Pipeline unroll_steps(const plan::Dataflow& flow, int depth, int prefetch);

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
