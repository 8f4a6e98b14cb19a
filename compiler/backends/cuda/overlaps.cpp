// Before:  the sweeps of six strips run one after another, and each ends on a GPU that is mostly idle.
// After:   none of them uses what another writes, so each starts as soon as the last has.
#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {
namespace {

/// The compute capability that can start a kernel early.
constexpr int kFirstEarlyStarts = 90;

bool uses_results_of(const plan::Buffers& buffers, const plan::Sweep& a, const plan::Sweep& b) {
  return std::ranges::any_of(b.stores, [&](const passes::Store& store) {
    return std::ranges::count(a.slots, buffers.destination[store.field]) > 0;
  });
}

}  // namespace

void find_overlaps(const plan::Request& request, const plan::Machine& machine, plan::Plan& plan) {
  // Longer kernels lose too little at their ends.
  const double longest = 32 * machine.launch_cycles;
  if (request.target.sm < kFirstEarlyStarts || request.problem.standalone ||
      request.staged.regions.may_fail())
    return;
  std::vector<plan::Group*> together;
  for (plan::Group& group : plan.groups) {
    const auto* sweep = std::get_if<plan::Sweep>(&group.traversal);
    // An empty sweep is never launched.
    if (sweep != nullptr && sweep->cells.box.empty()) continue;
    const auto is_view = [&](const passes::Store& store) {
      return request.field(store.field).decl->view.has_value();
    };
    if (sweep == nullptr || sweep->folds || sweep->seams || !group.moved.empty() ||
        group.estimate.cycles > longest || std::ranges::any_of(sweep->stores, is_view)) {
      together.clear();
      continue;
    }
    if (std::ranges::any_of(together, [&](const plan::Group* earlier) {
          const auto& other = std::get<plan::Sweep>(earlier->traversal);
          return uses_results_of(plan.buffers, *sweep, other) || uses_results_of(plan.buffers, other, *sweep);
        }))
      together.clear();
    if (!together.empty()) group.overlap.follows = together.back()->overlap.leads = true;
    together.push_back(&group);
  }
}

}  // namespace stencilc::backends::cuda
