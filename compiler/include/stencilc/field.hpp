#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stencilc/expr.hpp"

namespace stencilc {

namespace ir {
struct FieldDecl;
}

/// A half-open range along one axis, in the coordinates that `index` gives. A bound is an integer, or integer
/// parameters and numbers joined by + - * // and %. A negative one counts from the end, and so does `-n`
/// where n is 0. A bound that is left out is the axis's own end.
struct Slice {
  std::optional<Expr> start;
  std::optional<Expr> stop;
  std::int64_t step = 1;
  /// The one plane at `start`.
  bool plane = false;

  /// The one plane at `position`.
  static Slice at(Expr position) { return {std::move(position), std::nullopt, 1, true}; }
  /// Whether they are written alike.
  bool operator==(const Slice& other) const;
};

/// All that a field's declaration says, but for its name.
struct FieldOptions {
  /// The type of its elements.
  Type type = Type::f64;
  /// The number of spatial axes. It may be left 0 when `shape` is given.
  int rank = 0;
  /// The spatial shape, if it is fixed.
  Dims shape;
  /// The shape of the values in each cell; empty for a scalar field.
  Dims components;
  /// How its arrays are expected to lie in memory.
  Layout layout = Layout::c;
  /// The strides of all axes, in elements, if they are fixed. They need a fixed shape.
  Dims strides;
  /// A temp belongs to the runtime, which may fuse it away. It lives for one step.
  bool temp = false;
  /// For a profile: the axis of the statements that each of its own axes runs along.
  Dims along;
  /// For a strip: the box of the grid that its array covers, as one slice for each axis, with no steps.
  /// Statements that write it run there, and elsewhere it reads as 0.
  std::vector<Slice> within;
  /// The axes along which it is staggered: it has one more entry than there are cells, and entry i is the low
  /// face of cell i.
  Dims faces;
  /// For a temp: the field whose cells and borders it has.
  std::string like;

  bool operator==(const FieldOptions&) const = default;
};

/// A named array. As an expression it is the value at the cell.
class Field : public Expr {
 public:
  /// Throws ProgramError for a name that the language could not spell, or for options that contradict each
  /// other.
  Field(std::string name, FieldOptions options);
  /// For the compiler, whose own fields need not follow the rules for names and components.
  explicit Field(const std::shared_ptr<const ir::FieldDecl>& decl);

  /// `temp name like model`: it has the model's type, shape and borders.
  static Field like(std::string name, const Field& model);

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] const FieldOptions& options() const;
  /// The size of its array along an axis.
  [[nodiscard]] Expr extent(int axis) const;
  /// The coordinate of its array's first cell along an axis.
  [[nodiscard]] Expr origin(int axis) const;
};

/// Fields from a declaration as the language has it after `field`: "u, f(9): f32[2D] layout soa".
std::vector<Field> fields(std::string_view declaration);

/// Fields from a declaration, for structured bindings: `auto [u, v] = fields<2>("u, v: f32[2D]")`.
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

/// All that a parameter's declaration says, but for its name.
struct ParamOptions {
  /// Without a type, the parameter takes the float type of each statement that reads it.
  std::optional<Type> type;
  /// The default, a number. A table has none.
  std::optional<Expr> value;
  /// The shape of a table of values; empty for a scalar.
  Dims shape;
  /// Whether it is a state. The function `state` sets this.
  bool state = false;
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

/// A scalar that statements may assign to, and that lives across steps. It is given its first value like a
/// parameter, and a run's result has its last.
Param state(std::string name, Type type = Type::f64, std::optional<Expr> first = Expr(0));

}  // namespace stencilc
