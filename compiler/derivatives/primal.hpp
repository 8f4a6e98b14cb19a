#pragma once

#include "derivatives/draft.hpp"

namespace stencilc::derivatives {

/// A value that the forward step records for the adjoint.
struct Taped {
  ir::FieldRef tape;
  ir::NodeRef value;
  /// It is taken just before this assignment, on the entries of the field `model`. A scalar has -1 for that.
  std::size_t place = 0;
  int model = -1;
  /// The layers that it leaves out. Empty if it has all entries.
  std::vector<Sides<std::int64_t>> rim;
};

/// Gives the adjoint the forward step's values. Those that never change it reads, temps it computes again,
/// and the rest it gets from tapes.
class Primal {
 public:
  /// With `operands`, a statement that has all its target's cells, but for ghost layers, records the very
  /// operands that the adjoint asks for. Otherwise it records the fields that they are made of, as only an
  /// ordered block cannot.
  Primal(const ForwardStep& step, Draft& draft, bool operands)
      : step_(step), draft_(draft), operands_(operands) {}

  /// A node of the assignment at `place`.
  Expr of(const ir::NodeRef& node, std::size_t place);
  /// A gather's indices, for an array of the adjoint program.
  std::vector<Expr> indices_of(const ir::Node& gather, std::size_t place);

  std::vector<Taped> taped;

 private:
  /// Whether it differs from cell to cell and from step to step in a way that only a tape can tell.
  bool needs_tape(const ir::NodeRef& root);
  [[nodiscard]] bool can_be_recomputed(int field) const;
  [[nodiscard]] std::optional<std::size_t> definition_of(const Value& value) const;
  [[nodiscard]] bool records_operands(std::size_t place) const;
  Expr convert(const ir::NodeRef& node, const std::vector<ir::NodeRef>& args, std::size_t place);
  [[nodiscard]] std::vector<Expr> placed(const ir::Node& gather, std::vector<Expr> indices) const;
  Expr whole_field(const Value& value, std::size_t place);
  Expr recomputed(const Value& value);
  Expr scalar(const ir::NodeRef& gather, std::size_t place);
  /// Adds a tape, and returns the temp that the adjoint reads it into.
  Expr record(const ir::NodeRef& value, std::size_t place, int model, const Borders& borders);

  const ForwardStep& step_;
  Draft& draft_;
  bool operands_;
  std::unordered_map<ir::NodeRef, bool> needs_;
  std::map<std::size_t, ir::Rewriter> by_place_;
  /// By the value and its field's epoch: what stands for it, and its entry in `taped` if it has one.
  std::map<std::pair<Value, int>, std::pair<Expr, int>> fields_;
};

/// The forward step with the statements that fill the tapes.
ir::Program with_tapes(const ForwardStep& step, const std::vector<Taped>& taped, Math math);

}  // namespace stencilc::derivatives
