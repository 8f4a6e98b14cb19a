#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "stencilc/array.hpp"
#include "stencilc/context.hpp"
#include "stencilc/decomposition.hpp"
#include "stencilc/explanation.hpp"
#include "stencilc/program.hpp"
#include "stencilc/schedule.hpp"
#include "stencilc/table.hpp"
#include "stencilc/target.hpp"

namespace stencilc {

/// What `compile` makes a kernel for, and how.
struct Options {
  /// By default this machine's CPU.
  Target target;
  Math math = Math::reproducible;
  Schedule schedule;
  /// CPU threads. 0 means OMP_NUM_THREADS, else the cores that the process may use.
  int threads = 0;
  /// Check the program now, but generate code only when the arrays are known.
  bool lazy = false;
  /// Use the schedule that `tune` has stored, if there is one and `schedule` is the default.
  bool tuned = true;
  Context context = Context::shared();
  /// Treat subnormal numbers as 0, which keeps decaying waves fast. A GPU does so for f32 alone, so the bits
  /// may then differ between targets.
  bool flush_subnormals = false;
};

/// An array or a Table for a field, a number for a parameter, or a host array for a parameter table.
struct Argument {
  /// With an `origin`, the array's first cell has those coordinates, and its shape need not match
  /// the other fields'.
  Argument(std::string argument_name, const View& array, const Dims& array_origin = {})
      : name(std::move(argument_name)), value(array), origin(array_origin) {}
  /// The argument shares the ownership of an Array, and so does a kernel that is bound to it.
  Argument(std::string argument_name, const Array& array, const Dims& array_origin = {})
      : name(std::move(argument_name)), value(View(array)), origin(array_origin), owner(array.storage_) {}
  /// A Table for a field that the kernel does not write.
  Argument(std::string argument_name, const Table& table, const Dims& array_origin = {})
      : name(std::move(argument_name)), value(table), origin(array_origin) {}
  /// A value for a parameter, or the first value of a state.
  Argument(std::string argument_name, Scalar number) : name(std::move(argument_name)), value(number) {}
  template <Element T>
  Argument(std::string argument_name, T number) : Argument(std::move(argument_name), to_scalar(number)) {}

  /// A C++ number as a Scalar, without loss.
  template <Element T>
  static Scalar to_scalar(T number) {
    if constexpr (Complex<T>) {
      return std::complex<double>(number.real(), number.imag());
    } else {
      using Whole = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
      return static_cast<std::conditional_t<is_float(type_of<T>()), double, Whole>>(number);
    }
  }

  /// It makes no difference who owns the memory.
  bool operator==(const Argument& other) const {
    return name == other.name && value == other.value && origin == other.origin;
  }

  std::string name;
  std::variant<View, Scalar, Table> value;
  Dims origin;
  /// Keeps the memory of an Array alive. Null for anything else.
  std::shared_ptr<const void> owner;
};

/// The arguments of one call, in any order.
using Arguments = std::vector<Argument>;

/// The spatial shape of a field's array on a grid: a strip's box, a profile's axes, or else the grid's own
/// shape, with an entry more along each axis that has faces. `parameters` has those that bound a strip,
/// unless their defaults hold.
Dims shape_on(const Field& field, const Dims& grid, const Arguments& parameters = {});
/// The cells [low, high) that a strip covers on a grid. Any other field of the grid covers all, and
/// one on faces has an entry more.
Sides<Dims> box_on(const Field& field, const Dims& grid, const Arguments& parameters = {});

/// Where and how a bound kernel's work is launched.
struct LaunchOptions {
  /// GPU work is queued here, and calls return without waiting for it.
  Stream stream;
  /// Replaces the schedule's block, without compiling again.
  std::optional<Dim3> block;
  /// A manual grid: with `block`, it is used as it is. It must cover the region.
  std::optional<Dim3> grid;
  /// The arrays of the `grid_fields` are this rank's parts. Binding, running, preparing and explaining are
  /// then collective.
  std::optional<Decomposition> parts;
};

/// The block and the grid of one GPU kernel.
struct LaunchShape {
  Dim3 block;
  Dim3 grid;
};

/// A condition on a reduction or a state.
struct Until {
  /// The comparisons <, <=, >, >= and ==.
  enum class Test : std::uint8_t { below, at_most, above, at_least, equal };

