#pragma once

#include <string>
#include <vector>

#include "stencilc/expr.hpp"

namespace stencilc {

/// A field, parameter or var that an expression uses.
struct Declaration {
  std::string name;
  /// Equal for declarations that stand for the same thing, as long as those live.
  std::string identity;
};

/// One step of an expression, for systems of computer algebra.
struct Operation {
  /// An operator or a function as the language spells it, or "neg". With no operands it is "number", "weight"
  /// for a number in a weight of a sum, or "leaf".
  std::string name;
  /// The places of earlier operations. "+" may have more than two.
  std::vector<std::size_t> operands;
  /// The number or the leaf: an access, a parameter, a draw, a value at computed indices and the like.
  std::optional<Expr> value;
  /// What a leaf uses. If it is an element of a field, parameter or var, that comes last.
  std::vector<Declaration> uses;
};

/// The expression with its sums, lets and shifts written out. The last operation gives its value.
std::vector<Operation> operations(const Expr& expr);

/// The widest type among the values that an expression combines, with floats above all integers. A complex
/// type counts as its parts, and a whole number as bool. Nothing stands for the float type of the statement,
/// which lies between f32 and f64.
std::optional<Type> value_type(const Expr& expr);

}  // namespace stencilc
