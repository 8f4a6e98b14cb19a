#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "stencilc/kernel.hpp"

namespace stencilc {

/// What a Stencil does where its weights reach outside the array. All but the last are border modes.
enum class StencilMode : std::uint8_t {
  constant,
  wrap,
  reflect,
  symmetric,
  edge,
  zero_outside,  ///< The result is 0 wherever any entry of the table, zero or not, lies outside.
};

/// The mode with this name. Throws if there is none.
StencilMode parse_stencil_mode(std::string_view name);

/// How a Stencil's weights lie on the array, and what happens at its ends.
struct StencilOptions {
  /// The entry of the table that lies on the cell. By default size / 2 on each axis.
  Dims center;
  /// One for all axes of the weights, or one for each.
  std::vector<StencilMode> modes{StencilMode::constant};
  /// Flip the weights and the centre.
  bool convolve = false;
  /// Keep the weights out of the code, so that `set_weights` compiles nothing. Zeros are then read.
  bool runtime_weights = false;
  /// The target, the schedule and so on.
  Options compile;
  /// The value outside the array under the mode `constant`: one for all axes of the weights, or one for each.
  /// Unless it is 0, the operator is not linear, and has no adjoint.
  std::vector<double> constants{0};
};

/// The linear operator y[i] = sum of weights[q] * x[i + q - center]. Axes of x
/// before those of the weights are batch axes. Copies share their weights and their code.
class Stencil {
 public:
  explicit Stencil(const Weights& weights, const StencilOptions& options = {});
  /// One 1D table for each axis, applied in turn in one pass over memory.
  static Stencil separable(const std::vector<Weights>& factors, const StencilOptions& options = {});

  /// The type of y for an x of this type: the same, but f32 for bool and integers of up to 16 bits, and f64
  /// for wider ones.
  static Type result_type(Type input);

  /// y = the operator times x. `y` must not overlap `x`. If that holds integers, `y` may have either float
  /// type.
  void apply(const View& x, const View& y, const LaunchOptions& launch = {}) const;
  /// x = the transpose of the operator times y.
  void adjoint(const View& y, const View& x, const LaunchOptions& launch = {}) const;
  /// As `apply`, into a new array.
  Array operator()(const View& x) const;
  /// The transpose of the operator times y, in a new array.
  [[nodiscard]] Array adjoint(const View& y) const;

  /// Gives run-time weights new values, in a table of the same shape.
  void set_weights(const Weights& weights) { set_weights(std::vector<Weights>{weights}); }
  /// Gives the run-time weights of a separable Stencil new values, in tables of the same shapes.
  void set_weights(const std::vector<Weights>& factors);

  /// The number of axes that the weights have.
  [[nodiscard]] int rank() const;
  /// What `apply` runs on arrays of this type and rank. Its fields are x and y.
  [[nodiscard]] Program program(Type type, int rank) const;

  class State;

 private:
  explicit Stencil(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace stencilc