  /// The name of the reduction or the state.
  std::string reduction;
  Test test = Test::below;
  double limit = 0;

  /// Reads "residual < 1e-6", or the same with <=, >, >= or ==.
  static Until parse(std::string_view text);
};

/// What happens during a run, beside its steps.
struct RunOptions {
  /// The value of `step` in the first step. By default a bound kernel counts on from its last run.
  std::optional<std::int64_t> first_step;
  /// `callback` runs after each `every` steps, and needs `every` > 0. It gets the steps done so far, and
  /// the arrays then hold their latest values. Returning false ends the run.
  std::int64_t every = 0;
  std::function<bool(std::int64_t steps_done)> callback;
  /// Called some ten times a second, while the arrays are not to be looked at. Returning false ends
  /// the run at a whole step.
  std::function<bool(std::int64_t steps_done)> progress;
  /// Ends the run when it holds. It is tested after each `every` steps, or after each step, and at the end.
  /// A NaN ends the run with an ArgumentError that gives the step.
  std::optional<Until> until;
  /// A stream that a CUDA graph is being captured from. The run goes there, whatever stream is bound.
  std::optional<Stream> capture;
};

/// How far a run has come, and the scalars that it has computed.
struct RunResult {
  /// The steps that were taken: fewer than were asked for if a callback or `until` ended the run.
  std::int64_t steps = 0;
  /// The reductions of the last step, in the program's order. There are none if `progress` ended the run
  /// early.
  std::vector<std::pair<std::string, Scalar>> reductions;
  /// Whether `until` holds.
  bool reached = false;
  /// The values that the last step has left in the states.
  std::vector<std::pair<std::string, Scalar>> states;

  /// A reduction's or a state's value. Throws ArgumentError if there is none of that name, or if it is
  /// complex.
  [[nodiscard]] double operator[](std::string_view name) const;
  /// The value of a complex reduction, or of any other.
  [[nodiscard]] std::complex<double> complex(std::string_view name) const;
};

/// What one step costs for each cell of the largest array.
struct Cost {
  std::int64_t cells = 0;
  /// If each array is read or written once.
  double bytes_per_cell = 0;
  /// A fused multiply-add counts as two.
  double operations_per_cell = 0;
};

/// The time that one group of a plan has taken. `explain` lists the groups.
struct GroupTime {
  std::string name;
  double seconds = 0;
};

/// A kernel with its arguments, all checked. It keeps its Arrays and Tables alive, and borrows the memory of
/// its Views. Use it from one thread at a time.
class BoundKernel {
 public:
  /// Takes one step.
  RunResult operator()();
  /// Takes `steps` steps. Afterwards every array holds the latest values of its own field.
  RunResult run(std::int64_t steps, const RunOptions& options = {});
  /// Compiles and allocates now what `run(steps)` needs for its best plan, so call it before timing. Unless
  /// `best`, it waits only for the plan that such a run starts on.
  void prepare(std::int64_t steps, bool best = true);
  /// Changes parameters and arrays, which are checked together as `bind` checks them. If they are refused,
  /// nothing changes. Parameters that bound a region are fixed by `bind`.
  void set(const Arguments& arguments);
  /// Changes one parameter or array.
  void set(const Argument& argument);
  /// The value of `step` in the next step.
  [[nodiscard]] std::int64_t next_step() const;
  /// The states as they are now. In a run's callback it also has the steps done so far, and the reductions of
  /// the last of them. It is not collective.
  [[nodiscard]] RunResult latest() const;
  /// Waits for the queued GPU work.
  void synchronize();

