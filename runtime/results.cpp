// Reductions as callers see them.
#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "stencilc/kernel.hpp"

namespace stencilc {

double RunResult::operator[](std::string_view name) const {
  for (const auto& [own, value] : reductions) {
    if (own == name) return std::visit([](auto number) { return static_cast<double>(number); }, value);
  }
  throw ArgumentError(fmt::format("the run has given no reduction '{}'", name));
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
    throw ArgumentError(
        fmt::format("'{}' is no condition on a reduction; write one like 'residual < 1e-6'", text));
  return until;
}

}  // namespace stencilc
