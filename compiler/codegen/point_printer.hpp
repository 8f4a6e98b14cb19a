#pragma once

#include <map>
#include <set>

#include "codegen/point.hpp"
#include "codegen/render.hpp"
#include "codegen/twins.hpp"
#include "ir/move.hpp"
#include "ir/program.hpp"
#include "plan/problem.hpp"
#include "plan/rolled.hpp"

namespace stencilc::codegen {

/// Prints one point function. Its weighted sums are in point_sums.cpp, and its tests for strips in
/// point_strips.cpp.
class PointPrinter {
 public:
  PointPrinter(const PointRequest& request, Needs& needs) : request_(request), needs_(needs) {}

  Point print();

 private:
  /// Such a load waits for its first use, which keeps few values live.
  static bool is_plain_load(const ir::Node& node) {
    return node.field || (node.op == ir::Op::cast && node.args[0]->field);
  }

  using Nodes = std::set<const ir::Node*>;

  /// Prints the values' operations. Those of the nodes in `guarded` go behind tests for their strips.
  void add_all(std::span<const ir::NodeRef> values, const Nodes& guarded);

  /// Finds the expressions that read strips more than once, and no other field of the grid; and among them
  /// the stencils, whose operands all read the same strips.
  void find_strip_terms();

  /// Prints a term behind a test for its strips. Cells that are far from the strips load nothing, and the
  /// compiler folds what it can of the zeros.
  void add_guarded(const ir::NodeRef& node);
  void add(const ir::NodeRef& node);
  bool is_twin(const ir::NodeRef& node) {
    return !twins_.empty() && !half_ && twins_.contains(at_row(node, 0));
  }

  /// Computes both twins at once, in two vectors of pairs, and picks this one out of those.
  void add_twin(const ir::NodeRef& node);

  /// Prints the divisions that have gathered, and then what has waited for them.
  void divide();
  [[nodiscard]] Dims along(int axis, std::int64_t distance) const;
  [[nodiscard]] Dims row_offset(int row) const {
    return along(static_cast<int>(request_.order[request_.row_axis]), row);
  }
  ir::NodeRef at_row(const ir::NodeRef& node, int row) { return move_(node, row_offset(row)); }
  [[nodiscard]] int loop_axis(int axis) const {
    return static_cast<int>(std::ranges::find(request_.order, axis) - request_.order.begin());
  }

  /// Prints a new variable, and returns its name.
  std::string define(const std::string& value, const std::string& comment = "");

  /// Finds or adds the line of an access, and widens it to take the access in.
  std::pair<int, std::int64_t> line_of(const ir::Node& access);
  std::string leaf(const ir::Node& node);

  /// The variable that has a node, which is printed if need be. Operands are printed before their users, so
  /// this goes at most two levels down.
  std::string name(const ir::NodeRef& node);

  /// Prints a sum. It goes through the cells that are read, so that each load feeds all the rows that need it
  /// at once.
  void sum(const ir::NodeRef& node);

  /// Prints a sum that reads only its last plane. Each earlier plane's terms go into the sum of a later turn.
  void sum_by_planes(const ir::NodeRef& node, int axis, int output);

  /// Gives each run a block of lines, in the order of `pattern`, and returns the table of runs.
  std::string run_table(const plan::RolledSum& rolled, const std::vector<Line>& pattern);
  static std::string weight_table(const ir::Node& sum, const plan::RolledSum& rolled);
  void rolled_sum(const ir::NodeRef& node, const plan::RolledSum& rolled);

  /// The table of the lines. A line leads if no line of its source is a whole group of rows further on: its
  /// cells are new.
  [[nodiscard]] std::string line_table() const;

  const PointRequest& request_;
  Needs& needs_;
  ir::Interner intern_;
  ir::Mover move_{intern_};
  std::unordered_map<const ir::Node*, std::string> names_;
  std::map<std::pair<int, Dims>, int> line_numbers_;
  std::vector<Line> lines_;
  /// Divisions that have not started, the nodes that wait for them, and both.
  std::vector<ir::NodeRef> divisions_;
  std::vector<ir::NodeRef> waiting_;
  std::set<const ir::Node*> unready_;
  Nodes strip_terms_;
  Nodes strip_stencils_;
  std::unordered_map<ir::NodeRef, Twin> twins_;
  /// While twins are printed: which vector of pairs it is, whose names are then in `names_`.
  std::optional<int> half_;
  std::array<std::unordered_map<const ir::Node*, std::string>, 2> half_names_;
  std::string code_;
  std::string tables_;
  /// The members that hold partial sums.
  std::string partials_;
  int variables_ = 0;
};

}  // namespace stencilc::codegen
