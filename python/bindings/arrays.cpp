#include <nanobind/ndarray.h>

#include "bindings.hpp"

namespace stencilc::python {
namespace {

using Code = nb::dlpack::dtype_code;

Code code_of(Type type) {
  if (type == Type::bf16) return Code::Bfloat;
  return is_float(type)            ? Code::Float
         : is_complex(type)        ? Code::Complex
         : is_signed_integer(type) ? Code::Int
         : is_integer(type)        ? Code::UInt
                                   : Code::Bool;
}

std::optional<Type> find_type(Code code, std::int64_t bytes) {
  for (int i = 0; i < kTypeCount; ++i) {
    if (const auto type = static_cast<Type>(i); code_of(type) == code && size_of(type) == bytes) return type;
  }
  return std::nullopt;
}

/// The head of DLPack 1.0's DLManagedTensorVersioned.
struct VersionedTensor {
  std::uint32_t major;
  std::uint32_t minor;
  void* manager;
  void* deleter;
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

/// The capsule is left unconsumed, so it frees the tensor when it goes.
Lent from_dlpack(const nb::object& capsule, bool writable) {
  constexpr std::uint64_t kReadOnly = 1;
  constexpr std::uint64_t kCopied = 2;
  const bool versioned = PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0;
  const void* const held = PyCapsule_GetPointer(capsule.ptr(), versioned ? "dltensor_versioned" : "dltensor");
  if (held == nullptr) nb::raise_python_error();
  const auto* tensor = static_cast<const nb::dlpack::dltensor*>(held);
  if (versioned) {
    const auto& outer = *static_cast<const VersionedTensor*>(held);
    if (outer.major != 1) throw ArgumentError("it uses DLPack " + std::to_string(outer.major));
    if ((outer.flags & kCopied) != 0) throw ArgumentError("its library would lend only a copy");
    writable = writable && (outer.flags & kReadOnly) == 0;
    tensor = &outer.tensor;
  }
  const std::optional<Type> type = find_type(static_cast<Code>(tensor->dtype.code), tensor->dtype.bits / 8);
  if (!type || tensor->dtype.lanes != 1) throw ArgumentError("no field has its element type");
  const int place = tensor->device.device_type;
  const bool gpu = place == nb::device::cuda::value || place == nb::device::cuda_managed::value;
  if (!gpu && place != nb::device::cpu::value && place != nb::device::cuda_host::value)
    throw ArgumentError("it is neither on the host nor on a CUDA device");
  const auto rank = static_cast<std::size_t>(tensor->ndim);
  Dims strides = tensor->strides != nullptr ? Dims(std::span(tensor->strides, rank)) : Dims();
  // CuPy divides a negative stride's bytes as an unsigned number. Multiplying back wraps to the truth.
  for (int axis = 0; axis < strides.size(); ++axis)
    strides[axis] = static_cast<std::int64_t>(static_cast<std::uint64_t>(strides[axis]) * size_of(*type)) /
                    size_of(*type);
  return {View(static_cast<char*>(tensor->data) + tensor->byte_offset, *type,
               Dims(std::span(tensor->shape, rank)), strides,
               gpu ? Device::cuda(tensor->device.device_id) : Device::host(), writable),
          capsule};
}

nb::ndarray<> to_dlpack(const Lent& lent) {
  const View& view = lent.view;
  const std::vector<std::size_t> shape(view.shape().begin(), view.shape().end());
  return {view.data(),
          shape.size(),
          shape.data(),
          nb::find(lent),
          view.strides().begin(),
          {static_cast<std::uint8_t>(code_of(view.type())),
           static_cast<std::uint8_t>(8 * size_of(view.type())), 1},
          view.device() == Device::host() ? nb::device::cpu::value : nb::device::cuda::value,
          view.device().index};
}

void bind_table(nb::module_& module) {
  nb::class_<Table>(module, "Table")
      .def("__init__",
           [](Table* self, const Lent& values, const Context& context) {
             without_gil([&] { new (self) Table(values.view, context); });
           })
      .def_static(
          "derive",
          [](std::string_view recipe, const std::vector<Scalar>& parameters, const std::vector<Table>& inputs,
             const nb::typed<nb::callable, Lent()>& make, const Context& context) {
            // Threads that wait for the maker must not hold the GIL that it needs.
            return without_gil([&] {
              return Table::derive(
                  recipe, parameters, inputs,
                  [&] {
                    const nb::gil_scoped_acquire gil;
                    const nb::object made = make();
                    return Array::copy_of(nb::cast<const Lent&>(made).view, Device::host(), context);
                  },
                  context);
            });
          })
      .def("on",
           [](const Table& self, Device device) {
             return Lent{without_gil([&] { return self.on(device); }), nb::find(self)};
           })
      .def_prop_ro("digest", &Table::digest);
}

void bind_pictures(nb::module_& module) {
  module.def("load_png",
             [](const std::string& path) { return own(without_gil([&] { return load_png(path); })); });
  module.def("pixels_for",
             [](const Field& field, const Lent& pixels) { return own(pixels_for(field, pixels.view)); });
  module.def("save_png", [](const std::string& path, const Lent& pixels, int bits, const Context& context) {
    without_gil([&] { save_png(path, pixels.view, bits, context); });
  });
  module.def(
      "save_plot",
      [](const std::string& path, const Lent& values, const std::string& colormap,
         const std::optional<std::pair<double, double>>& range, int zoom, const Context& context) {
        without_gil([&] { save_plot(path, values.view, {colormap, range, zoom}, context); });
      },
      nb::arg("path"), nb::arg("values"), nb::arg("colormap"), nb::arg("range").none(), nb::arg("zoom"),
      nb::arg("context"));
  module.def("save_vtk",
             [](const std::string& path, const std::vector<std::pair<std::string, const Lent*>>& arrays,
                int rank, const std::vector<double>& spacing, const Context& context) {
               std::vector<std::pair<std::string, View>> views;
               views.reserve(arrays.size());
               for (const auto& [name, lent] : arrays) views.emplace_back(name, lent->view);
               without_gil([&] { save_vtk(path, views, rank, spacing, context); });
             });
}

}  // namespace

Lent own(const Array& array) {
  return {array,
          nb::capsule(new Array(array), [](void* held) noexcept { delete static_cast<Array*>(held); })};
}

std::vector<View> views_of(const std::vector<const Lent*>& lent) {
  std::vector<View> views;
  views.reserve(lent.size());
  for (const Lent* each : lent) views.push_back(each->view);
  return views;
}

Buffer::Buffer(nb::handle object) {
  if (PyObject_GetBuffer(object.ptr(), &buffer_, PyBUF_RECORDS_RO) != 0) PyErr_Clear();
}

std::optional<View> Buffer::view() const {
  if (buffer_.obj == nullptr || buffer_.ndim < 1 || buffer_.ndim > Dims::kCapacity) return std::nullopt;
  std::string_view format = buffer_.format;
  if (format.starts_with('@') || format.starts_with('=')) format.remove_prefix(1);
  const auto is = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format[0]) != std::string_view::npos;
  };
  const bool both = format == "Zf" || format == "Zd";
  if (!both && !is("efdbhilqBHILQ?")) return std::nullopt;
  const std::optional<Type> type = find_type(both          ? Code::Complex
                                             : is("efd")   ? Code::Float
                                             : is("bhilq") ? Code::Int
                                             : is("BHILQ") ? Code::UInt
                                                           : Code::Bool,
                                             buffer_.itemsize);
  if (!type) return std::nullopt;
  Dims shape;
  Dims strides;
  for (int axis = 0; axis < buffer_.ndim; ++axis) {
    if (buffer_.strides[axis] % buffer_.itemsize != 0) return std::nullopt;
    shape.push_back(buffer_.shape[axis]);
    strides.push_back(buffer_.strides[axis] / buffer_.itemsize);
  }
  return View(buffer_.buf, *type, shape, strides, Device::host(), buffer_.readonly == 0);
}

