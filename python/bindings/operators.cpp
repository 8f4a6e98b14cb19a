#include "bindings.hpp"
#include "stencilc/periodic.hpp"
#include "stencilc/stencil.hpp"

namespace stencilc::python {

void bind_operators(nb::module_& module) {
  nb::class_<Stencil>(module, "Stencil")
      .def("__init__",
           [](Stencil* self, const std::vector<Weights>& tables, bool separable, const Dims& center,
              const std::vector<std::string>& modes, bool convolve, bool runtime_weights,
              const Options& compile) {
             StencilOptions options{center, {}, convolve, runtime_weights, compile};
             for (const std::string& mode : modes) options.modes.push_back(parse_stencil_mode(mode));
             new (self)
                 Stencil(separable ? Stencil::separable(tables, options) : Stencil(tables.at(0), options));
           })
      .def("apply",
           [](const Stencil& self, const Lent& from, const Lent& to, bool adjoint,
              const LaunchOptions& launch) {
             without_gil([&] {
               adjoint ? self.adjoint(from.view, to.view, launch) : self.apply(from.view, to.view, launch);
             });
           })
      .def("set_weights", [](Stencil& self, const std::vector<Weights>& tables) { self.set_weights(tables); })
      .def("rank", &Stencil::rank)
      .def("program", &Stencil::program);
  module.def("periodic_copy",
             [](const Field& field, const std::vector<Dims>& directions, std::int64_t layers,
                std::int64_t thickness) { return periodic_copy(field, directions, {layers, thickness}); });
  module.def("all_directions", all_directions);
}

}  // namespace stencilc::python
