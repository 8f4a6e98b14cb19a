#include "plan/columns.hpp"

#include <bit>

#include "analysis/cost.hpp"
#include "ir/walk.hpp"
#include "plan/geometry.hpp"
#include "plan/rolled.hpp"

namespace stencilc::plan {
namespace {

using analysis::Box;
using analysis::Read;
using passes::Stage;
using passes::Store;

constexpr std::size_t kMostSteps = 64;
/// The largest offset along the ordered axis. It is limited because a track holds all the planes between its
/// reads.
constexpr std::int64_t kFarthestPlane = 16;
/// Fewer planes do not repay a loop of their own.
constexpr std::int64_t kShortestStretch = 4;

/// Whether a read past an end lands in the array.
bool lands_inside(const Sides<Border>& sides) {
  return std::max(sides.low.mode, sides.high.mode) > BorderMode::constant;
}

class ColumnFinder {
 public:
  ColumnFinder(const Request& request, const Buffers& buffers, int first)
      : request_(request),
        buffers_(buffers),
        stages_(request.staged.stages),
        axis_(order_of(first)->axis),
        rank_(stages_[first].rank),
        first_(first),
        last_(first - 1) {}

  /// Takes in as many stages as it can. Returns the last.
  int grow(std::span<const Nest> nests) {
    const auto free = [&](int stage) {
      return std::ranges::any_of(nests, [&](const Nest& nest) {
        return nest.first == stage && nest.last == stage && !nest.whole.irregular;
      });
    };
    while (last_ < nests.back().last) {
      const int next = last_ + 1;
      const ir::Order* const order = order_of(next);
      int end = next;
      while (order != nullptr && end + 1 < std::ssize(stages_) && order_of(end + 1) == order) ++end;
      if (order != nullptr ? order->axis != axis_ : !free(next) || !reads_own_temp(stages_[next])) break;
      const std::vector<Sweep> before = sweeps_;
      if (order != nullptr || !can_follow(stages_[next]))
        sweeps_.push_back({order != nullptr && order->backward});
      for (int stage = next; stage <= end; ++stage) {
        if (!box(stage).empty()) sweeps_.back().stages.push_back(stage);
      }
      if (!is_legal()) {
        sweeps_ = before;
        break;
      }
      last_ = end;
    }
    return members().empty() ? first_ - 1 : last_;
  }

  [[nodiscard]] Columns columns() const {
    Columns columns;
    for (const std::int64_t axis : loop_order(request_, rank_)) {
      if (axis != axis_) columns.order.push_back(axis);
    }
    columns.order.push_back(axis_);
    std::vector<std::vector<int>> steps;
    for (const Sweep& sweep : sweeps_) {
      for (std::vector<int>& step : steps_of(sweep)) {
        columns.assignments.push_back(stages_[step[0]].assignment);
        columns.bodies.push_back(
            {static_cast<int>(columns.backward.size()), std::uint64_t{1} << steps.size()});
        steps.push_back(std::move(step));
      }
      columns.backward.push_back(sweep.backward);
    }
    add_stretches(steps, columns);
    find_scratch(columns);
    for (Columns::Body& body : columns.bodies) fill_body(steps, columns, body);
    return columns;
  }

  [[nodiscard]] Box hull() const {
    Box all = box(members()[0]);
    for (const int stage : members()) {
      for (int axis = 0; axis < rank_; ++axis) {
        all.low[axis] = std::min(all.low[axis], box(stage).low[axis]);
        all.high[axis] = std::max(all.high[axis], box(stage).high[axis]);
      }
    }
    return all;
  }

 private:
  struct Sweep {
    bool backward = false;
    std::vector<int> stages;
  };

  [[nodiscard]] const ir::Assignment& line(int stage) const {
    return request_.staged.program.assignments[stages_[stage].assignment];
  }
  [[nodiscard]] const ir::Order* order_of(int stage) const { return line(stage).order.get(); }
  [[nodiscard]] const Box& box(int stage) const {
    return request_.problem.cells[stages_[stage].assignment].box;
  }

  [[nodiscard]] std::vector<int> members() const {
    std::vector<int> all;
    for (const Sweep& sweep : sweeps_) all.insert(all.end(), sweep.stages.begin(), sweep.stages.end());
    return all;
  }

