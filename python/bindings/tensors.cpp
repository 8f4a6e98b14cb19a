// PyTorch can move a tensor's memory while it is lent, and must be told when that memory is written.
#include "bindings.hpp"

namespace stencilc::python {
namespace {

nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

}  // namespace

Tensors::Tensors(const std::vector<Given>& given) {
  for (const auto& [name, tensor, written] : given)
    held_.push_back({name, tensor, written, place_of(tensor)});
  if (!held_.empty())
    increment_version_ = nb::module_::import_("torch.autograd.graph").attr("increment_version");
}

Tensors::Place Tensors::place_of(nb::handle tensor) {
  static const std::array names = {interned("data_ptr"), interned("shape"), interned("stride")};
  return {tensor.attr(names[0])(), nb::getattr(tensor, names[1]), tensor.attr(names[2])()};
}

void Tensors::check() const {
  for (const Held& held : held_) {
    const auto same = [](nb::handle a, nb::handle b) { return a.equal(b); };
    if (!std::ranges::equal(place_of(held.tensor), held.place, same)) {
      throw ArgumentError(
          "the tensor for '" + held.name +
          "' has moved or changed its shape since the kernel was given it, as by resize_() or "
          "share_memory_(); bind it or run it again");
    }
  }
}

void Tensors::mark_written() const {
  for (const Held& held : held_) {
    if (held.written) increment_version_(held.tensor);
  }
}

void bind_tensors(nb::module_& module) {
  nb::class_<Tensors>(module, "Tensors")
      .def(nb::init<const std::vector<Tensors::Given>&>())
      .def("check", &Tensors::check)
      .def("mark_written", &Tensors::mark_written);
}

}  // namespace stencilc::python
