#include <nanobind/stl/map.h>

#include "bindings.hpp"

namespace stencilc::python {
namespace {

using LentByName = std::map<std::string, const Lent*>;
/// An ErrorKind and a message.
using Failure = std::optional<std::pair<int, std::string>>;

RunState state_of(const LentByName& parts, const LentByName& wholes) {
  RunState state;
  for (const auto& [name, lent] : parts) state.arrays[name] = lent->view;
  for (const auto& [name, lent] : wholes) state.wholes[name] = lent->view;
  return state;
}

void together(const Communicator& ranks, const nb::typed<nb::callable, Failure()>& work) {
  without_gil([&] {
    ranks.together([&] {
      const nb::gil_scoped_acquire gil;
      if (const auto failure = nb::cast<Failure>(work()))
        throw Error(static_cast<ErrorKind>(failure->first), failure->second);
    });
  });
}

void bind_ranks(nb::module_& module) {
  nb::class_<Communicator>(module, "Communicator")
      .def_static("world", [] { return without_gil(Communicator::world); })
      .def_static(
          "from_handle",
          [](std::int64_t handle) { return without_gil([&] { return Communicator::from_handle(handle); }); })
      .def_prop_ro("rank", &Communicator::rank)
      .def_prop_ro("size", &Communicator::size)
      .def("gpu", &Communicator::gpu)
      .def("together", together);
  nb::class_<Decomposition>(module, "Decomposition")
      .def("__init__",
           [](Decomposition* self, const Dims& shape, const Dims& split, bool fortran,
              const Communicator& ranks) {
             new (self) Decomposition(shape, {split, fortran ? Layout::f : Layout::c, ranks});
           })
      .def_prop_ro("split", &Decomposition::split)
      .def("ends",
           [](const Decomposition& self, int rank) { return std::pair(self.low(rank), self.high(rank)); })
      .def("within", [](const Decomposition& self, const Dims& low,
                        const Dims& high) { return self.within({low, high}); })
      .def("stacked", &Decomposition::stacked)
      .def_prop_ro("shape", &Decomposition::shape)
      .def("gather", [](const Decomposition& self, const Lent& part, const Context& context) {
        const std::optional<Array> whole = without_gil([&] { return self.gather(part.view, context); });
        return whole ? std::optional(own(*whole)) : std::nullopt;
      });
}

void bind_files(nb::module_& module) {
  module.def("load_npy", [](const std::string& path, const Decomposition& parts) {
    return own(without_gil([&] { return load_npy(path, parts); }));
  });
  module.def("save_npy",
             [](const std::string& path, const Lent& part, const Decomposition& parts,
                const Context& context) { without_gil([&] { save_npy(path, part.view, parts, context); }); });
  module.def("save_checkpoint",
             [](const std::string& folder, std::int64_t step, const LentByName& arrays,
                const LentByName& wholes, const Decomposition& parts, const Context& context) {
               without_gil([&] { save_checkpoint(folder, step, state_of(arrays, wholes), parts, context); });
             });
  module.def(
      "load_checkpoint", [](const std::string& folder, const LentByName& arrays, const LentByName& wholes,
                            const Decomposition& parts, const Context& context) {
        return without_gil([&] { return load_checkpoint(folder, state_of(arrays, wholes), parts, context); });
      });
}

}  // namespace

void bind_parts(nb::module_& module) {
  bind_ranks(module);
  bind_files(module);
  module.def("grid_fields", grid_fields).def("entries_on", entries_on);
  module.def("take_draws", &Kernel::take_draws, nb::arg("kernel"), nb::arg("steps"),
             nb::arg("first_step").none());
  nb::class_<Patch>(module, "Patch")
      .def(nb::init<const Kernel&, const Dims&, const Dims&, const Dims&, std::int64_t>())
      .def("ranges",
           [](const Patch& self, int axis) {
             std::vector<std::pair<std::int64_t, std::int64_t>> ranges;
             for (const auto& [low, high] : self.ranges(axis)) ranges.emplace_back(low, high);
             return ranges;
           })
      .def("check",
           [](const Patch& self, const std::vector<Named>& given, std::int64_t first_step) {
             without_gil([&] { self.check(arguments_of(given), first_step); });
           })
      .def("run", [](const Patch& self, const std::vector<Named>& given, std::int64_t first_step,
                     Stream stream, std::int64_t draw_offset) {
        return without_gil(
            [&] { return self.run(arguments_of(given), first_step, stream, draw_offset).states; });
      });
}

}  // namespace stencilc::python
