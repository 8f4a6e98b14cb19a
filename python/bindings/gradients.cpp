#include <nanobind/stl/tuple.h>

#include <chrono>

#include "bindings.hpp"
#include "stencilc/gradient.hpp"

namespace stencilc::python {
namespace {

using Given = const std::vector<Named>&;

std::vector<std::pair<std::string, Scalar>> scalars_of(RunResult result) {
  result.reductions.insert(result.reductions.end(), result.states.begin(), result.states.end());
  return std::move(result.reductions);
}

using Report = nb::typed<nb::callable, nb::object(std::int64_t, std::int64_t)>;

/// Calls Python, which also lets Ctrl-C end a pass. Taking the GIL can cost milliseconds, so it is done
/// seldom.
PassProgress reporting_to(const Report& report) {
  return [&report, asked = std::chrono::steady_clock::now()](std::int64_t done, std::int64_t total) mutable {
    const auto now = std::chrono::steady_clock::now();
    if (now - asked < std::chrono::milliseconds(50) && done < total) return;
    asked = now;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) nb::raise_python_error();
    report(done, total);
  };
}

}  // namespace

void bind_gradients(nb::module_& module) {
  nb::class_<Gradient>(module, "Gradient")
      .def(
          "__init__",
          [](Gradient* self, const Kernel& kernel, std::int64_t steps, Given arguments,
             const std::vector<std::string>& wrt, std::optional<std::int64_t> memory, std::int64_t first_step,
             const LaunchOptions& launch) {
            without_gil([&] {
              new (self)
                  Gradient(kernel, steps, arguments_of(arguments), {wrt, memory, first_step, launch.parts});
            });
          },
          nb::arg("kernel"), nb::arg("steps"), nb::arg("arguments"), nb::arg("wrt"), nb::arg("memory").none(),
          nb::arg("first_step"), nb::arg("launch"))
      .def_prop_ro("workspace_bytes", &Gradient::workspace_bytes)
      .def("explain", &Gradient::explain)
      .def("forward",
           [](const Gradient& self, Given arguments, Given outputs, const Lent& workspace, Stream stream,
              const Report& report) {
             return scalars_of(without_gil([&] {
               return self.forward(arguments_of(arguments), arguments_of(outputs), workspace.view, stream,
                                   reporting_to(report));
             }));
           })
      .def("backward", [](const Gradient& self, Given arguments, Given cotangents, Given gradients,
                          const Lent& workspace, Stream stream, bool again, const Report& report) {
        return without_gil([&] {
          return self.backward(arguments_of(arguments), arguments_of(cotangents), arguments_of(gradients),
                               workspace.view, stream, again, reporting_to(report));
        });
      });
  module.def("run_tangents",
             [](const Kernel& kernel, std::int64_t steps, Given arguments, Given tangents, Given changes,
                std::int64_t first_step, const LaunchOptions& launch, const Report& report) {
               const TangentResult result = without_gil([&] {
                 return run_tangents(kernel, steps, arguments_of(arguments), arguments_of(tangents),
                                     arguments_of(changes), first_step, launch, reporting_to(report));
               });
               return std::pair(scalars_of(result.values), scalars_of(result.changes));
             });
  module.def("copy_on", [](const Lent& to, const Lent& from, Stream stream, const Context& context) {
    without_gil([&] { copy(to.view, from.view, stream, context); });
  });
}

}  // namespace stencilc::python
