#include <ranges>

#include "analysis/bounds.hpp"
#include "derivatives/lean.hpp"
#include "derivatives/terms.hpp"

namespace stencilc::derivatives {
namespace {

using analysis::Margin;
using ir::NodeRef;
using ir::Op;
using Role = Adjoint::Array::Role;

/// Whether the ghost cells of all active fields keep their values, or get none that depend on `wrt`.
bool has_fixed_rims(const ForwardStep& step, const std::vector<std::string>& wrt, const Margin& ghosts) {
  for (std::size_t place = 0; place < step.regions.footprints.size(); ++place) {
    const analysis::Footprint& own = step.regions.footprints[place];
    const ir::Assignment& line = step.program.assignments[place];
    for (int field = 0; field < std::ssize(step.program.fields); ++field) {
      const ir::FieldDecl& decl = step.decl(field);
      if (!own.writes(field) || decl.options.temp || !step.active.has(decl) || step.is_series(field))
        continue;
      // An injection into `next` values stays among those.
      const bool spares_rim =
          line.points
              ? line.block->late || (!step.active.has(*line.points->series) &&
                                     !step.active.has(step.program.assignments[place - 1].value))
              : !own.block && !own.ordered && !own.push && !own.domain.region && own.domain.ghost == ghosts;
      if (!spares_rim || std::ranges::count(wrt, decl.name) > 0) return false;
    }
  }
  return true;
}

/// `node` with other operands, less what their constants make needless.
Expr folded(const NodeRef& node, std::vector<NodeRef> args) {
  const auto number = [&](std::size_t i) { return Expr(args[i]).number(); };
  if (args == node->args) return Expr(node);
  if (node->op == Op::select && (number(0) || (number(1) == 0 && number(2) == 0)))
    return Expr(args[number(0) == 0 ? 2 : 1]);
  if (node->op == Op::add) return plus(Expr(args[0]), Expr(args[1]));
  for (std::size_t i = 0; (node->op == Op::logical_and || node->op == Op::logical_or) && i < 2; ++i) {
    if (number(i)) return Expr(args[(number(i) == 0) == (node->op == Op::logical_and) ? i : 1 - i]);
  }
  return Expr(ir::with_args(node, std::move(args)));
}

class InteriorWriter {
 public:
  InteriorWriter(const ForwardStep& step, Draft& draft)
      : step_(step), draft_(draft), ghosts_(draft.interiors[0].first), inside_(draft.interiors[0].second) {}

  void write() {
    for (Adjoint::Array& array : draft_.arrays) {
      array.zero_rim = array.role == Role::adjoint && !array.reversed &&
                       step_.regions.written(step_.program.field_index(array.of));
      if (array.zero_rim) zero_rims_.insert(array.field->name);
    }
    for (const Statement& statement : draft_.body) {
      if (const ir::Assignment& line = assignment_of(statement); line.points)
        injected_.insert(line.field->name);
    }
    for (std::vector<Statement>* statements : {&draft_.body, &draft_.prologue}) {
      for (Statement& statement : *statements | std::views::reverse)
        statement = rewritten(assignment_of(statement));
    }
    drop_borders();
    draft_.ghosts.clear();
    for (int axis = 0; axis < rank(); ++axis)
      draft_.ghosts.emplace_back(ghosts_.low[axis], ghosts_.high[axis]);
  }

 private:
  [[nodiscard]] int rank() const { return ghosts_.low.size(); }

  /// A value at the cells of the interior, or at the others.
  [[nodiscard]] Expr where(const NodeRef& value, bool inside) const {
    const auto rule = [](const NodeRef& node, std::vector<NodeRef> args) {
      return folded(node, std::move(args)).node();
    };
    return Expr(ir::Rewriter(rule, [&](const NodeRef& node) {
      if (node == inside_.node()) return ir::make_number(ir::Number::from_int(inside ? 1 : 0), Type::boolean);
      return node->op == Op::shift || node->op == Op::sum ? node : nullptr;
    })(value));
  }

  /// Whether the statement would leave its target's ghost cells as they are. A working array starts at 0.
  [[nodiscard]] bool spares_rim(const ir::Assignment& line) const {
    const Expr beyond = where(line.value, false);
    const auto is_work = [&](const Adjoint::Array& array) {
      return array.role == Role::work && array.field->name == line.field->name;
    };
    if (std::ranges::any_of(draft_.arrays, is_work))
      return beyond.number() == 0 && !injected_.contains(line.field->name);
    const ir::Node& node = *beyond.node();
    return node.field && node.field->name == line.field->name && node.component == line.component &&
           node.offset == Dims::filled(rank(), 0);
  }

  /// A factor of a product that is 0 in all ghost cells, or null.
  [[nodiscard]] NodeRef zero_factor(const NodeRef& value) const {
    for (std::vector<NodeRef> left{value}; !left.empty();) {
      NodeRef node = std::move(left.back());
      left.pop_back();
      if (node->field && zero_rims_.contains(node->field->name) && node->offset == Dims::filled(rank(), 0))
        return node;
      if (node->op == Op::mul) left.insert(left.end(), node->args.begin(), node->args.end());
    }
    return nullptr;
  }

