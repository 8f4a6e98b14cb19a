// Names and spellings of the small value types.
#include <fmt/format.h>

#include <array>

#include "stencilc/dims.hpp"
#include "stencilc/region.hpp"
#include "stencilc/type.hpp"

namespace stencilc {
namespace {

struct TypeName {
  std::string_view name;
  std::string_view long_name;
};

constexpr std::array<TypeName, kTypeCount> kTypeNames = {{{"i8", "int8"},
                                                          {"i16", "int16"},
                                                          {"i32", "int32"},
                                                          {"i64", "int64"},
                                                          {"u8", "uint8"},
                                                          {"u16", "uint16"},
                                                          {"u32", "uint32"},
                                                          {"u64", "uint64"},
                                                          {"f32", "float32"},
                                                          {"f64", "float64"},
                                                          {"bool", "bool"},
                                                          {"c64", "complex64"},
                                                          {"c128", "complex128"},
                                                          {"f16", "float16"},
                                                          {"bf16", "bfloat16"}}};

constexpr std::array<std::string_view, 9> kBorderNames = {
    "none", "constant", "wrap", "reflect", "symmetric", "edge", "dirichlet", "neumann", "robin"};

}  // namespace

std::string_view name_of(Type type) { return kTypeNames.at(static_cast<std::size_t>(type)).name; }

std::optional<Type> parse_type(std::string_view name) {
  if (name == "float") return Type::f32;
  if (name == "double") return Type::f64;
  for (std::size_t i = 0; i < kTypeNames.size(); ++i) {
    if (name == kTypeNames[i].name || name == kTypeNames[i].long_name) return static_cast<Type>(i);
  }
  return std::nullopt;
}

std::string_view name_of(BorderMode mode) { return kBorderNames.at(static_cast<std::size_t>(mode)); }

std::optional<BorderMode> parse_border_mode(std::string_view name) {
  for (std::size_t i = 0; i < kBorderNames.size(); ++i) {
    if (name == kBorderNames[i]) return static_cast<BorderMode>(i);
  }
  return std::nullopt;
}

std::string to_string(const Dims& dims) {
  return fmt::format("({}{})", fmt::join(dims, ", "), dims.size() == 1 ? "," : "");
}

Dims unravel(std::int64_t flat, const Dims& shape) {
  Dims index = shape;
  for (int axis = shape.size() - 1; axis >= 0; flat /= shape[axis--]) index[axis] = flat % shape[axis];
  return index;
}

std::int64_t ravel(const Dims& index, const Dims& shape) {
  std::int64_t flat = 0;
  for (int axis = 0; axis < shape.size(); ++axis) flat = flat * shape[axis] + index[axis];
  return flat;
}

Dims dense_strides(const Dims& shape, Layout layout, int component_axes) {
  Dims strides = shape;
  std::int64_t stride = 1;
  const auto lay = [&](int axis) {
    strides[axis] = stride;
    if (__builtin_mul_overflow(stride, std::max<std::int64_t>(shape[axis], 1), &stride)) {
      throw ArgumentError(fmt::format("the shape {} has too many elements", to_string(shape)));
    }
  };
  if (layout == Layout::f) {
    for (int axis = 0; axis < shape.size(); ++axis) lay(axis);
    return strides;
  }
  const int inner = shape.size() - (layout == Layout::soa ? component_axes : 0);
  for (int axis = inner - 1; axis >= 0; --axis) lay(axis);
  for (int axis = shape.size() - 1; axis >= inner; --axis) lay(axis);
  return strides;
}

}  // namespace stencilc
