// Chooses which nests share a wavefront, and how many steps it takes.
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "analysis/products.hpp"
#include "backends/cpu/cpu.hpp"

namespace stencilc::backends::cpu {
namespace {

using plan::Group;
using plan::Nest;
using plan::Plan;
using plan::Wavefront;
using Nests = std::span<const Nest>;

/// A more complex plan must promise this much, since the model is rough.
constexpr double kWorthwhile = 0.97;
/// And one that takes more of the user's memory, this much.
constexpr double kWorthAnArray = 0.8;
/// A deeper pass is no more complex.
constexpr double kWorthAStep = 0.99;

double cycles_of(const std::vector<Group>& groups) {
  double total = 0;
  for (const Group& group : groups) total += group.estimate.cycles;
  return total;
}

/// Takes the memory from the temps that only rings hold.
void free_ring_temps(const plan::Request& request, const std::vector<Nest>& nests, plan::Buffers& buffers) {
  std::set<int> stored;
  for (const Nest& nest : nests) {
    for (const passes::Store& store : nest.whole.stores) stored.insert(store.field);
  }
  for (const Nest& nest : nests) {
    for (int stage = nest.first; stage < nest.last; ++stage) {
      for (const passes::Store& store : request.staged.stages[stage].stores)
        buffers.slots[store.field].owned = stored.contains(store.field);
    }
  }
}

class GroupPlanner {
 public:
  GroupPlanner(const plan::Request& request, const plan::Machine& machine, bool rings)
      : request_(request), machine_(machine), nests_(find_nests(request, rings)) {
    plan_.buffers = in_place_buffers(request, nests_);
    free_ring_temps(request, nests_, plan_.buffers);
    match_strides(request, plan_.buffers);
    std::erase_if(nests_, [&](const Nest& nest) {
      return !nest.whole.irregular && std::ranges::all_of(nest.whole.stores, [&](const passes::Store& store) {
        return plan_.buffers.destination[store.field] < 0;
      });
    });
  }

  [[nodiscard]] bool has_rings() const { return std::ranges::any_of(nests_, &Nest::has_rings); }

  Plan plan() {
    for (auto first = nests_.begin(); first != nests_.end();) {
      if (add_columns(first->last)) {
        first = std::ranges::upper_bound(nests_, plan_.groups.back().last, {}, &Nest::last);
        continue;
      }
      auto stop = first + 1;
      while (stop != nests_.end() && obstacle(*first).empty() && obstacle(*stop).empty() &&
             stop->whole.rank == first->whole.rank)
        ++stop;
      if (!first->whole.irregular) {
        for (Group& group : best_groups({first, stop})) plan_.groups.push_back(std::move(group));
      } else if (std::optional<Group> group =
                     irregular_group(request_, machine_, plan_.buffers, first->last)) {
        plan_.groups.push_back(std::move(*group));
      }
      first = stop;
    }
    for (Group& group : plan_.groups) try_writing_back(group);
    if (request_.problem.many_steps && request_.schedule.depth != 1 && request_.problem.halo_steps != 1 &&
        !nests_.empty())
      try_several_steps();
    return std::move(plan_);
  }

 private:
  bool add_columns(int stage) {
    std::optional<plan::ColumnGroup> group = plan_columns(request_, machine_, nests_, plan_.buffers, stage);
    if (group) plan_.groups.push_back({stage, group->last, std::move(group->columns), group->estimate});
    return group.has_value();
  }

  /// Why a nest cannot share a wavefront with others, or nothing.
  [[nodiscard]] std::string obstacle(const Nest& nest) const {
    const passes::Stage& stage = nest.whole;
    if (request_.problem.standalone) return "the source stands alone";
    if (request_.staged.regions.footprints[stage.assignment].ordered)
      return "a block takes its planes in order";
    if (stage.irregular) return "a statement has computed indices, so it may touch any cell of an array";
    if (!request_.staged.uniform) return "the arrays differ in shape or origin";
    if (const plan::CellsForm& cells = request_.problem.cells[stage.assignment];
        cells.listed && !cells.has_row_table())
      return "a region is a list that spans too many cells";
    for (const passes::Store& store : stage.stores) {
      const ir::FieldDecl& field = *request_.field(store.field).decl;
      if (field.fold) return "a reduction is needed at each step";
      if (field.options.temp && !field.options.shape.empty())
        return fmt::format("the temp '{}' has a shape of its own", field.name);
    }
    const Dims order = loop_order(request_, stage.rank);
    analysis::Margin reach = analysis::Margin::none(stage.rank);
    for (const analysis::Read& read : stage.reads) {
      reach.include(read.low);
      reach.include(read.high);
    }
    for (const passes::Store& store : stage.stores) reach.include(store.offset);
    for (int i = 0; i < stage.rank - 3; ++i) {
      if (reach.low[static_cast<int>(order[i])] != 0 || reach.high[static_cast<int>(order[i])] != 0)
        return "more than three axes have offsets";
    }
    return "";
  }