void bind_arrays(nb::module_& module) {
  nb::class_<Lent>(module, "View")
      .def("__init__",
           [](Lent* self, std::uintptr_t address, Type type, const Dims& shape, const Dims& strides,
              Device device, bool writable, const nb::object& owner) {
             new (self)
                 Lent{View(std::bit_cast<void*>(address), type, shape, strides, device, writable), owner};
           })
      .def_static("from_dlpack", from_dlpack)
      .def_static("empty",
                  [](Type type, const Dims& shape, const Lent& model, Device device, const Context& context) {
                    // With the model's axes in the same order in memory.
                    const View like(nullptr, type, shape,
                                    model.view.rank() == shape.size() ? model.view.strides() : Dims());
                    return own(without_gil([&] { return Array::empty_like(like, device, context); }));
                  })
      .def("to_dlpack", to_dlpack, nb::rv_policy::reference, nb::sig("def to_dlpack(self) -> object"))
      .def_prop_ro("address",
                   [](const Lent& self) { return std::bit_cast<std::uintptr_t>(self.view.data()); })
      .def_prop_ro("type", [](const Lent& self) { return self.view.type(); })
      .def_prop_ro("shape", [](const Lent& self) { return self.view.shape(); })
      .def_prop_ro("strides", [](const Lent& self) { return self.view.strides(); })
      .def_prop_ro("device", [](const Lent& self) { return self.view.device(); })
      .def_prop_ro("writable", [](const Lent& self) { return self.view.writable(); })
      .def("overlaps", [](const Lent& self, const Lent& other) { return overlap(self.view, other.view); })
      .def("copy_from", [](const Lent& self, const Lent& from, Stream stream, const Context& context) {
        without_gil([&] { copy(self.view, from.view, stream, context); });
      });
  module.def("order_streams", order_streams);
  module.def("is_capturing", is_capturing);
  module.def("synchronize", [](Device device, Stream stream, const Context& context) {
    without_gil([&] { synchronize(device, stream, context); });
  });
  module.def("device_of", [](std::string_view target) { return Device::of(Target::parse(target)); });
  bind_table(module);
  bind_pictures(module);
}

}  // namespace stencilc::python
