#include "frameworks/scalars.hpp"

#include <fmt/format.h>

#include <limits>

#include "stencilc/half.hpp"

namespace stencilc::frameworks {
namespace {

View as_row(const View& single) { return {single.data(), single.type(), {1}, {}, single.device()}; }

template <class Visitor>
auto visit_element(Type type, const Visitor& visitor) {
  if (type == Type::c64) return visitor(std::complex<float>());
  if (type == Type::c128) return visitor(std::complex<double>());
  return visit_stored_type(type, visitor);
}

}  // namespace

Array fetch(const View& array, Stream stream, const Context& context) {
  Array values = Array::empty(array.type(), array.shape(), {.context = context});
  copy(values, array, stream, context);
  return values;
}

Scalar load_scalar(const View& array, Stream stream, const Context& context) {
  const Array row = fetch(as_row(array), stream, context);
  return visit_element(row.type(), [&]<class T>(T) { return Argument::to_scalar(row.at<T>({0})); });
}

void store_scalar(const Argument& target, const Scalar& value, Stream stream, const Context& context) {
  const View row = as_row(std::get<View>(target.value));
  // It holds any 64-bit integer exactly.
  using Wide = std::complex<long double>;
  const Wide wide = std::visit([](auto number) { return Wide(number); }, value);
  visit_element(row.type(), [&]<class T>(T number) {
    if constexpr (Complex<T>) {
      number = T(wide);
    } else {
      if (std::is_integral_v<T> &&
          (wide.real() < std::numeric_limits<T>::lowest() || wide.real() > std::numeric_limits<T>::max())) {
        throw ArgumentError(fmt::format("'{}' is {}, which its {} array cannot hold", target.name,
                                        to_string(value), name_of(row.type())));
      }
      // A real value for a complex parameter has only the real part of its gradient.
      number = static_cast<T>(wide.real());
    }
    copy(row, View(&number, {1}), stream, context);
  });
}

}  // namespace stencilc::frameworks
