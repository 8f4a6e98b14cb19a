// The filters take NumPy's arrays as they are, since a small image leaves no time to make a View in Python.
#include "stencilc/filters.hpp"

#include <cstring>

#include "bindings.hpp"

namespace stencilc::python {
namespace {

/// A View, or an array with the buffer protocol.
class Operand {
 public:
  explicit Operand(nb::handle array) {
    if (nb::isinstance<Lent>(array)) {
      view_ = nb::cast<const Lent&>(array).view;
    } else if (!array.is_none() && !(view_ = buffer_.emplace(array).view())) {
      throw ArgumentError("an array has a type or strides that no filter takes");
    }
  }
  const View& operator*() const { return view_.value(); }
  [[nodiscard]] const std::optional<View>& optional() const { return view_; }

 private:
  std::optional<Buffer> buffer_;
  std::optional<View> view_;
};

// As in _operators/filters/steps.py.
using PlainWindow = std::tuple<Dims, Dims, Dims, nb::bytes>;
using PlainStep = std::tuple<int, PlainWindow, Dims, nb::bytes, std::int64_t>;
using PlainTerm = std::tuple<std::vector<PlainStep>, int, bool>;
using Maybe = std::optional<nb::handle>;

template <class T>
std::vector<T> entries_of(const nb::bytes& bytes) {
  std::vector<T> entries(bytes.size() / sizeof(T));
  if (!entries.empty()) std::memcpy(entries.data(), bytes.data(), entries.size() * sizeof(T));
  return entries;
}

filters::Window filter_window(const PlainWindow& plain) {
  const auto& [shape, axes, center, footprint] = plain;
  return {shape, axes, center, entries_of<std::uint8_t>(footprint)};
}

std::vector<filters::Term> terms_of(const std::vector<PlainTerm>& plain) {
  std::vector<filters::Term> terms;
  for (const auto& [steps, merge, root] : plain) {
    terms.push_back({{}, static_cast<filters::Merge>(merge), root});
    for (const auto& [operation, window, modes, weights, rank] : steps) {
      filters::Step step{static_cast<filters::Operation>(operation),
                         filter_window(window),
                         {},
                         entries_of<double>(weights),
                         rank};
      for (const std::int64_t mode : modes) step.modes.push_back(static_cast<BorderMode>(mode));
      terms.back().steps.push_back(std::move(step));
    }
  }
  return terms;
}

filters::RunOptions filter_options(Stream stream, const Context& context) {
  return {stream, 0, Simd::detect, context};
}

/// A tuple of slices for each label, or None.
nb::typed<nb::list, nb::object> slices_of(const Array& boxes, int rank) {
  nb::typed<nb::list, nb::object> all;
  const auto* box = static_cast<const std::int64_t*>(boxes.data());
  for (std::int64_t label = 0; label < boxes.shape()[0]; ++label, box += 2 * boxes.shape()[1]) {
    const nb::object own = box[1] == 0 ? nb::none() : nb::steal(PyTuple_New(rank));
    if (!own.is_valid()) nb::raise_python_error();
    for (std::int64_t axis = 0; box[1] != 0 && axis < rank; ++axis)
      PyTuple_SetItem(
          own.ptr(), axis,
          nb::slice(nb::int_(box[2 * axis]), nb::int_(box[2 * axis + 1]), nb::none()).release().ptr());
    all.append(own);
  }
  return all;
}

void bind_binary(nb::module_& module) {
  module.def("binary_morphology",
             [](Stream stream, const Context& context, nb::handle output, nb::handle input, Maybe mask,
                const PlainWindow& structure, bool dilates, std::int64_t iterations, bool border) {
               const Operand to(output), from(input), free(mask.value_or(nb::none()));
               const filters::Window window = filter_window(structure);
               const filters::BinaryOptions options{iterations, free.optional(), border,
                                                    filter_options(stream, context)};
               without_gil([&] {
                 (dilates ? filters::binary_dilation : filters::binary_erosion)(*from, *to, window, options);
               });
             });
  module.def("binary_hit_or_miss", [](Stream stream, const Context& context, nb::handle output,
                                      nb::handle input, const PlainWindow& hit, const PlainWindow& miss) {
    const Operand to(output), from(input);
    const std::array windows{filter_window(hit), filter_window(miss)};
    without_gil([&] {
      filters::binary_hit_or_miss(*from, *to, windows[0], windows[1], filter_options(stream, context));
    });
  });
  module.def("binary_fill_holes", [](Stream stream, const Context& context, nb::handle output,
                                     nb::handle input, const PlainWindow& structure) {
    const Operand to(output), from(input);
    const filters::Window window = filter_window(structure);
    without_gil([&] { filters::binary_fill_holes(*from, *to, window, filter_options(stream, context)); });
  });
}

void bind_regions(nb::module_& module) {
  module.def("label", [](Stream stream, const Context& context, nb::handle output, nb::handle input,
                         const PlainWindow& structure) {
    const Operand to(output), from(input);
    const filters::Window window = filter_window(structure);
    return without_gil([&] { return filters::label(*from, *to, window, filter_options(stream, context)); });
  });
  module.def("find_objects", [](Stream stream, const Context& context, nb::handle input, std::int64_t last) {
    const Operand from(input);
    return slices_of(
        without_gil([&] { return filters::find_objects(*from, last, filter_options(stream, context)); }),
        (*from).rank());
  });
  // A structure asks for chamfer distances, and a norm for exhaustive ones.
  module.def("distances", [](Stream stream, const Context& context, Maybe distances, Maybe indices,
                             nb::handle input, const std::vector<double>& sampling,
                             const std::optional<PlainWindow>& structure, std::optional<int> norm) {
    const Operand lengths(distances.value_or(nb::none())), places(indices.value_or(nb::none())), from(input);
    const filters::Nearest outputs{lengths.optional(), places.optional()};
    const filters::Window window = structure ? filter_window(*structure) : filters::Window();
    const filters::RunOptions options = filter_options(stream, context);
    without_gil([&] {
      if (structure) return filters::chamfer_distances(*from, outputs, window, options);
      if (!norm) return filters::euclidean_distances(*from, outputs, sampling, options);
      filters::exhaustive_distances(*from, outputs, static_cast<filters::Norm>(*norm), sampling, options);
    });
  });
}

}  // namespace

void bind_filters(nb::module_& module) {
  bind_binary(module);
  bind_regions(module);
  module.def("filter", [](Stream stream, const Context& context, nb::handle output, nb::handle input,
                          const std::vector<PlainTerm>& plain,
                          const std::variant<std::int64_t, std::uint64_t, double>& cval) {
    const Operand to(output), from(input);
    const std::vector<filters::Term> terms = terms_of(plain);
    const auto constant = std::visit([](auto number) { return static_cast<long double>(number); }, cval);
    without_gil([&] { filters::combine(*from, *to, terms, constant, filter_options(stream, context)); });
  });
}

}  // namespace stencilc::python
