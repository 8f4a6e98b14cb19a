#pragma once

#include "stencilc/kernel.hpp"

namespace stencilc {

/// What a Gradient is taken with respect to, and what memory it may use.
struct GradientOptions {
  /// Float fields, parameters and states. If the program writes one, its initial values count.
  std::vector<std::string> wrt;
  /// The most bytes for stored states. The default fits the device.
  std::optional<std::int64_t> memory;
  /// The value of `step` in the first step.
  std::int64_t first_step = 0;
  /// The arrays of the `grid_fields` are this rank's parts, and all calls are collective.
  std::optional<Decomposition> parts;
  /// The GPU's free bytes, for the default `memory`. The driver cannot see those in a framework's pool.
  std::optional<std::int64_t> free_bytes;
};

/// Called between steps, some ten times a second or more, with the steps that a pass has taken and those that
/// it takes in all. Steps that are taken again count again. It may end the pass by throwing.
using PassProgress = std::function<void(std::int64_t done, std::int64_t total)>;

/// A run of some steps, and its way back. It keeps no values of its own: what `forward` leaves for `backward`
/// is in the caller's workspace, so one Gradient serves any arrays of its shapes. Use it from one thread at a
/// time.
class Gradient {
 public:
  /// It looks only at the shapes of the `arguments`, whose arrays need no memory. Throws ProgramError for a
  /// statement on the way from `wrt` that has no derivative, and ArgumentError if the memory is too little.
  Gradient(const Kernel& kernel, std::int64_t steps, const Arguments& arguments,
           const GradientOptions& options);

  /// The size of the u8 array that both passes work in. It has the stored states and a few working arrays.
  /// It is fastest if it starts on a cache line.
  [[nodiscard]] std::int64_t workspace_bytes() const;

  /// Runs the steps, and leaves the `arguments` as they are. `outputs` has an array for each written field.
  RunResult forward(const Arguments& arguments, const Arguments& outputs, const View& workspace,
                    Stream stream = {}, const PassProgress& progress = {}) const;

  /// Takes the `arguments` and the workspace of a `forward`. `cotangents` has arrays for written fields, and
  /// numbers for reductions and states; those that are left out are 0. `gradients` has an array for each
  /// field and each table in `wrt`, which gets its gradient. The result has those of the scalars. It
  /// overwrites stored states, so a later call on the same workspace must say `again`.
  /// The gradient of an f16 or a bf16 field is f32, and its cotangent may have either type.
  std::vector<std::pair<std::string, Scalar>> backward(const Arguments& arguments,
                                                       const Arguments& cotangents,
                                                       const Arguments& gradients, const View& workspace,
                                                       Stream stream = {}, bool again = false,
                                                       const PassProgress& progress = {}) const;

  /// What is stored, and how often steps are taken again.
  [[nodiscard]] std::string explain() const;

  class State;

 private:
  std::shared_ptr<State> state_;
};

/// A run's results, and their changes.
struct TangentResult {
  RunResult values;
  RunResult changes;
};

/// Forward mode: runs in place like `Kernel::run`. `tangents` has the changes of some fields, parameters and
/// states, and stays as it is. `changes` has an array for each written float field, which is f32
/// for an f16 or a bf16 one. Its tangent may have either type.
TangentResult run_tangents(const Kernel& kernel, std::int64_t steps, const Arguments& arguments,
                           const Arguments& tangents, const Arguments& changes, std::int64_t first_step = 0,
                           const LaunchOptions& launch = {}, const PassProgress& progress = {});

}  // namespace stencilc