  /// The other factors may be NaN in a ghost cell, so some test must stay.
  [[nodiscard]] NodeRef with_cheaper_test(const NodeRef& node, std::vector<NodeRef> args) const {
    const bool masks = node->op == Op::select && args[0] == inside_.node() && Expr(args[2]).number() == 0;
    const NodeRef factor = masks ? zero_factor(args[1]) : nullptr;
    if (!factor) return ir::with_args(node, std::move(args));
    return factor == args[1] ? factor : select(Expr(factor) != 0, Expr(args[1]), 0).node();
  }

  /// The statements must come from the last to the first, since a temp's cells follow from its readers.
  Statement rewritten(ir::Assignment line) {
    const std::string& name = line.field->name;
    const bool as_needed = line.field->options.temp && !line.field->fold && !line.field->is_result;
    const bool interior = !line.points && !line.field->options.temp && !line.field->is_result &&
                          (zero_rims_.contains(name) || spares_rim(line));
    line.value = cheapen_(interior ? where(line.value, true).node() : line.value);
    if (line.points) line.points->clips = zero_rims_.contains(name);
    Margin cells = interior ? Margin::none(rank()) : ghosts_;
    if (as_needed) {
      Margin& needed = reach_of(name);
      // A temp with a border has the whole axis.
      for (int axis = 0; axis < rank(); ++axis) {
        if (!keeps_border(*line.field, axis)) continue;
        needed.low[axis] = std::max(needed.low[axis], ghosts_.low[axis]);
        needed.high[axis] = std::max(needed.high[axis], ghosts_.high[axis]);
      }
      cells = needed;
    }
    note_reads(line.value, cells);
    const bool whole = !interior && !as_needed && !line.points && !line.field->is_result;
    const Statement statement = ir::make_statement(std::move(line));
    return whole ? over(Region{std::vector<Slice>(rank())}, {statement}) : statement;
  }

  Margin& reach_of(const std::string& field) {
    return reaches_.try_emplace(field, Margin::none(rank())).first->second;
  }

  void note_reads(const NodeRef& value, const Margin& cells) {
    std::unordered_map<NodeRef, Margin> reaches{{value, cells}};
    const auto add = [&](Margin& reach, const Margin& from, const Dims& offset) {
      for (int axis = 0; axis < rank(); ++axis) {
        const std::int64_t distance = axis < offset.size() ? offset[axis] : 0;
        reach.low[axis] = std::max(reach.low[axis], from.low[axis] - distance);
        reach.high[axis] = std::max(reach.high[axis], from.high[axis] + distance);
      }
    };
    const std::vector<NodeRef> nodes = ir::post_order(value);
    for (const NodeRef& node : nodes | std::views::reverse) {
      const Margin own = reaches.at(node);
      if (node->array) indexed_.insert(node->array->name);
      if (node->field) add(reach_of(node->field->name), own, node->offset);
      for (const NodeRef& arg : node->args) {
        Margin& reach = reaches.try_emplace(arg, Margin::none(rank())).first->second;
        add(reach, own, node->offset);
        for (const Dims& tap : node->taps) add(reach, own, tap);
      }
    }
  }

  [[nodiscard]] bool keeps_border(const ir::FieldDecl& field, int own_axis) {
    const int axis = ir::grid_axis(field, own_axis);
    const Margin& reach = reach_of(field.name);
    return indexed_.contains(field.name) || ir::is_strip(field) || !field.options.like.empty() ||
           (!ir::is_profile(field) && field.options.rank != rank()) ||
           analysis::wraps(draft_.borders_of(field.name)[own_axis]) || reach.low[axis] > ghosts_.low[axis] ||
           reach.high[axis] > ghosts_.high[axis];
  }

  /// A border that no read meets would still cost tests, and keep a temp from being inlined.
  void drop_borders() {
    for (Statement& statement : draft_.declarations) {
      const auto* given = std::get_if<ir::Clause::Boundary>(&statement.clause().what);
      if (given == nullptr) continue;
      ir::Clause::Boundary own = *given;
      for (int axis = 0; axis < std::ssize(own.borders); ++axis) {
        if (!keeps_border(*own.field, axis)) own.borders[axis] = {};
      }
      statement = ir::make_statement(std::move(own));
    }
  }

  const ForwardStep& step_;
  Draft& draft_;
  const Margin& ghosts_;
  const Expr& inside_;
  std::set<std::string> zero_rims_;
  std::set<std::string> injected_;
  /// The fields that are read at computed indices, and how far beyond the interior each is read at offsets.
  std::set<std::string> indexed_;
  std::map<std::string, Margin> reaches_;
  ir::Rewriter cheapen_{[this](const NodeRef& node, std::vector<NodeRef> args) {
    return with_cheaper_test(node, std::move(args));
  }};
};

}  // namespace

void keep_to_interior(const ForwardStep& step, const std::vector<std::string>& wrt, Draft& draft) {
  if (draft.interiors.size() != 1 || !draft.is_flat()) return;
  const Margin& ghosts = draft.interiors[0].first;
  const auto is_on_cells = [&](const ir::ProgramField& field) { return field.decl->options.faces.empty(); };
  const auto has_rank = [&](const Statement& statement) {
    const ir::Assignment& line = assignment_of(statement);
    return line.field->is_result ||
           (line.points ? line.points->grid : line.field)->options.rank == ghosts.low.size();
  };
  if (std::ranges::all_of(step.program.fields, is_on_cells) && std::ranges::all_of(draft.body, has_rank) &&
      std::ranges::all_of(draft.prologue, has_rank) && has_fixed_rims(step, wrt, ghosts))
    InteriorWriter(step, draft).write();
}

}  // namespace stencilc::derivatives
