#include "bindings.hpp"
#include "stencilc/computation.hpp"

namespace stencilc::python {

void bind_frameworks(nb::module_& module) {
  using Given = const std::vector<Named>&;
  nb::class_<Differentiation>(module, "Differentiation")
      .def(nb::init<std::vector<std::string>, std::int64_t>());
  nb::class_<Computation>(module, "Computation")
      .def(nb::init<const Kernel&, std::int64_t, std::int64_t, std::optional<std::int64_t>>(),
           nb::arg("kernel"), nb::arg("steps"), nb::arg("first_step"), nb::arg("memory").none())
      .def("free_bytes", &Computation::free_bytes)
      .def("scalars", &Computation::scalars)
      .def("checks_indices", &Computation::checks_indices)
      .def("lists", &Computation::lists)
      .def("capture_on", &Computation::capture_on)
      .def("publish", &Computation::publish)
      .def("run",
           [](const Computation& self, Given arguments, Given outputs, Stream stream) {
             without_gil([&] { self.run(arguments_of(arguments), arguments_of(outputs), stream); });
           })
      .def("workspace_bytes",
           [](const Computation& self, const Differentiation& what, Given arguments) {
             return without_gil([&] { return self.workspace_bytes(what, arguments_of(arguments)); });
           })
      .def("forward",
           [](const Computation& self, const Differentiation& what, Given arguments, Given outputs,
              const Lent& workspace, Stream stream) {
             without_gil([&] {
               self.forward(what, arguments_of(arguments), arguments_of(outputs), workspace.view, stream);
             });
           })
      .def("backward",
           [](const Computation& self, const Differentiation& what, Given arguments, Given cotangents,
              Given gradients, const Lent& workspace, Stream stream, bool again) {
             without_gil([&] {
               self.backward(what, arguments_of(arguments), arguments_of(cotangents), arguments_of(gradients),
                             workspace.view, stream, again);
             });
           });
  module.def("xla_handler", [](bool on_gpu) { return nb::capsule(xla_handler(on_gpu)); });
}

}  // namespace stencilc::python
