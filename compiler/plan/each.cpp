#include "plan/each.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <set>

#include "analysis/pushes.hpp"
#include "passes/views.hpp"

namespace stencilc::plan {
namespace {

using ir::Action;
using ir::NodeRef;

/// Shorter rows would leave most lanes idle.
constexpr std::int64_t kShortestRow = 8;

/// A store at an offset, with what its field's borders do to it written out.
Action landed(Action store, const Dims& offset, const ir::ProgramField& field, ir::Interner& intern) {
  std::vector<NodeRef> place = store.target->args;
  NodeRef inside;
  for (int axis = 0; axis < offset.size(); ++axis) {
    const BorderMode mode = analysis::border_ahead(field.borders[axis], offset[axis]);
    if (mode == BorderMode::none) continue;
    const auto ask = [&](ir::Op op) {
      return intern({.op = op, .type = Type::i64, .array = field.decl, .axis = axis});
    };
    const auto whole = [&](ir::Op op, const NodeRef& a, const NodeRef& b) {
      return intern.op(op, {a, b}, Type::i64);
    };
    const NodeRef first = ask(ir::Op::origin);
    const NodeRef size = ask(ir::Op::size);
    if (mode == BorderMode::wrap) {
      place[axis] =
          whole(ir::Op::add, first, whole(ir::Op::mod, whole(ir::Op::sub, place[axis], first), size));
      continue;
    }
    const NodeRef test =
        offset[axis] < 0
            ? intern.op(ir::Op::ge, {place[axis], first}, Type::boolean)
            : intern.op(ir::Op::lt, {place[axis], whole(ir::Op::add, first, size)}, Type::boolean);
    inside = inside ? intern.op(ir::Op::logical_and, {inside, test}, Type::boolean) : test;
  }
  store.target = intern.rebuild(store.target, std::move(place));
  return inside ? Action{.kind = Action::Kind::branch, .values = {inside}, .body = {store}} : store;
}

/// All loads come before all stores.
std::vector<Action> actions_of(const Request& request, const Buffers& buffers, const passes::Stage& stage) {
  ir::Interner intern;
  const auto gather = [&](const ir::Node& access) {
    const NodeRef bare = access.field->view ? passes::gather_of(request.staged.program, access, intern)
                                            : ir::as_gather(access, intern);
    std::vector<NodeRef> args = bare->args;
    args.push_back(intern.number(ir::Number::from_int(1), Type::boolean));
    return intern.rebuild(bare, std::move(args));
  };
  ir::Rewriter rewrite([&](const NodeRef& node, std::vector<NodeRef> args) {
    return node->field ? gather(*node) : intern.rebuild(node, std::move(args));
  });
  std::vector<Action> actions;
  std::vector<Action> stores;
  for (const passes::Store& store : stage.stores) {
    if (buffers.destination[store.field] < 0) continue;
    const ir::FieldRef& field = request.field(store.field).decl;
    const NodeRef value = intern({.op = ir::Op::local,
                                  .type = field->options.type,
                                  .local = std::make_shared<const ir::LocalDecl>(ir::LocalDecl{"result"})});
    actions.push_back({Action::Kind::define, value, {rewrite(store.value)}});
    const NodeRef element =
        gather({.type = field->options.type,
                .field = field,
                .offset = store.offset.empty() ? Dims::filled(stage.rank, 0) : store.offset,
                .component = unravel(store.component, field->options.components)});
    stores.push_back(
        landed({Action::Kind::store, element, {value}}, store.offset, request.field(store.field), intern));
  }
  actions.insert(actions.end(), stores.begin(), stores.end());
  return actions;
}

bool picks_element(const ir::Node& node) { return node.local && !node.args.empty() && !node.fixed_element(); }

class BlockPlanner {
 public:
  BlockPlanner(const Request& request, const Buffers& buffers, const std::vector<Action>& actions, bool late)
      : request_(request), buffers_(buffers) {
    ir::visit(actions, [&](const Action& action, int loops) {
      const double weight = std::pow(16, std::min(loops, 8));
      serial =
          serial || action.kind == Action::Kind::atomic || (action.target && picks_element(*action.target));
      if (action.kind == Action::Kind::count) starts_.push_back(action.values[0].get());
      if (action.writes_field()) {
        writes = true;
        note(*action.target, buffers.destination[field_of(*action.target)], weight);
      }
      for (const NodeRef& node : ir::post_order(action.operands())) {
        if (node->array) note(*node, late ? buffers.destination[field_of(*node)] : field_of(*node), weight);
        serial = serial || picks_element(*node);
        if (!node->args.empty()) work_ += weight;
      }
    });
  }

  /// Roughly, the instructions that vectors along an axis save.
  [[nodiscard]] double gain(const analysis::Spreads& spreads) const {
    // If each lane's loop starts at an unrelated index, the lanes may have no iteration in common.
    const auto unrelated = [&](const ir::Node* start) {
      return spreads.of(*start) == analysis::Spread::varying;
    };
    double total = std::ranges::any_of(starts_, unrelated) ? -work_ : work_ / 4;
    for (const auto& [gather, slot, weight] : uses_) {
      const int axis = spreads.row_axis(*gather);
      if (axis != -1) total += weight * (axis >= 0 && (unit_axes(buffers_, slot) >> axis & 1) != 0 ? 2 : -6);
    }
    return total;
  }

  std::set<int> slots;
  /// Atomics, and array vars at computed indices, run one cell at a time.
  bool serial = false;
  bool writes = false;

