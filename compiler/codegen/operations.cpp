// Prints single operations.
#include "codegen/operations.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "ir/weight.hpp"

namespace stencilc::codegen {
namespace {

using ir::Op;

template <class Float>
std::string float_literal(Float value) {
  constexpr bool kSingle = sizeof(Float) == 4;
  if (!std::isfinite(value)) {
    return fmt::format("from_bits<{}>({:#x}ull)", kSingle ? "f32" : "f64",
                       std::bit_cast<std::conditional_t<kSingle, std::uint32_t, std::uint64_t>>(value));
  }
  const std::string digits = fmt::format("{}", value);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") + (kSingle ? "f" : "");
}

/// Flooring by a power of two is a shift, which compilers do not see in the general form.
std::optional<std::string> by_power_of_two(const ir::Node& node, const std::string& x,
                                           const std::string& type) {
  const std::optional<ir::Number>& number = node.args[1]->number;
  const std::int64_t divisor = number && is_integer(node.typed()) ? number->to_int().value_or(0) : 0;
  if (divisor < 1 || divisor > 1 << 30 || !std::has_single_bit<std::uint64_t>(divisor)) return std::nullopt;
  return node.op == Op::mod ? fmt::format("{} & {}({})", x, type, divisor - 1)
                            : fmt::format("{} >> {}({})", x, type, std::countr_zero<std::uint64_t>(divisor));
}

std::string conversion(const ir::Node& node, const std::string& x, Width width, Needs& needs) {
  const Type from = node.args[0]->typed();
  if (is_half(from) || is_half(node.typed())) {
    needs.halves = true;
    const std::string function = fmt::format("{}<{}>", is_half(from) ? "widened" : "narrowed",
                                             from == Type::f16 || node.type == Type::f16 ? 10 : 7);
    return width == Width::scalar ? fmt::format("only({}(one_lane({})))", function, x)
                                  : fmt::format("{}({})", function, x);
  }
  if (node.type == Type::boolean) return fmt::format("{} != {}(0)", x, type_name(from, width));
  const bool saturates = is_float(from) && !is_float(node.typed());
  needs.operations = needs.operations || saturates;
  return fmt::format("{}<{}>({})", saturates ? "saturate" : "convert", element_name(node.typed()), x);
}

}  // namespace

std::string_view element_name(Type type) {
  return type == Type::boolean ? "u8" : is_half(type) ? "u16" : name_of(type);
}

std::string identifier(std::string_view name) {
  std::string result;
  for (const char byte : name.substr(0, 40)) {
    const bool plain = (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
    if (plain || (!result.empty() && result.back() != '_')) result += plain ? byte : '_';
  }
  return result.empty() ? "x" : result;
}

std::string ParamUse::member(std::size_t index) const {
  return fmt::format("p{}_{}", index, identifier(param->name));
}

std::string literal(const ir::Number& number, Type type) {
  if (type == Type::f32) return float_literal(number.to_float());
  if (type == Type::f64) return float_literal(number.to_double());
  const std::uint64_t bits = number.bits(type);
  return bits < 128 || (bits <= INT32_MAX && size_of(type) >= 4)
             ? std::to_string(bits)
             : fmt::format("{}({:#x}ull)", element_name(type), bits);
}

std::string Needs::member(const ir::Node& param) {
  const auto same = [&](const ParamUse& use) {
    return use.param->name == param.param->name && use.type == param.type;
  };
  const std::size_t index = std::ranges::find_if(params, same) - params.begin();
  if (index == params.size()) params.push_back({param.param, param.typed()});
  return "p." + params[index].member(index);
}

std::optional<ir::Number> exact_inverse(const ir::Node& divisor) {
  if (!divisor.number || !divisor.number->finite()) return std::nullopt;
  int exponent = 0;
  const double value = divisor.type == Type::f32 ? divisor.number->to_float() : divisor.number->to_double();
  if (std::frexp(std::abs(value), &exponent) != 0.5 || std::abs(exponent) > 100) return std::nullopt;
  return ir::Number::from_int(value < 0 ? -1 : 1) * ir::Number::from_int(2).power(1 - exponent);
}

std::string type_name(Type type, Width width) {
  return fmt::format("{}{}", element_name(type), static_cast<char>(width));
}

std::string constant(const ir::Node& node, Width width, Needs& needs) {
  const std::string type = type_name(node.typed(), width);
  if (node.number) return fmt::format("{}({})", type, literal(*node.number, node.typed()));
  if (node.component.empty()) return fmt::format("{}({})", type, needs.member(node));
  return fmt::format("{}({}[{}])", type, needs.member(node),
                     ravel(node.component, node.param->options.shape));
}

std::string operation(const ir::Node& node, const std::vector<std::string>& x, Width width, Needs& needs) {
  const ir::OpInfo& op = ir::info(node.op);
  const std::string type = type_name(node.typed(), width);
  switch (node.op) {
    case Op::cast: return conversion(node, x[0], width, needs);
    case Op::neg: return "-" + x[0];
    case Op::logical_not: return fmt::format("{} ^ {}(1)", x[0], type);
    case Op::logical_and:
    case Op::bit_and: return x[0] + " & " + x[1];
    case Op::logical_or:
    case Op::bit_or: return x[0] + " | " + x[1];
    case Op::bit_xor: return x[0] + " ^ " + x[1];
    case Op::floor_div:
    case Op::mod:
      if (const std::optional<std::string> shifted = by_power_of_two(node, x[0], type)) return *shifted;
      break;
    case Op::div:
      if (const std::optional<ir::Number> inverse = exact_inverse(*node.args[1]))
        return fmt::format("{} * {}({})", x[0], type, literal(*inverse, node.typed()));
      [[fallthrough]];
    case Op::add:
    case Op::sub:
    case Op::mul: return fmt::format("{} {} {}", x[0], op.symbol, x[1]);
    default: break;
  }
  if (op.op_class == ir::OpClass::comparison) return fmt::format("{} {} {}", x[0], op.symbol, x[1]);
  if (op.op_class == ir::OpClass::transcendental) {
    needs.functions.emplace(node.op, node.typed());
    // Single values go through the vector routine too, so that no schedule changes a result.
    if (width == Width::scalar)
      return fmt::format("only({}(one_lane({})))", op.name, fmt::join(x, "), one_lane("));
  } else if (node.op != Op::fma && node.op != Op::select) {
    needs.operations = true;
  }
  return fmt::format("{}({})", op.name, fmt::join(x, ", "));
}

std::string multiply_add(Type type, const std::string& weight, const std::string& term,
                         const std::string& total, Math math) {
  return is_float(type) && math == Math::reproducible ? fmt::format("fma({}, {}, {})", weight, term, total)
                                                      : fmt::format("{} + {} * {}", total, weight, term);
}

std::string add_tap(const ir::NodeRef& weight, const std::string& weight_name, const std::string& term,
                    const std::string& total, Math math) {
  const ir::Weight kind = ir::classify(weight);
  if (kind == ir::Weight::general)
    return total.empty() ? weight_name + " * " + term
                         : multiply_add(weight->typed(), weight_name, term, total, math);
  if (total.empty()) return kind == ir::Weight::one ? term : "-" + term;
  return fmt::format("{} {} {}", total, kind == ir::Weight::one ? '+' : '-', term);
}

}  // namespace stencilc::codegen
