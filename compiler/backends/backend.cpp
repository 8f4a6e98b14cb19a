#include "backends/backend.hpp"

#include <fmt/format.h>

#include <bit>

namespace stencilc::backends {

const CodeGenerator& CodeGenerator::of(const Target& target) {
  return target.backend == Backend::cuda ? cuda_generator() : cpu_generator();
}

void check_range(std::string_view key, std::int64_t value, std::int64_t most) {
  if (value < 0 || value > most) {
    throw ScheduleError(fmt::format("the schedule's {} is {}, but must be from 1 to {}, or 0 for the default",
                                    key, value, most));
  }
}

void check_schedule(const Schedule& schedule, const Target& target) {
  check_range("lanes", schedule.lanes, 128);
  check_range("rows", schedule.rows, 16);
  check_range("depth", schedule.depth, limits::kDepth);
  check_range("tile_y", schedule.tile_y, 1 << 30);
  check_range("tile_x", schedule.tile_x, 1 << 30);
  check_range("chunk", schedule.chunk, 1 << 30);
  check_range("front", schedule.front, 1 << 30);
  check_range("max_registers", schedule.max_registers, 255);
  if (schedule.lanes != 0 && !std::has_single_bit(static_cast<unsigned>(schedule.lanes)))
    throw ScheduleError(
        fmt::format("the schedule's lanes is {}, but must be a power of two", schedule.lanes));
  if (schedule.max_registers != 0 && schedule.max_registers < 24) {
    throw ScheduleError(
        fmt::format("max_registers is {}, but a GPU thread needs at least 24", schedule.max_registers));
  }
  if (target.backend != Backend::reference) CodeGenerator::of(target).check(schedule);
}

std::vector<Schedule> neighbours(const plan::Request& request, const KernelSource& source) {
  std::vector<Schedule> found;
  if (source.launches.empty()) return found;
  const KernelLaunch& launch = source.launches.back();
  Schedule base = request.schedule;
  if (request.problem.many_steps) {
    const int depth = source.depth;
    if (depth > 1) base.depth = depth;
    // Another depth wants other tiles, which the planner chooses afresh.
    for (const int other : {depth + std::max(depth / 4, 1), depth - std::max(depth / 4, 1),
                            depth + depth / 2 + 1, 2 * depth + 2, 1}) {
      if (other < 1 || other == depth) continue;
      found.push_back({.depth = other});
      found.emplace_back(base).depth = other;
    }
  }
  for (const int lanes : {launch.lanes * 2, std::max(launch.lanes / 2, 1)})
    found.emplace_back(base).lanes = lanes;
  if (launch.order.size() > 1) add_around(found, base, &Schedule::rows, launch.rows);
  CodeGenerator::of(request.target).add_neighbours(launch, base, found);
  return found;
}

}  // namespace stencilc::backends
