// Gives every node its type, makes the conversions explicit, and drops zero terms and unit factors.
#include <fmt/format.h>

#include <unordered_set>

#include "builders/build.hpp"
#include "ir/walk.hpp"
#include "ir/weight.hpp"
#include "passes/canonical.hpp"
#include "passes/magnitudes.hpp"
#include "passes/reductions.hpp"

namespace stencilc::passes {
namespace {

using ir::classify;
using ir::fail;
using ir::Location;
using ir::NodeRef;
using ir::Op;
using ir::Weight;
using limits::kLargestProduct;
using Nodes = std::vector<NodeRef>;

Type widened(Type type) { return size_of(type) < 4 ? Type::i32 : type; }

Type wider(std::optional<Type> known, Type type) {
  return std::max(known.value_or(Type::f32), unpacked_type(type));
}

Type join_integers(Type a, Type b, const Location& where) {
  if (is_signed_integer(a) == is_signed_integer(b)) return size_of(a) > size_of(b) ? a : b;
  if (a == Type::u64 || b == Type::u64) {
    fail(where, "no type holds both u64 and signed values", "cast one side, as in i64(x) or u64(x)");
  }
  return Type::i64;
}

using LocalTypes = std::unordered_map<const ir::LocalDecl*, Type>;
using Locals = std::unordered_set<const ir::LocalDecl*>;
/// Bounds on the values that are made of narrow integers and whole numbers alone, by their nodes as written.
using Magnitudes = std::unordered_map<NodeRef, double>;

/// Types the statements that share a float type. A literal stays untyped until it meets something.
class Typer {
 public:
  /// `numeric` has the vars that are given something other than a truth value after their first.
  Typer(Type float_type, ir::Interner& intern, LocalTypes& locals, const Locals& numeric,
        Magnitudes& magnitudes)
      : float_(float_type), intern_(intern), locals_(locals), numeric_(numeric), magnitudes_(magnitudes) {}

  NodeRef stored(const NodeRef& written, const std::string& name, Type type, const Location& where) {
    const NodeRef value = rewrite_(written);
    const bool fractional = value->type ? is_float(*value->type) : !value->number->integral();
    if (fractional && !is_float(type)) {
      fail(where, fmt::format("'{}' is {}, but the value is a float", name, name_of(type)),
           fmt::format("write {}(...), which {}", name_of(type),
                       type == Type::boolean ? "tests for zero" : "truncates and saturates"));
    }
    return convert(value, type);
  }

  /// All but what is nested in it.
  void type_action(ir::Action& action) {
    using enum ir::Action::Kind;
    if (action.kind == branch || action.kind == repeat)
      action.values[0] = condition(rewrite_(action.values[0]), action.where);
    if (!action.target) return;
    if (action.kind == define || action.kind == count) {
      const ir::LocalDecl& local = *action.target->local;
      locals_[&local] = local.type ? *local.type : implied_type(action);
      if (const std::optional<double> bound = magnitude(action.values[0]);
          bound && action.kind == define && !local.variable)
        magnitudes_[action.target] = *bound;
    }
    action.target = rewrite_(action.target);
    const ir::Node& target = *action.target;
    for (NodeRef& value : action.values)
      value =
          stored(value, target.local ? target.local->name : target.array->name, target.typed(), action.where);
    if (action.result && (action.result = rewrite_(action.result))->type != target.type) {
      fail(action.where,
           fmt::format("'{}' is {}, but gets an element of '{}', which is {}", action.result->local->name,
                       name_of(action.result->typed()), target.array->name, name_of(target.typed())));
    }
  }

 private:
  Type implied_type(const ir::Action& action) {
    Nodes values;
    for (const NodeRef& value : action.values) values.push_back(rewrite_(value));
    const Type type = common(values, action.where);
    const bool literal = std::ranges::none_of(values, [](const NodeRef& x) { return x->type.has_value(); });
    if (action.kind == ir::Action::Kind::count && is_float(type))
      fail(action.where, "the bounds of a loop must be integers", "cast with i32(x) or i64(x)");
    if (action.kind == ir::Action::Kind::define && values[0]->type == Type::boolean)
      return numeric_.contains(action.target->local.get()) ? Type::i64 : Type::boolean;
    // Nothing bounds what a var gets later.
    const bool narrow = action.target->local->variable && magnitude(action.values[0]);
    return (literal || narrow) && type == Type::i32 ? Type::i64 : type;
  }

