// New arrays with values in them.
#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <limits>

#include "arrays/work.hpp"
#include "stencilc/half.hpp"

namespace stencilc::arrays {
namespace {

/// It holds every 64-bit integer and every double.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::digits >= 64);

Wide widened(Scalar value) {
  return visit_real([](auto number) { return static_cast<Wide>(number); }, value);
}

/// The bits of a value in a type, which must hold it.
std::uint64_t bits_of(std::string_view what, Wide value, Type type) {
  return visit_stored_type(type, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    const bool within = HalfFloat<T> ? std::isfinite(static_cast<T>(value))
                                     : value >= static_cast<Wide>(Limits::lowest()) &&
                                           value <= static_cast<Wide>(Limits::max());
    if (Limits::is_integer ? !within || value != std::trunc(value) : !within && std::isfinite(value))
      throw ArgumentError(fmt::format("{} is {}, which {} cannot hold", what, value, name_of(type)));
    const auto own = static_cast<T>(value);
    std::uint64_t bits = 0;
    std::memcpy(&bits, &own, sizeof own);
    return bits;
  });
}

std::string arange_program(Type wide) {
  return fmt::format("param start, stride: {0}\nlet wide(v) = {0}(v)\n", name_of(wide)) + kArange;
}

Array sequence(Type type, std::int64_t count, const std::string& text, Arguments arguments,
               const ArrayOptions& options) {
  Array out = Array::empty(type, {count}, options);
  arguments.emplace_back("out", out);
  run("sequence", declaration("out", out) + text, arguments, options.device, {.context = options.context});
  synchronize(options.device, {}, options.context);
  return out;
}

}  // namespace

void fill(const View& array, Scalar value, const WorkOptions& options) {
  if (is_complex(array.type())) {
    const auto* whole = std::get_if<std::complex<double>>(&value);
    fill(array.as_real().slice(-1, 0, 1), whole != nullptr ? whole->real() : value, options);
    return fill(array.as_real().slice(-1, 1, 2), whole != nullptr ? whole->imag() : 0.0, options);
  }
  std::uint64_t bits = bits_of("the value", widened(value), array.type());
  const Array cell = scratch(array.type(), {1}, array.device(), options);
  copy(cell, View(&bits, array.type(), {1}), options.stream, options.context);
  copy(array, View(cell.data(), array.type(), array.shape(), Dims::filled(array.rank(), 0), array.device()),
       options.stream, options.context);
}

Array full(Type type, const Dims& shape, Scalar value, const ArrayOptions& options) {
  Array array = Array::empty(type, shape, options);
  fill(array, value, {.context = options.context});
  synchronize(options.device, {}, options.context);
  return array;
}

Array ones(Type type, const Dims& shape, const ArrayOptions& options) {
  return full(type, shape, 1.0, options);
}

Array arange(Type type, Scalar start, Scalar stop, Scalar step, const ArrayOptions& options) {
  const Wide first = widened(start);
  const Wide stride = widened(step);
  const Wide end = widened(stop);
  if (stride == 0 || !std::isfinite(first) || !std::isfinite(stride) || !std::isfinite(end)) {
    throw ArgumentError(
        fmt::format("arange needs finite numbers and a step other than 0, not start {}, stop {} and step {}",
                    first, end, stride));
  }
  // Floats count as they do in NumPy, in f64.
  const bool whole = start.index() != Scalar(0.0).index() && stop.index() != Scalar(0.0).index() &&
                     step.index() != Scalar(0.0).index();
  const Wide steps =
      whole ? (end - first) / stride
            : (static_cast<double>(end) - static_cast<double>(first)) / static_cast<double>(stride);
  if (!(steps < 0x1p59)) throw ArgumentError(fmt::format("arange cannot make {} elements", steps));
  const auto count = static_cast<std::int64_t>(std::max<Wide>(std::ceil(steps), 0));
  if (count > 0) {
    bits_of("the start", first, type);
    bits_of("the last element", first + static_cast<Wide>(count - 1) * stride, type);
  }
  if (is_float(type)) {
    return sequence(type, count, arange_program(Type::f64),
                    {{"start", static_cast<double>(first)}, {"stride", static_cast<double>(stride)}},
                    options);
  }
  if (stride != std::trunc(stride))
    throw ArgumentError(fmt::format("the step is {}, but {} needs a whole one", stride, name_of(type)));
  const auto wrapped = [&](Wide number) {
    const auto size = static_cast<std::uint64_t>(std::min<Wide>(std::abs(number), UINT64_MAX));
    return number < 0 ? -size : size;
  };
  return sequence(type, count, arange_program(Type::u64),
                  {{"start", wrapped(first)}, {"stride", wrapped(stride)}}, options);
}

Array linspace(Type type, double start, double stop, std::int64_t count, bool endpoint,
               const ArrayOptions& options) {
  if (!is_float(type)) throw ArgumentError(fmt::format("linspace makes floats, not {}", name_of(type)));
  if (count < 1) throw ArgumentError(fmt::format("linspace needs num of 1 or more, not {}", count));
  if (!std::isfinite(stop - start))
    throw ArgumentError(fmt::format("linspace needs a finite range, not {} to {}", start, stop));
  bits_of("the start", start, type);
  bits_of("the stop", stop, type);
  const std::int64_t gaps = endpoint && count > 1 ? count - 1 : count;
  return sequence(type, count, kLinspace,
                  {{"start", start},
                   {"stop", stop},
                   {"stride", (stop - start) / static_cast<double>(gaps)},
                   {"gaps", gaps}},
                  options);
}

}  // namespace stencilc::arrays