 private:
  [[nodiscard]] int field_of(const ir::Node& node) const {
    return request_.staged.program.field_index(node.array->name);
  }

  void note(const ir::Node& node, int slot, double weight) {
    slots.insert(slot);
    if (node.op == ir::Op::gather) uses_.emplace_back(&node, slot, weight);
  }

  const Request& request_;
  const Buffers& buffers_;
  std::vector<std::tuple<const ir::Node*, int, double>> uses_;
  std::vector<const ir::Node*> starts_;
  double work_ = 0;
};

}  // namespace

unsigned unit_axes(const Buffers& buffers, int slot) {
  unsigned units = ~0U;
  for (const ArrayForm* form : buffers.forms_of(slot)) {
    unsigned own = 0;
    for (int axis = 0; axis < form->origin.size(); ++axis)
      own |= (form->strides[axis] == 1 ? 1U : 0U) << axis;
    units &= own;
  }
  return units;
}

Each plan_each(const Request& request, const Machine& machine, const Buffers& buffers,
               const passes::Stage& stage) {
  const std::optional<ir::Block>& block = request.staged.program.assignments[stage.assignment].block;
  const auto actions = std::make_shared<const std::vector<Action>>(
      block ? block->actions : actions_of(request, buffers, stage));
  const BlockPlanner planner(request, buffers, *actions, block && block->late);
  if (!planner.writes) return {};
  Each each{.assignment = stage.assignment,
            .actions = actions,
            .slots = {planner.slots.begin(), planner.slots.end()},
            .order = program_order(stage.rank),
            .late = block && block->late,
            .checked = request.schedule.check_indices.value_or(true) &&
                       !(block && block->sets_states && !request.staged.regions.may_fail())};
  analysis::Spreads spreads(*actions, stage.rank - 1);
  if (analysis::Spreads turned(*actions, 0); planner.gain(turned) > std::max(planner.gain(spreads), 0.0)) {
    std::reverse(each.order.begin(), each.order.end());
    spreads = std::move(turned);
  }

  if (machine.thread_per_cell) {
    each.wide_offsets = request.problem.any_size || std::ranges::any_of(each.slots, [&](int slot) {
                          return std::ranges::any_of(buffers.forms_of(slot), [](const ArrayForm* form) {
                            return needs_wide_offsets(*form);
                          });
                        });
    return each;
  }
  const CellsForm& cells = request.problem.cells[stage.assignment];
  const int x = static_cast<int>(each.order.back());
  const bool narrow = !request.problem.any_size && !cells.box.empty() && cells.box.count(x) < kShortestRow;
  if (planner.serial || !cells.dense() ||
      (request.problem.any_size && !block &&
       request.staged.regions.footprints[stage.assignment].domain.region))
    return each;
  each.lanes = request.schedule.lanes != 0            ? std::min(request.schedule.lanes, 64)
               : narrow || planner.gain(spreads) <= 0 ? 1
                                                      : machine.vector_bytes / 4;
  if (each.lanes > 1) each.spreads = std::move(spreads);
  return each;
}

ArrayForm coarse(const ArrayForm& form) {
  ArrayForm rough{Dims::filled(form.shape.size(), 2), form.strides, form.origin};
  for (std::int64_t& stride : rough.strides) stride = stride == 1 ? 1 : 2;
  const bool placed = form.origin != Dims::filled(form.origin.size(), 0);
  for (std::int64_t& origin : rough.origin) origin = placed ? 1 : 0;
  if (needs_wide_offsets(form)) rough.shape[0] = std::int64_t{1} << 40;
  return rough;
}

CellsForm coarse(const CellsForm& cells) {
  CellsForm rough = cells;
  for (int axis = 0; axis < cells.box.low.size(); ++axis) {
    rough.box.low[axis] = 0;
    rough.box.high[axis] = cells.box.empty() || cells.box.count(axis) >= kShortestRow ? kShortestRow : 1;
  }
  return rough;
}

Geometry each_geometry(const CellsForm& cells, const Dims& order, const std::optional<Dim3>& block,
                       std::int64_t most_threads) {
  Dim3 needed{cells.listed.value_or(1)};
  for (int i = 0; i < order.size() && !cells.listed; ++i) {
    const int from_last = order.size() - 1 - i;
    (from_last == 0   ? needed.x
     : from_last == 1 ? needed.y
                      : needed.z) *= cells.box.count(static_cast<int>(order[i]));
  }
  // Few cells are spread over many multiprocessors.
  const std::int64_t threads = std::min<std::int64_t>(std::bit_floor<std::uint64_t>(most_threads),
                                                      needed.product() < 1 << 16 ? 64 : 256);
  const auto fitted = [](std::int64_t count, std::int64_t most) {
    return std::min(static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(count)), most);
  };
  Dim3 own{fitted(needed.x, needed.y * needed.z >= 8 ? 32 : threads)};
  own.y = fitted(needed.y, threads / own.x);
  own.z = fitted(needed.z, std::min(threads / own.x / own.y, kLargestBlock.z));
  if (block) own = *block;
  if (std::min({own.x, own.y, own.z}) < 1 || own.x > kLargestBlock.x || own.y > kLargestBlock.y ||
      own.z > kLargestBlock.z || own.product() > most_threads) {
    throw ScheduleError(
        fmt::format("the block {} cannot launch: this kernel takes 1 to {} threads, within {}",
                    to_string(own), most_threads, to_string(kLargestBlock)));
  }
  return {own, {ceil_div(needed.x, own.x), ceil_div(needed.y, own.y), ceil_div(needed.z, own.z)}};
}

}  // namespace stencilc::plan