  [[nodiscard]] std::optional<double> magnitude(const NodeRef& written) const {
    const auto known = magnitudes_.find(written);
    return known == magnitudes_.end() ? std::nullopt : std::optional(known->second);
  }

  [[nodiscard]] std::optional<double> result_magnitude(const ir::Node& node, const Nodes& args) const {
    if (node.op == Op::pow &&
        !(args[1]->number && args[1]->number->sign() >= 0 && args[1]->number->to_double() <= kLargestProduct))
      return std::nullopt;
    if (node.op == Op::shift_left && magnitude(node.args[0]) && !magnitude(node.args[1]) && args[1]->type &&
        is_integer(*args[1]->type))
      return 0x1p64;
    std::vector<double> operands;
    for (const NodeRef& arg : std::span(node.args).subspan(node.op == Op::select ? 1 : 0)) {
      const std::optional<double> bound = magnitude(arg);
      if (!bound) return std::nullopt;
      operands.push_back(*bound);
    }
    return magnitude_of(node, operands);
  }

  /// Narrow integers are computed in i32 as long as that cannot overflow, and from there on in i64.
  NodeRef widening_rule(const NodeRef& node, Nodes args) {
    std::optional<double> bound = result_magnitude(*node, args);
    // Of these operations, only a shift is not folded when its operands are plain numbers.
    if (bound > INT32_MAX && may_overflow(node->op) &&
        (node->op == Op::shift_left ||
         std::ranges::any_of(args, [](const NodeRef& x) { return x->type.has_value(); }))) {
      for (NodeRef& x : args) {
        if (x->type || (node->op == Op::shift_left && x->number->fits(Type::i64))) x = convert(x, Type::i64);
      }
    }
    NodeRef typed = rule(node, std::move(args));
    if (!typed->type) {
      bound = typed->number->integral() ? std::optional(std::abs(typed->number->to_double())) : std::nullopt;
    } else if (!bound) {
      bound = narrow_magnitude(*typed->type);
    }
    if (bound) magnitudes_[node] = *bound;
    return typed;
  }

  NodeRef element(const NodeRef& node, Nodes indices) {
    for (NodeRef& x : indices) {
      if (is_float(common(std::span(&x, 1), node->where)))
        fail(node->where, "an index must be an integer, not a float",
             "write i64(floor(x)), or divide with //");
      x = convert(x, Type::i64);
    }
    ir::Node typed = *node;
    typed.args = std::move(indices);
    typed.type = node->local ? locals_.at(node->local.get()) : node->array->options.type;
    return intern_(std::move(typed));
  }

  Type common(std::span<const NodeRef> operands, const Location& where) const {
    std::optional<Type> floats;
    bool fractional = false;
    for (const NodeRef& x : operands) {
      if (x->type && is_float(*x->type)) floats = wider(floats, *x->type);
      fractional = fractional || (!x->type && !x->number->integral());
    }
    if (floats || fractional) return floats.value_or(float_);
    std::optional<Type> integers;
    for (const NodeRef& x : operands) {
      if (x->type) integers = join_integers(integers.value_or(widened(*x->type)), widened(*x->type), where);
    }
    Type type = integers.value_or(Type::i32);
    for (const NodeRef& x : operands) {
      if (x->type || x->number->fits(type)) continue;
      if (type == Type::u64 || !x->number->fits(Type::i64)) {
        if (!x->number->fits(Type::u64) || (integers && is_signed_integer(type))) {
          fail(where, fmt::format("{} does not fit the integer type that it meets", x->number->text()),
               "cast the other side, or write the number as a float");
        }
        type = Type::u64;
      } else {
        type = Type::i64;
      }
    }
    return type;
  }

  Type common_float(const Nodes& operands) const {
    std::optional<Type> floats;
    for (const NodeRef& x : operands) {
      if (x->type && is_float(*x->type)) floats = wider(floats, *x->type);
    }
    return floats.value_or(float_);
  }

