#include "stencilc/operations.hpp"

#include <fmt/format.h>

#include <map>
#include <unordered_set>

#include "builders/build.hpp"
#include "ir/walk.hpp"

namespace stencilc {
namespace {

/// A node, at an offset from the cell, and whether it is part of a weight.
struct Occurrence {
  ir::NodeRef node;
  Dims offset;
  bool weight = false;

  bool operator<(const Occurrence& other) const {
    return std::tie(node, offset, weight) < std::tie(other.node, other.offset, other.weight);
  }
};

bool has_operands(const ir::Node& node) {
  using enum ir::Op;
  return !node.args.empty() && !node.is_indexed() && !node.is_elsewhere() && node.op != tridiagonal &&
         node.op != uniform && node.op != normal;
}

/// For a sum: each weight, and then its term.
std::vector<Occurrence> operands_of(const Occurrence& own) {
  const ir::Node& node = *own.node;
  const auto moved = [&](const ir::NodeRef& operand, Dims offset) {
    for (int axis = 0; axis < own.offset.size(); ++axis) {
      if (axis == offset.size()) offset.push_back(0);
      offset[axis] += own.offset[axis];
    }
    return Occurrence{operand, offset, own.weight};
  };
  std::vector<Occurrence> operands;
  if (node.op == ir::Op::sum) {
    for (std::size_t tap = 0; tap < node.taps.size(); ++tap) {
      operands.push_back({node.weight(tap), own.offset, true});
      operands.push_back(moved(node.args.back(), node.taps[tap]));
    }
  } else if (has_operands(node)) {
    for (const ir::NodeRef& arg : node.args) operands.push_back(moved(arg, node.offset));
  }
  return operands;
}

Declaration declaration_of(const ir::FieldDecl& field) {
  const FieldOptions& form = field.options;
  return {field.name,
          field.is_result
              ? fmt::format("{}", fmt::ptr(&field))
              : fmt::format("{} {} {} {} {} {} {} {} {} {} {}", name_of(form.type), form.rank,
                            to_string(form.shape), to_string(form.components), static_cast<int>(form.layout),
                            to_string(form.strides), form.temp, to_string(form.along), ir::print(form.within),
                            to_string(form.faces), form.like)};
}

Operation leaf_of(const Occurrence& own) {
  Operation leaf{.name = "leaf", .value = Expr(own.node)};
  bool varies = false;
  for (const ir::NodeRef& node : ir::post_order(own.node)) {
    if (node->field || node->array)
      leaf.uses.push_back(declaration_of(node->field ? *node->field : *node->array));
    if (node->param) leaf.uses.push_back({node->param->name, fmt::format("{}", fmt::ptr(node->param.get()))});
    if (node->local) leaf.uses.push_back({node->local->name, fmt::format("{}", fmt::ptr(node->local.get()))});
    if (node->let)
      leaf.uses.push_back({"let " + node->let->name, fmt::format("{}", fmt::ptr(node->let.get()))});
    varies = varies || node->field || node->local || node->op == ir::Op::index ||
             node->op == ir::Op::uniform || node->op == ir::Op::normal;
  }
  if (varies && own.offset != Dims::filled(own.offset.size(), 0)) leaf.value = Expr(own.node)[own.offset];
  return leaf;
}

/// Appends what `own` does with its operands, and returns the place of its value.
std::size_t append_operations(std::vector<Operation>& all, const Occurrence& own,
                              const std::vector<std::size_t>& operands) {
  const auto add = [&](Operation operation) {
    all.push_back(std::move(operation));
    return all.size() - 1;
  };
  const ir::Node& node = *own.node;
  if (node.op == ir::Op::let || node.op == ir::Op::shift) return operands[0];
  if (node.number) return add({.name = own.weight ? "weight" : "number", .value = Expr(own.node)});
  if (const int axis = ir::from_front(node.axis, own.offset.size());
      node.op == ir::Op::index && axis >= 0 && axis < own.offset.size()) {
    const std::size_t here = add(leaf_of({own.node}));
    return add({"+", {here, add({.name = "number", .value = Expr(own.offset[axis])})}});
  }
  if (!has_operands(node)) return add(leaf_of(own));
  if (node.op == ir::Op::cast) return add({std::string(name_of(node.typed())), operands});
  if (node.op != ir::Op::sum) {
    const ir::OpInfo& op = ir::info(node.op);
    return add({std::string(op.callable || node.op == ir::Op::neg ? op.name : op.symbol), operands});
  }
  Operation total{"+"};
  for (std::size_t i = 0; i < operands.size(); i += 2)
    total.operands.push_back(add({"*", {operands[i], operands[i + 1]}}));
  return total.operands.size() == 1 ? total.operands[0] : add(std::move(total));
}

/// The type that a node brings to its result, as `value_type` counts, and the operands that bring theirs.
std::pair<std::optional<Type>, std::span<const ir::NodeRef>> contribution_of(const ir::Node& node) {
  using enum ir::Op;
  const std::span<const ir::NodeRef> args = node.args;
  const auto whole_if = [](bool whole) { return whole ? std::optional(Type::boolean) : std::nullopt; };
  if (node.type) return {node.type, {}};
  if (node.number) return {whole_if(node.number->integral()), {}};
  if (node.field || node.op == gather) return {(node.field ? node.field : node.array)->options.type, {}};
  if (node.param) return {node.param->options.type, {}};
  if (node.local) return {node.local->type ? node.local->type : node.local->first_type, {}};
  if (node.op == uniform || node.op == normal) return {};
  if (node.op == select) return {Type::boolean, args.subspan(1)};
  if (node.op == place) return {Type::boolean, args.first(1)};
  if (node.op == pow) {
    const std::int64_t exponent = args[1]->number ? args[1]->number->to_int().value_or(-1) : -1;
    return {whole_if(exponent >= 0 && exponent <= limits::kLargestProduct), args};
  }
  switch (ir::info(node.op).op_class) {
    case ir::OpClass::leaf: return {Type::i64, {}};
    case ir::OpClass::comparison:
    case ir::OpClass::logical: return {Type::boolean, {}};
    case ir::OpClass::floating:
    case ir::OpClass::transcendental: return {std::nullopt, args};
    default: return {whole_if(!node.is_elsewhere() && node.op != tridiagonal), args};
  }
}

}  // namespace

std::optional<Type> value_type(const Expr& expr) {
  const auto width = [](std::optional<Type> type) {
    return type ? std::pair(is_float(*type), size_of(*type)) : std::pair(true, size_of(Type::f32) + 1);
  };
  std::optional<Type> widest = Type::boolean;
  std::unordered_set<const ir::Node*> seen;
  for (std::vector pending{expr.node().get()}; !pending.empty() && widest != Type::f64;) {
    auto [type, operands] = contribution_of(*pending.back());
    pending.pop_back();
    if (type) type = unpacked_type(part_type(*type));
    if (width(type) > width(widest)) widest = type;
    for (const ir::NodeRef& operand : operands) {
      if (seen.insert(operand.get()).second) pending.push_back(operand.get());
    }
  }
  return widest;
}

std::vector<Operation> operations(const Expr& expr) {
  std::vector<Operation> all;
  std::map<Occurrence, std::size_t> places;
  // Chains of thousands of additions are common, so there is no recursion.
  std::vector<Occurrence> pending{{expr.node()}};
  while (!pending.empty()) {
    const Occurrence own = pending.back();
    const std::size_t waiting = pending.size();
    std::vector<std::size_t> operands;
    for (const Occurrence& operand : operands_of(own)) {
      if (const auto found = places.find(operand); found != places.end()) {
        operands.push_back(found->second);
      } else {
        pending.push_back(operand);
      }
    }
    if (pending.size() > waiting) continue;
    pending.pop_back();
    if (!places.contains(own)) places.emplace(own, append_operations(all, own, operands));
    if (all.size() > 2 * limits::kNodes)
      ir::fail({}, fmt::format("written out, the expression has more than {} operations", limits::kNodes));
  }
  return all;
}

}  // namespace stencilc
