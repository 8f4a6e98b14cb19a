#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/node.hpp"
#include "stencilc/target.hpp"

namespace stencilc::codegen {

/// A parameter as a kernel holds it: all its elements, in one type, from a multiple of 8 bytes.
struct ParamUse {
  ir::ParamRef param;
  Type type = Type::f64;

  [[nodiscard]] std::string member(std::size_t index) const;
};

/// What the code of one kernel needs from around it.
struct Needs {
  std::vector<ParamUse> params;
  std::set<std::pair<ir::Op, Type>> functions;
  /// Whether the derived operations are called: min, floor_div and the like.
  bool operations = false;
  /// Whether it computes with single values, as the kernel of an `each` block does.
  bool scalars = false;
  bool folds = false;
  bool quotients = false;
  /// Whether it converts to or from f16 or bf16.
  bool halves = false;
  bool step = false;
  /// The size of its tables for rolled sums.
  std::int64_t table_bytes = 0;
  /// Of its point functions.
  std::int64_t statements = 0;

  /// The member of `Params` that holds a param node's table or value.
  std::string member(const ir::Node& param);
};

/// Whether generated code holds a value for each lane, as in `f32v`, or one, as in `f32s`.
enum class Width : char { vector = 'v', scalar = 's' };

std::string type_name(Type type, Width width);
std::string literal(const ir::Number& number, Type type);
/// A number or a parameter.
std::string constant(const ir::Node& node, Width width, Needs& needs);
/// Dividing by a power of two gives the same bits as multiplying by its inverse.
std::optional<ir::Number> exact_inverse(const ir::Node& divisor);
/// A canonical node that is no leaf and no sum, given its operands' names.
std::string operation(const ir::Node& node, const std::vector<std::string>& x, Width width, Needs& needs);
/// The total of a sum after one more tap, or its first if `total` is empty.
std::string add_tap(const ir::NodeRef& weight, const std::string& weight_name, const std::string& term,
                    const std::string& total, Math math);
std::string multiply_add(Type type, const std::string& weight, const std::string& term,
                         const std::string& total, Math math);

/// The generated code's name for an element type: "f32". Bools are bytes, and halves are u16.
std::string_view element_name(Type type);
/// A user's name as part of an identifier.
std::string identifier(std::string_view name);

}  // namespace stencilc::codegen
