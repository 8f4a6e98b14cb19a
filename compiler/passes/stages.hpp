#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/regions.hpp"
#include "ir/program.hpp"

namespace stencilc::passes {

struct Store {
  int field = 0;
  int component = 0;
  bool next = false;
  /// The plain writes to the component that have happened once this stage is done.
  int version = 0;
  ir::NodeRef value;
  /// Empty unless it is a push.
  Dims offset;
};

/// Assignments that run in one loop. For each cell, all loads come before all stores, and they see
/// the arrays as the stages before left them.
struct Stage {
  /// Its first assignment, whose cells it has.
  int assignment = 0;
  int rank = 0;
  /// At most one for a component.
  std::vector<Store> stores;
  /// What the stores' values read.
  std::vector<analysis::Read> reads;
  /// It is a block, which has no `stores`, or it reads at computed indices.
  bool irregular = false;
  std::vector<analysis::Touch> touches;

  [[nodiscard]] std::vector<ir::NodeRef> values() const;
  /// Whether it writes at an offset.
  [[nodiscard]] bool pushes() const;
};

/// A canonical program, rearranged for code generation. It computes the same bits.
struct Staged {
  ir::Program program;
  analysis::Regions regions;
  std::vector<Stage> stages;
  /// Whether all arrays of one rank have one shape and the origin 0.
  bool uniform = true;
  /// The fields that cover a part of the grid, and are 0 outside it. They do not count for `uniform`.
  std::set<int> strips;
  /// So many assignments at the start run only in a run's first step.
  std::int64_t opening = 0;
  /// Whether `lean_stages` or `share_cells` has changed it.
  bool lean = false;
};

/// The instructions that a value must save each cell to be worth keeping for its neighbours, and to be worth
/// an array of its own.
struct Prices {
  std::int64_t keep = 0;
  std::int64_t store = 0;

  auto operator<=>(const Prices&) const = default;
};

/// Which form of a program to plan, for the arrays that it is bound to.
struct Staging {
  /// Nothing stands for the values as they are written.
  std::optional<Prices> prices;
  /// As in Staged.
  bool uniform = true;
  /// Whether arrays may be read through views, and those that may not, since some read leaves them.
  bool views = true;
  std::set<std::string> unviewable;
  /// Whether snapshots become plain stages, and injections and recordings stages over lists.
  bool stages_snapshots = false;
  bool lists_points = false;
  /// Whether a step may reduce its results for the next one.
  bool carries_reductions = false;
  bool step_tables = false;
  /// Whether `lean_stages` and `share_cells` run.
  bool lean = false;

  auto operator<=>(const Staging&) const = default;
};

/// Whether a temp holds a stage of an integrator.
inline bool is_integrator_stage(const ir::FieldDecl& field) {
  return !field.next_of.empty() && !field.options.like.empty();
}

/// Turns the injections and recordings that allow it into stages over lists, which can stand in a pass.
void list_points(Staged& staged);

/// Turns the snapshots that allow it into stages that store to views.
void snapshot_stages(Staged& staged);

/// Computes the states, and the costly values that all cells share, for all steps of a pass before it starts.
void step_tables(Staged& staged);

/// Copies only the rim of an integrator's stage, and takes away a border that its inputs make needless.
void lean_stages(Staged& staged);

/// Lets neighbouring statements on a staggered grid share a loop, and gives the rest of their cells to slabs.
/// Each of them must have more than `kMostUnshared` cells along each axis.
void share_cells(Staged& staged);
inline constexpr std::int64_t kMostUnshared = 8;

/// Boxes that do not overlap, and fill what lies within one margin of an array and outside a wider one.
std::vector<std::shared_ptr<const Region>> slabs_between(const analysis::Margin& outer,
                                                         const analysis::Margin& inner);

/// The layers that a statement leaves of its grid's cells. A last face counts as -1.
analysis::Margin margin_in_cells(const analysis::Domain& domain);
/// For targets on one grid, which may differ in their faces.
bool same_cells(const analysis::Domain& a, analysis::Domain b);

/// Inlines the temps that are cheaper to compute again, and makes temps of the values that are cheaper to
/// keep.
void place_values(Staged& staged, Prices prices);

/// Only sweeps fold, so a reduction that reads at computed indices gets its values through a temp.
void feed_reductions(Staged& staged);

/// Lets the statements that make a reduction's values reduce them too, if they stand in the step before.
void carry_reductions(Staged& staged);

/// Joins neighbouring assignments into stages, and keeps in temps the old values that lets still need.
void group_stages(Staged& staged);

}  // namespace stencilc::passes
