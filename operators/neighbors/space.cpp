#include "neighbors/space.hpp"

#include <fmt/format.h>

namespace stencilc::operators::neighbors {
namespace {

double rounded(double value, Type type) { return type == Type::f32 ? static_cast<float>(value) : value; }

}  // namespace

Sides<double> Space::ends(int axis) const {
  const Sides<double> given = wraps(axis) ? options.periodic[axis].value_or(0.0) : 0.0;
  return {rounded(given.low, type), rounded(given.high, type)};
}

double Space::period(int axis) const { return rounded(ends(axis).high - ends(axis).low, type); }

std::string Space::heading(std::string_view declared) const {
  std::array<bool, 3> wrapping{};
  for (int axis = 0; axis < dimensions; ++axis) wrapping.at(axis) = wraps(axis);
  return fmt::format("const dimensions = {}\nconst wraps = [{:d}]\nconst group = {}\nlet real(v) = {}(v)\n",
                     dimensions, fmt::join(wrapping, ", "), group, name_of(type)) +
         fmt::format(fmt::runtime(declared), fmt::arg("real", name_of(type)));
}

View Buffer::fitted(Type type, const Dims& shape, const Kernels& kernels) {
  const std::int64_t bytes = View(nullptr, type, shape).size() * size_of(type);
  if (bytes_.rank() == 0 || bytes_.size() < bytes) {
    bytes_ = {};
    // Sizes drift from step to step.
    bytes_ = Array::empty(Type::u8, {bytes + bytes / 8 + 64},
                          {.device = kernels.device(), .context = kernels.options().context});
  }
  return {bytes_.data(), type, shape, {}, kernels.device()};
}

}  // namespace stencilc::operators::neighbors
