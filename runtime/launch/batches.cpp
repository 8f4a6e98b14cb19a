#include "launch/batches.hpp"

#include "plan/problem.hpp"

namespace stencilc::runtime {
namespace {

/// A run as passes of two lengths. With `cheap` short ones, the lengths are as even as they can be.
std::array<Passes, 2> passes_for(std::int64_t steps, std::int64_t depth, bool cheap) {
  if (depth == 1) return {{{.count = steps, .steps_each = 1}, {}}};
  if (!cheap) {
    return {{{.count = steps / depth, .steps_each = depth},
             {.count = steps % depth == 0 ? 0 : 1, .steps_each = steps % depth}}};
  }
  const std::int64_t count = std::max<std::int64_t>(plan::ceil_div(steps, depth), 1);
  return {{{.count = steps % count, .steps_each = steps / count + 1},
           {.count = std::min(steps, count - steps % count), .steps_each = steps / count}}};
}

}  // namespace

Batches::Batches(const Run& run, std::int64_t size)
    : run_(run), left_(passes_for(run.steps, run.depth, run.cheap)), size_(size) {}

Passes Batches::next() {
  Passes& left = left_[left_[0].count > 0 ? 0 : 1];
  const Passes batch{turns_, std::min(left.count, size_), run_.first_step + steps_, left.steps_each};
  left.count -= batch.count;
  full_ = batch.count == size_;
  steps_ += batch.count * batch.steps_each;
  turns_ += batch.count * (run_.rotates_each_step ? batch.steps_each : 1);
  // A bound call is too short to spare a look at the clock.
  if (size_ != INT64_MAX) start_ = std::chrono::steady_clock::now();
  return batch;
}

}  // namespace stencilc::runtime
