#include <thread>

#include "bindings.hpp"

namespace stencilc::python {
namespace {

using Callback = std::optional<nb::typed<nb::callable, nb::object(std::int64_t)>>;

Argument argument_of(const Named& named) {
  const auto& [name, value, origin] = named;
  if (const auto* lent = std::get_if<const Lent*>(&value)) return {name, (*lent)->view, origin};
  if (const auto* table = std::get_if<Table>(&value)) return {name, *table, origin};
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return {name, *whole};
  if (const auto* large = std::get_if<std::uint64_t>(&value)) return {name, *large};
  if (const auto* both = std::get_if<std::complex<double>>(&value)) return {name, *both};
  return {name, std::get<double>(value)};
}

std::optional<Dim3> dim3_of(const Dims& sizes) {
  if (sizes.size() > 3) throw ScheduleError("a block or a grid has up to 3 sizes, not " + to_string(sizes));
  const Dims all = sizes.concat({1, 1, 1});
  return sizes.empty() ? std::nullopt : std::optional(Dim3{all[0], all[1], all[2]});
}

/// Lets Python act during a long call. What it raises waits until the call has stopped cleanly.
class Interruption {
 public:
  /// Whether to go on.
  template <class Body>
  bool ask(Body body) {
    const nb::gil_scoped_acquire gil;
    try {
      if (!raised_ && PyErr_CheckSignals() != 0) nb::raise_python_error();
      return !raised_ && body();
    } catch (nb::python_error& error) {
      raised_.emplace(std::move(error));
      return false;
    }
  }

  void raise(std::optional<std::int64_t> steps_done) {
    if (!raised_) return;
    if (steps_done &&
        PyObject_SetAttrString(raised_->value().ptr(), "steps_done", nb::int_(*steps_done).ptr()) != 0)
      PyErr_Clear();
    throw std::move(*raised_);
  }

 private:
  std::optional<nb::python_error> raised_;
};

/// Python's False, or that of an array library, which is what comparing its scalars gives.
bool is_false(const nb::object& answer) {
  const nb::str type(nb::getattr(answer, "dtype", nb::none()));
  const bool truth = nb::isinstance<nb::bool_>(answer) || std::string_view(type.c_str()).ends_with("bool");
  return truth && !static_cast<bool>(nb::bool_(answer));
}

/// The reductions and states, the steps done, and whether `until` holds.
using Outcome = std::tuple<std::vector<std::pair<std::string, Scalar>>, std::int64_t, bool>;

/// How a run goes, and what it calls.
struct Run {
  std::int64_t steps = 1;
  std::optional<std::int64_t> first_step;
  std::int64_t every = 0;
  Callback callback;
  Callback progress;
  std::optional<std::string> until;
  std::optional<Stream> capture;

  /// `*paused` is true while the callback may use the kernel.
  template <class Work>
  Outcome perform(Work work, bool* paused = nullptr) const {
    Interruption interruption;
    const auto goes_on = [](const Callback& function, std::int64_t done) {
      return !function || !is_false((*function)(done));
    };
    RunOptions options{first_step, every};
    options.capture = capture;
    if (until) options.until = Until::parse(*until);
    if (callback) {
      options.callback = [&](std::int64_t done) {
        if (paused != nullptr) *paused = true;
        const bool going = interruption.ask([&] { return goes_on(callback, done); });
        if (paused != nullptr) *paused = false;
        return going;
      };
    }
    // Taking the GIL can cost milliseconds, and the first reports of a run come quickly.
    auto asked = std::chrono::steady_clock::now();
    if (steps > 1 || progress) {
      options.progress = [&](std::int64_t done) {
        const auto now = std::chrono::steady_clock::now();
        if (now - asked < std::chrono::milliseconds(50) && !(progress && done == steps)) return true;
        asked = now;
        return interruption.ask([&] { return goes_on(progress, done); });
      };
    }
    RunResult result = without_gil([&] { return work(steps, options); });
    interruption.raise(result.steps);
    result.reductions.insert(result.reductions.end(), result.states.begin(), result.states.end());
    return {std::move(result.reductions), result.steps, result.reached};
  }
};

struct Bound {
  BoundKernel kernel;
  /// Whatever keeps the arrays alive.
  nb::object owners;
  Tensors tensors;
  /// The GIL guards these, but for `paused`, which only `user` touches.
  std::thread::id user;
  bool paused = false;
};

/// A bound kernel is for one thread at a time, and Python code cannot be made to keep to that.
class Use {
 public:
  explicit Use(Bound& bound) : bound_(bound), user_(bound.user) {
    if (user_ != std::thread::id() && (user_ != std::this_thread::get_id() || !bound.paused))
      throw ArgumentError("this bound kernel is running already; bind one for each thread");
    bound.user = std::this_thread::get_id();
    paused_ = std::exchange(bound.paused, false);
  }
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;
  ~Use() { std::tie(bound_.user, bound_.paused) = std::pair(user_, paused_); }

