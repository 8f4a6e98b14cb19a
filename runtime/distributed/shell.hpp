#pragma once

#include "distributed/decomposition.hpp"
#include "distributed/windows.hpp"

namespace stencilc::runtime {

/// A box of one field that one slab needs.
struct Piece {
  std::size_t slab = 0;
  int field = 0;
  Brick cells;
};

/// The outer cells of each rank's part, which need other ranks' cells. Every rank works out the same for all.
class Shell {
 public:
  /// With `whole_parts`, each part is all shell, and one slab.
  Shell(const Decomposition& parts, const Windows& windows, const Binding& whole, std::int64_t steps,
        bool whole_parts = false)
      : halos(windows.halos(steps)),
        parts_(parts),
        windows_(windows),
        whole_(whole),
        whole_parts_(whole_parts) {}

  /// Boxes that together hold a rank's shell.
  [[nodiscard]] std::vector<Brick> slabs(int rank) const;
  /// The other ranks whose parts are within reach of this one's.
  [[nodiscard]] std::vector<int> neighbours(int rank) const;
  /// What the slabs of `taker` need from the part of `giver`, who may be the same.
  [[nodiscard]] std::vector<Piece> pieces(int taker, int giver, const std::vector<int>& fields) const;

  const analysis::Halos halos;

 private:
  /// The cells that lie `depth` beyond a slab, as the grid's ends cut or wrap them.
  [[nodiscard]] std::vector<Brick> beyond(const Brick& slab, const Dims& depth) const;

  const Decomposition& parts_;
  const Windows& windows_;
  const Binding& whole_;
  bool whole_parts_;
};

}  // namespace stencilc::runtime