  /// The loops for each kind of ring that the nests may have.
  [[nodiscard]] std::vector<Wavefront> loops_of(Nests nests, bool skewed) const {
    const bool fronts = nests[0].whole.rank == 2 && std::ranges::any_of(nests, &Nest::has_rings);
    std::vector<Wavefront> all;
    if (!fronts || request_.schedule.rows <= 1)
      all.push_back(make_loops(request_, machine_, plan_.buffers, nests, {.skewed = skewed}));
    if (fronts)
      all.push_back(make_loops(request_, machine_, plan_.buffers, nests,
                               {.skewed = skewed, .rings_hold_fronts = true}));
    if (skewed) {
      for (Wavefront& wavefront : all) skew(request_, plan_.buffers, nests, wavefront);
    }
    return all;
  }

  /// The best of some wavefronts, each with its best tiles.
  [[nodiscard]] Group tiled(Nests nests, std::vector<Wavefront> wavefronts, int depth) const {
    std::optional<Group> best;
    for (Wavefront& wavefront : wavefronts) {
      wavefront.depth = depth;
      const plan::Estimate estimate = choose_tiles(request_, machine_, plan_.buffers, nests, wavefront);
      if (!best || estimate.cycles < kWorthwhile * best->estimate.cycles)
        best = {nests.front().first, nests.back().last, std::move(wavefront), estimate};
    }
    return std::move(*best);
  }

  /// For one step: all the nests in one wavefront, or each half at its best.
  [[nodiscard]] std::vector<Group> best_groups(Nests nests) const {
    if (nests.size() == 1) return {tiled(nests, loops_of(nests, false), 1)};
    std::vector<Group> apart = best_groups(nests.first(nests.size() / 2));
    for (Group& group : best_groups(nests.subspan(nests.size() / 2))) apart.push_back(std::move(group));
    if (request_.schedule.depth == 1) return apart;
    Group fused = tiled(nests, loops_of(nests, true), 1);
    return fused.estimate.cycles < kWorthwhile * cycles_of(apart) ? std::vector{std::move(fused)} : apart;
  }

  /// The fields that a sweep leaves in their spares, although nothing after it wants their old values.
  [[nodiscard]] std::set<int> dying_in(const Nest& nest) const {
    std::set<int> fields;
    for (const passes::Store& store : nest.whole.stores) {
      const int spare = plan_.buffers.destination[store.field];
      const auto stands_in_way = [&](const Nest& other) {
        const passes::Stage& stage = other.whole;
        const auto misses = [&](const analysis::Read& read) {
          return read.field == store.field && (other.last > nest.last || read.pending());
        };
        const auto writes_next = [&](const passes::Store& own) {
          return own.field == store.field && (own.next || other.last > nest.last);
        };
        return std::ranges::any_of(stage.reads, misses) ||
               std::ranges::count(stage.touches, store.field, &analysis::Touch::field) > 0 ||
               (other.last != nest.last && std::ranges::any_of(stage.stores, writes_next));
      };
      if (spare != store.field && !request_.is_off_grid(store.field) &&
          std::ranges::none_of(nests_, stands_in_way))
        fields.insert(store.field);
    }
    return fields;
  }

  /// After a single step, a spare's values must be copied home. A sweep may do that as it goes.
  void try_writing_back(Group& group) {
    const auto nest = std::ranges::find(nests_, group.last, &Nest::last);
    if (request_.problem.many_steps || nest->first != group.first || nest->whole.rank == 1 ||
        nest->whole.pushes() || !obstacle(*nest).empty() ||
        !request_.problem.cells[nest->whole.assignment].dense() || request_.staged.regions.may_fail())
      return;
    const std::set<int> fields = dying_in(*nest);
    if (fields.empty()) return;
    const Nests own(nest, 1);
    Wavefront wavefront = make_loops(request_, machine_, plan_.buffers, own, {.written_back = fields});
    skew(request_, plan_.buffers, own, wavefront);
    double bytes = 0;
    for (auto& [ring, planes] : wavefront.rings) {
      const int field = plan_.buffers.slots[ring.first].field;
      if (!fields.contains(field)) continue;
      if (request_.problem.arrays[field].strides[static_cast<int>(wavefront.order.back())] != 1 &&
          !wavefront.interleaved.contains(ring.first))
        return;
      planes = static_cast<int>(wavefront.step_lag[wavefront.z()]) + 1;
      bytes += 2 * cells_of(request_, nest->whole) * size_of(request_.options(field).type) / machine_.cores;
    }
    const auto level = std::find_if(machine_.levels.begin() + 1, machine_.levels.end() - 1,
                                    [&](const plan::Machine::Level& each) { return bytes <= each.bytes; });
    Group other = tiled(own, {std::move(wavefront)}, 1);
    if (other.estimate.cycles >= group.estimate.cycles + bytes / level->bytes_per_cycle) return;
    group = std::move(other);
    std::erase_if(plan_.buffers.rotations,
                  [&](const plan::Rotation& rotation) { return fields.contains(rotation.slots[0]); });
  }