 private:
  Bound& bound_;
  std::thread::id user_;
  bool paused_ = false;
};

template <class Work>
auto using_kernel(Bound& bound, Work work) {
  bound.tensors.check();
  const Use use(bound);
  return without_gil([&] { return work(bound.kernel); });
}

using TrialRow = std::tuple<std::string, double, std::string>;
TrialRow row_of(const Trial& trial) { return {to_string(trial.schedule), trial.rate, trial.problem}; }

std::tuple<TrialRow, std::vector<TrialRow>, std::string> tune_kernel(
    const Kernel& kernel, const std::vector<Named>& given, std::int64_t steps, double seconds, bool store,
    const nb::typed<nb::callable, bool(TrialRow, double)>& progress) {
  Interruption interruption;
  const auto report = [&](const Trial& trial, double spent) {
    return interruption.ask([&] { return static_cast<bool>(nb::bool_(progress(row_of(trial), spent))); });
  };
  const TuneResult result =
      without_gil([&] { return tune(kernel, arguments_of(given), {steps, seconds, store, report}); });
  interruption.raise(std::nullopt);
  std::vector<TrialRow> trials;
  std::ranges::transform(result.trials, std::back_inserter(trials), row_of);
  return {row_of(result.best), trials, result.record};
}

using SectionRow = std::tuple<std::string, std::vector<std::string>, std::vector<std::string>,
                              std::vector<std::vector<std::string>>>;
using FootprintRow = std::tuple<std::string, std::vector<Dims>, std::vector<Dims>>;

std::tuple<std::string, std::vector<SectionRow>, std::vector<FootprintRow>> rows_of(
    const Explanation& explanation) {
  std::vector<SectionRow> sections;
  sections.reserve(explanation.sections.size());
  for (const auto& [title, lines, columns, rows] : explanation.sections)
    sections.emplace_back(title, lines, columns, rows);
  std::vector<FootprintRow> footprints;
  footprints.reserve(explanation.footprints.size());
  for (const auto& [field, reads, writes] : explanation.footprints)
    footprints.emplace_back(field, reads, writes);
  return {explanation.title, sections, footprints};
}

std::string sections_text(const std::string& heading, const std::vector<SectionRow>& sections) {
  Explanation explanation{heading};
  for (const auto& [title, lines, columns, rows] : sections)
    explanation.sections.push_back({title, lines, columns, rows});
  return to_string(explanation);
}

void bind_options(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def("__init__", [](Options* self, std::string_view target, std::string_view math,
                          std::string_view schedule, int threads, bool tuned, const Context& context,
                          bool flush_subnormals) {
        new (self) Options{
            Target::parse(target), parse_math(math), Schedule::parse(schedule), threads, true, tuned, context,
            flush_subnormals};
      });
  nb::class_<LaunchOptions>(module, "Launch")
      .def("__init__",
           [](LaunchOptions* self, Stream stream, const Dims& block, const Dims& grid) {
             new (self) LaunchOptions{stream, dim3_of(block), dim3_of(grid)};
           })
      .def_rw("parts", &LaunchOptions::parts);
  nb::class_<Run>(module, "Run")
      .def(nb::init<std::int64_t, std::optional<std::int64_t>, std::int64_t, Callback, Callback,
                    std::optional<std::string>>(),
           nb::arg("steps"), nb::arg("first_step").none(), nb::arg("every"), nb::arg("callback").none(),
           nb::arg("progress").none(), nb::arg("until").none())
      .def("capture_from", [](Run& self, Stream stream) { self.capture = stream; });
}

void bind_bound(nb::module_& module) {
  nb::class_<Bound>(module, "Bound")
      .def("__init__",
           [](Bound* self, const Kernel& kernel, const std::vector<Named>& given, const LaunchOptions& launch,
              const nb::object& owners, const Tensors& tensors) {
             new (self) Bound{without_gil([&] { return kernel.bind(arguments_of(given), launch); }), owners,
                              tensors};
           })
      .def(
          "__call__",
          [](Bound& self, const nb::args& positional, const nb::kwargs& keywords) {
            if (positional.size() + keywords.size() > 0)
              throw ArgumentError(
                  "a call of a bound kernel takes no arguments; use set(...) to change them, and run(steps) "
                  "for several steps");
            self.tensors.mark_written();
            const RunResult result = using_kernel(self, [](BoundKernel& kernel) { return kernel(); });
            nb::typed<nb::dict, nb::str, double> reductions;
            for (const auto& [name, value] : result.reductions) reductions[name.c_str()] = value;
            for (const auto& [name, value] : result.states) reductions[name.c_str()] = value;
            return reductions;
          },
          nb::sig("def __call__(self) -> dict[str, float]"),
          "Runs one step, and returns the reductions and states by name.")
      .def("_run",
           [](Bound& self, const Run& run) {
             self.tensors.check();
             self.tensors.mark_written();
             const Use use(self);
             return run.perform([&](std::int64_t steps,
                                    const RunOptions& options) { return self.kernel.run(steps, options); },
                                &self.paused);
           })
      .def("_set",
           [](Bound& self, const std::vector<Named>& given) {
             using_kernel(self, [&](BoundKernel& kernel) { kernel.set(arguments_of(given)); });
           })
      .def(
          "_set_arrays",
          [](Bound& self, const std::vector<Named>& given, const nb::object& owners, const Tensors& tensors) {
            const Use use(self);
            without_gil([&] { self.kernel.set(arguments_of(given)); });
            self.owners = owners;
            self.tensors = tensors;
          })
      .def("_prepare",
           [](Bound& self, std::int64_t steps, bool best) {
             using_kernel(self, [&](BoundKernel& kernel) { kernel.prepare(steps, best); });
           })
      .def("_save_checkpoint",
           [](Bound& self, const std::string& folder) {
             self.tensors.check();
             using_kernel(self, [&](BoundKernel& kernel) { save_checkpoint(folder, kernel); });
           })
      .def("_load_checkpoint",
           [](Bound& self, const std::string& folder, bool allow_changes) {
             self.tensors.check();
             self.tensors.mark_written();
             return using_kernel(
                 self, [&](BoundKernel& kernel) { return load_checkpoint(folder, kernel, {allow_changes}); });
           })
      .def("_next_step",
           [](Bound& self) {
             return using_kernel(self, [](BoundKernel& kernel) { return kernel.next_step(); });
           })
      .def("_explain",
           [](Bound& self, std::int64_t steps) {
             return rows_of(
                 using_kernel(self, [&](BoundKernel& kernel) { return kernel.explanation(steps); }));
           })
      .def("_source",
           [](Bound& self, std::int64_t steps) {
             return using_kernel(self, [&](BoundKernel& kernel) { return kernel.source(steps); });
           })
      .def("_cost",
           [](Bound& self) {
             const Cost cost = using_kernel(self, [](BoundKernel& kernel) { return kernel.cost(); });
             return std::tuple(cost.cells, cost.bytes_per_cell, cost.operations_per_cell);
           })
      .def("_launch_shapes", [](Bound& self, std::int64_t steps) {
        std::vector<std::pair<Dims, Dims>> shapes;
        for (const auto& [block, grid] :
             using_kernel(self, [&](BoundKernel& kernel) { return kernel.launch_shapes(steps); }))
          shapes.emplace_back(Dims{block.x, block.y, block.z}, Dims{grid.x, grid.y, grid.z});
        return shapes;
      });
}

}  // namespace

Arguments arguments_of(const std::vector<Named>& given) {
  Arguments arguments;
  for (const Named& named : given) arguments.push_back(argument_of(named));
  return arguments;
}

void bind_kernels(nb::module_& module) {
  bind_options(module);
  bind_tensors(module);
  nb::class_<Kernel>(module, "Kernel")
      .def("__init__",
           [](Kernel* self, const Program& program, const Options& options) {
             new (self) Kernel(without_gil([&] { return compile(program, options); }));
           })
      .def("run",
           [](const Kernel& self, const std::vector<Named>& given, const LaunchOptions& launch,
              const Run& run) {
             return run.perform([&](std::int64_t steps, const RunOptions& options) {
               return self.run(steps, arguments_of(given), options, launch);
             });
           })
      .def("explain",
           [](const Kernel& self, const Dims& shape, std::int64_t steps, const std::vector<Named>& given) {
             return rows_of(without_gil([&] { return self.explanation(shape, steps, arguments_of(given)); }));
           })
      .def("source",
           [](const Kernel& self, const Dims& shape, std::int64_t steps, const std::vector<Named>& given) {
             return without_gil([&] { return self.source(shape, steps, arguments_of(given)); });
           })
      .def("tune", tune_kernel);
  module.def("sections_text", sections_text);
  bind_bound(module);
  bind_calls(module);
  module.def("emit", [](const Program& program, const Options& options, const std::string& after,
                        const std::string& entry, const Dims& shape, const LaunchOptions& launch) {
    return without_gil([&] { return emit(program, options, {after, entry, shape, launch}); });
  });
}

}  // namespace stencilc::python
