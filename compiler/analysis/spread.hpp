#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/block.hpp"

namespace stencilc::analysis {

/// How a value differs between neighbouring cells along one axis.
enum class Spread : std::uint8_t {
  uniform,
  linear,  ///< An i64 that rises by 1 from cell to cell.
  varying,
};

/// What the cells of one vector have in common, for a canonical block.
class Spreads {
 public:
  /// For cells that run one at a time, where all is uniform.
  Spreads() = default;
  Spreads(const std::vector<ir::Action>& actions, int axis);

  [[nodiscard]] Spread of(const ir::Node& node) const;
  [[nodiscard]] Spread of(const ir::LocalDecl& local) const;
  /// Whether some cells may take this branch, or a turn of this loop, while others do not.
  [[nodiscard]] bool diverges(const ir::Action& action) const { return divergent_.contains(&action); }
  /// The one axis along which a gather's cells lie side by side; -1 if they are one cell, -2 if scattered.
  [[nodiscard]] int row_axis(const ir::Node& gather) const;

 private:
  void walk(const std::vector<ir::Action>& actions, int depth, const ir::Action* loop, int loop_depth);
  Spread evaluate(const ir::NodeRef& root);
  [[nodiscard]] Spread rule(const ir::Node& node) const;
  void give(const ir::LocalDecl& local, Spread spread);

  int axis_ = -1;
  std::unordered_map<const ir::Node*, Spread> nodes_;
  std::unordered_map<const ir::LocalDecl*, Spread> locals_;
  /// How many divergent statements stand around each local's declaration.
  std::unordered_map<const ir::LocalDecl*, int> depths_;
  std::unordered_set<const ir::Action*> divergent_;
  bool changed_ = false;
};

}  // namespace stencilc::analysis
