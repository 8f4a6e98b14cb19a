// What stencilc.torch and stencilc.jax stand on.
#pragma once

#include "stencilc/kernel.hpp"

namespace stencilc {

/// What a Computation's gradient is taken with respect to. Both passes of a gradient must get the same, since
/// it decides how the workspace is laid out.
struct Differentiation {
  /// The names of fields, parameters and states.
  std::vector<std::string> wrt;
  /// What the framework has free on a GPU, from which the default `memory` is chosen.
  std::int64_t free_bytes = 0;

  bool operator==(const Differentiation&) const = default;
};

/// A run of some steps as a framework sees it: a pure function from arrays to arrays, all of them the
/// caller's. A parameter may be an array on any device. Reductions, states and the gradients of scalars are
/// arrays with no axes, of any type that suits. Thread-safe and cheap to copy.
class Computation {
 public:
  /// `first_step` and `memory` are as in GradientOptions.
  Computation(const Kernel& kernel, std::int64_t steps, std::int64_t first_step,
              std::optional<std::int64_t> memory);

  /// Where the fields' arrays must be.
  [[nodiscard]] Device device() const;
  [[nodiscard]] const Context& context() const;
  /// What a GPU's driver has free.
  [[nodiscard]] std::int64_t free_bytes() const;
  /// The names and types of the reductions and states.
  [[nodiscard]] std::vector<std::pair<std::string, Type>> scalars() const;
  /// Whether a run waits to learn if a computed index was out of range.
  [[nodiscard]] bool checks_indices() const;
  /// The fields that are lists of cells or of points. A CUDA graph takes them only as Tables.
  [[nodiscard]] std::vector<std::string> lists() const;

  /// Takes the steps. `outputs` has the written fields and the `scalars`. A field's output may be its
  /// argument's own array.
  void run(const Arguments& arguments, const Arguments& outputs, Stream stream) const;

  /// As `Gradient::workspace_bytes`. The arrays need no memory.
  [[nodiscard]] std::int64_t workspace_bytes(const Differentiation& what, const Arguments& arguments) const;
  /// As `Gradient::forward`, with `outputs` as for `run`.
  void forward(const Differentiation& what, const Arguments& arguments, const Arguments& outputs,
               const View& workspace, Stream stream) const;
  /// As `Gradient::backward`, with the gradients of scalars as arrays too.
  void backward(const Differentiation& what, const Arguments& arguments, const Arguments& cotangents,
                const Arguments& gradients, const View& workspace, Stream stream, bool again) const;

  /// The number of the CUDA graph that is being captured from the stream, or 0.
  [[nodiscard]] std::uint64_t capture_on(Stream stream) const;

  /// Lets `named` find it. XLA's programs can outlive all else, so the name stays valid, but it holds no
  /// working memory: once the last copy has gone, `named` makes the computation again.
  void publish(const std::string& name) const;
  /// The computation that was published under this name.
  static Computation named(const std::string& name);

  class State;

 private:
  explicit Computation(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// The address of the XLA FFI handler for arrays on the host, or on a GPU. It calls published computations.
void* xla_handler(bool on_gpu);

}  // namespace stencilc
