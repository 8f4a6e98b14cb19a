#pragma once

#include <cstdint>
#include <vector>

#include "stencilc/expr.hpp"

namespace stencilc {

/// The `k`th least of some values, counted from 0. A negative `k` counts from the greatest, which is -1. If a
/// value is NaN, so is the result.
Expr rank(const std::vector<Expr>& values, std::int64_t k);
/// The rank size / 2, which of an even number of values is the upper middle one.
Expr median(const std::vector<Expr>& values);
/// `x` at each offset where a footprint is not 0, as `rank` and `median` take it.
std::vector<Expr> window_values(const Expr& x, const Weights& footprint,
                                const CorrelateOptions& options = {});
/// `x` at each offset of a box, with one size for all axes or one for each.
std::vector<Expr> box_values(const Expr& x, const Dims& size, const CorrelateOptions& options = {});

/// Minima and maxima that pick one rank from each of several windows, with no branch.
struct SelectionNetwork {
  /// It orders two earlier values, and so makes two more. Either of those may have no use.
  struct Comparator {
    int a = 0;
    int b = 0;
    bool lesser_used = false;
    bool greater_used = false;
  };

  /// The values are the inputs, and then the lesser and the greater result of each comparator.
  int inputs = 0;
  std::vector<Comparator> comparators;
  /// The value for each window.
  std::vector<int> results;
};

/// The network that picks rank `k` from each of the `windows`. Each window lists the same number of inputs,
/// in rising order. Windows that are neighbours in the list share the work on their common inputs. `rows` has
/// a rising number for each input: those with the same one enter the windows together, and are sorted once.
SelectionNetwork selection_network(const std::vector<std::vector<int>>& windows,
                                   const std::vector<std::int64_t>& rows, std::int64_t k);

}  // namespace stencilc
