#include <nanobind/stl/array.h>

#include "bindings.hpp"
#include "stencilc/periodic.hpp"
#include "stencilc/spots.hpp"
#include "stencilc/stencil.hpp"

namespace stencilc::python {
namespace {

nb::bytearray bytes_of(const std::vector<Spot>& spots) {
  return nb::bytearray(spots.data(), spots.size() * sizeof(Spot));
}

void bind_spots(nb::module_& module) {
  nb::class_<SpotFinder>(module, "SpotFinder")
      .def("__init__",
           [](SpotFinder* self, const Dims& half_width, double snr, std::int64_t threshold, bool second_pass,
              const Dims& pixels, const std::array<std::optional<Table>, 2>& masks, const Options& compile) {
             new (self) SpotFinder({half_width, snr, threshold, second_pass, pixels[0], pixels[1], masks[0],
                                    masks[1], pixels[2], compile});
           })
      .def("worker", &SpotFinder::worker)
      .def("detect",
           [](SpotFinder& self, const Lent& frame, const Lent& bits, Stream stream, const Context& context) {
             without_gil([&] {
               copy(bits.view, self.detect(frame.view, stream), self.stream(), context);
               synchronize(frame.view.device(), self.stream(), context);
             });
           })
      .def("extract",
           [](SpotFinder& self, const Lent& frame, const Lent& bits, Stream stream) {
             return bytes_of(without_gil([&] { return self.extract(frame.view, bits.view, stream); }));
           })
      .def("find", [](SpotFinder& self, const Lent& frame, Stream stream) {
        return bytes_of(without_gil([&] { return self(frame.view, stream); }));
      });
  module.def(
      "resolution_mask", [](const Dims& shape, const std::array<double, 7>& n, const Options& options) {
        return without_gil(
            [&] { return resolution_mask({shape, n[0], n[1], n[2], n[3], n[4]}, n[5], n[6], options); });
      });
}

}  // namespace

void bind_operators(nb::module_& module) {
  bind_filters(module);
  bind_proximity(module);
  bind_spots(module);
  bind_particles(module);
  nb::class_<Stencil>(module, "Stencil")
      .def("__init__",
           [](Stencil* self, const std::vector<Weights>& tables, bool separable, const Dims& center,
              const std::vector<std::string>& modes, const std::vector<double>& constants, bool convolve,
              bool runtime_weights, const Options& compile) {
             StencilOptions options{center, {}, convolve, runtime_weights, compile, constants};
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
      .def_static("result_type", &Stencil::result_type)
      .def("rank", &Stencil::rank)
      .def("program", &Stencil::program);
  module.def("periodic_copy",
             [](const Field& field, const std::vector<Dims>& directions, std::int64_t layers,
                std::int64_t thickness) { return periodic_copy(field, directions, {layers, thickness}); });
  module.def("all_directions", all_directions);
}

}  // namespace stencilc::python
