#include "stencilc/proximity.hpp"

#include <nanobind/stl/array.h>

#include "bindings.hpp"

namespace stencilc::python {
namespace {

using Rectangle = std::array<std::int64_t, 4>;
using Read = nb::typed<nb::callable, Lent(std::size_t, Rectangle)>;
/// Distance, allocation, direction and place.
using Outputs = std::array<std::optional<Lent>, 4>;

Window window_of(const Rectangle& numbers) { return {numbers[0], numbers[1], numbers[2], numbers[3]}; }
Rectangle rectangle_of(const Window& window) { return {window.row, window.col, window.rows, window.cols}; }

ProximityOutputs outputs_of(const Outputs& lent) {
  const auto view = [&](int i) { return lent.at(i) ? std::optional(lent.at(i)->view) : std::nullopt; };
  return {view(0), view(1), view(2), view(3)};
}

/// From a dense f64 array on the host.
std::vector<double> numbers_of(const Lent& array) {
  std::vector<double> numbers(array.view.size());
  copy(View(numbers.data(), {array.view.size()}), array.view);
  return numbers;
}

}  // namespace

void bind_proximity(nb::module_& module) {
  nb::class_<ProximityOptions>(module, "ProximityOptions")
      .def("__init__",
           [](ProximityOptions* self, const Lent& x, const Lent& y, const std::vector<Scalar>& target_values,
              double max_distance, std::string_view metric, const Dims& chunk, Stream stream) {
             new (self) ProximityOptions{numbers_of(x),        numbers_of(y), target_values, max_distance,
                                         parse_metric(metric), chunk,         stream};
           })
      .def("check", [](const ProximityOptions& self, const Dims& shape) { Proximity::check(shape, self); })
      .def("within_reach", [](const ProximityOptions& self, const Rectangle& a, const Rectangle& b) {
        return Proximity::within_reach(window_of(a), window_of(b), self);
      });
  nb::class_<Proximity>(module, "Proximity")
      .def(nb::init<const Options&>())
      .def("run",
           [](const Proximity& self, const Lent& raster, const Outputs& outputs,
              const ProximityOptions& options) {
             const ProximityOutputs views = outputs_of(outputs);
             without_gil([&] { self(raster.view, views, options); });
           })
      .def("survey",
           [](const Proximity& self, const Lent& pixels, std::int64_t row, std::int64_t col,
              const ProximityOptions& options) {
             return rectangle_of(without_gil([&] { return self.survey(pixels.view, row, col, options); }));
           })
      .def("solve", [](const Proximity& self, const Dims& shape, const Rectangle& part,
                       const std::vector<Rectangle>& surveys, const Read& read, const Outputs& outputs,
                       const ProximityOptions& options) {
        std::vector<Window> windows;
        std::ranges::transform(surveys, std::back_inserter(windows), window_of);
        const ProximityOutputs views = outputs_of(outputs);
        nb::object latest;
        const Proximity::Reader reader = [&](std::size_t survey, const Window& window) {
          const nb::gil_scoped_acquire acquire;
          latest = read(survey, rectangle_of(window));
          return nb::cast<const Lent&>(latest).view;
        };
        without_gil([&] { self.solve(shape, window_of(part), windows, reader, views, options); });
      });
}

}  // namespace stencilc::python
