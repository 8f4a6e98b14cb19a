#pragma once

#include "distributed/rank.hpp"
#include "memory/transfer.hpp"

namespace stencilc::runtime {

/// Along an axis that wraps, a written field's last face is its first. Statements write only that one.
class RepeatedFaces {
 public:
  /// `rank` is null unless the arrays are parts of a grid.
  RepeatedFaces(const Compiled& compiled, const Arguments& arguments, const Rank* rank);

  /// Collective.
  void copy(Stream stream) const {
    for (const std::function<void(Stream)>& each : copies_) each(stream);
  }

 private:
  void add_between_ranks(const View& part, int axis, const Decomposition& parts, const Context& context);

  /// By field and axis, so that corners get what the earlier axes have copied.
  std::vector<std::function<void(Stream)>> copies_;
};

}  // namespace stencilc::runtime