  [[nodiscard]] bool overwrites(const Stage& stage, const Read& read) const {
    return std::ranges::any_of(stage.stores, [&](const Store& store) {
      return buffers_.destination[store.field] == read.field && store.component == read.component;
    });
  }
  [[nodiscard]] bool is_written(const std::vector<int>& stages, const Read& read) const {
    return std::ranges::any_of(stages, [&](int stage) { return overwrites(stages_[stage], read); });
  }
  [[nodiscard]] bool leaves_plane(const Read& read) const {
    return read.low[axis_] != 0 || read.high[axis_] != 0;
  }

  [[nodiscard]] bool reads_own_temp(const Stage& stage) const {
    return std::ranges::any_of(stage.reads, [&](const Read& read) {
      return request_.options(read.field).temp && is_written(members(), read);
    });
  }

  /// Whether a statement that comes after the last sweep gets the same values within it.
  [[nodiscard]] bool can_follow(const Stage& stage) const {
    const Sweep& sweep = sweeps_.back();
    const auto is_early = [&](const Read& read) {
      const bool behind = (sweep.backward ? read.low[axis_] >= 0 : read.high[axis_] <= 0) &&
                          !lands_inside(request_.field(read.field).borders[axis_]);
      return leaves_plane(read) && !behind && is_written(sweep.stages, read);
    };
    const auto is_spoiled = [&](const Read& read) { return leaves_plane(read) && overwrites(stage, read); };
    return std::ranges::none_of(stage.reads, is_early) &&
           std::ranges::none_of(sweep.stages, [&](int earlier) {
             return std::ranges::any_of(stages_[earlier].reads, is_spoiled);
           });
  }

  /// Whether a box, moved by an offset, has cells outside a field's array along an axis.
  [[nodiscard]] bool leaves(const Box& cells, int field, int axis, std::int64_t offset) const {
    const ArrayForm& form = request_.problem.arrays[field];
    return cells.low[axis] + offset < form.origin[axis] ||
           cells.high[axis] + offset > form.origin[axis] + form.shape[axis];
  }

  /// Whether a read stays in its own column, or falls between those that the stages have.
  [[nodiscard]] bool avoids_other_columns(const Box& cells, int field, const Dims& offset) const {
    bool own = true;
    for (int axis = 0; axis < rank_; ++axis) {
      if (axis == axis_) continue;
      const bool inside = !leaves(cells, field, axis, offset[axis]);
      if (inside && offset[axis] % cells.step[axis] != 0) return true;
      own = own && inside && offset[axis] == 0;
    }
    return own;
  }

  [[nodiscard]] bool is_plain(int index, const Box& first) const {
    const Stage& stage = stages_[index];
    const CellsForm& cells = request_.problem.cells[stage.assignment];
    if (stage.rank != rank_ || !stage.touches.empty() || stage.pushes() || cells.listed || cells.box.parity ||
        cells.box.step != first.step || first.step[axis_] != 1 || line(index).period != 1)
      return false;
    for (int axis = 0; axis < rank_; ++axis) {
      if ((cells.box.low[axis] - first.low[axis]) % first.step[axis] != 0) return false;
    }
    // A kernel has one `extent`.
    const auto is_special = [&](const ir::NodeRef& node) {
      return roll(*node) || (node->op == ir::Op::extent && !request_.staged.uniform);
    };
    const auto is_far = [&](const Read& read) {
      return read.pending() || std::max(-read.low[axis_], read.high[axis_]) > kFarthestPlane;
    };
    const auto has_no_array = [&](const Store& store) {
      return request_.field(store.field).decl->fold || request_.field(store.field).decl->view;
    };
    return std::ranges::none_of(ir::post_order(stage.values()), is_special) &&
           std::ranges::none_of(stage.reads, is_far) && std::ranges::none_of(stage.stores, has_no_array);
  }

  [[nodiscard]] bool is_legal() const {
    const std::vector<int> all = members();
    for (const int stage : all) {
      if (!is_plain(stage, box(all[0]))) return false;
      for (const Read& read : stages_[stage].reads) {
        const auto is_safe = [&](const Dims& offset) {
          return avoids_other_columns(box(stage), read.field, offset);
        };
        if (is_written(all, read) && !std::ranges::all_of(read.offsets, is_safe)) return false;
      }
    }
    std::size_t steps = 0;
    for (const Sweep& sweep : sweeps_) steps += steps_of(sweep).size();
    return steps <= kMostSteps;
  }

  [[nodiscard]] std::vector<std::vector<int>> steps_of(const Sweep& sweep) const {
    std::vector<std::vector<int>> steps;
    for (const int stage : sweep.stages) {
      // A border may send a read to the cell itself, which an earlier statement has just written.
      const auto needs_store = [&](const Read& read) {
        return leaves_plane(read) && lands_inside(request_.field(read.field).borders[axis_]) &&
               is_written(steps.back(), read);
      };
      if (steps.empty() || box(stage) != box(steps.back()[0]) ||
          std::ranges::any_of(stages_[stage].reads, needs_store))
        steps.emplace_back();
      steps.back().push_back(stage);
    }
    return steps;
  }

