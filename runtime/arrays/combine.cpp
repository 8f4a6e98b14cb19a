// Arrays and numbers that are made of other arrays' elements.
#include <fmt/format.h>

#include <utility>

#include "arrays/work.hpp"

namespace stencilc::arrays {
namespace {

Dims taken_shape(const View& array, const View& indices) {
  if (indices.rank() != 1 || !is_integer(indices.type())) {
    throw ArgumentError(fmt::format("'indices' must be 1D integers, not {} of shape {}",
                                    name_of(indices.type()), to_string(indices.shape())));
  }
  declaration("array", array);
  return indices.shape().concat(array.shape().sub(1, array.rank()));
}

/// Throws if an index names no row. Returns whether any counts from the end.
bool check_rows(const View& indices, std::int64_t rows, const WorkOptions& options) {
  if (indices.size() == 0) return false;
  const RunResult ends = run("index_range", declaration("indices", indices) + kExtremes,
                             {{"indices", indices}}, indices.device(), options);
  bool negative = false;
  for (const auto& end : ends.reductions) {
    const auto check = [&]<class T>(T index) {
      if constexpr (std::is_integral_v<T>) {
        if (std::cmp_less(index, -rows) || std::cmp_greater_equal(index, rows))
          throw ArgumentError(fmt::format("'indices' holds {}, but 'array' has {} rows", index, rows));
        negative = negative || std::cmp_less(index, 0);
      }
    };
    std::visit(check, end.second);
  }
  return negative;
}

}  // namespace

void gather(const View& out, const View& array, const View& indices, const WorkOptions& options,
            bool negatives) {
  std::string rest;
  for (int axis = 1; axis < out.rank(); ++axis) rest += fmt::format(", index({})", axis);
  const std::string row = negatives ? "select(given < 0, given + n, given)" : "given";
  run("take",
      declaration("array", array) + declaration("indices", indices) + declaration("out", out) +
          fmt::format("let n = array.extent(0)\nlet given = i64(indices.at(index(0)))\n"
                      "over [{}] {{ out = array.at({}{}) }}",
                      fmt::join(std::vector<std::string>(out.rank(), ":"), ", "), row, rest),
      {{"array", array}, {"indices", indices}, {"out", out}}, out.device(), options, false);
}

void take_into(const View& out, const View& array, const View& indices, const WorkOptions& options) {
  check_form({"'out'", out}, array.type(), taken_shape(array, indices));
  check_together({{"'array'", array}, {"'indices'", indices}}, {{"'out'", out}});
  gather(out, array, indices, options, check_rows(indices, array.shape()[0], options));
}

Array take(const View& array, const View& indices, const WorkOptions& options) {
  Array out = result(array.type(), taken_shape(array, indices), array.device(), options);
  take_into(out, array, indices, options);
  return out;
}

Type scan_type(Type type, Fold op) {
  if (size_of(type) >= 4 || is_half(type) || op == Fold::min || op == Fold::max) return type;
  return is_unsigned_integer(type) ? Type::u64 : Type::i64;
}

void scan_into(const View& out, const View& array, const ScanOptions& form, const WorkOptions& options) {
  check_form({"'out'", out}, out.type(), array.shape());
  if (form.axis < -array.rank() || form.axis >= array.rank())
    throw ArgumentError(
        fmt::format("an array of shape {} has no axis {}", to_string(array.shape()), form.axis));
  if (out.type() == Type::boolean || (is_float(array.type()) && is_integer(out.type())) ||
      (is_complex(array.type()) && !is_complex(out.type()))) {
    throw ArgumentError(fmt::format("a scan of {} cannot be kept in {}; give it an 'out' of another type",
                                    name_of(array.type()), name_of(out.type())));
  }
  const bool in_place = out == array;
  check_together(in_place ? std::vector<Named>() : std::vector<Named>{{"'array'", array}}, {{"'out'", out}});
  Arguments arguments{{"out", out}};
  if (!in_place) arguments.emplace_back("array", array);
  run("scan",
      declaration("out", out) + (in_place ? "" : declaration("array", array)) +
          fmt::format("out = scan({}, op={}, axis={}, exclusive={})", in_place ? "out" : "array",
                      name_of(form.op), (form.axis + array.rank()) % array.rank(), form.exclusive),
      arguments, out.device(), options);
}

Array scan(const View& array, const ScanOptions& form, const WorkOptions& options) {
  Array out = result(scan_type(array.type(), form.op), array.shape(), array.device(), options);
  scan_into(out, array, form, options);
  return out;
}

Scalar reduce(Fold op, const View& array, const WorkOptions& options) {
  if (array.size() == 0 && (op == Fold::min || op == Fold::max))
    throw ArgumentError(fmt::format("an empty array has no {}", name_of(op)));
  const Type wide = is_float(array.type())              ? Type::f64
                    : is_complex(array.type())          ? Type::c128
                    : is_unsigned_integer(array.type()) ? Type::u64
                                                        : Type::i64;
  return run("reduce",
             declaration("array", array) +
                 fmt::format("reduce result: {} = {}(array)", name_of(op), name_of(wide)),
             {{"array", array}}, array.device(), options)
      .reductions.at(0)
      .second;
}

}  // namespace stencilc::arrays
