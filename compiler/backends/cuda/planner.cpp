// Cuts a step into sweeps and pipelines, or gives one pipeline several whole steps.
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {
namespace {

using passes::Stage;
using plan::Buffers;
using plan::Group;
using plan::Nest;
using plan::Plan;

/// A plan that takes spare arrays must promise this much.
constexpr double kWorthwhile = 0.9;

/// Why this request gets no pipelines at all, or nothing.
std::string obstacle(const plan::Request& request) {
  if (request.schedule.indexing != Indexing::automatic)
    return fmt::format("the indexing is {}", name_of(request.schedule.indexing));
  if (request.problem.own_launch) return "the launch has a block or a grid of its own";
  return request.problem.any_size ? "the source serves arrays of any size" : "";
}

/// Whether a stage computes a box of cells from fixed offsets.
bool is_regular(const plan::Request& request, const Stage& stage) {
  const plan::CellsForm& cells = request.problem.cells[stage.assignment];
  return !stage.irregular && !stage.pushes() && (!cells.listed || cells.has_row_table()) &&
         cells.box.step == Dims::filled(stage.rank, 1) &&
         std::ranges::none_of(stage.stores, [&](const passes::Store& store) {
           return request.field(store.field).decl->fold.has_value();
         });
}

/// A plan's time, with the charge for the temps that it stores.
double price(const plan::Request& request, const Plan& plan) {
  double temps = 0;
  for (const Group& group : plan.groups) {
    if (const auto* pipeline = std::get_if<plan::Pipeline>(&group.traversal)) {
      for (const plan::Dataflow::Value& value : pipeline->flow.values)
        temps += value.result() && request.options(value.field).temp ? 1 : 0;
    } else {
      for (const passes::Store& store : request.staged.stages[group.first].stores)
        temps += request.options(store.field).temp ? 1 : 0;
    }
  }
  return plan.cycles() * (1 + plan::kTempCharge * temps);
}

class GroupPlanner {
 public:
  GroupPlanner(const plan::Request& request, const plan::Machine& machine)
      : request_(request),
        machine_(machine),
        stages_(request.staged.stages),
        nests_(find_nests(request, obstacle(request).empty() && request.schedule.fuse != false)) {}

  /// Every result goes where a sweep would put it.
  [[nodiscard]] Plan in_place() const {
    Plan plan{in_place_buffers(request_, nests_)};
    widen_temps(request_, plan.buffers);
    add_nests(nests_, plan);
    if (!request_.problem.many_steps && !request_.problem.standalone && obstacle(request_).empty())
      avoid_copies(request_, machine_, plan);
    charge_copies(plan);
    return plan;
  }

  /// One pipeline takes the span, and leaves its results in spare arrays.
  std::optional<Plan> with_spares(Span span, const std::vector<int>& depths, std::string& why) const {
    why = obstacle(request_);
    if (why.empty()) why = conflict(span);
    Plan plan{plain_buffers(request_)};
    widen_temps(request_, plan.buffers);
    auto flow =
        why.empty() ? spare_dataflow(request_, plan.buffers, span, depths.back() > 1, why) : std::nullopt;
    if (!flow) return std::nullopt;
    add_spares(request_, *flow, plan.buffers);
    auto best = best_pipeline(request_, machine_, plan.buffers, *flow, depths, why);
    if (!best) return std::nullopt;
    free_temps(request_, *flow, plan.buffers);
    std::map<int, int> moved;
    for (const plan::Rotation& rotation : plan.buffers.rotations) {
      const plan::Slot& slot = plan.buffers.slots[rotation.slots[0]];
      if (!stores(span, slot.field, true)) moved[rotation.slots[0]] = rotation.slots[1];
    }
    plan.depth = best->first.depth;
    plan.rotates_each_step = false;
    add_nests({nests_.begin(), std::ranges::lower_bound(nests_, span.first, {}, &Nest::last)}, plan);
    plan.groups.push_back({span.first, span.last, std::move(best->first), best->second});
    const std::size_t later = plan.groups.size();
    add_nests({std::ranges::upper_bound(nests_, span.last, {}, &Nest::first), nests_.end()}, plan);
    for (Group& group : std::span(plan.groups).subspan(later)) group.moved = moved;
    charge_copies(plan);
    return plan;
  }

  /// The longest spans of several nests that no reduction, source or `each` interrupts.
  [[nodiscard]] std::vector<Span> regular_spans() const {
    std::vector<Span> spans;
    for (auto first = nests_.begin(); first != nests_.end();) {
      const auto stop = std::find_if(first, nests_.end(), [&](const Nest& nest) {
        return !is_regular(request_, nest.whole) || nest.whole.rank != first->whole.rank;
      });
      if (stop - first > 1) spans.push_back({first->first, (stop - 1)->last});
      first = std::max(stop, first + 1);
    }
    return spans;
  }

  /// The stages that run in each step, and not once in a pass.
  [[nodiscard]] Span step() const {
    const auto is_once = [&](int stage) {
      const std::optional<ir::Block>& block =
          request_.staged.program.assignments[stages_[stage].assignment].block;
      return block && block->whole_pass;
    };
    Span span{0, static_cast<int>(stages_.size()) - 1};
    while (span.first < span.last && is_once(span.first)) ++span.first;
    while (span.first < span.last && is_once(span.last)) --span.last;
    return span;
  }

 private:
  /// After a single step, what has gone to a spare array must be copied home.
  void charge_copies(Plan& plan) const {
    for (const plan::Rotation& rotation : plan.buffers.rotations) {
      if (request_.problem.many_steps || plan.groups.empty()) return;
      const plan::Slot& slot = plan.buffers.slots[rotation.slots[0]];
      plan.groups.back().estimate.cycles += copy_cycles(request_, machine_, slot);
    }
  }

  /// Whether a sweep's stage may gain by a pipeline even on its own.
  [[nodiscard]] bool gains_alone(const Group& group, const Buffers& buffers) const {
    if (!obstacle(request_).empty() || request_.schedule.fuse == false || request_.schedule.block)
      return false;
    const auto& sweep = std::get<plan::Sweep>(group.traversal);
    const Stage& stage = stages_[group.last];
    // With one cell a load, a wide stencil waits for the first cache. A warp that works alone loads each
    // once.
    if (sweep.unit_stride)
      return stage.rank == 2 && sweep.lanes == 1 && sweep.rows > 1 && group.estimate.limit == "arithmetic" &&
             request_.schedule.lanes == 0 && request_.schedule.rows == 0;
    const int x = static_cast<int>(sweep.order.back());
    const auto is_one = [&](int slot) { return slot >= 0 && is_interleaved(request_, buffers, slot, x); };
    return std::ranges::any_of(stage.reads, is_one, &analysis::Read::field) ||
           std::ranges::any_of(stage.stores, [&](const passes::Store& store) {
             return is_one(buffers.destination[store.field]);
           });
  }

  [[nodiscard]] bool stores(Span span, int field, bool next) const {
    return std::any_of(&stages_[span.first], &stages_[span.last] + 1, [&](const Stage& stage) {
      return std::ranges::any_of(stage.stores, [&](const passes::Store& store) {
        return store.field == field && store.next == next;
      });
    });
  }

  /// Why the stages outside a span could not find its results, or nothing.
  [[nodiscard]] std::string conflict(Span span) const {
    if (span.first == 0 && span.last + 1 == std::ssize(stages_)) return "";
    for (int stage = 0; stage < std::ssize(stages_); ++stage) {
      for (const passes::Store& store : stages_[stage].stores) {
        if (store.next && (stage < span.first || stage > span.last ||
                           stores({0, static_cast<int>(stages_.size()) - 1}, store.field, false) ||
                           request_.staged.regions.touched(store.field)))
          return fmt::format("'{}' is written both here and elsewhere",
                             request_.field(store.field).decl->name);
      }
    }
    return "";
  }

  void add_nests(std::span<const Nest> nests, Plan& plan) const {
    int done = -1;
    for (const Nest& nest : nests) {
      if (nest.last <= done) continue;
      if (auto group = plan_columns(request_, machine_, nests, plan.buffers, nest.last)) {
        plan.groups.push_back({nest.last, done = group->last, std::move(group->columns), group->estimate});
      } else {
        add_nest(nest, plan);
      }
    }
  }

  /// Cuts a nest where it is cheapest to store its temps. Each piece is a sweep or a pipeline.
  void add_nest(const Nest& nest, Plan& plan) const {
    if (nest.whole.irregular) {
      if (std::optional<Group> group = irregular_group(request_, machine_, plan.buffers, nest.last))
        plan.groups.push_back(std::move(*group));
      return;
    }
    // The best groups for the first so many stages.
    std::vector<Plan> best(1);
    double sweeps = 0;
    std::string whole;
    for (int last = nest.first; last <= nest.last; ++last) {
      Plan own = best.back();
      Group sweep = plan_sweep(request_, machine_, plan.buffers, last);
      const bool idle = std::get<plan::Sweep>(sweep.traversal).stores.empty();
      sweeps += idle ? 0 : sweep.estimate.cycles;
      const bool alone = gains_alone(sweep, plan.buffers);
      if (!idle) own.groups.push_back(std::move(sweep));
      for (int first = alone ? last : last - 1; first >= nest.first && !idle; --first) {
        const auto flow = nest_dataflow(request_, plan.buffers, {first, last}, whole);
        if (!flow) continue;
        auto pipeline = best_pipeline(request_, machine_, plan.buffers, *flow, {1}, whole);
        if (!pipeline) break;
        Plan other = best[first - nest.first];
        other.groups.push_back({first, last, std::move(pipeline->first), pipeline->second});
        whole = plan::slower("", other.cycles(), own.cycles());
        if (request_.schedule.fuse == true ? other.groups.size() < own.groups.size()
                                           : price(request_, other) < price(request_, own))
          own = std::move(other);
      }
      best.push_back(std::move(own));
    }
    if (nest.has_rings() && std::ssize(best.back().groups) <= nest.last - nest.first)
      plan.rejected.push_back(plan::slower("temps in arrays", sweeps, best.back().cycles()));
    if (nest.has_rings() && best.back().groups.size() > 1)
      plan.rejected.push_back("temps on the chip" + (whole.starts_with(':') ? whole : ": " + whole));
    for (Group& group : best.back().groups) {
      if (const auto* pipeline = std::get_if<plan::Pipeline>(&group.traversal))
        free_temps(request_, pipeline->flow, plan.buffers);
      plan.groups.push_back(std::move(group));
    }
  }

  const plan::Request& request_;
  const plan::Machine& machine_;
  const std::vector<Stage>& stages_;
  std::vector<Nest> nests_;
};

}  // namespace

Plan choose_plan(const plan::Request& request, const plan::Machine& machine) {
  const GroupPlanner planner(request, machine);
  if (request.staged.stages.empty()) return planner.in_place();
  const Span step = planner.step();
  const int asked = request.schedule.depth;
  const bool many = request.problem.many_steps;
  std::string why;
  if (many && asked > 1) {
    std::optional<Plan> plan = planner.with_spares(step, {asked}, why);
    if (!plan) throw ScheduleError(fmt::format("a depth of {} cannot be had: {}", asked, why));
    return std::move(*plan);
  }
  Plan best = planner.in_place();
  const auto weigh = [&](Span span, const std::vector<int>& depths, const std::string& name) {
    std::optional<Plan> other = planner.with_spares(span, depths, why);
    if (!other) return best.rejected.push_back(name + ": " + why);
    const bool wins = other->cycles() < kWorthwhile * best.cycles();
    if (wins) std::swap(best, *other);
    best.rejected.push_back(plan::slower(!wins ? name

                                         : other->groups.size() > 1 ? "a kernel for each stage"
                                                                    : "one step in a pass",
                                         other->cycles(), best.cycles()));
  };
  if (asked != 1 && request.schedule.fuse != false && !request.problem.standalone) {
    for (const Span span : planner.regular_spans()) weigh(span, {1}, "neighbouring stages in one kernel");
  }
  if (many && asked == 0) weigh(step, {2, 3, 4, 5, 6, 8, 10, 12, 16}, "several steps in a pass");
  return best;
}

}  // namespace stencilc::backends::cuda
