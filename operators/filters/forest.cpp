#include "filters/forest.hpp"

#include <fmt/format.h>

namespace stencilc::filters {

void running_totals(i64* values, i64 count, Executor& executor) {
  const i64 groups = divide_up(count, kernels::kScanGroup);
  i64* starts = nullptr;
  if (groups > 1) {
    starts = executor.scratch<i64>(groups);
    executor.run(kernels::SumGroups{values, count, starts}, groups, kernels::kScanGroup);
    running_totals(starts, groups, executor);
  }
  executor.run(kernels::ScanGroups{values, count, starts}, groups, kernels::kScanGroup);
}

Components join_runs(const u64* bits, i64 words, bool linked, const std::vector<kernels::Link>& links,
                     Executor& executor) {
  kernels::Forest forest{bits, linked ? ~u64{0} : 0, executor.scratch<i64>(words)};
  executor.run(kernels::CountRuns{forest}, words, 2);
  running_totals(forest.before, words, executor);
  // The last word is in the margin, so all runs come before it.
  const i64 runs = executor.fetch(forest.before + words - 1) + 1;
  if (runs > INT32_MAX)
    throw ArgumentError(fmt::format("the input has {} runs of true cells, but labels are for at most {}",
                                    runs - 1, INT32_MAX - 1));
  forest.parent = executor.scratch<kernels::i32>(runs);
  executor.run(kernels::PlantRuns{forest.parent}, runs, 0.5);
  executor.run(kernels::JoinRuns{forest, executor.table(links), std::ssize(links)}, words,
               10 + 30.0 * static_cast<double>(runs) / static_cast<double>(words));
  return {forest, runs};
}

}  // namespace stencilc::filters
