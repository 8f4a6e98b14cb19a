#include "plan/nests.hpp"

#include <map>
#include <set>

#include "analysis/bounds.hpp"

namespace stencilc::plan {
namespace {

using analysis::Margin;
using analysis::Read;
using passes::Stage;

class NestFinder {
 public:
  explicit NestFinder(const Request& request) : request_(request), stages_(request.staged.stages) {
    for (int stage = 0; stage < std::ssize(stages_); ++stage) {
      for (const Read& read : stages_[stage].reads)
        readers_[{read.field, read.component}].emplace_back(stage, &read);
      for (const passes::Store& store : stages_[stage].stores) ++writers_[{store.field, store.component}];
    }
  }

  /// Takes in as many of the stages before `last` as it can.
  [[nodiscard]] Nest ending_at(int last) const {
    Nest nest = nest_of(request_, last);
    if (!request_.staged.uniform || stages_[last].irregular || !cells(last).dense() ||
        cells(last).box.empty())
      return nest;
    while (nest.first > 0) {
      const std::optional<Margin> need = need_of(nest.first - 1, nest);
      if (!need) break;
      --nest.first;
      nest.needs.insert(nest.needs.begin(), *need);
    }
    nest.whole.reads.clear();
    std::set<Component> in_rings;
    for (int stage = nest.first; stage <= last; ++stage) {
      for (Read read : stages_[stage].reads) {
        if (in_rings.contains({read.field, read.component})) continue;
        for (int axis = 0; axis < read.low.size(); ++axis) {
          read.low[axis] -= nest.needs[stage - nest.first].low[axis];
          read.high[axis] += nest.needs[stage - nest.first].high[axis];
        }
        nest.whole.reads.push_back(std::move(read));
      }
      for (const passes::Store& store : stages_[stage].stores) in_rings.emplace(store.field, store.component);
    }
    return nest;
  }

 private:
  using Component = std::pair<int, int>;

  [[nodiscard]] const CellsForm& cells(int stage) const {
    return request_.problem.cells[stages_[stage].assignment];
  }

  /// Nothing if the stage cannot join the nest.
  [[nodiscard]] std::optional<Margin> need_of(int stage, const Nest& nest) const {
    const Stage& own = stages_[stage];
    const Stage& last = stages_[nest.last];
    if (own.irregular || own.rank != last.rank ||
        !request_.staged.regions.footprints[own.assignment].domain.derived)
      return std::nullopt;
    for (const passes::Store& store : last.stores) {
      if (!store.next && std::ranges::count(own.reads, store.field, &Read::field) > 0) return std::nullopt;
    }
    Margin need = Margin::none(own.rank);
    for (const passes::Store& store : own.stores) {
      const auto readers = readers_.find({store.field, store.component});
      if (readers == readers_.end() || writers_.at(readers->first) > 1 ||
          !request_.options(store.field).shape.empty() || request_.staged.regions.touched(store.field))
        return std::nullopt;
      for (const auto& [reader, read] : readers->second) {
        if (reader > nest.last || !stays_near(reader, store.field)) return std::nullopt;
        cover(need,
              with_mirrors(reach_of(*read, nest.needs[reader - nest.first]), request_.field(store.field)));
      }
    }
    // Rings cover the three fastest axes.
    const Dims order = loop_order(request_, own.rank);
    for (int i = 0; i < own.rank - 3; ++i) {
      if (need.low[static_cast<int>(order[i])] + need.high[static_cast<int>(order[i])] > 0)
        return std::nullopt;
    }
    return need;
  }

  /// Whether the temp's border sends the stage's reads to cells that its tile has.
  [[nodiscard]] bool stays_near(int stage, int temp) const {
    const analysis::Box& box = cells(stage).box;
    for (int axis = 0; axis < box.low.size(); ++axis) {
      const Sides<Border>& sides = request_.field(temp).borders[axis];
      if (sides.low.mode == BorderMode::wrap || sides.high.mode == BorderMode::wrap) return false;
      if (analysis::has_border(sides) &&
          (box.low[axis] < 0 || box.high[axis] > request_.problem.arrays[temp].shape[axis]))
        return false;
    }
    return true;
  }

  const Request& request_;
  const std::vector<Stage>& stages_;
  std::map<Component, std::vector<std::pair<int, const Read*>>> readers_;
  std::map<Component, int> writers_;
};

}  // namespace

Nest nest_of(const Request& request, int stage) {
  const Stage& own = request.staged.stages[stage];
  return {stage, stage, {Margin::none(own.rank)}, own};
}

std::vector<Nest> find_nests(const Request& request, bool rings) {
  const NestFinder finder(request);
  std::vector<Nest> nests;
  for (int last = static_cast<int>(request.staged.stages.size()) - 1; last >= 0;
       last = nests.back().first - 1)
    nests.push_back(rings ? finder.ending_at(last) : nest_of(request, last));
  std::ranges::reverse(nests);
  return nests;
}

}  // namespace stencilc::plan
