#include "graph/placement.hpp"

#include <optional>
#include <ranges>

#include "analysis/cost.hpp"

namespace stencilc::graph {
namespace {

/// More outputs in one loop only spill registers.
constexpr std::size_t kWidestLayer = 16;

/// Loads count, but conversions of loaded values come with them.
std::int64_t cost_of(const ValueGraph& graph, const Value& value) {
  if (value.form->field) return 1;
  if (value.operands.empty() || value.varies == 0) return 0;
  if (value.form->op == ir::Op::cast && graph[value.operands[0].value].form->field) return 0;
  return analysis::instructions_of(*value.form);
}

/// The cost of computing a value from fields, counted up to `enough`.
std::int64_t full_cost(const ValueGraph& graph, int value, std::int64_t enough) {
  std::int64_t cost = 0;
  graph.walk(
      {{value}},
      [&](const Use& use) {
        cost += cost < enough ? cost_of(graph, graph[use.value]) : 0;
        return cost >= enough;
      },
      [](const Use&) {});
  return cost;
}

/// The cost of some operands, with a load for each use of a kept value.
std::int64_t cost_from(const ValueGraph& graph, const std::vector<Use>& operands, const std::set<int>& kept) {
  std::int64_t cost = 0;
  graph.walk(
      operands,
      [&](const Use& use) {
        cost += kept.contains(use.value) ? 1 : cost_of(graph, graph[use.value]);
        return kept.contains(use.value);
      },
      [](const Use&) {});
  return cost;
}

/// Which loop computes something: the roots' own, or that of the kept values that are wanted along the same
/// axes, with a bit for each. Only within a loop is work shared.
using Loop = int;
constexpr Loop kRoots = -1;

/// From the roots back, a value is kept if its repeats would cost the price.
std::map<int, Loop> keep_repeated(const ValueGraph& graph, const std::vector<Use>& roots, std::int64_t price,
                                  const std::function<bool(int)>& may_keep) {
  std::map<int, std::set<std::pair<Loop, Shift>>, std::greater<>> wanted;
  for (const Use& root : roots) wanted[root.value].emplace(kRoots, root.shift);
  std::map<int, Loop> kept;
  for (; !wanted.empty(); wanted.erase(wanted.begin())) {
    auto& [value, places] = *wanted.begin();
    const std::int64_t repeats = std::ssize(places) - 1;
    if (repeats > 0 && !graph[value].operands.empty() && graph[value].varies != 0 && may_keep(value) &&
        repeats * (full_cost(graph, value, price + 1) - 1) >= price) {
      Loop& own = kept[value];
      for (const auto& [loop, shift] : places) {
        own |= std::max(loop, 0);
        for (int axis = 0; axis < kMaxRank; ++axis)
          own |= shift[axis] != places.begin()->second[axis] ? 1 << axis : 0;
      }
      places = {{own, Shift{}}};
    }
    for (const Use& operand : graph[value].operands) {
      if (graph[operand.value].operands.empty()) continue;
      for (const auto& [loop, shift] : places)
        wanted[operand.value].emplace(loop, graph.moved(operand, shift).shift);
    }
  }
  return kept;
}

/// The cells, around one, at which something is needed.
struct Span {
  Shift low{};
  Shift high{};

  bool operator==(const Span&) const = default;
};

void cover(std::optional<Span>& span, const Span& other, const Shift& by = {}) {
  const bool first = !span;
  if (first) span.emplace();
  for (int axis = 0; axis < kMaxRank; ++axis) {
    const int low = other.low[axis] + by[axis];
    const int high = other.high[axis] + by[axis];
    span->low[axis] = first ? low : std::min(span->low[axis], low);
    span->high[axis] = first ? high : std::max(span->high[axis], high);
  }
}

class Layering {
 public:
  Layering(const ValueGraph& graph, const std::vector<Use>& roots, const std::set<int>& kept)
      : graph_(graph), root_inputs_(inputs_of(graph, roots, kept)) {
    std::map<int, int> depth;
    for (const int value : kept | std::views::reverse) {
      inputs_[value] = inputs_of(graph, graph[value].operands, kept);
      for (const Use& input : inputs_[value])
        depth[input.value] = std::max(depth[input.value], depth[value] + 1);
      by_depth_[depth[value]].push_back(value);
    }
  }

  std::vector<std::vector<int>> find() {
    for (const auto& [depth, values] : by_depth_) {
      for (const int value : values) layers_.push_back({value});
    }
    const Spans apart = spans();
    std::size_t first = 0;
    for (const auto& [depth, values] : by_depth_) {
      std::size_t next = first;
      for (const int value : values) next += joins_earlier(first, next, value, apart) ? 0 : 1;
      first = next;
    }
    std::vector<std::vector<int>> ordered;
    add_in_order(root_inputs_, ordered);
    std::ranges::reverse(ordered);
    return ordered;
  }

