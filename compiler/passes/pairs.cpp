// Writes complex numbers out as pairs of real ones, and the shorthands such as `sign` as what they stand for.
//
//   field z: c64[2D]          field z(2): f32[2D]
//   z = 1j * z          =>    let part = z(0);  z(0) = -z(1);  z(1) = part
#include <fmt/format.h>

#include <map>

#include "builders/build.hpp"
#include "builders/complex.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::Action;
using ir::fail;
using ir::is_pair;
using ir::NodeRef;
using ir::Op;
using ir::Parts;

template <class Decl>
std::shared_ptr<const Decl> shared_decl(Decl decl) {
  return std::make_shared<const Decl>(std::move(decl));
}

ir::FieldRef field_of_pairs(ir::FieldDecl field) {
  FieldOptions& options = field.options;
  options.type = part_type(options.type);
  options.components.push_back(2);
  for (std::int64_t& stride : options.strides) stride *= 2;
  if (!options.strides.empty()) options.strides.push_back(1);
  field.holds_pairs = true;
  return shared_decl(std::move(field));
}

ir::ParamRef param_of_pairs(ir::ParamDecl param) {
  param.options.type = part_type(param.options.type.value_or(Type::c128));
  param.options.shape.push_back(2);
  param.holds_pairs = true;
  return shared_decl(std::move(param));
}

/// A reduction's result, or the temp that folds into it, for one part.
ir::FieldRef reduction_part(ir::FieldDecl whole, int part) {
  whole.name += kPartSuffixes.at(part);
  whole.options.type = part_type(whole.options.type);
  if (whole.result) whole.result = reduction_part(*whole.result, part);
  return shared_decl(std::move(whole));
}

/// Whether `value` reads the field or the var of an element.
bool reads_storage(const NodeRef& value, const ir::Node& element) {
  const auto storage = [](const ir::Node& node) { return node.op == Op::gather ? node.array : node.field; };
  return std::ranges::any_of(ir::post_order(value), [&](const NodeRef& node) {
    return element.local ? node->local == element.local
                         : storage(*node) && storage(*node)->name == storage(element)->name;
  });
}

void check_real_target(const NodeRef& value, const std::string& name, const ir::Location& where, bool var) {
  if (!is_pair(value)) return;
  fail(where, fmt::format("'{}' is real, but the value is complex", name),
       var ? fmt::format("declare it as 'var {}: c128', or write real(...), imag(...) or abs(...)", name)
           : "write real(...), imag(...) or abs(...)");
}

class PairWriter {
 public:
  explicit PairWriter(ir::Program& program) : program_(program) {}

  void run() {
    for (ir::ParamRef& param : program_.params) {
      if (is_complex(param->options.type.value_or(Type::f64)))
        param = params_[param->name] = param_of_pairs(*param);
    }
    for (const ir::ProgramField& field : std::exchange(program_.fields, {})) declare(field);
    for (ir::ProgramField& field : program_.fields) write_borders(field);
    const std::vector<ir::LetPlace> lets = std::exchange(program_.lets, {});
    const std::vector<ir::Assignment> lines = std::exchange(program_.assignments, {});
    auto let = lets.begin();
    for (std::size_t place = 0; place <= lines.size(); ++place) {
      for (; let != lets.end() && let->place == place; ++let) {
        for (const NodeRef& own : lets_for(let->let))
          program_.lets.push_back({own, program_.assignments.size(), let->order});
      }
      if (place < lines.size()) write(lines[place]);
    }
  }

 private:
  void declare(ir::ProgramField field) {
    const ir::FieldRef whole = field.decl;
    const bool complex = is_complex(whole->options.type);
    const bool reduces = complex && (whole->fold || whole->is_result);
    if (complex && whole->fold && whole->fold != Fold::sum) {
      fail(field.where,
           fmt::format("a reduction by {} takes real numbers, not complex ones", name_of(*whole->fold)),
           "only sum does; for the others, give real(z), imag(z) or abs(z)");
    }
    for (int part = 0; part < (reduces ? 2 : 1); ++part) {
      if (complex) field.decl = reduces ? reduction_part(*whole, part) : field_of_pairs(*whole);
      program_.fields.push_back(field);
    }
  }

