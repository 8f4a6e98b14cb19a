#include "gradients/revolve.hpp"

#include <algorithm>
#include <cmath>

namespace stencilc::runtime {
namespace {

using Kind = Revolve::Action::Kind;
using Counts = std::vector<std::int64_t>;

/// Fewer steps do not repay the copies to and from a checkpoint, unless the memory allows only so few.
constexpr std::int64_t kShortestTape = 4;

/// Entry [r][level] is the most steps that can be reversed, if none is taken more than r times without a
/// tape. The state before those steps is available: at level 0 in the arguments, and at each further level in
/// the next checkpoint.
std::vector<Counts> longest_runs(std::int64_t steps, Revolve::Sizes sizes, std::int64_t memory) {
  const std::int64_t all = sizes.row == 0 ? steps : std::min(memory / sizes.row, steps);
  const std::int64_t shortest = std::clamp<std::int64_t>(all / kShortestTape, 1, kShortestTape);
  Counts rows{all};
  for (std::int64_t left = memory, total = all; total < steps && left / sizes.row >= shortest;
       left -= sizes.checkpoint)
    total += rows.emplace_back(left / sizes.row);
  std::vector<Counts> table{rows};
  while (table.back()[0] < steps) {
    Counts more = table.back();
    for (std::size_t level = more.size() - 1; level-- > 0;)
      more[level] = std::min(more[level] + more[level + 1], steps);
    table.push_back(std::move(more));
  }
  return table;
}

}  // namespace

std::int64_t Revolve::least_bytes(std::int64_t steps, Sizes sizes) {
  return std::min(sizes.row + sizes.checkpoint, sizes.row * steps);
}

std::int64_t Revolve::ample_bytes(std::int64_t steps, Sizes sizes) {
  const double area =
      static_cast<double>(steps) * static_cast<double>(sizes.row) * static_cast<double>(sizes.checkpoint);
  return std::max(static_cast<std::int64_t>(std::sqrt(2 * area)) + (kShortestTape + 1) * sizes.row,
                  least_bytes(steps, sizes));
}

std::optional<Revolve> Revolve::within(std::int64_t steps, Sizes sizes, std::int64_t memory) {
  if (steps > 0 && sizes.row > memory / steps && memory < least_bytes(steps, sizes)) return std::nullopt;
  const std::vector<Counts> longest = longest_runs(steps, sizes, memory);
  Revolve plan;
  // The first step of each level's stretch. The last stretch ends at `stop`, and each other where the next
  // begins.
  Counts firsts{0};
  for (std::int64_t stop = steps; stop > 0;) {
    plan.actions.push_back({.kind = Kind::restore, .slot = std::ssize(firsts) - 2});
    for (bool stored = true;; stored = false) {
      const std::int64_t level = std::ssize(firsts) - 1;
      const std::int64_t first = firsts.back();
      const auto enough = std::ranges::lower_bound(longest, stop - first, {},
                                                   [&](const Counts& counts) { return counts[level]; });
      if (enough == longest.begin()) break;
      if (!stored) plan.actions.push_back({.kind = Kind::store, .slot = level - 1});
      const Counts& fewer = *std::prev(enough);
      firsts.push_back(std::min(first + fewer[level], stop - fewer[level + 1]));
      plan.actions.push_back({Kind::advance, first, firsts.back()});
      plan.repeated += firsts.back() - first;
    }
    const std::int64_t held = std::max<std::int64_t>(std::ssize(firsts) - 2, 0);
    const std::int64_t first = firsts.back();
    plan.actions.push_back({Kind::tape, first, stop});
    plan.actions.push_back({Kind::reverse, first, stop});
    plan.rows = std::max(plan.rows, stop - first);
    plan.slots = std::max(plan.slots, held);
    plan.bytes = std::max(plan.bytes, held * sizes.checkpoint + (stop - first) * sizes.row);
    stop = first;
    firsts.pop_back();
  }
  return plan;
}

}  // namespace stencilc::runtime
