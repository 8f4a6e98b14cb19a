#include "gradients/revolve.hpp"

#include <algorithm>
#include <cmath>

namespace stencilc::runtime {
namespace {

using Kind = Revolve::Action::Kind;

/// The most segments that can be reversed from so many checkpoints, if none is taken more than `repeats`
/// times untaped.
double longest(std::int64_t checkpoints, std::int64_t repeats) {
  double count = repeats < 0 ? 0 : 1;
  for (std::int64_t i = 1; i <= std::min(checkpoints, repeats); ++i)
    count = count * static_cast<double>(std::max(checkpoints, repeats) + i) / static_cast<double>(i);
  return std::round(count);
}

std::int64_t repeats_for(std::int64_t segments, std::int64_t checkpoints) {
  if (checkpoints == 1) return segments - 1;
  std::int64_t repeats = 0;
  while (longest(checkpoints, repeats) < static_cast<double>(segments)) ++repeats;
  return repeats;
}

/// In forward steps.
double time_of(const Revolve& plan) {
  // Copying the state, binding and the short pass at a segment's end.
  constexpr double kStepsPerSegment = 8;
  const auto segments = static_cast<double>(plan.segments());
  const std::int64_t repeats = repeats_for(plan.segments(), plan.slots + 1);
  const double untaped = static_cast<double>(repeats) * segments - longest(plan.slots + 2, repeats - 1);
  return untaped * static_cast<double>(plan.steps) / segments + kStepsPerSegment * segments;
}

}  // namespace

std::int64_t Revolve::least_bytes(std::int64_t steps, Sizes sizes) {
  return std::min(sizes.row + sizes.checkpoint, sizes.row * steps);
}

std::int64_t Revolve::ample_bytes(std::int64_t steps, Sizes sizes) {
  const double both = std::sqrt(static_cast<double>(steps) * static_cast<double>(sizes.row) *
                                static_cast<double>(sizes.checkpoint));
  return static_cast<std::int64_t>(2 * both) + sizes.row + sizes.checkpoint;
}

std::optional<Revolve> Revolve::within(std::int64_t steps, Sizes sizes, std::int64_t memory) {
  if (steps == 0 || sizes.row <= memory / steps) return Revolve{steps, steps, 0};
  if (memory < least_bytes(steps, sizes)) return std::nullopt;
  std::optional<Revolve> best;
  for (std::int64_t slots = 0; slots < steps && slots * sizes.checkpoint + sizes.row <= memory;
       slots += 1 + slots / 64) {
    Revolve plan{steps, (memory - slots * sizes.checkpoint) / sizes.row, slots};
    plan.rows = (steps + plan.segments() - 1) / plan.segments();
    plan.slots = std::min(slots, std::max<std::int64_t>(plan.segments() - 2, 0));
    if (!best || time_of(plan) < time_of(*best)) best = plan;
  }
  return best;
}

std::vector<Revolve::Action> Revolve::actions() const {
  // Segments that are still to be reversed, from a checkpoint at their start.
  struct Stretch {
    std::int64_t first;
    std::int64_t stop;
    std::int64_t slot;
  };
  std::vector<Action> all;
  std::vector<Stretch> left{{0, segments(), -1}};
  const auto step_at = [&](std::int64_t segment) { return std::min(segment * rows, steps); };
  for (bool in_hand = false; !left.empty();) {
    const auto [first, stop, slot] = left.back();
    if (first == stop) {
      left.pop_back();
      continue;
    }
    if (!in_hand) all.push_back({.kind = Kind::restore, .slot = slot});
    const std::int64_t checkpoints = slots - slot;
    const std::int64_t repeats = repeats_for(stop - first, checkpoints);
    const double most = std::min(longest(checkpoints, repeats - 1),
                                 static_cast<double>(stop - first) - longest(checkpoints - 1, repeats - 1));
    const std::int64_t split = checkpoints == 1 || stop - first == 1
                                   ? stop - 1
                                   : first + std::max<std::int64_t>(std::llround(most), 1);
    if (split > first) all.push_back({Kind::advance, step_at(first), step_at(split)});
    left.back().stop = split;
    in_hand = split + 1 < stop;
    if (in_hand) {
      all.push_back({.kind = Kind::store, .slot = slot + 1});
      left.push_back({split, stop, slot + 1});
    } else {
      all.push_back({Kind::tape, step_at(split), step_at(stop)});
      all.push_back({Kind::reverse, step_at(split), step_at(stop)});
    }
  }
  return all;
}

}  // namespace stencilc::runtime
