#include "passes/localize.hpp"

#include <fmt/format.h>

#include <limits>

#include "analysis/halos.hpp"

namespace stencilc::passes {
namespace {

using ir::NodeRef;
using ir::Op;

ir::Number neutral(Fold fold, Type type) {
  if (fold == Fold::sum || fold == Fold::product) return ir::Number::from_int(fold == Fold::product ? 1 : 0);
  const bool least = fold == Fold::min;
  if (type == Type::u64) return ir::Number::from_uint(least ? UINT64_MAX : 0);
  if (type == Type::i64) return ir::Number::from_int(least ? INT64_MAX : INT64_MIN);
  return ir::Number::from_double((least ? 1 : -1) * std::numeric_limits<double>::infinity());
}

class Localizer {
 public:
  Localizer(ir::Program program, const analysis::Locality& locality, const Cuts& cuts)
      : program_(std::move(program)),
        locality_(locality),
        cut_(cuts.axes),
        gaps_(cuts.gaps),
        params_(cut_.size()) {
    for (int axis = 0; axis < cut_.size(); ++axis) {
      for (const char* what : {"extent", "offset", "junction", "gap", "low", "high"}) {
        if (cut_[axis] == 0) continue;
        params_[axis].push_back(program_.params.emplace_back(std::make_shared<const ir::ParamDecl>(
            ir::ParamDecl{fmt::format("'{}{}", what, axis), {.type = Type::i64}})));
      }
    }
    for (ir::ProgramField& field : program_.fields) {
      const bool in_parts = locality.has(field.decl) || locality.movies.contains(field.decl->name);
      if (!in_parts || field.decl->options.shape.empty()) continue;
      ir::FieldDecl generic = *field.decl;
      generic.options.shape = generic.options.strides = {};
      field.decl = std::make_shared<const ir::FieldDecl>(std::move(generic));
    }
  }

  ir::Program run(const analysis::Halos& halos) {
    for (std::size_t i = 0; i < program_.assignments.size(); ++i) {
      ir::Assignment& line = program_.assignments[i];
      line.field = program_.field(line.field->name).decl;
      if (!line.block || !line.block->is_scalar()) rewrite(line, halos.statements[i]);
    }
    return std::move(program_);
  }

 private:
  NodeRef number(std::int64_t value) { return intern_.number(ir::Number::from_int(value), Type::i64); }
  NodeRef param(Placing which, int axis) {
    return intern_({.op = Op::param, .type = Type::i64, .param = params_[axis][static_cast<int>(which)]});
  }
  NodeRef whole(Op op, const NodeRef& a, const NodeRef& b) { return intern_.op(op, {a, b}, Type::i64); }
  NodeRef test(Op op, const NodeRef& a, const NodeRef& b) { return intern_.op(op, {a, b}, Type::boolean); }
  NodeRef plus(const NodeRef& a, std::int64_t b) { return b == 0 ? a : whole(Op::add, a, number(b)); }
  NodeRef index(int axis, std::int64_t distance = 0) {
    return intern_({.op = Op::index, .type = Type::i64, .axis = axis, .distance = distance});
  }
  NodeRef gap_from(const NodeRef& place, const NodeRef& first, int axis) {
    return intern_.op(Op::select, {test(Op::ge, place, first), param(Placing::gap, axis), number(0)},
                      Type::i64);
  }

  NodeRef in_grid(const NodeRef& place, int axis) {
    if (cut_[axis] == 0) return place;
    const NodeRef moved = whole(Op::add, place, param(Placing::offset, axis));
    if (!gaps_ || locality_.wraps[axis] == 0) return moved;
    return whole(Op::add, moved, gap_from(place, param(Placing::junction, axis), axis));
  }

  NodeRef in_arrays(const NodeRef& coordinate, int axis) {
    if (cut_[axis] == 0) return coordinate;
    const NodeRef moved = whole(Op::sub, coordinate, param(Placing::offset, axis));
    if (!gaps_ || locality_.wraps[axis] == 0) return moved;
    return whole(Op::sub, moved, gap_from(moved, param(Placing::junction, axis), axis));
  }

  /// Whether a cell of the grid is within `margin` of the wanted box.
  NodeRef is_near(const std::vector<NodeRef>& cell, const analysis::Margin& margin, bool may_wrap) {
    NodeRef all;
    for (int axis = 0; axis < cut_.size(); ++axis) {
      if (cut_[axis] == 0) continue;
      const auto within = [&](const NodeRef& x) {
        return test(Op::logical_and, test(Op::ge, x, plus(param(Placing::low, axis), -margin.low[axis])),
                    test(Op::lt, x, plus(param(Placing::high, axis), margin.high[axis])));
      };
      NodeRef near = within(cell[axis]);
      for (const Op op : {Op::sub, Op::add}) {
        if (may_wrap && locality_.wraps[axis] != 0)
          near =
              test(Op::logical_or, near,
                   within(whole(op, cell[axis], plus(param(Placing::extent, axis), locality_.faces[axis]))));
      }
      all = all ? test(Op::logical_and, all, near) : near;
    }
    return all;
  }

