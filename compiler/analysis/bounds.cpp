#include "analysis/bounds.hpp"

namespace stencilc::analysis {

Margin reach_of(const Read& read, const Margin& need) {
  Margin reach = need;
  for (int axis = 0; axis < read.low.size(); ++axis) {
    reach.low[axis] = std::max<std::int64_t>(need.low[axis] - read.low[axis], 0);
    reach.high[axis] = std::max<std::int64_t>(need.high[axis] + read.high[axis], 0);
  }
  return reach;
}

Margin with_mirrors(Margin reach, const ir::ProgramField& field) {
  for (int axis = 0; axis < reach.low.size(); ++axis) {
    if (is_mirror(field.borders[axis].low.mode) || is_mirror(field.borders[axis].high.mode))
      reach.low[axis] = reach.high[axis] = std::max(reach.low[axis], reach.high[axis]);
  }
  return reach;
}

void cover(Margin& margin, const Margin& other) {
  for (int axis = 0; axis < other.low.size(); ++axis) {
    margin.low[axis] = std::max(margin.low[axis], other.low[axis]);
    margin.high[axis] = std::max(margin.high[axis], other.high[axis]);
  }
}

}  // namespace stencilc::analysis
