#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stencilc/expr.hpp"

namespace stencilc {

struct FieldOptions {
  Type type = Type::f64;
  /// The number of spatial axes. It may be left 0 when `shape` is given.
  int rank = 0;
  /// The spatial shape, if it is fixed.
  Dims shape;
  Dims components;
  Layout layout = Layout::c;
  /// The strides of all axes, in elements, if they are fixed. They need a fixed shape.
  Dims strides;
  /// A temp belongs to the runtime, which may fuse it away. It lives for one step.
  bool temp = false;

  bool operator==(const FieldOptions&) const = default;
};

/// A named array. As an expression it is the value at the cell.
class Field : public Expr {
 public:
  Field(std::string name, FieldOptions options);

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] const FieldOptions& options() const;
  /// The size of its array along an axis, and the coordinate of that array's first cell.
  [[nodiscard]] Expr extent(int axis) const;
  [[nodiscard]] Expr origin(int axis) const;
};

/// Fields from a declaration as the language has it after `field`: "u, f(9): f32[2D] layout soa".
std::vector<Field> fields(std::string_view declaration);

/// The same, for structured bindings: `auto [u, v] = fields<2>("u, v: f32[2D]")`.
template <std::size_t Count>
std::array<Field, Count> fields(std::string_view declaration) {
  const std::vector<Field> all = fields(declaration);
  if (all.size() != Count) {
    throw ProgramError("'" + std::string(declaration) + "' declares " + std::to_string(all.size()) +
                       " fields, not " + std::to_string(Count));
  }
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return std::array<Field, Count>{all[I]...};
  }(std::make_index_sequence<Count>());
}

struct ParamOptions {
  /// Without a type, the parameter takes the float type of each statement that reads it.
  std::optional<Type> type;
  /// The default, a number. A table has none.
  std::optional<Expr> value;
  /// The shape of a table of values; empty for a scalar.
  Dims shape;
};

/// A value, or a small table of values, given at run time.
class Param : public Expr {
 public:
  explicit Param(std::string name, ParamOptions options = {});

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] const ParamOptions& options() const;
  /// A table's elements, for `correlate`.
  [[nodiscard]] Weights weights() const;
};

}  // namespace stencilc