  /// Gives a steady body to each long stretch of planes in the middle column that has the same steps.
  void add_stretches(const std::vector<std::vector<int>>& steps, Columns& columns) const {
    const Box all = hull();
    std::set<std::int64_t> ends;
    for (const std::vector<int>& step : steps)
      ends.insert({box(step[0]).low[axis_], box(step[0]).high[axis_]});
    for (auto end = ends.begin(); std::next(end) != ends.end(); ++end) {
      if (*std::next(end) - *end < kShortestStretch) continue;
      std::vector<std::uint64_t> masks(sweeps_.size());
      for (std::size_t step = 0; step < steps.size(); ++step) {
        const Box& own = box(steps[step][0]);
        bool inside = true;
        for (int axis = 0; axis < rank_; ++axis) {
          const std::int64_t at = axis == axis_ ? *end : (all.low[axis] + all.high[axis] - 1) / 2;
          inside = inside && at >= own.low[axis] && at < own.high[axis];
        }
        if (inside) masks[columns.bodies[step].sweep] |= columns.bodies[step].steps;
      }
      for (int sweep = 0; sweep < std::ssize(masks); ++sweep) {
        if (masks[sweep] == 0) continue;
        const auto known = std::ranges::find(columns.bodies, masks[sweep], &Columns::Body::steps);
        (known != columns.bodies.end() ? *known
                                       : columns.bodies.emplace_back(Columns::Body{sweep, masks[sweep]}))
            .steady = true;
      }
    }
  }

  /// A temp needs no array if no other stage uses it, and only a ring if one sweep has it to itself.
  void find_scratch(Columns& columns) const {
    const auto uses = [&](const Stage& stage, int field) {
      return std::ranges::count(stage.stores, field, &Store::field) > 0 ||
             std::ranges::count(stage.reads, field, &Read::field) > 0;
    };
    for (int field = 0; field < std::ssize(request_.problem.arrays); ++field) {
      if (!request_.options(field).temp || request_.staged.regions.touched(field)) continue;
      bool elsewhere = false;
      for (int stage = 0; stage < std::ssize(stages_); ++stage)
        elsewhere = elsewhere || ((stage < first_ || stage > last_) && uses(stages_[stage], field));
      const auto sweeps = std::ranges::count_if(sweeps_, [&](const Sweep& sweep) {
        return std::ranges::any_of(sweep.stages, [&](int stage) { return uses(stages_[stage], field); });
      });
      if (elsewhere || sweeps == 0) continue;
      std::int64_t reach = 0;
      for (const int stage : members()) {
        for (const Read& read : stages_[stage].reads) {
          if (read.field == field) reach = std::max({reach, -read.low[axis_], read.high[axis_]});
        }
      }
      const bool whole = sweeps > 1 || (reach > 0 && lands_inside(request_.field(field).borders[axis_]));
      columns.scratch[field] = whole ? 0 : static_cast<int>(std::bit_ceil<std::uint64_t>(reach + 1));
    }
  }

  /// Later statements get what earlier ones have stored in the cell straight from their expressions.
  void add_stores(const Stage& stage, ir::Interner& intern, std::vector<Store>& stores) const {
    ir::Rewriter forward([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
      if (!node->field || node->offset != Dims::filled(rank_, 0))
        return intern.rebuild(node, std::move(args));
      const int field = request_.staged.program.field_index(node->field->name);
      const auto known = std::ranges::find_if(stores, [&](const Store& store) {
        return !store.next && store.field == field &&
               store.component == ravel(node->component, node->field->options.components);
      });
      return known != stores.end() ? known->value : intern(*node);
    });
    std::vector<Store> own = stage.stores;
    for (Store& store : own) store.value = forward(store.value);
    for (const Store& store : own) {
      std::erase_if(stores, [&](const Store& old) {
        return old.field == store.field && old.component == store.component;
      });
      if (buffers_.destination[store.field] >= 0) stores.push_back(store);
    }
  }

