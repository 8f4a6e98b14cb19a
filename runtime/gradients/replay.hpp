#pragma once

#include "gradients/pass.hpp"

namespace stencilc::runtime {

/// The forward steps of a gradient, with their checkpoints and tapes.
class Replay {
 public:
  /// `arguments` has the arrays that the steps work on.
  Replay(const GradientPass& pass, Arguments arguments)
      : pass_(pass), arguments_(std::move(arguments)), params_(pass.params) {}

  /// Checks the arguments as a plain run would.
  void check();
  /// Any action but a `reverse`.
  void take(const Revolve::Action& action);

  /// That of the latest steps.
  RunResult result;

 private:
  Stretches& stretches(bool taping);
  void move_checkpoint(std::int64_t slot, bool stores);

  const GradientPass& pass_;
  Arguments arguments_;
  /// With the states as they are now.
  ParamBits params_;
  /// Without tapes, and with them.
  std::array<std::optional<Stretches>, 2> stretches_;
};

}  // namespace stencilc::runtime
