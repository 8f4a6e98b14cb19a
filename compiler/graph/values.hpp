// Before:  flux = u[1] * u;  v = flux - flux[-1]   is   v = u[1] * u - u * u[-1], with two products.
// After:   one product, which the difference uses at the shifts 0 and -1.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "ir/walk.hpp"

namespace stencilc::graph {

/// A distance along each axis.
using Shift = std::array<int, kMaxRank>;

/// A value as it is `shift` away from the cell in hand.
struct Use {
  int value = 0;
  Shift shift{};

  auto operator<=>(const Use&) const = default;
};

/// One operation, for every cell at once. It is centred on the cells that it depends on, so that
/// expressions that differ by a shift are the same value.
struct Value {
  /// The operation and its type, with no operands and no offset.
  ir::NodeRef form;
  std::vector<Use> operands;
  /// A bit for each axis along which it changes. Shifts along the others are 0.
  unsigned varies = 0;
  /// The box of the cells that it depends on.
  Shift low{};
  Shift high{};
  /// Whether it depends on `extent`, which belongs to the statement that it stands in.
  bool uses_extent = false;
  /// Whether it reads a strip, and whether a field that covers the grid.
  bool reads_strip = false;
  bool reads_grid = false;
};

/// Canonical expressions as a graph with shifts on its edges. Operands have lower numbers than their users.
class ValueGraph {
 public:
  Use add(const ir::NodeRef& expression);
  /// From now on, a read of this component of a temp is that value.
  void define(const ir::FieldDecl& temp, const Dims& component, const Use& value);

  [[nodiscard]] const Value& operator[](int value) const { return values_[value]; }
  [[nodiscard]] int size() const { return static_cast<int>(values_.size()); }
  /// `use`, as seen from a cell `by` away.
  [[nodiscard]] Use moved(Use use, const Shift& by) const;

  /// Visits each use under `roots` once, operands first. It neither visits nor enters those that `stops`.
  void walk(const std::vector<Use>& roots, const std::function<bool(const Use&)>& stops,
            const std::function<void(const Use&)>& visit) const;

 private:
  Use intern(const ir::Node& node, std::vector<Use> operands);

  ir::Interner forms_;
  std::vector<Value> values_;
  std::map<std::pair<const ir::Node*, std::vector<Use>>, int> numbers_;
  std::unordered_map<ir::NodeRef, Use> added_;
  std::map<std::pair<std::string, Dims>, Use> temps_;
};

}  // namespace stencilc::graph