  /// The declaration that stands for a field, or for one part of a reduction.
  [[nodiscard]] ir::FieldRef lowered(const ir::FieldRef& field, int part = 0) const {
    if (!is_complex(field->options.type)) return field;
    const bool reduces = field->fold || field->is_result;
    return program_.field(field->name + (reduces ? kPartSuffixes.at(part) : "")).decl;
  }

  /// The parts share a border whose values are all 0. Other values stay pairs, for the conditions pass.
  void write_borders(ir::ProgramField& field) {
    std::vector<Border*> valued;
    for (Sides<Border>& sides : field.borders) {
      for (Border* border : {&sides.low, &sides.high}) {
        if (border->has_value()) valued.push_back(border);
      }
    }
    const auto is_plain_zero = [](const Border* border) { return border->value.number() == 0; };
    const bool filled = std::ranges::any_of(valued, [&](const Border* border) {
      return border->mode == BorderMode::constant && !is_plain_zero(border);
    });
    for (Border* border : valued) {
      for (Expr& weight : border->weights) weight = Expr(rewrite_(weight.node()));
      const NodeRef value = rewrite_(border->value.node());
      if (!field.decl->holds_pairs) check_real_target(value, field.decl->name, field.where, false);
      // Where two constant borders meet, the same one must win for both parts.
      const bool shared = is_plain_zero(border) && !(filled && border->mode == BorderMode::constant);
      border->value = Expr(field.decl->holds_pairs && !shared ? Parts::of(value).pair() : value);
    }
  }

  NodeRef rule(const NodeRef& node, std::vector<NodeRef> args) {
    const bool any_pair = std::ranges::any_of(args, is_pair);
    if (node->let && any_pair) return split_let(*node, args[0]);
    if (const NodeRef square = squared_modulus(*node)) return square;
    if (any_pair || ir::is_shorthand(node->op) || (node->op == Op::cast && is_complex(node->typed())))
      return ir::in_real_terms(*node, args);
    const NodeRef own = ir::with_args(node, std::move(args));
    const ir::FieldRef& field = node->field ? node->field : node->array;
    if (!(field && is_complex(field->options.type)) && !(node->local && node->local->complex) &&
        !(node->param && params_.contains(node->param->name)))
      return own;
    if (node->op == Op::size || node->op == Op::origin) return part_of_leaf(*own, 0);
    return ir::make_op(Op::complex, {part_of_leaf(*own, 0), part_of_leaf(*own, 1)});
  }

  NodeRef part_of_leaf(ir::Node node, int part) {
    if (node.field) node.field = lowered(node.field);
    if (node.array) node.array = lowered(node.array, part);
    if (node.param) node.param = params_.at(node.param->name);
    if (node.local) {
      ir::LocalRef& own = locals_[node.local.get()].at(part);
      ir::LocalDecl decl = *node.local;
      decl.complex = false;
      if (decl.type) decl.type = part_type(*decl.type);
      node.local = own ? own : own = shared_decl(std::move(decl));
    } else if (!node.array || (node.op == Op::gather && !node.array->is_result)) {
      node.component.push_back(part);
    }
    return ir::share(std::move(node));
  }

  /// An even power of `abs(z)` needs no root. Null for all else.
  NodeRef squared_modulus(const ir::Node& node) {
    if (node.op != Op::pow || node.args[0]->op != Op::abs || !node.args[1]->number) return nullptr;
    const std::int64_t exponent = node.args[1]->number->to_int().value_or(1);
    const NodeRef operand = rewrite_(node.args[0]->args[0]);
    if (exponent % 2 != 0 || exponent <= 0 || !is_pair(operand)) return nullptr;
    const auto [re, im] = Parts::of(operand);
    return pow(re * re + im * im, exponent / 2).node();
  }

  /// Makes a let for each part of a complex let. A constant part gets none, so that it can be folded where it
  /// is used.
  NodeRef split_let(const ir::Node& let, const NodeRef& value) {
    NodeRef& known = lets_[let.let.get()];
    const auto named = [&](const Expr& part) {
      return part.number() || ir::is_zero(part) ? part : Expr(ir::make_let(let.let->name, part.node()));
    };
    const auto [re, im] = Parts::of(value);
    return known ? known : known = Parts{named(re), named(im)}.pair();
  }

