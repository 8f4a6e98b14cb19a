#include "plan/rolled.hpp"

#include "plan/problem.hpp"

namespace stencilc::plan {
namespace {

constexpr std::size_t kLargestUnrolled = 128;
constexpr std::int64_t kLongestRun = 32;

const ir::Node& access_of(const ir::NodeRef& term) {
  return term->op == ir::Op::cast ? *term->args[0] : *term;
}

bool is_plain(const ir::Node& sum) {
  const ir::Node& first = access_of(sum.term(0));
  const ir::ParamRef& table = sum.weight(0)->param;
  for (std::size_t tap = 0; tap < sum.taps.size(); ++tap) {
    const ir::Node& access = access_of(sum.term(tap));
    const ir::Node& weight = *sum.weight(tap);
    if (!access.field || access.field->name != first.field->name || access.component != first.component ||
        access.version != first.version) {
      return false;
    }
    const bool known = table ? weight.param && weight.param->name == table->name && !weight.component.empty()
                             : weight.number && weight.number->finite();
    if (!known) return false;
    for (int axis = 0; axis < first.offset.size(); ++axis) {
      if (access.offset[axis] - first.offset[axis] != sum.taps[tap][axis] - sum.taps[0][axis]) return false;
    }
  }
  return true;
}

}  // namespace

std::optional<RolledSum> roll(const ir::Node& sum) {
  if (sum.op != ir::Op::sum || sum.taps.size() <= kLargestUnrolled || !is_float(sum.typed()) ||
      !is_plain(sum)) {
    return std::nullopt;
  }
  RolledSum rolled;
  std::int64_t low = 0;
  std::int64_t high = 0;
  for (int axis = 0; axis < sum.taps[0].size(); ++axis) {
    const auto [least, most] = std::ranges::minmax(sum.taps, {}, [&](const Dims& tap) { return tap[axis]; });
    if (least[axis] == most[axis]) continue;
    rolled.axis = axis;
    low = least[axis];
    high = most[axis] + 1;
  }
  const int axis = rolled.axis;
  const std::int64_t length = ceil_div(high - low, ceil_div(high - low, kLongestRun));
  rolled.start = low - sum.taps[0][axis];
  for (std::size_t tap = 0; tap < sum.taps.size(); ++tap) {
    Dims shift = sum.taps[tap];
    for (int other = 0; other < shift.size(); ++other) shift[other] -= sum.taps[0][other];
    // The last run of a row steps back, so that it reads nothing beyond the sum's own reach.
    const std::int64_t place = sum.taps[tap][axis] - low;
    shift[axis] = std::min(place / length * length, high - low - length);
    if (rolled.runs.empty() || rolled.runs.back().shift != shift)
      rolled.runs.push_back({shift, std::vector<int>(length, -1)});
    rolled.runs.back().taps[place - shift[axis]] = static_cast<int>(tap);
  }
  const std::int64_t first_shift = rolled.runs[0].shift[axis];
  rolled.start += first_shift;
  for (RolledSum::Run& run : rolled.runs) run.shift[axis] -= first_shift;
  const std::size_t places = rolled.runs.size() * length;
  rolled.holes = places != sum.taps.size();
  return places <= 3 * sum.taps.size() ? std::optional(rolled) : std::nullopt;
}

}  // namespace stencilc::plan