  /// Rewrites an index or a size so that it refers to the whole grid, and not to the window. Null for other
  /// nodes.
  NodeRef placed(const ir::Node& node, const ir::Assignment& line) {
    const bool sized =
        (node.op == Op::extent && !line.block) || (node.op == Op::size && locality_.has(node.array));
    if (!(sized || (node.op == Op::index && !line.points)) || cut_[node.axis] == 0) return nullptr;
    const std::int64_t faces = node.array ? program_.field(node.array->name).extra_faces()[node.axis] : 0;
    return sized ? plus(param(Placing::extent, node.axis), faces)
                 : plus(in_grid(index(node.axis), node.axis), node.distance);
  }

  /// The axis along which this read of an injection's table gives a cell's coordinate, or -1.
  [[nodiscard]] int injected_axis(const ir::Node& gather, const ir::Assignment& line) const {
    if (!line.points || !line.points->injects || gather.array->name != line.points->tables[0]) return -1;
    const std::int64_t column = gather.args[1]->number->to_int().value();
    return column < cut_.size() ? static_cast<int>(column) : -1;
  }

  void rewrite(ir::Assignment& line, const analysis::Margin& margin) {
    const analysis::Anchor anchor = analysis::anchor_of(line, locality_);
    // The cell that the statement works around, in the grid and in the arrays.
    std::vector<NodeRef> cell;
    std::vector<NodeRef> place;
    NodeRef needed;
    ir::Rewriter rule([&](const NodeRef& node, std::vector<NodeRef> args) {
      if (NodeRef leaf = placed(*node, line)) return leaf;
      ir::Node copy = *node;
      copy.args = std::move(args);
      for (ir::FieldRef* field : {&copy.field, &copy.array}) {
        if (*field) *field = program_.field((*field)->name).decl;
      }
      if (node->op != Op::gather || node->array->is_result) return intern_(std::move(copy));
      if (const int axis = injected_axis(*node, line); axis >= 0) {
        const NodeRef own = intern_(std::move(copy));
        if (place.size() < anchor.size() && node == anchor[axis]) place.push_back(own);
        return in_grid(own, axis);
      }
      const auto offset = locality_.has(node->array) ? analysis::offset_from(anchor, *node) : std::nullopt;
      for (int axis = 0; offset && axis < cut_.size(); ++axis)
        copy.args[axis] = anchor.empty() ? index(axis, (*offset)[axis]) : plus(place[axis], (*offset)[axis]);
      for (int axis = 0; locality_.movies.contains(node->array->name) && axis < cut_.size(); ++axis)
        copy.args[axis + 1] = index(axis);
      const auto is_everywhere = [](const NodeRef& arg) { return arg->number || arg->op == Op::step; };
      if (!line.block && needed && !std::ranges::all_of(node->args, is_everywhere)) {
        NodeRef& guard = copy.args.back();
        guard = guard->number ? needed : test(Op::logical_and, needed, guard);
      }
      return intern_(std::move(copy));
    });
    for (int axis = 0; axis < std::ssize(anchor); ++axis) {
      cell.push_back(rule(anchor[axis]));
      if (!line.points->injects) place.push_back(in_arrays(cell.back(), axis));
    }
    for (int axis = 0; !line.points && axis < cut_.size(); ++axis) cell.push_back(in_grid(index(axis), axis));
    // Snapshots and checked injections need no test, since binding restricts their cells to the window.
    const bool chosen = line.snapshot || (line.points && line.points->injects && line.points->checked);
    if (!cell.empty() && !chosen) needed = is_near(cell, margin, !line.field->fold);
    line.rewrite(std::ref(rule));
    if (!needed) return;
    if (line.block) {
      line.block->actions = {{.kind = ir::Action::Kind::branch,
                              .values = {needed},
                              .body = std::move(line.block->actions),
                              .where = line.where}};
    } else if (const std::optional<Fold> fold = line.field->fold) {
      const Type type = line.field->options.type;
      line.value =
          intern_.op(Op::select, {needed, line.value, intern_.number(neutral(*fold, type), type)}, type);
    }
  }

  ir::Program program_;
  const analysis::Locality& locality_;
  const Dims& cut_;
  bool gaps_;
  std::vector<std::vector<ir::ParamRef>> params_;
  ir::Interner intern_{4 * limits::kNodes};
};

}  // namespace

ir::Program localize(const ir::Program& canonical, const analysis::Regions& regions,
                     const analysis::Locality& locality, const Cuts& cuts) {
  return Localizer(canonical, locality, cuts)
      .run(analysis::find_halos(canonical, regions, locality, cuts.axes, cuts.steps));
}

bool is_window_offset(const ir::Node& node) { return node.param && node.param->name.starts_with("'offset"); }

}  // namespace stencilc::passes