  /// Whether a stage runs before or after a pass, for all its steps.
  [[nodiscard]] bool is_once(int stage) const {
    const std::optional<ir::Block>& block =
        request_.staged.program.assignments[request_.staged.stages[stage].assignment].block;
    return block && block->whole_pass;
  }

  void try_several_steps() {
    const int asked = request_.schedule.depth;
    Nests nests = nests_;
    while (nests.size() > 1 && is_once(nests.front().last)) nests = nests.subspan(1);
    while (nests.size() > 1 && is_once(nests.back().last)) nests = nests.first(nests.size() - 1);
    std::string why;
    for (auto nest = nests.rbegin(); nest != nests.rend(); ++nest) {
      if (std::string own = obstacle(*nest); !own.empty()) why = std::move(own);
      if (why.empty() && nest->whole.rank != nests[0].whole.rank) why = "the fields differ in rank";
    }
    std::optional<Group> best;
    if (why.empty()) {
      const std::vector<Wavefront> loops = loops_of(nests, true);
      const int most = request_.problem.halo_steps > 0 ? request_.problem.halo_steps : INT32_MAX;
      for (const int depth : asked > 1 ? std::vector{asked} : std::vector{2, 3, 4, 6, 8, 12, 16, 24}) {
        Group group = tiled(nests, loops, std::min(depth, most));
        if (!best || group.estimate.cycles < kWorthAStep * best->estimate.cycles) best = std::move(group);
        if (depth >= most) break;
      }
      if (std::isinf(best->estimate.cycles)) why = "a thread's rings would take too much memory";
    }
    if (!why.empty() && asked > 1)
      throw ScheduleError(fmt::format("a depth of {} cannot be had: {}", asked, why));
    if (!why.empty()) return plan_.rejected.push_back("several steps in a pass: " + why);
    const int depth = std::get<Wavefront>(best->traversal).depth;
    std::vector<Group> groups;
    for (const Group& group : plan_.groups) {
      if (is_once(group.first)) groups.emplace_back(group).estimate.cycles /= depth;
    }
    groups.insert(std::ranges::upper_bound(groups, best->first, {}, &Group::first), std::move(*best));
    if (asked <= 1 && cycles_of(groups) >= kWorthwhile * plan_.cycles()) {
      return plan_.rejected.push_back(
          plan::slower(fmt::format("{} steps in a pass", depth), cycles_of(groups), plan_.cycles()));
    }
    plan_.rejected.push_back(plan::slower("one step in a pass", plan_.cycles(), cycles_of(groups)));
    plan_.groups = std::move(groups);
    plan_.depth = depth;
  }

  const plan::Request& request_;
  const plan::Machine& machine_;
  std::vector<Nest> nests_;
  Plan plan_;
};

}  // namespace

Plan choose_plan(const plan::Request& request, const plan::Machine& machine) {
  GroupPlanner with_rings(request, machine, request.schedule.fuse != false);
  const bool any_rings = with_rings.has_rings();
  Plan best = with_rings.plan();
  if (!any_rings || ((request.schedule.fuse == true || analysis::has_products(request.staged.program)) &&
                     std::isfinite(best.cycles())))
    return best;
  Plan other = GroupPlanner(request, machine, false).plan();
  // The user expects the temps that a time loop declares to take memory.
  const bool declared = request.problem.many_steps && std::ranges::none_of(request.staged.program.fields,
                                                                           [](const ir::ProgramField& field) {
                                                                             return field.decl->is_layer;
                                                                           });
  const bool stored = other.cycles() < (declared ? kWorthwhile : kWorthAnArray) * best.cycles();
  if (stored) std::swap(best, other);
  best.rejected.push_back(
      plan::slower(stored ? "temps in rings" : "temps in arrays", other.cycles(), best.cycles()));
  return best;
}

}  // namespace stencilc::backends::cpu