  void fill_body(const std::vector<std::vector<int>>& steps, const Columns& columns,
                 Columns::Body& body) const {
    ir::Interner intern;
    for (std::size_t step = 0; step < steps.size(); ++step) {
      if ((body.steps >> step & 1) == 0) continue;
      for (const int stage : steps[step]) add_stores(stages_[stage], intern, body.stores);
    }
    // No other step runs in the planes of a body that joins several.
    std::erase_if(body.stores, [&](const Store& store) {
      return std::popcount(body.steps) > 1 && columns.scratch.contains(store.field) &&
             columns.scratch.at(store.field) == 1;
    });
    const auto track = [&](int slot, int component, const Dims& offset) -> Columns::Track& {
      Columns::Track own{slot, component, in_order(offset, columns.order), offset[axis_], offset[axis_]};
      own.offset[rank_ - 1] = 0;
      const auto known = std::ranges::find_if(body.tracks, [&](const Columns::Track& other) {
        return other.slot == slot && other.component == component && other.offset == own.offset;
      });
      return known != body.tracks.end() ? *known : body.tracks.emplace_back(own);
    };
    std::vector<ir::NodeRef> values;
    for (const Store& store : body.stores) {
      track(buffers_.destination[store.field], store.component, Dims::filled(rank_, 0)).stores = true;
      values.push_back(store.value);
    }
    const Box all = hull();
    for (const ir::NodeRef& node : ir::post_order(values)) {
      if (!node->field) continue;
      const int field = request_.staged.program.field_index(node->field->name);
      Columns::Track& own = track(
          field, static_cast<int>(ravel(node->component, node->field->options.components)), node->offset);
      const std::int64_t distance = node->offset[axis_];
      own.first = std::min(own.first, distance);
      own.last = std::max(own.last, distance);
      own.loads = own.loads || !own.stores || (columns.backward[body.sweep] ? distance <= 0 : distance >= 0);
      for (int i = 0; i < rank_; ++i) {
        const int axis = static_cast<int>(columns.order[i]);
        if (analysis::has_border(request_.field(field).borders[axis]) && node->field->varies_along(axis) &&
            leaves(all, field, axis, node->offset[axis]))
          own.leaves |= 1U << i;
      }
    }
  }

  const Request& request_;
  const Buffers& buffers_;
  const std::vector<Stage>& stages_;
  int axis_;
  int rank_;
  int first_;
  int last_;
  std::vector<Sweep> sweeps_;
};

/// Each array is read or written once.
Estimate estimate_columns(const Request& request, const Machine& machine, const Buffers& buffers,
                          const Columns& columns, const Box& hull) {
  std::set<std::tuple<int, int, bool>> streams;
  std::vector<ir::NodeRef> values;
  for (const Columns::Body& body : columns.bodies) {
    for (const Columns::Track& track : body.tracks) {
      if (columns.scratch.contains(track.slot) || request.is_off_grid(buffers.slots[track.slot].field))
        continue;
      if (track.loads) streams.emplace(track.slot, track.component, false);
      if (track.stores) streams.emplace(track.slot, track.component, true);
    }
    for (const Store& store : body.steady ? body.stores : std::vector<Store>()) values.push_back(store.value);
  }
  const analysis::Work work = analysis::work_of(values);
  Estimate estimate{.instructions = static_cast<double>(work.instructions + work.loads)};
  for (const auto& [slot, component, stored] : streams)
    estimate.bytes += size_of(request.options(buffers.slots[slot].field).type);
  const double moving = estimate.bytes / machine.memory().bytes_per_cycle;
  const double computing =
      estimate.instructions * work.widest / (machine.instructions_per_cycle * machine.vector_bytes);
  estimate.limit = moving > computing ? machine.memory().name : "arithmetic";
  estimate.cycles =
      machine.launch_cycles + static_cast<double>(hull.cells()) * std::max(moving, computing) / machine.cores;
  return estimate;
}

}  // namespace

std::optional<ColumnGroup> plan_columns(const Request& request, const Machine& machine,
                                        std::span<const Nest> nests, Buffers& buffers, int first) {
  const std::vector<ir::Assignment>& lines = request.staged.program.assignments;
  const auto order_of = [&](int stage) { return lines[request.staged.stages[stage].assignment].order; };
  if (!order_of(first) || (first > 0 && order_of(first - 1) == order_of(first)) ||
      request.problem.standalone || request.schedule.fuse == false)
    return std::nullopt;
  ColumnFinder finder(request, buffers, first);
  ColumnGroup group{finder.grow(nests)};
  if (group.last < first) return std::nullopt;
  group.columns = finder.columns();
  fit_columns(request, machine, finder.hull(), buffers, group.columns);
  group.estimate = estimate_columns(request, machine, buffers, group.columns, finder.hull());
  return group;
}

}  // namespace stencilc::plan
