#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "stencilc/array.hpp"

namespace stencilc {

/// A parameter's value. It must fit the parameter's type: nothing is truncated.
using Scalar = std::variant<std::int64_t, std::uint64_t, double, std::complex<double>>;

/// As the language spells it: "3", "0.25", "1-2j".
std::string to_string(const Scalar& value);

/// As `std::visit`, for a real number. Throws for a complex one.
template <class Visitor>
auto visit_real(Visitor&& visitor, const Scalar& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return visitor(*whole);
  if (const auto* large = std::get_if<std::uint64_t>(&value)) return visitor(*large);
  if (const auto* number = std::get_if<double>(&value)) return visitor(*number);
  throw ArgumentError("this takes a real number, not " + to_string(value));
}

/// An array that never changes, for many workers to read. It stands for any field that a kernel does
/// not write. Tables with equal contents share one copy on each GPU. Thread-safe and cheap to copy.
class Table {
 public:
  /// Copies the values from any device, and hashes them.
  explicit Table(const View& values, const Context& context = Context::shared());

  /// The table that `make` returns. While it is held, a call with the same `recipe`, the same bits in
  /// `parameters` and the same contents in `inputs` gives it again, and makes nothing.
  static Table derive(std::string_view recipe, const std::vector<Scalar>& parameters,
                      const std::vector<Table>& inputs, const std::function<Array()>& make,
                      const Context& context = Context::shared());

  /// A new table: a copy of these values, after `edit` has changed it.
  [[nodiscard]] Table edited(const std::function<void(const View&)>& edit) const;

  /// The values, read-only. The view is valid while this table or a copy of it lives.
  [[nodiscard]] View on(Device device = Device::host()) const;
  /// A hash of the type, the shape, the layout and the values: 32 hex digits.
  [[nodiscard]] const std::string& digest() const;

  /// Whether they have the same contents.
  bool operator==(const Table& other) const { return digest() == other.digest(); }

  class State;

 private:
  explicit Table(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace stencilc