  NodeRef convert(const NodeRef& x, Type type) {
    if (x->type == type) return x;
    if (!x->type && type == Type::boolean) {
      return intern_.number(ir::Number::from_int(x->number->equals(0) ? 0 : 1), type);
    }
    if (x->type) {
      const Weight weight = classify(x);
      const bool keeps_value = weight == Weight::one || (weight == Weight::zero && x->number->integral());
      if (keeps_value) return intern_.number(x->number->as_integral(), type);
      return intern_.op(Op::cast, {is_half(type) || is_half(*x->type) ? cast_operand(x, type) : x}, type);
    }
    if (is_float(type) || x->number->integral()) return intern_.number(*x->number, type);
    return intern_.op(Op::cast, {intern_.number(*x->number, Type::f64)}, type);
  }

  /// Halves become f32 before anything else, and are made from f32 or f64 in one rounding.
  NodeRef cast_operand(const NodeRef& x, Type type) {
    if (is_half(*x->type)) return type == Type::f32 ? x : convert(x, Type::f32);
    return convert(x, size_of(*x->type) < 4 || x->type == Type::f32 ? Type::f32 : Type::f64);
  }

  Nodes convert(Nodes operands, Type type) {
    for (NodeRef& x : operands) x = convert(x, type);
    return operands;
  }

  NodeRef condition(const NodeRef& x, const Location& where) {
    if (is_float(common(std::span(&x, 1), where))) {
      fail(where, "a condition must be a comparison, a bool or an integer, not a float",
           "compare it, as in x != 0");
    }
    return convert(x, Type::boolean);
  }

  NodeRef negated(const NodeRef& x) {
    if (x->op == Op::neg) return x->args[0];
    return classify(x) == Weight::zero && x->number->integral() ? x : intern_.op(Op::neg, {x}, x->typed());
  }

  NodeRef product(const NodeRef& a, const NodeRef& b) {
    for (const auto& [factor, other] : {std::pair(a, b), std::pair(b, a)}) {
      if (classify(factor) == Weight::zero) return intern_.number({}, a->typed());
      if (classify(factor) == Weight::one) return other;
      if (classify(factor) == Weight::minus_one) return negated(other);
    }
    return intern_.op(Op::mul, {a, b}, a->typed());
  }

  NodeRef total(const NodeRef& a, NodeRef b, bool subtract) {
    if (classify(b) == Weight::zero) return a;
    if (classify(a) == Weight::zero) return subtract ? negated(b) : b;
    if (b->op == Op::neg) {
      b = NodeRef(b->args[0]);
      subtract = !subtract;
    }
    return intern_.op(subtract ? Op::sub : Op::add, {a, b}, a->typed());
  }

  NodeRef power(const Nodes& args, const Location& where) {
    const std::optional<ir::Number>& exponent = args[1]->number;
    const std::int64_t whole = exponent ? exponent->to_int().value_or(INT64_MAX) : INT64_MAX;
    const Type floats = common_float(args);
    if (whole < -kLargestProduct || whole > kLargestProduct) {
      const bool root = exponent && (*exponent + *exponent).equals(1);
      return root ? intern_.op(Op::sqrt, {convert(args[0], floats)}, floats)
                  : intern_.op(Op::pow, convert(args, floats), floats);
    }
    const Type type = whole < 0 ? floats : common(args, where);
    const NodeRef one = intern_.number(ir::Number::from_int(1), type);
    NodeRef result = one;
    NodeRef square = convert(args[0], type);
    for (std::int64_t bits = std::abs(whole); bits != 0; bits /= 2) {
      if (bits % 2 != 0) result = product(result, square);
      if (bits > 1) square = product(square, square);
    }
    return whole < 0 ? intern_.op(Op::div, {one, result}, type) : result;
  }

