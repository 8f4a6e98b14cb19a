// Turns Dirichlet, Neumann and Robin borders into mirrors, and corrects each read that may land beyond one. A
// constant border whose value is complex, or an expression, becomes one of 0 in the same way.
//
//   boundary u: dirichlet(k);  u[1]   =>   boundary u: symmetric;  select(i + 1 >= n, 2 * k - u[1], u[1])
#include <fmt/format.h>

#include <limits>

#include "analysis/regions.hpp"
#include "builders/complex.hpp"
#include "passes/canonical.hpp"
#include "passes/wall_faces.hpp"

namespace stencilc::passes {
namespace {

using ir::NodeRef;
using ir::Op;

bool needs_select(const Border& border) {
  return border.mode >= BorderMode::dirichlet || ir::is_pair(border.value.node()) ||
         !ir::is_fill(border.value);
}

/// Whether this pass rewrites the border. In a corner the later of two constant borders wins, so if one of a
/// field's constant borders becomes a select, all must.
bool is_condition(const ir::ProgramField& field, const Border& border) {
  const auto is_select = [](const Border& side) {
    return side.mode == BorderMode::constant && needs_select(side);
  };
  if (border.mode != BorderMode::constant) return needs_select(border);
  return std::ranges::any_of(field.borders, [&](const Sides<Border>& sides) {
    return is_select(sides.low) || is_select(sides.high);
  });
}

/// Whether a temp holds a wall of a field. So does a wall of the field's tangent, which must read it alike.
bool is_wall_of(const ir::FieldDecl& temp, const ir::FieldDecl& field) {
  if (!temp.is_wall) return false;
  const auto owns = [&](const std::string& name) { return name == field.name || name == field.next_of; };
  constexpr std::string_view kTangent = "'dot";
  std::string owner = temp.options.like;
  const std::size_t mark = owner.find(kTangent);
  return owns(owner) || (mark != std::string::npos && owns(owner.erase(mark, kTangent.size())));
}

class ConditionWriter {
 public:
  explicit ConditionWriter(const ir::Program& program) : program_(program) {}

  void write(ir::Assignment& line) {
    // The copy that a stage starts from comes before the stage's walls, and its readers meet those.
    if (line.as_needed && !line.field->options.like.empty()) return;
    line_ = &line;
    target_faces_ = program_.field(line.field->name).extra_faces();
    ir::Rewriter rewrite([&](const NodeRef& node, std::vector<NodeRef> args) {
      const NodeRef read = intern_.rebuild(node, std::move(args));
      const ir::FieldRef& field = node->op == Op::gather ? node->array : node->field;
      if (!field) return read;
      // A source adds 0 to the faces on a wall, and must leave them as they are.
      const bool is_added_to = line.points && line.points->injects && line.points->grid->name == field->name;
      const ir::ProgramField& own = program_.field(field->name);
      return is_added_to && has_wall_faces(own) ? read : conditioned(read, own);
    });
    if (line.block) return write(line.block->actions, rewrite);
    line.value = rewrite(line.value);
    if (!line.field->options.temp && line.offset.empty()) hold_wall_faces(line);
    if (!line.field->is_wall) return;
    Wall& wall = walls_[{line.field->name, line.component}];
    wall = {line.value, wall.version + 1};
  }

 private:
  /// What a wall's temp holds now.
  struct Wall {
    NodeRef value;
    int version = 0;
  };

  /// Where a read may meet a wall.
  struct Meeting {
    const NodeRef& read;
    const ir::ProgramField& field;
    int axis;
    bool high;

    [[nodiscard]] const Border& border() const {
      return high ? field.borders[axis].high : field.borders[axis].low;
    }
    /// The wall runs through the field's last entries, and not half a cell beyond.
    [[nodiscard]] bool on_faces() const { return field.extra_faces()[axis] != 0; }
    [[nodiscard]] bool holds_faces() const { return on_faces() && border().mode == BorderMode::dirichlet; }
  };