 private:
  /// Depth first, so that a layer is used up soon after it is made, and a cut between two parts few values.
  void add_in_order(const std::vector<Use>& inputs, std::vector<std::vector<int>>& ordered) {
    for (const Use& input : inputs) {
      const auto layer = std::ranges::find_if(
          layers_, [&](const auto& values) { return std::ranges::count(values, input.value) > 0; });
      if (layer == layers_.end()) continue;
      std::vector<int> values = std::move(*layer);
      layers_.erase(layer);
      for (const int value : values) add_in_order(inputs_.at(value), ordered);
      ordered.push_back(std::move(values));
    }
  }

  using Spans = std::map<int, std::optional<Span>>;

  /// For each kept value and each field, where it is needed.
  [[nodiscard]] Spans spans() const {
    Spans spans;
    for (const Use& input : root_inputs_) cover(spans[input.value], {}, input.shift);
    for (const std::vector<int>& layer : layers_) {
      std::optional<Span> whole;
      for (const int value : layer) cover(whole, spans.at(value).value());
      for (const int value : layer) {
        for (const Use& input : inputs_.at(value)) cover(spans[input.value], whole.value(), input.shift);
      }
    }
    return spans;
  }

  /// Values that spread along different axes would each lengthen the other's ring.
  [[nodiscard]] bool alike(int a, int b, const Spans& spans) const {
    const Span& first = spans.at(a).value();
    const Span& second = spans.at(b).value();
    for (int axis = 0; axis < kMaxRank; ++axis) {
      if ((first.low[axis] == first.high[axis]) != (second.low[axis] == second.high[axis])) return false;
    }
    return graph_[a].form->type == graph_[b].form->type;
  }

  /// Moves the value, which is alone in the layer `own`, to one of the layers from `first` on.
  bool joins_earlier(std::size_t first, std::size_t own, int value, const Spans& apart) {
    const auto place = [&] { return layers_.begin() + static_cast<std::ptrdiff_t>(own); };
    for (std::size_t other = first; other < own; ++other) {
      if (layers_[other].size() == kWidestLayer || !alike(layers_[other][0], value, apart)) continue;
      layers_[other].push_back(value);
      layers_.erase(place());
      if (std::ranges::all_of(spans(), [&](const auto& entry) {
            return !graph_[entry.first].form->field || entry.second == apart.at(entry.first);
          }))
        return true;
      layers_[other].pop_back();
      layers_.insert(place(), {value});
    }
    return false;
  }

  const ValueGraph& graph_;
  std::vector<Use> root_inputs_;
  std::map<int, std::vector<Use>> inputs_;
  /// By the longest chain of kept values between them and the roots.
  std::map<int, std::vector<int>> by_depth_;
  std::vector<std::vector<int>> layers_;
};

}  // namespace

std::vector<Use> inputs_of(const ValueGraph& graph, const std::vector<Use>& operands,
                           const std::set<int>& kept) {
  std::vector<Use> inputs;
  graph.walk(
      operands,
      [&](const Use& use) {
        const bool input = kept.contains(use.value) || graph[use.value].form->field;
        if (input) inputs.push_back(use);
        return input;
      },
      [](const Use&) {});
  return inputs;
}

std::set<int> choose_kept(const ValueGraph& graph, const std::vector<Use>& roots, std::int64_t price,
                          const std::function<bool(int value)>& may_keep) {
  std::map<int, Loop> loops = keep_repeated(graph, roots, price, may_keep);
  std::set<int> kept;
  for (const auto& [value, loop] : loops) kept.insert(value);
  // That counted each saving as if nothing else were kept, so look again at each value's own share.
  loops[kRoots] = kRoots;
  std::map<int, std::set<int>> readers;
  for (const Use& input : inputs_of(graph, roots, kept)) readers[input.value].insert(kRoots);
  for (const int value : std::vector(kept.rbegin(), kept.rend())) {
    std::map<Loop, std::vector<Use>> users;
    for (const int reader : readers[value])
      std::ranges::copy(reader == kRoots ? roots : graph[reader].operands,
                        std::back_inserter(users[loops[reader]]));
    const auto users_cost = [&] {
      std::int64_t cost = 0;
      for (const auto& [loop, operands] : users) cost += cost_from(graph, operands, kept);
      return cost;
    };
    const std::int64_t with =
        users_cost() + cost_of(graph, graph[value]) + cost_from(graph, graph[value].operands, kept);
    kept.erase(value);
    const bool stays = users_cost() - with >= price;
    if (stays) kept.insert(value);
    const std::set<int> heirs = stays ? std::set{value} : readers[value];
    for (const Use& input : inputs_of(graph, graph[value].operands, kept))
      readers[input.value].insert(heirs.begin(), heirs.end());
  }
  return kept;
}

std::vector<std::vector<int>> layers_of(const ValueGraph& graph, const std::vector<Use>& roots,
                                        const std::set<int>& kept) {
  return Layering(graph, roots, kept).find();
}

}  // namespace stencilc::graph