  NodeRef sum(const ir::Node& node, const Nodes& args) {
    const Type type = common(args, node.where);
    ir::Node kept{.op = Op::sum, .type = type};
    Nodes terms;
    for (std::size_t tap = 0; tap < node.taps.size(); ++tap) {
      const NodeRef& term = args[node.taps.size() + tap];
      if (classify(args[tap]) == Weight::zero || classify(term) == Weight::zero) continue;
      kept.taps.push_back(node.taps[tap]);
      kept.args.push_back(convert(args[tap], type));
      terms.push_back(convert(term, type));
    }
    if (terms.empty()) return intern_.number({}, type);
    kept.args.insert(kept.args.end(), terms.begin(), terms.end());
    return intern_(std::move(kept));
  }

  NodeRef leaf(const NodeRef& node) {
    ir::Node typed = *node;
    if (!node->number) typed.type = Type::i64;
    if (node->field) typed.type = node->field->options.type;
    if (node->param) typed.type = node->param->options.type.value_or(float_);
    return intern_(std::move(typed));
  }

  NodeRef arithmetic(Op op, const Nodes& args, const Location& where) {
    const Type type = common(args, where);
    const Nodes x = convert(args, type);
    if (op == Op::neg) return negated(x[0]);
    if (op == Op::mul) return product(x[0], x[1]);
    if (op == Op::add || op == Op::sub) return total(x[0], x[1], op == Op::sub);
    return intern_.op(op, x, type);
  }

  NodeRef bitwise(Op op, const Nodes& args, const Location& where) {
    // A shift keeps the type of the value that it shifts.
    const bool shift = op == Op::shift_left || op == Op::shift_right;
    const Type type = common(std::span(args).first(shift ? 1 : args.size()), where);
    if (is_float(type) || is_float(common(std::span(args).last(1), where))) {
      fail(where, fmt::format("{} takes integers, not floats", ir::info(op).name),
           "cast with i32(x) or i64(x)");
    }
    return intern_.op(
        op, shift ? Nodes{convert(args[0], type), shift_count(args[1], type)} : convert(args, type), type);
  }

  /// A count that the type cannot hold must not wrap around to a small one.
  NodeRef shift_count(const NodeRef& count, Type type) {
    const ir::Number all_bits = ir::Number::from_int(64);
    if (!count->type) return intern_.number(count->number->fits(type) ? *count->number : all_bits, type);
    if (size_of(*count->type) <= size_of(type)) return convert(count, type);
    return convert(
        intern_.op(Op::min, {convert(count, Type::u64), intern_.number(all_bits, Type::u64)}, Type::u64),
        type);
  }

  NodeRef rule(const NodeRef& node, Nodes args) {
    const Op op = node->op;
    const Location& where = node->where;
    if (op == Op::gather || op == Op::local) return element(node, std::move(args));
    if (args.empty()) return leaf(node);
    if (op == Op::cast && is_half(node->typed()) && node->args[0]->param) {
      // One with no type is rounded once, as it is for a constant border.
      ir::Node given = *args[0];
      given.type = given.param->options.type.value_or(Type::f64);
      args[0] = intern_(std::move(given));
    }
    if (op == Op::cast) return convert(args[0], node->typed());
    if (op == Op::sum) return sum(*node, args);
    if (std::ranges::none_of(args, [](const NodeRef& x) { return x->type.has_value(); })) {
      const NodeRef folded = ir::apply(op, {args.begin(), args.end()}).node();
      if (folded->number) return intern_(*folded);
    }
    if (op == Op::pow) return power(args, where);
    if (op == Op::select) {
      const bool truths = args[1]->type == Type::boolean && args[2]->type == Type::boolean;
      const Type type = truths ? Type::boolean : common(std::span(args).last(2), where);
      return intern_.op(op, {condition(args[0], where), convert(args[1], type), convert(args[2], type)},
                        type);
    }
    switch (ir::info(op).op_class) {
      case ir::OpClass::arithmetic: return arithmetic(op, args, where);
      case ir::OpClass::bitwise: return bitwise(op, args, where);
      case ir::OpClass::comparison: return intern_.op(op, convert(args, common(args, where)), Type::boolean);
      case ir::OpClass::logical:
        for (NodeRef& x : args) x = condition(x, where);
        return intern_.op(op, args, Type::boolean);
      default: return intern_.op(op, convert(args, common_float(args)), common_float(args));
    }
  }

