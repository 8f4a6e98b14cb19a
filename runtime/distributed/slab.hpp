#pragma once

#include "distributed/rank.hpp"

namespace stencilc::runtime {

/// A rank's part of each field, as the arrays lie at each pass of a period.
using Homes = std::vector<std::vector<View>>;

/// A box of a rank's part, in arrays of its own that have halos. Its cells are copied back from wherever its
/// steps have left them, so its runs have a `begin` and need no `end`.
class Slab {
 public:
  /// For `take_steps` of up to `depth` steps, on `stream`.
  Slab(const Rank& rank, const Compiled& program, const Windows& windows, const GridWindow& window,
       std::int64_t depth, const Homes& homes, Stream stream);

  /// Where these cells of the grid are after so many steps.
  [[nodiscard]] View place_of(int field, const Brick& cells, int steps) const;
  [[nodiscard]] const std::vector<std::unique_ptr<Runner>>& runners() const { return runners_; }
  /// With reductions there is one step and one runner, and this goes as far as the first.
  void take_steps(std::int64_t first_step, std::int64_t steps) const;
  /// Copies the slab to the part, whose run has made `passes`, after a pass of `steps` steps.
  void give_back(std::int64_t passes, std::int64_t steps, Stream stream) const;
  [[nodiscard]] std::int64_t bytes() const;

 private:
  void narrow(const Rank& rank, const Windows& windows, std::int64_t depth, Stream stream);

  const ir::Program& program_;
  GridWindow window_;
  std::vector<View> arrays_;
  /// Where each of those starts in the window.
  std::vector<Dims> origins_;
  OwnedArrays held_;
  OwnedArrays spares_;
  /// One, or one for each step, since each needs fewer layers than the one before.
  std::vector<std::unique_ptr<Runner>> runners_;
  /// By the part's passes, and then by its own steps.
  std::vector<std::vector<std::vector<Transfer>>> returns_;
};

}  // namespace stencilc::runtime