  /// A target keeps its element, and only its indices are reads.
  void write(std::vector<ir::Action>& actions, ir::Rewriter& rewrite) {
    for (ir::Action& action : actions) {
      for (NodeRef& value : action.values) value = rewrite(value);
      if (action.target) {
        std::vector<NodeRef> indices;
        for (const NodeRef& x : action.target->args) indices.push_back(rewrite(x));
        action.target = intern_.rebuild(action.target, std::move(indices));
      }
      write(action.body, rewrite);
      write(action.otherwise, rewrite);
    }
  }

  /// A temp with no border is computed as far outside its array's cells as its readers need.
  [[nodiscard]] bool runs_outside(int axis) const {
    return line_->field->options.temp && !line_->field->fold && !line_->region &&
           !(line_->order && line_->order->axis == axis) &&
           !analysis::has_border(program_.field(line_->field->name).borders[axis]);
  }

  /// How many entries beyond an end an access may land. It is below 0 if it never reaches the last.
  [[nodiscard]] std::int64_t depth(const Meeting& at, int axis, bool high) const {
    if (!at.read->field || runs_outside(axis)) return limits::kOffset;
    return high ? at.read->offset[axis] + target_faces_[axis] - at.field.extra_faces()[axis]
                : -at.read->offset[axis];
  }

  static Expr ask(const Meeting& at, Op op, int axis) {
    return Expr(ir::share({.op = op, .array = at.field.decl, .axis = axis}));
  }
  static Expr from_origin(const Meeting& at, int axis) {
    if (!at.read->field) return cast(Type::i64, Expr(at.read->args[axis])) - ask(at, Op::origin, axis);
    return Expr(ir::share({.op = Op::index, .axis = axis, .distance = at.read->offset[axis]}));
  }
  static Expr size(const Meeting& at, int axis) {
    return at.read->field ? extent(axis) + at.field.extra_faces()[axis] : ask(at, Op::size, axis);
  }

  /// The coordinate of the array's cell that is nearest to a read beyond the wall.
  [[nodiscard]] Expr nearest(const Meeting& at, int axis) const {
    Expr place = from_origin(at, axis);
    if (axis == at.axis) {
      place = at.high ? size(at, axis) - 1 : Expr(0);
    } else if (depth(at, axis, false) > 0 || depth(at, axis, true) > 0) {
      place = analysis::wraps(at.field.borders[axis]) ? place % size(at, axis)
                                                      : max(min(place, size(at, axis) - 1), 0);
    }
    return at.read->field ? place : place + ask(at, Op::origin, axis);
  }

  /// Whether the statement's own cell is the one that is nearest to the read beyond the wall.
  [[nodiscard]] bool is_at_wall(const Meeting& at) const {
    if (!at.read->field || target_faces_ != at.field.extra_faces()) return false;
    for (int axis = 0; axis < target_faces_.size(); ++axis) {
      if (depth(at, axis, at.high) != (axis == at.axis && !at.holds_faces() ? 1 : 0)) return false;
    }
    return true;
  }

  /// Whether a wall's expression can be taken at the nearest cell by reads that are as fast as the others.
  [[nodiscard]] bool can_stand_in(const Meeting& at, const NodeRef& value) const {
    return std::ranges::all_of(ir::post_order(value), [&](const NodeRef& node) {
      if (node->field) return is_at_wall(at) && node->offset == Dims::filled(node->offset.size(), 0);
      if (!node->reads_profile() || !at.read->field || is_at_wall(at)) return true;
      return std::ranges::all_of(node->args, [&](const NodeRef& index) {
        return index->axis != at.axis && depth(at, index->axis, false) <= 0 &&
               depth(at, index->axis, true) <= 0;
      });
    });
  }

