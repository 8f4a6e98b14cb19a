// Reductions and states as callers see them.
#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "stencilc/kernel.hpp"

namespace stencilc {
namespace {

const Scalar& reduction_named(const RunResult& result, std::string_view name) {
  for (const auto* values : {&result.reductions, &result.states}) {
    for (const auto& [own, value] : *values) {
      if (own == name) return value;
    }
  }
  throw ArgumentError(fmt::format("the run has given no reduction or state '{}'", name));
}

}  // namespace

std::string to_string(const Scalar& value) {
  return std::visit(
      []<class T>(T number) {
        if constexpr (Complex<T>) {
          return fmt::format("{}{:+}j", number.real(), number.imag());
        } else {
          return fmt::to_string(number);
        }
      },
      value);
}

double RunResult::operator[](std::string_view name) const {
  if (std::holds_alternative<std::complex<double>>(reduction_named(*this, name)))
    throw ArgumentError(fmt::format("'{}' is complex, so it does not fit a double; use complex()", name));
  return complex(name).real();
}

std::complex<double> RunResult::complex(std::string_view name) const {
  return std::visit([](auto number) { return std::complex<double>(std::real(number), std::imag(number)); },
                    reduction_named(*this, name));
}

Until Until::parse(std::string_view text) {
  constexpr std::array<std::string_view, 5> kTests = {"<", "<=", ">", ">=", "=="};
  const auto trimmed = [](std::string_view part) {
    part.remove_prefix(std::min(part.find_first_not_of(' '), part.size()));
    return part.substr(0, part.find_last_not_of(' ') + 1);
  };
  const std::size_t start = std::min(text.find_first_of("<>="), text.size());
  const std::size_t stop = std::min(text.find_first_not_of("<>=", start), text.size());
  const auto* test = std::ranges::find(kTests, text.substr(start, stop - start));
  const std::string_view number = trimmed(text.substr(stop));
  Until until{std::string(trimmed(text.substr(0, start))), static_cast<Test>(test - kTests.begin())};
  const auto [end, error] = std::from_chars(number.begin(), number.end(), until.limit);
  if (test == kTests.end() || until.reduction.empty() || error != std::errc() || end != number.end() ||
      std::isnan(until.limit))
    throw ArgumentError(fmt::format(
        "'{}' is not a condition; compare a reduction or a state with a number, as in 'residual < 1e-6'",
        text));
  return until;
}

}  // namespace stencilc
