#pragma once

#include <functional>
#include <vector>

#include "ir/walk.hpp"
#include "stencilc/each.hpp"

namespace stencilc::ir {

/// One statement of an `each` block.
struct Action {
  enum class Kind : std::uint8_t {
    define,  ///< Declares the local `target`, with a value. As written, a let is its own target.
    set,     ///< Gives the local `target`, or an element of it, a value.
    store,   ///< Writes the element `target` of a field.
    atomic,  ///< Updates the element `target` with the values. The local `result` gets what it held.
    branch,  ///< `body` if the value holds, else `otherwise`.
    repeat,  ///< `body` while the value holds.
    count,   ///< `body` for each `target` from the first value up to the second.
    leave,   ///< Ends the innermost loop.
  };

  Kind kind = Kind::leave;
  NodeRef target;
  std::vector<NodeRef> values;
  Atomic atomic = Atomic::add;
  NodeRef result;
  std::vector<Action> body;
  std::vector<Action> otherwise;
  Location where;

  [[nodiscard]] bool writes_field() const { return kind == Kind::store || kind == Kind::atomic; }
  [[nodiscard]] bool is_loop() const { return kind == Kind::repeat || kind == Kind::count; }
  /// What it computes before it acts: its values, and its target's indices.
  [[nodiscard]] std::vector<NodeRef> operands() const;
};

/// What each cell of a grid does.
struct Block {
  std::vector<Action> actions;
  /// The field whose cells the grid has, if any, and then those that the block reads or writes at the cell.
  std::vector<FieldRef> aligned;
  /// It runs after the `next` values are stored, and reads no other field that has any.
  bool late = false;
  /// In a staged program: it runs once for a whole pass, and its first axis counts that pass's steps.
  bool whole_pass = false;
  /// In place of its actions, it combines the partial results in this reduction's temp.
  FieldRef finishes;
  /// It has one cell, which gives states their values.
  bool sets_states = false;

  /// Whether it has no cells of the grid, and so is the same in each part of one.
  [[nodiscard]] bool is_scalar() const { return finishes || sets_states; }
};

/// Visits nested actions in the order that they are written, with the number of loops around each.
void visit(const std::vector<Action>& actions, const std::function<void(const Action&, int loops)>& visitor,
           int loops = 0);

/// Replaces every target, value and result.
void rewrite(std::vector<Action>& actions, const std::function<NodeRef(const NodeRef&)>& rule);

/// An access, as a gather at the cell's coordinates plus its offset.
NodeRef as_gather(const Node& access, Interner& intern);

}  // namespace stencilc::ir
