// Before:  one pipeline has registers for every strip, though most of its tiles meet none.
// After:   one takes the interior, with no strips, and one for each axis takes the two faces there.
#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {
namespace {

using plan::Dataflow;
using plan::kX;
using plan::kZ;
using Part = Dataflow::Part;

/// Parts that start at a multiple of this along x keep packs and sectors whole.
constexpr std::int64_t kPartAlignment = 16;

/// The cells whose results a strip has a say in. Along an axis that wraps they may go past the ends.
Part influence(const plan::ArrayForm& strip, const plan::Pipeline& whole) {
  const Dataflow& flow = whole.flow;
  Part part{{}, flow.extent};
  for (int which = kZ; which <= kX; ++which) {
    if (flow.axes.at(which) < 0) continue;
    int before = 0;
    int after = 0;
    for (const plan::Pipeline::Queue& queue : whole.queues) {
      if (!flow.values[queue.value].strip) continue;
      before = std::max(before, queue.need_high.at(which));
      after = std::max(after, queue.need_low.at(which));
    }
    const int axis = flow.axis(which);
    part.low.at(which) = strip.origin[axis] - before;
    part.high.at(which) = strip.origin[axis] + strip.shape[axis] + after;
  }
  return part;
}

bool overlap(const Dataflow& flow, const Part& a, const Part& b) {
  for (int which = kZ; which <= kX; ++which) {
    const auto meet = [&](std::int64_t shift) {
      return a.low.at(which) + shift < b.high.at(which) && b.low.at(which) < a.high.at(which) + shift;
    };
    const std::int64_t n = flow.periodic.at(which) ? flow.extent.at(which) : 0;
    if (!meet(0) && !meet(n) && !meet(-n)) return false;
  }
  return true;
}

/// The largest box that is left of `inner` if one of its sides gives way to `taken`.
Part clear_of(const Dataflow& flow, const Part& inner, const Part& taken) {
  Part best{};
  for (int side = 0; side < 6; ++side) {
    const int which = side / 2;
    const std::int64_t n = flow.extent.at(which);
    const std::int64_t unit = which == kX ? kPartAlignment : 1;
    const bool wraps = flow.periodic.at(which);
    const std::int64_t low = side % 2 == 0 ? taken.high.at(which) : wraps ? taken.high.at(which) - n : 0;
    const std::int64_t high = side % 2 != 0 ? taken.low.at(which) : wraps ? taken.low.at(which) + n : n;
    Part left = inner;
    if (low > left.low.at(which)) left.low.at(which) = plan::round_up(low, unit);
    if (high < left.high.at(which)) left.high.at(which) = high / unit * unit;
    if (left.cells() > best.cells()) best = left;
  }
  return best;
}

/// The flow on some parts, without the strips that have no say there.
Dataflow on_parts(const plan::Buffers& buffers, const plan::Pipeline& whole, const std::vector<Part>& parts) {
  Dataflow flow = whole.flow;
  flow.parts = parts;
  for (Dataflow::Value& value : flow.values) {
    if (!value.strip) continue;
    const Part reached = influence(buffers.slots[value.field].form, whole);
    if (std::ranges::none_of(parts, [&](const Part& part) { return overlap(flow, reached, part); }))
      value = {.field = value.field, .component = value.component, .direct = true, .absent = true};
  }
  const auto is_absent = [&](int value) { return flow.values[value].absent; };
  std::erase_if(flow.stages, [&](const Dataflow::Stage& stage) { return is_absent(stage.outputs[0]); });
  for (Dataflow::Stage& stage : flow.stages)
    std::erase_if(stage.uses, [&](const Dataflow::Use& use) { return is_absent(use.value); });
  return flow;
}

}  // namespace

std::vector<Dataflow> split_at_strips(const plan::Buffers& buffers, const Dataflow& flow, int depth) {
  const plan::Pipeline whole = unroll_steps(flow, depth, 0, false);
  Part inner = flow.parts[0];
  for (const Dataflow::Value& value : flow.values) {
    const plan::ArrayForm& form = buffers.slots[value.field].form;
    if (value.strip && form.shape.product() > 0 && overlap(flow, influence(form, whole), inner))
      inner = clear_of(flow, inner, influence(form, whole));
  }
  if (inner.cells() == 0 || inner.cells() == flow.parts[0].cells()) return {};
  std::vector<Dataflow> flows;
  // The faces along x waste the most lanes, so they go last, and meet the fewest strips.
  Part rest = flow.parts[0];
  for (int which = kZ; which <= kX; ++which) {
    std::vector<Part> faces{rest, rest};
    faces[0].high.at(which) = rest.low.at(which) = inner.low.at(which);
    faces[1].low.at(which) = rest.high.at(which) = inner.high.at(which);
    std::erase_if(faces, [](const Part& face) { return face.cells() == 0; });
    if (!faces.empty()) flows.push_back(on_parts(buffers, whole, faces));
  }
  flows.push_back(on_parts(buffers, whole, {inner}));
  const auto is_idle = [](const Dataflow& own) {
    return std::ranges::none_of(own.values, &Dataflow::Value::result);
  };
  std::erase_if(flows, is_idle);
  return flows;
}

}  // namespace stencilc::backends::cuda