  Type float_;
  ir::Interner& intern_;
  LocalTypes& locals_;
  const Locals& numeric_;
  Magnitudes& magnitudes_;
  ir::Rewriter rewrite_{
      [this](const NodeRef& node, Nodes args) { return widening_rule(node, std::move(args)); }};
};

std::optional<Type> widest_float(const Nodes& roots, const LocalTypes& locals) {
  std::optional<Type> widest;
  for (const NodeRef& node : ir::post_order(roots)) {
    std::optional<Type> type = node->field              ? node->field->options.type
                               : node->op == Op::gather ? node->array->options.type
                               : node->param            ? node->param->options.type
                               : node->local            ? node->local->type
                                                        : std::nullopt;
    if (const auto local = locals.find(node->local.get()); local != locals.end()) type = local->second;
    if (type && is_float(*type)) widest = wider(widest, *type);
  }
  return widest;
}

/// Whether a node as written is plainly a truth value.
bool is_truth(const ir::Node& node) {
  const ir::OpClass kind = ir::info(node.op).op_class;
  return kind == ir::OpClass::comparison || kind == ir::OpClass::logical || node.type == Type::boolean;
}

/// A statement's float type is its target's, else the widest that it reads, else its block's, else f64.
class Types {
 public:
  void type_line(ir::Assignment& line) {
    if (!line.block) {
      const Type type = line.field->options.type;
      const NodeRef written = line.value;
      line.value =
          typer(is_float(type) && !ir::is_hidden(*line.field) ? type : widest_float({line.value}, {}))
              .stored(line.value, shown_name(*line.field), type, line.where);
      if (line.field->fold) line.value = with_cells(line.value, written);
      return;
    }
    Nodes all = line.roots();
    ir::visit(line.block->actions, [&](const ir::Action& action, int) {
      if (action.writes_field()) all.push_back(action.target);
      if (action.kind == ir::Action::Kind::set && !is_truth(*action.values[0]))
        numeric_.insert(action.target->local.get());
    });
    type_actions(line.block->actions, widest_float(all, {}));
  }

 private:
  /// A reduction runs on the cells of the fields that it reads, so `1 + 0 * u` must not lose its last read.
  NodeRef with_cells(const NodeRef& value, const NodeRef& written) {
    const auto first_access = [](const NodeRef& root) {
      const Nodes nodes = ir::post_order(root);
      const auto found = std::ranges::find(nodes, Op::access, &ir::Node::op);
      return found == nodes.end() ? nullptr : *found;
    };
    const NodeRef lost = first_access(value) ? nullptr : first_access(written);
    if (!lost) return value;
    ir::Node cell = *lost;
    cell.type = cell.field->options.type;
    cell.offset = Dims::filled(cell.offset.size(), 0);
    NodeRef any = intern_(std::move(cell));
    if (is_half(any->typed())) any = intern_.op(Op::cast, {any}, Type::f32);
    if (any->type != Type::boolean) any = intern_.op(Op::cast, {any}, Type::boolean);
    return intern_.op(Op::select, {any, value, value}, value->typed());
  }

  Typer& typer(std::optional<Type> type) {
    return type && unpacked_type(*type) == Type::f32 ? narrow_ : wide_;
  }

  void type_actions(std::vector<ir::Action>& actions, std::optional<Type> fallback) {
    for (ir::Action& action : actions) {
      std::optional<Type> type;
      if (action.target) type = widest_float({intern_.rebuild(action.target, {})}, locals_);
      if (!type) type = widest_float(action.operands(), locals_);
      typer(type ? type : fallback).type_action(action);
      type_actions(action.body, fallback);
      type_actions(action.otherwise, fallback);
    }
  }

  ir::Interner intern_;
  LocalTypes locals_;
  Locals numeric_;
  Magnitudes magnitudes_;
  Typer narrow_{Type::f32, intern_, locals_, numeric_, magnitudes_};
  Typer wide_{Type::f64, intern_, locals_, numeric_, magnitudes_};
};

}  // namespace

void types(ir::Program& program, Math /*math*/) {
  Types all;
  for (ir::Assignment& line : program.assignments) all.type_line(line);
  narrow_reductions(program);
}

}  // namespace stencilc::passes