  /// Whether a wall's expression, if it were read in every cell, would leave an array at the other end of the
  /// axis. The statement would then lose its cells there.
  [[nodiscard]] bool leaves_far_end(const Meeting& at, const NodeRef& value) const {
    return std::ranges::any_of(ir::post_order(value), [&](const NodeRef& node) {
      if (!node->field && !node->reads_profile()) return false;
      const ir::ProgramField& field = program_.field((node->field ? node->field : node->array)->name);
      for (int own = 0; own < field.decl->options.rank && !ir::is_strip(*field.decl); ++own) {
        if (ir::grid_axis(*field.decl, own) != at.axis) continue;
        const std::int64_t offset = node->field ? node->offset[own] : node->args[own]->distance;
        if (at.high) return offset < 0 && field.borders[own].low.mode == BorderMode::none;
        return offset + target_faces_[at.axis] > field.extra_faces()[own] &&
               field.borders[own].high.mode == BorderMode::none;
      }
      return false;
    });
  }

  /// A let keeps the old values of a field, with which a wall that is made of its new ones would not agree.
  static void check_same_values(const Meeting& at, const NodeRef& value) {
    if (!at.read->field || !at.read->version) return;
    for (const NodeRef& node : ir::post_order(value)) {
      if (!node->field || node->field->name != at.read->field->name ||
          node->component != at.read->component || node->version <= at.read->version)
        continue;
      ir::fail(
          at.read->where,
          fmt::format("a let reads across a wall that depends on '{0}', and is used after '{0}' has changed",
                      shown_name(*at.field.decl)),
          "store the let's value in a temp, or move the let");
    }
  }

  /// One of a border's values, as a read meets it.
  [[nodiscard]] Expr wall_value(const Meeting& at, const Expr& given) const {
    const NodeRef own =
        ir::is_pair(given.node()) ? given.node()->args[at.read->component.back()] : given.node();
    // A constant border stands for cells, and is rounded as they are.
    const Type stored = at.field.decl->options.type;
    const Type type = at.border().mode == BorderMode::constant ? stored : unpacked_type(stored);
    if (!own->field) return cast(type, Expr(own));
    const auto wall = walls_.find({own->field->name, own->component});
    if (wall == walls_.end()) {
      ir::fail(at.read->where,
               fmt::format("the value of a wall of '{}' depends on itself", shown_name(*at.field.decl)),
               "read the field at no offset there");
    }
    check_same_values(at, wall->second.value);
    if (!can_stand_in(at, wall->second.value)) {
      ir::Node read = *at.read;
      (read.field ? read.field : read.array) = own->field;
      read.component = own->component;
      read.epoch = read.field ? 0 : wall->second.version;
      if (read.field) read.version = wall->second.version;
      const Expr held(ir::share(std::move(read)));
      return is_half(type) ? cast(type, held) : held;
    }
    if (is_at_wall(at) && !leaves_far_end(at, wall->second.value))
      return cast(type, Expr(wall->second.value));
    ir::Interner intern;
    const NodeRef gathered = ir::Rewriter([&](const NodeRef& node, std::vector<NodeRef> args) {
      return node->field ? ir::as_gather(*node, intern) : ir::with_args(node, std::move(args));
    })(wall->second.value);
    return cast(
        type, Expr(ir::Rewriter([&](const NodeRef& node, std::vector<NodeRef> args) {
          if (node->op == Op::extent)
            return (size(at, node->axis) - at.field.extra_faces()[node->axis]).node();
          if (node->op != Op::index) return ir::with_args(node, std::move(args));
          const Expr place = nearest(at, node->axis);
          if (place.node()->op != Op::index) return (place + node->distance).node();
          return ir::share(
              {.op = Op::index, .axis = node->axis, .distance = place.node()->distance + node->distance});
        })(gathered)));
  }

