#pragma once

#include "derivatives/derivatives.hpp"
#include "derivatives/forward_step.hpp"

namespace stencilc::derivatives {

using Borders = std::vector<Sides<Border>>;

inline const ir::Assignment& assignment_of(const Statement& statement) {
  return std::get<ir::Assignment>(statement.clause().what);
}

/// The adjoint program while it is being written: its declarations, made when they are first asked for, and
/// its statements. In its expressions `extent` counts cells, as in canonical form. Fields are the forward
/// step's, by index.
class Draft {
 public:
  explicit Draft(const ForwardStep& step);

  /// The forward field itself. It can be read anywhere.
  Field input(int field);
  Field adjoint(int field);
  /// One component of the input or of the adjoint of a series, as `inject` and `record` take it.
  Field series(int field, const Dims& component, Adjoint::Array::Role role);
  Field per_point(const ir::Points& points);
  /// Gathers the adjoint of a profile's component on the cells of `model`. It is summed once, at the end.
  Field per_cell(const Value& profile, int model);
  /// A tape for values on the entries of `model`, or for scalars if that is -1.
  Field tape(Type type, int model);
  /// Adds a tape, as the next of the `arrays`, and gives its value in this step and cell.
  Expr row_of_tape(Type type, int model);
  /// The adjoint of a snapshot's movie, in the row of this step and at this cell.
  Expr row_of_movie(const ir::Snapshot& snapshot, const Dims& component, int model);
  /// An array on the entries of `model`, and within its box if `within`.
  Field work(Type type, int model, const Borders& borders, bool within);
  /// A temp on the entries of `model`. One that is `anchored` need not meet a field in any statement.
  Field temp(const std::string& role, Type type, int model, const Borders& borders = {},
             bool anchored = false);
  Expr param(const ir::Node& node);
  /// The state that has the derivative with respect to a parameter's element, a state or a reduction.
  Param scalar(const std::string& of, std::int64_t element);
  /// Combines an expression over all the entries of `model`.
  Expr reduce(Fold fold, const Expr& value, Type type, int model);

  /// `value` as a statement on the entries of `model` must have it.
  [[nodiscard]] Expr written_for(const Expr& value, int model) const;
  void assign(const Field& target, const Expr& value, int model) {
    body.push_back(stencilc::assign(target, written_for(value, model)));
  }
  /// The sides of the forward field, with `others` where it does not wrap.
  [[nodiscard]] Borders wrapping_like(int field, const Border& others = Border::constant(0)) const;
  /// The forward field's borders, with `edge` on the sides that have none.
  [[nodiscard]] Borders readable(int field) const;
  /// The borders that a field of the adjoint has been given.
  [[nodiscard]] const Borders& borders_of(const std::string& name) const { return borders_.at(name); }

  /// Whether all its statements are assignments, with no block around them.
  [[nodiscard]] bool is_flat() const;

  /// It may add to the `arrays`.
  [[nodiscard]] Program finish();

  std::vector<Statement> declarations;
  std::vector<Sides<std::int64_t>> ghosts{0};
  /// For each set of ghost layers, the one condition that the cell is in none of them.
  std::vector<std::pair<analysis::Margin, Expr>> interiors;
  /// Statements that need nothing from the adjoint's own, and so come first.
  std::vector<Statement> prologue;
  std::vector<Statement> body;
  std::vector<Adjoint::Array> arrays;
  std::vector<Adjoint::Scalar> scalars;
  bool stepwise = false;

 private:
  [[nodiscard]] std::vector<Statement> statements() const;
  /// A strip finds its box by meeting a field of its grid. Where the adjoint has lost those meetings, this
  /// adds one in a temp that nothing reads.
  void anchor_strips();
  /// On ranks, a field of the grid that no statement reads, but for its extent, would pass for a whole table.
  void anchor_inputs();
  /// A field of the adjoint that has the cells of a forward one.
  Field stand_in(int field) { return step_.active.has(step_.decl(field)) ? adjoint(field) : input(field); }
  std::string fresh(std::string name);
  Field declared(const Field& field, Borders borders);
  Field argument(const std::string& name, FieldOptions options, const Borders& borders, Adjoint::Array array);
  [[nodiscard]] FieldOptions on_entries_of(Type type, int model) const;
  [[nodiscard]] FieldOptions options_of(int field) const;
  [[nodiscard]] int grid_of(int model) const {
    return analysis::grid_field(step_.program, step_.regions, model);
  }

  const ForwardStep& step_;
  std::set<std::string> names_;
  std::map<std::string, Borders> borders_;
  std::map<std::string, Param> params_;
};

}  // namespace stencilc::derivatives
