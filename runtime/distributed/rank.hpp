#pragma once

#include "distributed/decomposition.hpp"
#include "distributed/windows.hpp"

namespace stencilc::runtime {

/// One rank's share in a bound kernel. All that it does is collective.
class Rank {
 public:
  /// `whole` gets the binding of the whole grid, and must outlive it.
  Rank(const Compiled& compiled, const Arguments& arguments, const LaunchOptions& launch, Binding& whole);

  /// Checks that all ranks are about to make the same run, and returns options that keep them in step.
  [[nodiscard]] RunOptions agree_on_run(std::int64_t steps, std::int64_t first_step,
                                        const RunOptions& options) const;
  /// For each axis, 1 if the split cuts it.
  [[nodiscard]] Dims cut_axes() const;
  /// About how many cells the halos of one step have, for each cell of a part with the most neighbours.
  [[nodiscard]] double halo_share() const { return halo_share_; }
  /// Whether a run of so many steps goes in a working copy of the part. All ranks say the same.
  [[nodiscard]] bool copies_for(std::int64_t steps) const;
  /// The least box that holds all that is written of a field.
  [[nodiscard]] Brick written(int field) const;
  /// How a field's array is shared out, unless each rank has all of it.
  [[nodiscard]] std::optional<Decomposition> parts_of(int field) const;
  /// The cells of the grid that this rank has of a field on it.
  [[nodiscard]] Brick held(int field) const { return brick_of(parts).within(cells_of(whole, field)); }
  /// Gives every rank all that was recorded in the steps [first, stop).
  void share_series(std::int64_t first, std::int64_t stop) const;

  /// Of the grid, with the last faces if some field has them.
  const Decomposition parts;
  const LaunchOptions launch;
  const Binding& whole;
  analysis::Locality locality;
  /// With this rank's share of the cores, their cache and the memory's rate.
  Options options;
  /// This rank's part of each field, and the order of its axes on rank 0.
  std::vector<View> arrays;
  std::vector<Dims> orders;

 private:
  /// Throws unless the ranks have the same values in the fields that each reads whole.
  void agree_on_wholes(const std::vector<int>& fields) const;
  [[nodiscard]] std::string parameter_facts() const;

  const Compiled& compiled_;
  /// Those fields that may be edited between runs, which a Table may not.
  std::vector<int> editable_;
  double halo_share_ = 0;
  bool may_copy_ = false;
};

}  // namespace stencilc::runtime
