#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/location.hpp"
#include "ir/number.hpp"
#include "ir/op.hpp"
#include "ir/view.hpp"
#include "stencilc/each.hpp"

namespace stencilc::ir {

struct ParamDecl;

struct FieldDecl {
  std::string name;
  /// `rank` is always set.
  FieldOptions options;
  /// What a reduction is assigned to: a temp with cells and no values, whose stores are combined. Its memory
  /// holds partial results.
  std::optional<Fold> fold;
  /// For that temp: the one of a single element that gets the result, and has the reduction's name.
  std::shared_ptr<const FieldDecl> result;
  bool is_result = false;
  /// For a temp that builds up a field's `next` values, or holds a stage of them: that field, whose cells and
  /// ghost layers it shares.
  std::string next_of;
  /// A temp of kept values, whose components are all computed in one loop, on the same cells.
  bool is_layer = false;
  /// It has no memory of its own, and shows another field's.
  std::optional<ArrayView> view;
  /// It was declared complex. Its last component axis now has the real and the imaginary part.
  bool holds_pairs = false;
  /// For a result that outlasts the step: the parameter that has its value between runs.
  std::shared_ptr<const ParamDecl> state;
  /// A temp that has the value of a wall at each cell, of which only those at the wall count.
  bool is_wall = false;

  /// Whether its value depends on a statement's coordinate along this axis.
  [[nodiscard]] bool varies_along(int axis) const {
    return !view || std::ranges::count(view->axes, ArrayView::Axis{ArrayView::Axis::Kind::cell, axis}) > 0;
  }
};

inline bool is_strip(const FieldDecl& field) { return !field.options.within.empty(); }
inline bool is_profile(const FieldDecl& field) { return !field.options.along.empty(); }

/// The axis of a statement that an axis of a field runs along.
inline int grid_axis(const FieldDecl& field, int axis) {
  return is_profile(field) ? static_cast<int>(field.options.along[axis]) : axis;
}

/// Whether it is declared to lie on faces along one of its own axes.
inline bool has_faces(const FieldDecl& field, int axis) {
  return std::ranges::count(field.options.faces, grid_axis(field, axis)) > 0;
}

struct ParamDecl {
  std::string name;
  ParamOptions options;
  /// As for a field. Its default stays a complex number.
  bool holds_pairs = false;
};

/// A let is known by the address of its declaration, since loops reuse names.
struct LetDecl {
  std::string name;
};

/// A value that one cell of a block holds. It too is known by its address.
struct LocalDecl {
  std::string name;
  std::optional<Type> type;
  /// Its elements, if it is an array.
  std::int64_t size = 0;
  /// False for a let and for a loop's counter.
  bool variable = true;
  /// As written: its type is complex, or else its first value is.
  bool complex = false;
  /// As written: the `value_type` of its first value.
  std::optional<Type> first_type = Type::i64;
};

using LocalRef = std::shared_ptr<const LocalDecl>;
using FieldRef = std::shared_ptr<const FieldDecl>;
using ParamRef = std::shared_ptr<const ParamDecl>;
using NodeRef = std::shared_ptr<const Node>;

/// A node of the expression DAG.
///
/// *As written*, nodes have no type, and `let` and `shift` are nodes of their own. In *canonical*
/// form (passes/canonical.hpp) those two are gone, every node has a type, and operands are cast.
struct Node {
  Op op = Op::number;
  /// A sum over n taps holds its n weights, then its operand as written or its n canonical terms.
  /// A gather, and an element of a local array, hold their indices, and in canonical form then a guard.
  /// A `place`, which is only written, holds an expression and then the coordinates to take it at.
  std::vector<NodeRef> args;
  /// Always set for a cast.
  std::optional<Type> type;

  std::optional<Number> number;
  /// For an access.
  FieldRef field;
  /// For a gather, a `size` and an `origin`.
  FieldRef array;
  LocalRef local;
  ParamRef param;
  std::shared_ptr<const LetDecl> let;
  /// For an access, one entry per axis; for a shift, the distance.
  Dims offset;
  /// A field's component or a table's element; empty until it is chosen.
  Dims component;
  /// For a restriction and a prolongation, which are only written.
  Centering centering = Centering::node;
  /// For `index`, `extent`, `size`, `origin` and `tridiagonal`.
  int axis = 0;
  /// For an `index` that has been moved: what is added to it.
  std::int64_t distance = 0;
  /// For a canonical access: how many of the step's plain writes to this component it sees. In a staged
  /// program, one below 0 sees the `next` value that has been written so far.
  std::optional<int> version;
  /// For a canonical read: how many writes to its field it has seen, of those that no version tells apart.
  int epoch = 0;
  /// A sum's offsets, ascending in C order. This is the order of addition.
  std::vector<Dims> taps;

  Location where;

  /// For canonical nodes.
  [[nodiscard]] Type typed() const { return type.value_or(Type::f64); }
  /// Whether it reads at computed indices.
  [[nodiscard]] bool is_indexed() const { return op == Op::gather || (op == Op::local && !args.empty()); }
  /// Whether it is a gather that reads a profile at the cell, or at an offset from it.
  [[nodiscard]] bool reads_profile() const;
  /// Whether its first operand is taken at other coordinates than the cell's.
  [[nodiscard]] bool is_elsewhere() const {
    return op == Op::place || op == Op::restriction || op == Op::prolongation;
  }
  /// For an element of a local array: its index, if that is a constant within the array.
  [[nodiscard]] std::optional<std::int64_t> fixed_element() const {
    const std::int64_t index = args[0]->number ? args[0]->number->to_int().value_or(-1) : -1;
    return index >= 0 && index < local->size ? std::optional(index) : std::nullopt;
  }
  [[nodiscard]] const NodeRef& weight(std::size_t tap) const { return args[tap]; }
  [[nodiscard]] const NodeRef& term(std::size_t tap) const { return args[taps.size() + tap]; }
};

/// Shares a node. Its owner frees long chains without recursion.
NodeRef share(Node node);

NodeRef make_number(Number value, std::optional<Type> type = std::nullopt);
NodeRef make_op(Op op, std::vector<NodeRef> args, std::optional<Type> type = std::nullopt,
                Location where = {});

}  // namespace stencilc::ir
