#pragma once

#include "launch/runner.hpp"
#include "passes/localize.hpp"

namespace stencilc::runtime {

/// A program on a grid that is cut along some axes, and the windows on that grid in which it runs.
class Windows {
 public:
  /// `program` is a kernel's whole program or that of its earlier steps. `options` replace its own.
  Windows(const Compiled& program, analysis::Locality locality, const Dims& whole, const passes::Cuts& cuts,
          const Options& options);

  [[nodiscard]] analysis::Halos halos(std::int64_t steps) const;
  /// The cells of a `part` that need nothing from outside it.
  [[nodiscard]] Brick core_of(const Brick& part, const analysis::Halos& halos) const;
  /// The window that holds just a `part`.
  [[nodiscard]] GridWindow over(const Brick& part, const analysis::Halos& halos) const;
  /// The least window in which the `wanted` cells come out right.
  [[nodiscard]] GridWindow around(const Brick& wanted, const analysis::Halos& halos) const;

  /// For runs of `steps` steps. `arrays` has an entry for each field, of which those on the grid and the
  /// movies count; `whole` is the whole grid's binding, and gives all else.
  [[nodiscard]] std::unique_ptr<Runner> runner(const GridWindow& window, const std::vector<View>& arrays,
                                               const Binding& whole, std::int64_t steps,
                                               const LaunchOptions& launch, OwnedArrays& owned) const;
  /// The steps that a pass of that runner would take. This compiles nothing.
  [[nodiscard]] int depth(const GridWindow& window, const std::vector<View>& arrays, const Binding& whole,
                          std::int64_t steps) const;

  const analysis::Locality locality;

 private:
  [[nodiscard]] Binding bind(const GridWindow& window, const std::vector<View>& arrays,
                             const Binding& whole) const;

  const Compiled& program_;
  Dims whole_;
  Dims cut_;
  std::shared_ptr<Compiled> local_;
};

/// The binding of the whole grid, for arguments whose arrays on it hold a `window`; and those arrays, by
/// field.
std::pair<Binding, std::vector<View>> bind_part(const Compiled& compiled, const analysis::Locality& locality,
                                                const Arguments& arguments, const GridWindow& window);

/// The window that holds just these cells.
GridWindow window_over(const analysis::Locality& locality, const Dims& whole, const Brick& part);

/// The cells that a field's array covers, in a whole grid's binding.
Brick cells_of(const Binding& whole, int field);

}  // namespace stencilc::runtime
