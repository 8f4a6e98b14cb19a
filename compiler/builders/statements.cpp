#include <fmt/format.h>

#include "builders/build.hpp"
#include "builders/complex.hpp"
#include "ir/limits.hpp"
#include "ir/program.hpp"

namespace stencilc {
namespace {

using ir::Clause;
using ir::fail;

Statement store(ir::Update update, const Expr& target, const Expr& value) {
  const ir::Node& node = *target.node();
  if (node.array && node.array->is_result)
    fail({}, fmt::format("'{}' is a reduction, and cannot be assigned to", node.array->name));
  if (node.param && node.param->options.state)
    return ir::make_statement(ir::Assignment{update, ir::state_field(node.param), {}, value.node()});
  if (update == ir::Update::plain && (node.op == ir::Op::gather || node.local)) {
    if (node.local && !node.local->variable)
      fail({}, fmt::format("'{}' counts a loop, and cannot be assigned to", node.local->name));
    return ir::make_statement(Clause::Control{
        {node.local ? ir::Action::Kind::set : ir::Action::Kind::store, target.node(), {value.node()}}});
  }
  if (const ir::FieldRef& field = node.op == ir::Op::shift ? node.args[0]->field : node.field;
      field && ir::is_profile(*field)) {
    fail({}, fmt::format("'{}' is a profile, so many cells would write each of its elements", field->name),
         fmt::format("write {}.at(...) in an 'each' block", field->name));
  }
  if (node.op != ir::Op::access) {
    fail({}, "only a field, or a component of one, can be assigned to",
         node.let     ? "inside 'each', declare it with var"
         : node.param ? "to keep a number from step to step, declare it with state"
                      : "");
  }
  const ir::FieldDecl& field = *node.field;
  const bool pushes = node.offset != Dims::filled(field.options.rank, 0);
  if (pushes && (field.options.temp || ir::is_strip(field))) {
    fail({},
         fmt::format("the {} '{}' cannot be written at an offset", field.options.temp ? "temp" : "strip",
                     field.name),
         "write the cell itself, and move the reads the other way");
  }
  if (node.component.size() != field.options.components.size()) {
    fail({}, fmt::format("'{}' has components; say which one is written", field.name));
  }
  if (update != ir::Update::plain && field.options.temp) {
    fail({},
         fmt::format("the temp '{}' lives for one step, so it has no {}", field.name,
                     update == ir::Update::next ? "next value" : "rate"),
         "declare it as a field");
  }
  ir::Assignment line{update, node.field, node.component, value.node()};
  if (pushes) line.offset = node.offset;
  return ir::make_statement(std::move(line));
}

void check_wall_value(const Field& field, const Border& border, const Expr& value) {
  const FieldOptions& options = field.options();
  if (border.mode >= BorderMode::dirichlet && !is_float(part_type(options.type))) {
    fail({}, fmt::format("{} is for floats, but '{}' is {}", name_of(border.mode), field.name(),
                         name_of(options.type)));
  }
  const ir::Node& node = *value.node();
  const bool fits = is_float(part_type(options.type)) ? is_complex(options.type) || !value.is_complex()
                    : node.number
                        ? node.number->fits(options.type)
                        : !ir::is_fill(value) || (node.param && node.param->options.type == options.type);
  if (!fits) {
    fail({}, fmt::format("'{}' is {}, so its border cannot be {}", field.name(), name_of(options.type),
                         to_string(value)));
  }
  if (ir::is_fill(value)) return;
  if (!options.along.empty() || !options.within.empty()) {
    fail({}, fmt::format("the border of the {} '{}' takes only numbers and scalar parameters",
                         options.along.empty() ? "strip" : "profile", field.name()));
  }
  for (const ir::NodeRef& part : ir::post_order(value.node())) {
    if (part->array && part->array->is_result) {
      fail({}, fmt::format("a wall cannot read the reduction '{}'", part->array->name),
           "assign it to a state, and read that");
    }
  }
}

void check_sides(const Field& field, int axis, const Sides<Border>& sides) {
  for (const Border& border : {sides.low, sides.high}) {
    if (border.weights.size() != (border.mode == BorderMode::robin ? 2 : 0))
      fail({}, "robin takes three values: robin(a, b, c), for a * u + b * rise = c");
    if (std::ranges::any_of(border.weights, &Expr::is_complex))
      fail({}, "robin's first two values must be real");
    if (std::ranges::count(border.weights, 0.0, &Expr::number) == 2)
      fail({}, "robin's first two values cannot both be 0");
    check_wall_value(field, border, border.value);
    for (const Expr& weight : border.weights) check_wall_value(field, border, weight);
  }
  if (ir::has_faces(*field.node()->field, axis) &&
      (sides.low.mode == BorderMode::wrap) != (sides.high.mode == BorderMode::wrap)) {
    fail({}, fmt::format("'{}' has faces along axis {}, so it must wrap at both ends of it or at neither",
                         field.name(), axis));
  }
}

void check_strip_borders(const Field& strip, const std::vector<Sides<Border>>& borders) {
  for (std::size_t axis = 0; axis < borders.size(); ++axis) {
    for (const Border& border : {borders[axis].low, borders[axis].high}) {
      if (border.has_value() && border.value.number() != 0) {
        fail({}, fmt::format("the strip '{}' is 0 outside its box, so its border cannot have the value {}",
                             strip.name(), to_string(border.value)));
      }
      if (border.mode == BorderMode::none || border.mode == BorderMode::constant ||
          strip.options().within[axis] == Slice{})
        continue;
      fail({},
           fmt::format("the strip '{}' does not span axis {}, so its border there cannot be {}", strip.name(),
                       axis, name_of(border.mode)),
           "give one border for each axis, and 'none' for this one");
    }
  }
}

}  // namespace

void ir::check_bound(const Expr& bound, bool shapes) {
  using enum ir::Op;
  for (const ir::NodeRef& node : ir::post_order(bound.node())) {
    bool whole = std::ranges::count(std::array{neg, add, sub, mul, floor_div, mod, min, max}, node->op) > 0;
    if (node->number) whole = node->number->integral() && node->number->to_int();
    if (node->param) {
      const ParamOptions& options = node->param->options;
      whole = is_integer(options.type.value_or(Type::f64)) &&
              node->component.size() == options.shape.size() && !options.state;
    }
    if (shapes && (node->op == size || node->op == origin)) whole = true;
    if (!whole) {
      fail({}, fmt::format("'{}' cannot bound a region", to_string(bound)),
           shapes ? "use whole numbers, parameters of an integer type, and extents such as u.extent(0)"
                  : "use whole numbers and parameters of an integer type, as in 'param n: i32'");
    }
  }
}

Statement ir::located(const Statement& statement, const Location& where) {
  return Statement(std::make_shared<const Clause>(Clause{statement.clause().what, where}));
}

Statement assign(const Expr& target, const Expr& value) { return store(ir::Update::plain, target, value); }
Statement next(const Expr& target, const Expr& value) { return store(ir::Update::next, target, value); }

Statement rate(const Expr& target, const Expr& value, bool adds) {
  auto line =
      std::get<ir::Assignment>(store(ir::Update::rate, target, adds ? target + value : value).clause().what);
  if (!is_float(part_type(line.field->options.type)) || !line.offset.empty()) {
    fail({}, fmt::format("'{}' cannot have a rate{}", ir::shown_name(*line.field),
                         line.offset.empty() ? ", since it holds no floats" : " at an offset"));
  }
  line.compound = adds;
  return ir::make_statement(std::move(line));
}

Statement over(Region region, std::vector<Statement> body) {
  if (region.cells) {
    const FieldOptions& list = region.cells->options();
    if (list.rank != 1 || !is_integer(list.type) || list.components.size() > 1 || list.temp ||
        !list.along.empty() || !list.within.empty()) {
      fail({}, fmt::format("'{}' cannot be a list of cells", region.cells->name()),
           "a list is a 1D integer field with one component for each axis, as in 'field cells(2): i32[1D]'");
    }
    if (!region.slices.empty() || region.parity)
      fail({}, "a list of cells cannot be combined with slices or a parity");
  }
  if (region.parity && *region.parity != 0 && *region.parity != 1) {
    fail({}, fmt::format("the parity is {}, but must be 0 or 1", *region.parity));
  }
  for (const Slice& slice : region.slices) ir::check_slice(slice);
  return ir::make_statement(Clause::Over{std::make_shared<const Region>(std::move(region)), std::move(body)});
}

Statement ghost(std::vector<Sides<std::int64_t>> layers) {
  if (layers.empty()) fail({}, "'ghost' needs a number of layers");
  for (const Sides<std::int64_t>& sides : layers) {
    for (const std::int64_t count : {sides.low, sides.high}) {
      if (count < 0 || count > limits::kOffset) {
        fail({},
             fmt::format("there cannot be {} ghost layers; the range is 0 to {}", count, limits::kOffset));
      }
    }
  }
  return ir::make_statement(Clause::Ghost{std::move(layers)});
}

Statement ghost(std::int64_t layers) { return ghost(std::vector<Sides<std::int64_t>>{layers}); }

Statement boundary(const Field& field, std::vector<Sides<Border>> borders) {
  const FieldOptions& options = field.options();
  if (borders.size() == 1) borders.resize(options.rank, Sides<Border>(borders[0]));
  if (std::ssize(borders) != options.rank) {
    fail({}, fmt::format("'{}' is {}D, so it takes 1 or {} borders, not {}", field.name(), options.rank,
                         options.rank, borders.size()));
  }
  if (!options.within.empty()) check_strip_borders(field, borders);
  for (int axis = 0; axis < options.rank; ++axis) check_sides(field, axis, borders[axis]);
  return ir::make_statement(Clause::Boundary{field.node()->field, std::move(borders)});
}

Statement boundary(const Field& field, const Border& border) {
  return boundary(field, std::vector<Sides<Border>>{border});
}

Statement declare(const Field& field) { return ir::make_statement(Clause::Declare{field.node()}); }
Statement declare(const Param& param) { return ir::make_statement(Clause::Declare{param.node()}); }

ir::NodeRef ir::make_let(std::string name, NodeRef value) {
  return share({.op = Op::let,
                .args = {std::move(value)},
                .let = std::make_shared<LetDecl>(LetDecl{std::move(name)})});
}

Let::Let(std::string name, const Expr& value) : Expr(ir::make_let(std::move(name), value.node())) {
  ir::check_name(node()->let->name);
}

Let::operator Statement() const { return ir::make_statement(Clause::Declare{node()}); }

}  // namespace stencilc
