#pragma once

#include "distributed/rank.hpp"

namespace stencilc::runtime {

/// A rank's part of each field, as the arrays lie at each pass of a period.
using Homes = std::vector<std::vector<View>>;

/// Small arrays in which one slab of a rank's shell is computed. Each pass fills them anew, so their runs
/// have a `begin` and need no `end`.
class Strip {
 public:
  /// For passes of up to `depth` steps, on `stream`.
  Strip(const Rank& rank, const Compiled& program, const Windows& windows, const Window& window,
        std::int64_t depth, const Homes& homes, Stream stream);

  /// Where these cells of the grid go before a pass.
  [[nodiscard]] View place_of(int field, const Brick& cells) const;
  [[nodiscard]] Runner& runner() const { return *runner_; }
  /// Copies the slab to the part, whose run has made `passes`, when the runner has made its `own`.
  void give_back(std::int64_t passes, std::int64_t own, Stream stream) const;
  [[nodiscard]] std::int64_t bytes() const;

 private:
  Window window_;
  std::vector<View> arrays_;
  OwnedArrays held_;
  OwnedArrays spares_;
  std::unique_ptr<Runner> runner_;
  /// By the part's passes, and then by its own.
  std::vector<std::vector<std::vector<Transfer>>> returns_;
};

/// The strips are too small for what a schedule may ask of the part.
Options strip_options(Options options, std::int64_t depth);

}  // namespace stencilc::runtime
