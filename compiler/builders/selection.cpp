// Medians and ranks, as networks of Batcher's odd-even merges.
#include "stencilc/selection.hpp"

#include <fmt/format.h>

#include <map>
#include <numeric>
#include <span>

#include "builders/build.hpp"

namespace stencilc {
namespace {

/// A network for this many stays well within the limit on a program's operations.
constexpr std::int64_t kMostRanked = 1024;
constexpr const char* kLargerWindows = "the filters of ndimage take windows of any size";

class NetworkBuilder {
 public:
  using List = std::vector<int>;

  NetworkBuilder(const std::vector<List>& windows, const std::vector<std::int64_t>& rows)
      : windows_(windows), rows_(rows), network_{.inputs = static_cast<int>(rows.size())} {}

  SelectionNetwork build(std::int64_t k) {
    select(windows_, {}, {}, k);
    std::vector<bool> used(network_.inputs + 2 * network_.comparators.size());
    for (const int value : network_.results) used[value] = true;
    for (std::size_t i = network_.comparators.size(); i-- > 0;) {
      SelectionNetwork::Comparator& own = network_.comparators[i];
      own.lesser_used = used[network_.inputs + 2 * i];
      own.greater_used = used[network_.inputs + 2 * i + 1];
      if (own.lesser_used || own.greater_used) used[own.a] = used[own.b] = true;
    }
    return std::move(network_);
  }

 private:
  /// `candidates` are the sorted inputs of `seen`, less those that are too low or too high to have the rank.
  void select(std::span<const List> windows, const List& seen, List candidates, std::int64_t k) {
    List common = windows.front();
    for (const List& window : windows.subspan(1))
      std::erase_if(common, [&](int input) { return !std::ranges::binary_search(window, input); });
    List fresh;
    std::ranges::set_difference(common, seen, std::back_inserter(fresh));
    candidates = merged(candidates, sorted(fresh));
    const std::int64_t unseen = std::ssize(windows.front()) - std::ssize(common);
    const std::int64_t too_low = std::max<std::int64_t>(k - unseen, 0);
    candidates = List(candidates.begin() + too_low,
                      candidates.begin() + std::min<std::int64_t>(k + 1, std::ssize(candidates)));
    if (windows.size() == 1) return network_.results.push_back(candidates.front());
    select(windows.first(windows.size() / 2), common, candidates, k - too_low);
    select(windows.subspan(windows.size() / 2), common, candidates, k - too_low);
  }

  List sorted(const List& inputs) {
    if (inputs.size() < 2) return inputs;
    if (const auto known = sorted_.find(inputs); known != sorted_.end()) return known->second;
    std::vector<List::const_iterator> row_starts;
    for (auto input = inputs.begin() + 1; input != inputs.end(); ++input) {
      if (rows_[input[-1]] != rows_[*input]) row_starts.push_back(input);
    }
    const auto middle =
        row_starts.empty() ? inputs.begin() + std::ssize(inputs) / 2 : row_starts[row_starts.size() / 2];
    const List first = sorted({inputs.begin(), middle});
    return sorted_[inputs] = merged(first, sorted({middle, inputs.end()}));
  }

  List merged(const List& a, const List& b) {
    if (a.empty() || b.empty()) return a.empty() ? b : a;
    List all;
    all.reserve(a.size() + b.size());
    if (a.size() + b.size() == 2) {
      compare(a[0], b[0], all);
      return all;
    }
    const auto alternate = [](const List& list, std::size_t first) {
      List half((list.size() + 1 - first) / 2);
      for (std::size_t i = 0; i < half.size(); ++i) half[i] = list[2 * i + first];
      return half;
    };
    const List even = merged(alternate(a, 0), alternate(b, 0));
    const List odd = merged(alternate(a, 1), alternate(b, 1));
    all.push_back(even[0]);
    const std::size_t pairs = std::min(odd.size(), even.size() - 1);
    for (std::size_t i = 0; i < pairs; ++i) compare(odd[i], even[i + 1], all);
    if (all.size() < a.size() + b.size()) all.push_back(odd.size() > pairs ? odd.back() : even.back());
    return all;
  }

  void compare(int a, int b, List& into) {
    const int lesser = network_.inputs + 2 * static_cast<int>(network_.comparators.size());
    network_.comparators.push_back({a, b});
    into.insert(into.end(), {lesser, lesser + 1});
  }

  const std::vector<List>& windows_;
  const std::vector<std::int64_t>& rows_;
  SelectionNetwork network_;
  std::map<List, List> sorted_;
};

}  // namespace

SelectionNetwork selection_network(const std::vector<std::vector<int>>& windows,
                                   const std::vector<std::int64_t>& rows, std::int64_t k) {
  return NetworkBuilder(windows, rows).build(k);
}

Expr rank(const std::vector<Expr>& values, std::int64_t k) {
  const std::int64_t count = std::ssize(values);
  if (count < 1 || count > kMostRanked) {
    ir::fail({}, fmt::format("a median or a rank takes 1 to {} values, not {}", kMostRanked, count),
             count < 1 ? "" : kLargerWindows);
  }
  if (k < -count || k >= count)
    ir::fail({}, fmt::format("{} values have the ranks {} to {}, and not {}", count, -count, count - 1, k));
  std::vector<int> all(count);
  std::iota(all.begin(), all.end(), 0);
  const SelectionNetwork network =
      selection_network({all}, std::vector<std::int64_t>(count), (k + count) % count);
  std::vector<Expr> made = values;
  for (const auto& [a, b, lesser_used, greater_used] : network.comparators) {
    made.push_back(lesser_used ? min(made[a], made[b]) : Expr(0));
    made.push_back(greater_used ? max(made[a], made[b]) : Expr(0));
  }
  return made[network.results.front()];
}

Expr median(const std::vector<Expr>& values) { return rank(values, std::ssize(values) / 2); }

std::vector<Expr> window_values(const Expr& x, const Weights& footprint, const CorrelateOptions& options) {
  std::vector<Expr> marks;
  for (const Expr& entry : footprint.values()) {
    if (!entry.number()) ir::fail({}, fmt::format("a footprint holds numbers, not {}", to_string(entry)));
    marks.emplace_back(*entry.number() != 0 ? 1 : 0);
  }
  // A weighted sum with the same table has the offsets.
  const Expr sum = correlate(x, Weights::from(footprint.shape(), std::move(marks)), options);
  std::vector<Expr> values;
  for (const Dims& offset : sum.node()->taps) values.push_back(x[offset]);
  return values;
}

std::vector<Expr> box_values(const Expr& x, const Dims& size, const CorrelateOptions& options) {
  const int axes = options.axes.empty() ? ir::rank_for("a window", x, size.size()) : options.axes.size();
  const Dims shape = size.size() == 1 ? Dims::filled(axes, size[0]) : size;
  std::int64_t count = 1;
  for (const std::int64_t each : shape) {
    if (each < 1 || each > kMostRanked || (count *= each) > kMostRanked) {
      ir::fail(
          {},
          fmt::format("a window has 1 to {} cells, and so not the shape {}", kMostRanked, to_string(shape)),
          each < 1 ? "" : kLargerWindows);
    }
  }
  return window_values(x, Weights::from(shape, std::vector<Expr>(count, 1)), options);
}

}  // namespace stencilc
