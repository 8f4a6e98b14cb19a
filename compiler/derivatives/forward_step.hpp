#pragma once

#include "analysis/regions.hpp"
#include "derivatives/activity.hpp"

namespace stencilc::derivatives {

/// One version of one component of a field. Version -1 is what its `next` statements have written.
struct Value {
  int field = 0;
  Dims component;
  int version = 0;

  auto operator<=>(const Value&) const = default;
};

/// A forward step in canonical form, with what reverse mode asks of it.
class ForwardStep {
 public:
  ForwardStep(const ir::Program& written, const std::vector<std::string>& wrt,
              const std::map<std::string, Dims>& grids);

  [[nodiscard]] const ir::FieldDecl& decl(int field) const { return *program.fields[field].decl; }
  /// The type of a field's derivatives. Those of a 16-bit float would underflow in its own type.
  [[nodiscard]] Type adjoint_type(int field) const { return unpacked_type(decl(field).options.type); }
  /// Of an access or a gather.
  [[nodiscard]] int field_of(const ir::Node& read) const {
    return program.field_index((read.field ? read.field : read.array)->name);
  }
  /// What a read sees in the assignment at `place`.
  [[nodiscard]] Value seen_by(const ir::Node& read, std::size_t place) const;
  /// The plain writes to a component before that assignment.
  [[nodiscard]] int version_at(int field, const Dims& component, std::size_t place) const;
  /// The blocks before it that write a field.
  [[nodiscard]] int epoch_at(int field, std::size_t place) const;
  /// Whether it is the assignment that holds the expression of the points or the snapshot after it.
  [[nodiscard]] bool is_marker(std::size_t place) const;
  /// Whether a field's first axis counts steps, and the adjoint takes it with the last step first.
  [[nodiscard]] bool is_series(int field) const { return series_.contains(field); }
  /// Whether some cells of a temp's values lie outside its grid along an axis.
  [[nodiscard]] bool overhangs(int field, int axis) const {
    return std::max(margins_[field].low[axis], margins_[field].high[axis]) > 0;
  }
  /// How far beyond its target's entries an assignment may run. It is below 0 where it is known to leave
  /// layers.
  [[nodiscard]] analysis::Margin reach(std::size_t place) const;
  /// How many entries inside an end a read lands that is `layer` beyond it, where the field has a mirror.
  [[nodiscard]] std::int64_t mirrored(int field, int axis, bool high, std::int64_t layer) const;

  ir::Program program;
  analysis::Regions regions;
  Activity active;
  /// By field. A temp that is made of fields that wrap does so too.
  std::vector<std::vector<Sides<Border>>> borders;

 private:
  [[nodiscard]] bool is_periodic(int temp, int axis) const;
  void find_margins();
  void find_series();

  std::vector<analysis::Margin> margins_;
  std::set<int> series_;
  /// By group of fields, the cells of its grid, where they are given.
  std::map<int, Dims> grids_;
};

}  // namespace stencilc::derivatives
