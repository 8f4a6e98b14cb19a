#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "stencilc/stencilc.hpp"

namespace stencilc::python {

namespace nb = nanobind;

/// A view, and the object that keeps its memory alive.
struct Lent {
  View view;
  nb::object owner;
};

/// A view that keeps its array alive.
Lent own(const Array& array);
std::vector<View> views_of(const std::vector<const Lent*>& lent);
Fold fold_of(const std::string& name);

using Value = std::variant<const Lent*, Table, std::int64_t, std::uint64_t, double, std::complex<double>>;
/// An argument's name, value and origin.
using Named = std::tuple<std::string, Value, Dims>;
Arguments arguments_of(const std::vector<Named>& given);

/// An object's memory through the buffer protocol, held while this lives.
class Buffer {
 public:
  explicit Buffer(nb::handle object);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&buffer_); }

  /// Nothing if the object is not an array that a kernel can use as it is.
  [[nodiscard]] std::optional<View> view() const;

 private:
  Py_buffer buffer_{};
};

/// The PyTorch tensors among a kernel's arguments, and where each lay when it was borrowed.
class Tensors {
 public:
  /// A name, its tensor, and whether the kernel writes it.
  using Given = std::tuple<std::string, nb::object, bool>;
  explicit Tensors(const std::vector<Given>& given);

  /// Throws if one lies elsewhere by now.
  void check() const;
  /// Makes autograd refuse the values that it has saved of the written ones.
  void mark_written() const;

 private:
  /// The address, the shape and the strides.
  using Place = std::array<nb::object, 3>;
  struct Held {
    std::string name;
    nb::object tensor;
    bool written;
    Place place;
  };
  static Place place_of(nb::handle tensor);

  std::vector<Held> held_;
  nb::object increment_version_;
};

/// Hands the library's warnings to Python. They may arise without the GIL, so they wait in a queue.
void issue_warnings();

/// Runs `work` while other Python threads go on.
template <class Work>
auto without_gil(Work&& work) {
  auto result = [&] {
    const nb::gil_scoped_release release;
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return nullptr;
    } else {
      return work();
    }
  }();
  issue_warnings();
  if constexpr (!std::is_void_v<decltype(work())>) return result;
}

void bind_context(nb::module_& module);
void bind_language(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_calls(nb::module_& module);
void bind_parts(nb::module_& module);
void bind_gradients(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_filters(nb::module_& module);
void bind_proximity(nb::module_& module);
void bind_particles(nb::module_& module);
void bind_frameworks(nb::module_& module);

}  // namespace stencilc::python

// Small values cross as plain Python ones. Their names are nanobind's.
// NOLINTBEGIN(readability-identifier-naming)
namespace nanobind::detail {

template <>
struct type_caster<stencilc::Dims> {
  using Numbers = make_caster<std::vector<std::int64_t>>;
  NB_TYPE_CASTER(stencilc::Dims, Numbers::Name)

  bool from_python(handle source, std::uint8_t flags, cleanup_list* cleanup) noexcept {
    Numbers numbers;
    if (!numbers.from_python(source, flags, cleanup) || numbers.value.size() > stencilc::Dims::kCapacity)
      return false;
    value = stencilc::Dims(numbers.value);
    return true;
  }
  static handle from_cpp(const stencilc::Dims& dims, rv_policy policy, cleanup_list* cleanup) noexcept {
    return Numbers::from_cpp(std::vector(dims.begin(), dims.end()), policy, cleanup);
  }
};

template <>
struct type_caster<stencilc::Type> {
  NB_TYPE_CASTER(stencilc::Type, const_name("str"))

  bool from_python(handle source, std::uint8_t flags, cleanup_list* cleanup) noexcept {
    make_caster<std::string_view> name;
    const auto type =
        name.from_python(source, flags, cleanup) ? stencilc::parse_type(name.value) : std::nullopt;
    if (type) value = *type;
    return type.has_value();
  }
  static handle from_cpp(stencilc::Type type, rv_policy policy, cleanup_list* cleanup) noexcept {
    return make_caster<std::string_view>::from_cpp(name_of(type), policy, cleanup);
  }
};

/// A GPU's number, or -1 for the host.
template <>
struct type_caster<stencilc::Device> {
  NB_TYPE_CASTER(stencilc::Device, const_name("int"))

  bool from_python(handle source, std::uint8_t flags, cleanup_list* cleanup) noexcept {
    make_caster<int> index;
    if (!index.from_python(source, flags, cleanup)) return false;
    value = index.value < 0 ? stencilc::Device::host() : stencilc::Device::cuda(index.value);
    return true;
  }
  static handle from_cpp(stencilc::Device device, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyLong_FromLong(device == stencilc::Device::host() ? -1 : device.index);
  }
};

template <>
struct type_caster<stencilc::Stream> {
  NB_TYPE_CASTER(stencilc::Stream, const_name("int"))

  bool from_python(handle source, std::uint8_t flags, cleanup_list* cleanup) noexcept {
    make_caster<std::uintptr_t> address;
    if (!address.from_python(source, flags, cleanup)) return false;
    value = {std::bit_cast<void*>(address.value)};
    return true;
  }
};

}  // namespace nanobind::detail
// NOLINTEND(readability-identifier-naming)