  [[nodiscard]] Expr corrected(const Meeting& at, const Expr& mirrored) const {
    const Border& border = at.border();
    if (border.mode == BorderMode::neumann && border.value.number() == 0) return mirrored;
    const Type type = unpacked_type(at.field.decl->options.type);
    const Expr place = from_origin(at, at.axis);
    const Expr end = size(at, at.axis);
    const Expr k = wall_value(at, border.value);
    Expr value = mirrored;
    if (at.holds_faces()) value = select(place == (at.high ? end - 1 : Expr(0)), k, mirrored);
    if (depth(at, at.axis, at.high) == 0) return value;
    // The distance between the cell beyond the wall and its mirror image.
    const int on_faces = at.on_faces() ? 1 : 0;
    const Expr apart =
        depth(at, at.axis, at.high) == 1
            ? Expr(1 + on_faces)
            : cast(type, at.high ? 2 * (place - end) + (1 + on_faces) : -2 * place - (1 - on_faces));
    const auto beyond = [&] {
      if (border.mode == BorderMode::constant) return k;
      if (border.mode == BorderMode::dirichlet) return 2 * k - mirrored;
      if (border.mode == BorderMode::neumann) return mirrored + k * apart;
      const Expr a = wall_value(at, border.weights[0]) * apart / 2;
      const Expr b = wall_value(at, border.weights[1]);
      return (k * apart + (b - a) * mirrored) / (b + a);
    };
    Expr outside = beyond();
    // Further out, a read would meet the other wall too. Binding refuses such offsets, but not such indices.
    if (!at.read->field && border.mode != BorderMode::constant) {
      const Expr mirrored_once = at.high ? place < 2 * end - on_faces : place >= on_faces - end;
      outside = select(mirrored_once, outside, std::numeric_limits<double>::quiet_NaN());
    }
    return select(at.high ? place >= end : place < 0, outside, value);
  }

  [[nodiscard]] NodeRef conditioned(const NodeRef& read, const ir::ProgramField& field) const {
    Expr value(read);
    const int rank = field.decl->options.rank;
    // The constants come first, since a mirror reflects them in a corner.
    for (int turn = 0; turn < 2 * rank; ++turn) {
      for (const bool high : {false, true}) {
        const Meeting at{read, field, turn % rank, high};
        if (!is_condition(field, at.border()) || (at.border().mode == BorderMode::constant) != (turn < rank))
          continue;
        const bool own_wall = is_wall_of(*line_->field, *field.decl);
        if (depth(at, at.axis, high) >= (at.holds_faces() && !own_wall ? 0 : 1)) value = corrected(at, value);
      }
    }
    return value.node();
  }

  /// Stores the value of a Dirichlet wall in the faces that lie on it.
  void hold_wall_faces(ir::Assignment& line) const {
    const ir::ProgramField& field = program_.field(line.field->name);
    ir::Node cell = *Field(line.field).node();
    cell.component = line.component;
    const NodeRef read = ir::share(std::move(cell));
    for (int side = 0; side < 2 * line.field->options.rank; ++side) {
      const Meeting at{read, field, side / 2, side % 2 != 0};
      if (at.holds_faces()) line.value = corrected(at, Expr(line.value)).node();
    }
  }

  const ir::Program& program_;
  ir::Interner intern_;
  const ir::Assignment* line_ = nullptr;
  Dims target_faces_;
  std::map<std::pair<std::string, Dims>, Wall> walls_;
};

}  // namespace

void conditions(ir::Program& program, Math /*math*/) {
  const auto has_condition = [](const ir::ProgramField& field) {
    return std::ranges::any_of(
        field.borders, [](const auto& sides) { return needs_select(sides.low) || needs_select(sides.high); });
  };
  if (std::ranges::none_of(program.fields, has_condition)) return;
  ConditionWriter writer(program);
  for (ir::Assignment& line : program.assignments) writer.write(line);
  for (ir::ProgramField& field : program.fields) {
    const ir::ProgramField given = field;
    for (int axis = 0; axis < std::ssize(field.borders); ++axis) {
      for (Border* border : {&field.borders[axis].low, &field.borders[axis].high}) {
        if (!is_condition(given, *border)) continue;
        field.conditioned =
            field.conditioned || border->mode != BorderMode::neumann || border->value.number() != 0;
        *border = border->mode == BorderMode::constant ? BorderMode::constant
                  : given.extra_faces()[axis] != 0     ? BorderMode::reflect
                                                       : BorderMode::symmetric;
      }
    }
  }
}

}  // namespace stencilc::passes
