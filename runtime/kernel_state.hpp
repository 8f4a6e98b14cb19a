#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "distributed/rank.hpp"
#include "gradients/derived.hpp"
#include "launch/lists.hpp"
#include "launch/runner.hpp"
#include "repeated_faces.hpp"

namespace stencilc {
namespace runtime {
struct CheckpointUse;

/// Throws unless a run can have so many.
void check_steps(std::int64_t steps);
}  // namespace runtime

class BoundKernel::State {
 public:
  State(std::shared_ptr<runtime::Compiled> kernel, const Arguments& arguments, const LaunchOptions& launch);

  /// For the steps of such a run but its last, if that has reductions of its own. Null for the interpreter.
  runtime::Stepper* runner(std::int64_t steps, runtime::Wait wait = runtime::Wait::best_plan);
  RunResult run(std::int64_t steps, const RunOptions& options);
  std::vector<GroupTime> profile(std::int64_t steps);
  void set(const Argument& argument);
  void set(const Arguments& changes);
  /// Makes the first rows of these fields those of another step. They must have been bound with an origin.
  void move_series(const std::vector<std::string>& fields, std::int64_t first);
  /// Gives the states the values that they had when the arguments were bound.
  void restart_states();
  /// Brings up to date the entries that repeat a first face. Collective.
  void repeat_faces() const { repeats_->copy(launch_options.stream); }
  [[nodiscard]] RunResult latest() const;
  [[nodiscard]] const Arguments& arrays() const { return arrays_; }
  /// Null unless the arrays are parts of a grid.
  [[nodiscard]] const runtime::Rank* rank() const { return rank_.get(); }

  const std::shared_ptr<runtime::Compiled> compiled;
  LaunchOptions launch_options;
  runtime::Binding binding;
  runtime::OwnedArrays owned;
  std::int64_t next_step = 0;
  /// Shorter runs take the code for so many steps too.
  std::int64_t usual_steps = 0;
  /// Whether a run's steps are numbered on from the last run's.
  bool counts_on = true;
  /// Whether the caller knows that calls may run on a quick plan, and so needs no note.
  bool expects_quick_plan = false;
  std::shared_ptr<runtime::CheckpointUse> checkpoint;
  /// The `until` that held after the latest step, or nothing. A reduction cannot be tested again without a
  /// step, so a checkpoint keeps this.
  std::string reached;

 private:
  /// Checks all the arguments, and takes them in place of any before.
  void bind(const Arguments& arguments);
  [[nodiscard]] bool is_field(const Argument& argument) const;
  std::int64_t run_part(std::int64_t steps, std::int64_t longest,
                        const std::function<bool(std::int64_t)>& progress, RunResult& result);
  /// Calls `run`, which takes a stepper through some steps from `first_step` on, with the states in place.
  template <class Run>
  auto with_states(runtime::Stepper& stepper, std::int64_t first_step, const Run& run);
  std::int64_t take(runtime::Stepper& stepper, std::int64_t first_step, std::int64_t steps,
                    const std::function<bool(std::int64_t)>& progress);
  runtime::Stepper& runner_of(runtime::Compiled& program, std::int64_t steps, runtime::Wait wait);
  /// For the interpreter, and for programs that write their own lists.
  std::int64_t run_singly(std::int64_t steps, const std::function<bool(std::int64_t)>& progress,
                          RunResult& result);
  void read_reductions(const runtime::Stepper& last, RunResult& result) const;
  /// Binds the cells again if a list has changed.
  void follow_lists(std::int64_t step);
  RunResult run_checked(std::int64_t steps, const RunOptions& options);
  void check_run(std::int64_t steps, const RunOptions& options);
  /// Refuses a run that a CUDA graph could not repeat, before any of it is queued.
  void check_capture(std::int64_t steps, const RunOptions& options);
  RunResult run_into(Stream capture, std::int64_t steps, RunOptions options);

  /// The fields' arguments, which keep their Arrays and Tables alive.
  Arguments arrays_;
  bool running_ = false;
  /// During a callback: what the run has given so far.
  const RunResult* paused_run_ = nullptr;
  /// If the arrays are parts of a grid.
  std::unique_ptr<runtime::Rank> rank_;
  std::optional<runtime::ListWatch> lists_;
  std::optional<runtime::RepeatedFaces> repeats_;
  runtime::ParamBits first_params_;
  /// For few steps, for many, and for a rank's working copy: of the whole program, and then of its earlier
  /// steps.
  std::array<std::unique_ptr<runtime::Stepper>, 6> runners_;
};

class Kernel::State {
 public:
  State(const Program& program, const Options& options)
      : compiled(std::make_shared<runtime::Compiled>(program, options)) {}

  /// Runs on a binding that an earlier call with the same arrays has left, if there is one.
  RunResult run(std::int64_t steps, const Arguments& arguments, const RunOptions& options,
                const LaunchOptions& launch);
  void forget();
  std::int64_t take_draws(std::int64_t steps, std::optional<std::int64_t> first_step);

  const std::shared_ptr<runtime::Compiled> compiled;
  runtime::DerivedKernels derived;

 private:
  struct Call {
    Arguments arguments;
    std::unique_ptr<BoundKernel::State> bound;
  };

  /// Runs with draws that go on from those of the last call.
  RunResult run_on(BoundKernel::State& bound, std::int64_t steps, const RunOptions& options);

  const bool draws_go_on_ =
      std::ranges::count(compiled->canonical.params, ir::kDrawOffset, &ir::ParamDecl::name) > 0;
  /// The draws' counter in the next call. It wraps.
  std::atomic<std::uint64_t> draws_ = 0;
  system::Mutex mutex_;
  std::list<Call> recent_;
};

}  // namespace stencilc