  /// Describes a run of `steps` steps in tables of text: the arrays and their footprint, the cost and the
  /// plan.
  [[nodiscard]] std::string explain(std::int64_t steps = 1);
  /// What `explain` reports, as data.
  [[nodiscard]] Explanation explanation(std::int64_t steps = 1);
  /// The code that such a run executes.
  [[nodiscard]] std::string source(std::int64_t steps = 1);
  /// The blocks and grids of such a run's first pass, one for each kernel. Empty but for a GPU.
  [[nodiscard]] std::vector<LaunchShape> launch_shapes(std::int64_t steps = 1);
  /// The bytes and the operations of one step on these arrays.
  [[nodiscard]] Cost cost() const;
  /// Runs `steps` steps, and waits for each group to time it. There are no times for the interpreter, for
  /// parts of a grid, or for a program that writes its own lists.
  std::vector<GroupTime> profile(std::int64_t steps);

  class State;
  explicit BoundKernel(std::shared_ptr<State> state) : state_(std::move(state)) {}
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

/// A compiled program. Thread-safe and cheap to copy. Arrays that are laid out in another way than
/// the fields declare get their own variant of the code when they are first bound.
class Kernel {
 public:
  /// Checks the arguments and writes nothing.
  [[nodiscard]] BoundKernel bind(const Arguments& arguments, const LaunchOptions& launch = {}) const;
  /// Binds and runs one step. Where random draws feed a field's own update, their counter goes on from call
  /// to call, unless `first_step` is given.
  RunResult operator()(const Arguments& arguments, const LaunchOptions& launch = {}) const;
  /// Binds and runs `steps` steps.
  RunResult run(std::int64_t steps, const Arguments& arguments, const RunOptions& options = {},
                const LaunchOptions& launch = {}) const;

  /// Moves the counter of random draws on as a run would, and returns the `draw_offset` for the run's
  /// patches.
  [[nodiscard]] std::int64_t take_draws(std::int64_t steps,
                                        std::optional<std::int64_t> first_step = std::nullopt) const;

  /// Describes a run before all its arrays exist, and says what it has assumed. `given` may have parameters
  /// and some of the arrays, on any device. The other fields get dense arrays on the same grid, or else on
  /// one of this `shape`, or else on a large one.
  [[nodiscard]] std::string explain(const Dims& shape = {}, std::int64_t steps = 1,
                                    const Arguments& given = {}) const;
  /// What `explain` reports, as data.
  [[nodiscard]] Explanation explanation(const Dims& shape = {}, std::int64_t steps = 1,
                                        const Arguments& given = {}) const;
  /// The code that such a run executes.
  [[nodiscard]] std::string source(const Dims& shape = {}, std::int64_t steps = 1,
                                   const Arguments& given = {}) const;

  /// The program that it was compiled from.
  [[nodiscard]] const Program& program() const;
  /// The options that it was compiled with, and their target resolved.
  [[nodiscard]] const Options& options() const;

  class State;
  explicit Kernel(std::shared_ptr<State> state) : state_(std::move(state)) {}
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

/// Makes a kernel of a program. Unless `options.lazy`, it compiles the code for one step on large dense
/// arrays now.
Kernel compile(const Program& program, const Options& options = {});
/// Compiles a program in the text language.
Kernel compile(std::string_view text, const Options& options = {});

/// What `emit` writes.
struct EmitOptions {
  /// Give the program as it stands after this pass, in place of the source.
  std::string after;
  /// The name of the entry point. By default the program's.
  std::string entry;
  /// Write code that is tuned for this one shape, in place of code for any.
  Dims shape;
  /// The block and manual grid that the entry point launches with.
  LaunchOptions launch;
};

/// Source that a plain C++ compiler or nvcc builds on its own, with an `extern "C"` entry point that
/// runs one step. Needs neither Clang nor a GPU.
std::string emit(const Program& program, const Options& options = {}, const EmitOptions& emit_options = {});
/// The names that `EmitOptions::after` takes, in order.
std::vector<std::string> pass_names();

}  // namespace stencilc
