#include "plan/plan.hpp"

#include <fmt/format.h>

namespace stencilc::plan {

double Plan::cycles() const {
  double total = 0;
  for (const Group& group : groups) total += group.estimate.cycles;
  return total;
}

std::optional<Group> irregular_group(const Request& request, const Machine& machine, const Buffers& buffers,
                                     int stage) {
  const passes::Stage& own = request.staged.stages[stage];
  const std::optional<ir::Block>& block = request.staged.program.assignments[own.assignment].block;
  if (block && block->finishes) return Group{stage, stage, Finish()};
  Group group{stage, stage, plan_each(request, machine, buffers, own)};
  if (!std::get<Each>(group.traversal).actions) return std::nullopt;
  // What a block takes depends on its data, and is the same in every plan.
  if (block) return group;
  const analysis::Work work = analysis::work_of(own.values());
  const CellsForm& cells = request.problem.cells[own.assignment];
  group.estimate.instructions = static_cast<double>(work.instructions + work.loads);
  group.estimate.cycles = static_cast<double>(cells.listed.value_or(cells.box.cells())) *
                          group.estimate.instructions * work.widest /
                          (machine.instructions_per_cycle * machine.vector_bytes * machine.cores);
  return group;
}

std::string slower(std::string_view other, double cycles, double best_cycles) {
  return fmt::format("{}: {:.2f} times as long", other, cycles / std::max(best_cycles, 1.0));
}

}  // namespace stencilc::plan