  /// The lets that replace this one: up to two if it is complex.
  std::vector<NodeRef> lets_for(const NodeRef& let) {
    const NodeRef own = rewrite_(let);
    std::vector<NodeRef> all = is_pair(own) ? own->args : std::vector{own};
    std::erase_if(all, [](const NodeRef& node) { return !node->let; });
    return all;
  }

  void write(ir::Assignment line) {
    if (line.block) return write_block(std::move(line));
    const NodeRef value = rewrite_(line.value);
    if (line.points) line.points->grid = lowered(line.points->grid);
    if (line.snapshot) line.snapshot->grid = lowered(line.snapshot->grid);
    if (!is_complex(line.field->options.type)) {
      check_real_target(value, shown_name(*line.field), line.where, false);
      if (line.points && is_complex(line.points->series->options.type)) {
        fail(line.where, fmt::format("'{}' is real, but the series '{}' is complex", line.field->name,
                                     line.points->series->name));
      }
      line.value = value;
      return program_.assignments.push_back(std::move(line));
    }
    const Parts parts = Parts::of(value);
    if (line.field->fold) return write_reduction(line, parts);
    line.field = lowered(line.field);
    if (line.snapshot) line.snapshot->movie = line.field;
    if (line.points) line.points->series = lowered(line.points->series);
    if (line.points && line.points->injects) return write_injection(line, parts);
    line.scan ? write_scan(line, parts) : write_parts(line, parts);
  }

  void append(ir::Assignment line, int part, const Expr& value) {
    line.component.push_back(part);
    line.value = value.node();
    program_.assignments.push_back(std::move(line));
  }

  void write_parts(ir::Assignment line, Parts value) {
    if (line.update == ir::Update::plain && reads_storage(value.im.node(), {.field = line.field})) {
      value.im = Let("part", value.im);
      program_.lets.push_back({value.im.node(), program_.assignments.size(), line.order});
    }
    for (const int part : {0, 1}) {
      if (line.points) line.points->component = {part};
      append(line, part, value[part]);
    }
  }

  /// A reduction takes its cells from the fields that it reads, so each part names those of both.
  void write_reduction(const ir::Assignment& line, const Parts& value) {
    for (const int part : {0, 1}) {
      ir::Assignment& own = program_.assignments.emplace_back(line);
      own.field = lowered(line.field, part);
      own.value = ir::make_op(Op::select, {Expr(1).node(), value[part].node(), value[1 - part].node()});
    }
  }

  /// One for each term of the product of the series and the scale.
  void write_injection(ir::Assignment line, const Parts& scale) {
    const bool complex_series = line.points->series->holds_pairs;
    for (int from = 0; from < (complex_series ? 2 : 1); ++from) {
      if (complex_series) line.points->component = {from};
      for (const int to : {0, 1}) {
        const Expr& factor = scale[from == to ? 0 : 1];
        // A scale of 0 keeps one, so that the points are still checked.
        if (!ir::is_zero(factor) || (from == to && ir::is_zero(scale.im)))
          append(line, to, from > to ? -factor : factor);
      }
    }
  }

  /// The values are stored first, since a scan of one part must not be seen by the other.
  void write_scan(const ir::Assignment& line, const Parts& value) {
    if (line.scan->op != Fold::sum)
      fail(line.where,
           fmt::format("a scan by {} takes real numbers, not complex ones", name_of(line.scan->op)));
    const int rank = line.field->options.rank;
    ir::Assignment values = line;
    values.scan.reset();
    if (!line.field->options.temp) values.region = shared_decl(Region{std::vector<Slice>(rank)});
    write_parts(values, value);
    for (const int part : {0, 1}) {
      append(line, part,
             Expr(ir::share({.op = Op::access,
                             .field = line.field,
                             .offset = Dims::filled(rank, 0),
                             .component = line.component.concat({part})})));
    }
  }

  void write_block(ir::Assignment line) {
    for (ir::FieldRef& field : line.block->aligned) field = lowered(field);
    Region ranges = *line.region;
    for (Slice& slice : ranges.slices)
      slice = {Expr(rewrite_(slice.start->node())), Expr(rewrite_(slice.stop->node()))};
    line.region = shared_decl(std::move(ranges));
    line.block->actions = written(line.block->actions);
    program_.assignments.push_back(std::move(line));
  }

