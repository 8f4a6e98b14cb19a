// What the parts of a gradient share.
#pragma once

#include "gradients/sums.hpp"
#include "gradients/workspace.hpp"
#include "kernel_state.hpp"

namespace stencilc {

class Gradient::State {
 public:
  State(const Kernel& kernel, std::int64_t count, const Arguments& arguments, GradientOptions given);

  const std::shared_ptr<runtime::Compiled> compiled;
  const std::int64_t steps;
  const GradientOptions options;
  const std::shared_ptr<const runtime::CompiledAdjoint> derived;
  const runtime::Workspace layout;
  runtime::Sums sums;
  /// The spares and temps of the forward steps and of the adjoint, which outlast each binding.
  runtime::OwnedArrays forward_arrays;
  runtime::OwnedArrays adjoint_arrays;
};

namespace runtime {

/// Counts a pass's steps for its caller.
struct StepCount {
  PassProgress progress;
  std::int64_t total = 0;
  std::int64_t done = 0;
};

/// One call of `forward` or `backward`, with its arguments checked.
struct GradientPass {
  GradientPass(Gradient::State& state, const Arguments& given, const View& memory, Stream queue,
               StepCount& steps);

  [[nodiscard]] View argument(const std::string& name) const { return array_named(arguments, name, device); }
  /// One of the adjoint's own arrays.
  [[nodiscard]] View own(const std::string& name) const { return layout.others.at(name).in(workspace); }
  void copy(const View& to, const View& from) const { stencilc::copy(to, from, stream, context); }
  /// Takes some steps, and counts them.
  RunResult run(BoundKernel::State& bound, std::int64_t first_step, std::int64_t steps) const;

  Gradient::State& gradient;
  const Compiled& kernel;
  const Workspace& layout;
  const derivatives::Adjoint& adjoint;
  const Device device;
  const Context& context;
  const Arguments& arguments;
  const View workspace;
  const Stream stream;
  StepCount& count;
  /// With the states as they are before the first step.
  ParamBits params;
};

/// A program that is bound once, and then takes any stretch of steps. Only its tapes move.
class Stretches {
 public:
  enum class Tapes : std::uint8_t { none, written, read };

  /// On ranks: a movie's cotangent, and the working array in which the adjoint reads the row of its step.
  struct Movie {
    View rows;
    View row;
    std::int64_t every = 1;
  };

  /// `owned` must outlive it.
  Stretches(const GradientPass& pass, std::shared_ptr<Compiled> program, Arguments arguments, Tapes tapes,
            OwnedArrays& owned);

  /// Takes the steps of an action, or takes them back if it reads the tapes.
  RunResult run(const Revolve::Action& action);
  [[nodiscard]] BoundKernel::State& bound() { return *bound_; }

  std::vector<Movie> movies;

 private:
  /// The adjoint on ranks, where the rows of tapes and movies need their halos.
  RunResult run_stepwise(std::int64_t first, std::int64_t steps);

  const GradientPass& pass_;
  bool reversed_;
  OwnedArrays& owned_;
  std::vector<std::string> tapes_;
  std::unique_ptr<BoundKernel::State> bound_;
};

/// Replaces any argument of the same name.
void put(Arguments& arguments, Argument argument);

/// Throws unless the array has the type and the shape of the model.
void check_like(const View& array, const View& model, const std::string& name, std::string_view role);

}  // namespace runtime
}  // namespace stencilc
