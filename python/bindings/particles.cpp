#include "bindings.hpp"
#include "stencilc/neighbors.hpp"

namespace stencilc::python {
namespace {

using arrays::WorkOptions;
using Views = std::vector<const Lent*>;
/// The positions, in one array or in one for each axis, and h.
using Set = std::pair<std::variant<const Lent*, Views>, std::variant<const Lent*, double>>;

Particles particles_of(const Set& set) {
  const auto& [positions, h] = set;
  const Particles::Lengths lengths =
      h.index() == 0 ? Particles::Lengths(std::get<0>(h)->view) : Particles::Lengths(std::get<1>(h));
  return positions.index() == 0 ? Particles(std::get<0>(positions)->view, lengths)
                                : Particles(views_of(std::get<1>(positions)), lengths);
}

std::optional<Particles> second_of(const std::vector<Set>& sets) {
  return sets.size() > 1 ? std::optional(particles_of(sets[1])) : std::nullopt;
}

void bind_toolkit(nb::module_& module) {
  nb::class_<WorkOptions>(module, "Work").def(nb::init<Stream, int, Context>());
  module.def("fill", [](const Lent& array, Scalar value, const WorkOptions& work) {
    without_gil([&] { arrays::fill(array.view, value, work); });
  });
  module.def(
      "arange", [](Type type, Scalar start, Scalar stop, Scalar step, Device device, const Context& context) {
        return own(without_gil(
            [&] { return arrays::arange(type, start, stop, step, {.device = device, .context = context}); }));
      });
  module.def("linspace", [](Type type, double start, double stop, std::int64_t count, bool endpoint,
                            Device device, const Context& context) {
    return own(without_gil([&] {
      return arrays::linspace(type, start, stop, count, endpoint, {.device = device, .context = context});
    }));
  });
  module.def("take", [](const Lent& out, const Lent& array, const Lent& indices, const WorkOptions& work) {
    without_gil([&] { arrays::take_into(out.view, array.view, indices.view, work); });
  });
  module.def("scan_type",
             [](Type type, const std::string& op) { return arrays::scan_type(type, fold_of(op)); });
  module.def("scan_array", [](const Lent& out, const Lent& array, const std::string& op, int axis,
                              bool exclusive, const WorkOptions& work) {
    without_gil([&] { arrays::scan_into(out.view, array.view, {fold_of(op), axis, exclusive}, work); });
  });
  module.def("reduce", [](const std::string& op, const Lent& array, const WorkOptions& work) {
    return without_gil([&] { return arrays::reduce(fold_of(op), array.view, work); });
  });
  module.def(
      "sort_by_keys",
      [](const Views& out, const Views& given, std::optional<int> key_bits, const WorkOptions& work) {
        without_gil([&] { arrays::sort_by_keys_into(views_of(out), views_of(given), {key_bits, work}); });
      },
      nb::arg("out"), nb::arg("arrays"), nb::arg("key_bits").none(), nb::arg("work"));
  module.def(
      "argsort",
      [](const Lent& out, const Lent& keys, std::optional<int> key_bits, const WorkOptions& work) {
        without_gil([&] { arrays::argsort_into(out.view, keys.view, {key_bits, work}); });
      },
      nb::arg("out"), nb::arg("keys"), nb::arg("key_bits").none(), nb::arg("work"));
}

}  // namespace

void bind_particles(nb::module_& module) {
  bind_toolkit(module);
  nb::class_<NeighborSum>(module, "NeighborSum")
      .def("run",
           [](const NeighborSum& self, const std::vector<Named>& given, Stream stream) {
             std::vector<Lent> results;
             for (const Array& array : without_gil([&] { return self(arguments_of(given), stream); }))
               results.push_back(own(array));
             return results;
           })
      .def("run_into",
           [](const NeighborSum& self, const Views& out, const std::vector<Named>& given, Stream stream) {
             without_gil([&] { self.into(views_of(out), arguments_of(given), stream); });
           });
  nb::class_<NeighborSearch>(module, "NeighborSearch")
      .def("__init__",
           [](NeighborSearch* self, const std::vector<Set>& sets, double radius_scale,
              const std::vector<std::optional<std::pair<double, double>>>& periodic, const Options& compile,
              Stream stream) {
             NeighborOptions options{radius_scale, {}, compile};
             for (const auto& ends : periodic)
               options.periodic.push_back(ends ? std::optional(Sides(ends->first, ends->second))
                                               : std::nullopt);
             without_gil([&] {
               new (self) NeighborSearch(particles_of(sets.at(0)), second_of(sets), options, stream);
             });
           })
      .def("update",
           [](NeighborSearch& self, const std::vector<Set>& sets, Stream stream) {
             without_gil([&] { self.update(particles_of(sets.at(0)), second_of(sets), stream); });
           })
      .def("order",
           [](const NeighborSearch& self, bool sources, const Context& context) {
             const View order = sources ? self.source_order() : self.destination_order();
             return own(without_gil([&] { return Array::copy_of(order, order.device(), context); }));
           })
      .def("pairs", [](NeighborSearch& self,
                       Stream stream) { return without_gil([&] { return self.pairs(stream); }); })
      .def("lists",
           [](NeighborSearch& self, Stream stream) {
             const NeighborLists lists = without_gil([&] { return self.lists(stream); });
             return std::pair(own(lists.offsets), own(lists.indices));
           })
      .def("lists_into",
           [](NeighborSearch& self, const Lent& offsets, const Lent& indices, Stream stream) {
             without_gil([&] { self.lists_into(offsets.view, indices.view, stream); });
           })
      .def("pair",
           [](const NeighborSearch& self) {
             const Pair& pair = self.pair();
             return std::pair(std::vector{pair.i, pair.j, pair.r, pair.r2, pair.hi, pair.hj}, pair.d);
           })
      .def("sum", &NeighborSearch::sum);
}

}  // namespace stencilc::python