  std::vector<Action> written(const std::vector<Action>& actions) {
    std::vector<Action> out;
    for (Action action : actions) {
      if (action.target && action.target->let) {
        for (const NodeRef& let : lets_for(action.target))
          out.push_back({.kind = action.kind, .target = let, .values = let->args, .where = action.where});
        continue;
      }
      for (NodeRef& value : action.values) value = rewrite_(value);
      if (action.target) action.target = rewrite_(action.target);
      if (action.result && action.result->local->complex)
        fail(action.where,
             fmt::format("'{}' is complex, but gets an integer's old value", action.result->local->name));
      if (action.target && is_pair(action.target)) {
        write_action(action, out);
        continue;
      }
      check_real_action(action);
      action.body = written(action.body);
      action.otherwise = written(action.otherwise);
      out.push_back(std::move(action));
    }
    return out;
  }

  static void check_real_action(const Action& action) {
    if (std::ranges::none_of(action.values, is_pair)) return;
    if (!action.target)
      fail(action.where, "a condition must be a comparison, not a complex number",
           "compare it, as in z != 0");
    if (action.is_loop()) fail(action.where, "the bounds of a loop must be integers, not complex numbers");
    const ir::Node& target = *action.target;
    for (const NodeRef& value : action.values) {
      check_real_target(
          value, target.local ? target.local->name : (target.field ? target.field : target.array)->name,
          action.where, target.local != nullptr);
    }
  }

  /// What the second store needs is held in a local, if the first would change it.
  static void write_action(const Action& action, std::vector<Action>& out) {
    std::vector<NodeRef> targets = action.target->args;
    const auto hold = [&](const NodeRef& value, std::optional<Type> type) {
      if (!reads_storage(value, *targets[0])) return value;
      const NodeRef local =
          ir::share({.op = Op::local, .local = shared_decl(ir::LocalDecl{"part", type, 0, false})});
      out.push_back(
          {.kind = Action::Kind::define, .target = local, .values = {value}, .where = action.where});
      return local;
    };
    const ir::Node& first = *targets[0];
    const std::optional<Type> type =
        first.local ? first.local->type : (first.field ? first.field : first.array)->options.type;
    Parts value = Parts::of(action.values[0]);
    value.im = Expr(hold(value.im.node(), type));
    std::vector<NodeRef> indices = targets[1]->args;
    for (NodeRef& x : indices) x = hold(x, std::nullopt);
    targets[1] = ir::with_args(targets[1], std::move(indices));
    for (const int part : {0, 1}) {
      // A var with no type takes that of its first value, which must be a float.
      const Expr own = action.kind == Action::Kind::define ? value[part] + 0.0 : value[part];
      out.push_back(
          {.kind = action.kind, .target = targets[part], .values = {own.node()}, .where = action.where});
    }
  }

  ir::Program& program_;
  std::map<std::string, ir::ParamRef> params_;
  std::map<const ir::LetDecl*, NodeRef> lets_;
  std::map<const ir::LocalDecl*, std::array<ir::LocalRef, 2>> locals_;
  ir::Rewriter rewrite_{
      [this](const NodeRef& node, std::vector<NodeRef> args) { return rule(node, std::move(args)); }};
};

}  // namespace

void pairs(ir::Program& program, Math /*math*/) { PairWriter(program).run(); }

std::size_t imaginary_part_of(const ir::Program& program, std::size_t line) {
  const auto target = [&](std::size_t i) {
    const ir::Assignment& own = program.assignments[i];
    if (!own.snapshot) return std::tuple(own.field.get(), own.component, own.clears);
    const ir::Node& element = *own.block->actions[0].body[0].target;
    return std::tuple(element.array.get(), element.component, false);
  };
  auto [field, component, clears] = target(line);
  if (!field->holds_pairs || component.back() != 0) return line;
  component[component.size() - 1] = 1;
  for (std::size_t i = line + 1; i < program.assignments.size(); ++i) {
    const auto [other, part, zeros] = target(i);
    if (other->name == field->name && part == component && zeros == clears) return i;
  }
  return line;
}

}  // namespace stencilc::passes
