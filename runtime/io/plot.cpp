#include <fmt/format.h>

#include <cmath>
#include <map>

#include "io/values.hpp"
#include "stencilc/pictures.hpp"

namespace stencilc {
namespace {

using Colour = std::array<double, 3>;

/// Evenly spaced colours. In "heat" the lightness rises steadily, so it prints in grey too.
const std::vector<Colour>& colours_of(const std::string& name) {
  static const std::map<std::string, std::vector<Colour>> maps = {
      {"grey", {{0, 0, 0}, {255, 255, 255}}},
      {"heat", {{5, 5, 25}, {60, 20, 110}, {150, 40, 115}, {225, 85, 65}, {250, 165, 40}, {255, 250, 190}}},
      {"diverging", {{20, 55, 140}, {95, 155, 210}, {248, 248, 248}, {230, 130, 95}, {140, 15, 30}}}};
  const auto found = maps.find(name == "gray" ? "grey" : name);
  if (found == maps.end())
    throw ArgumentError(fmt::format("there is no colour map '{}'; take heat, diverging or grey", name));
  return found->second;
}

std::pair<double, double> range_of(const std::vector<double>& numbers, const PlotOptions& options) {
  if (const auto& given = options.range) {
    if (!std::isfinite(given->first) || !std::isfinite(given->second) || given->first == given->second)
      throw ArgumentError(fmt::format("a plot cannot range from {} to {}", given->first, given->second));
    return *given;
  }
  double low = INFINITY;
  double high = -INFINITY;
  for (const double number : numbers) {
    if (std::isfinite(number)) std::tie(low, high) = std::pair(std::min(low, number), std::max(high, number));
  }
  if (low > high) low = high = 0;
  if (options.colormap == "diverging") low = -(high = std::max(-low, high));
  return {low, high};
}

}  // namespace

void save_plot(const std::string& path, const View& values, const PlotOptions& options,
               const Context& context) {
  if (values.rank() != 2 || values.size() == 0)
    throw ArgumentError(
        fmt::format("cannot plot an array of shape {}; take a 2D slice", to_string(values.shape())));
  if (options.zoom < 0 || options.zoom > 512)
    throw ArgumentError(fmt::format("the zoom is {}, but must be from 0 to 512", options.zoom));
  const std::vector<Colour>& colours = colours_of(options.colormap);
  const std::vector<double> numbers = io::numbers_of(values, context);
  const auto [low, high] = range_of(numbers, options);
  const std::int64_t rows = values.shape()[0];
  const std::int64_t cols = values.shape()[1];
  const std::int64_t zoom =
      options.zoom != 0 ? options.zoom : std::max<std::int64_t>(512 / std::max(rows, cols), 1);
  const Array pixels = Array::empty(Type::u8, {rows * zoom, cols * zoom, 3});
  auto* next = static_cast<std::uint8_t*>(pixels.data());
  for (std::int64_t row = 0; row < rows * zoom; ++row) {
    for (std::int64_t col = 0; col < cols * zoom; ++col) {
      const double number = numbers[row / zoom * cols + col / zoom];
      const double share = number == low && low == high ? 0.5 : (number / 2 - low / 2) / (high / 2 - low / 2);
      const double place = (share > 0 ? std::min(share, 1.0) : 0) * static_cast<double>(colours.size() - 1);
      const std::size_t first = std::min(static_cast<std::size_t>(place), colours.size() - 2);
      for (int channel = 0; channel < 3; ++channel) {
        const double level = std::lerp(colours[first].at(channel), colours[first + 1].at(channel),
                                       place - static_cast<double>(first));
        *next++ =
            std::isnan(number) ? (channel == 1 ? 200 : 0) : static_cast<std::uint8_t>(std::lround(level));
      }
    }
  }
  save_png(path, pixels);
}

}  // namespace stencilc
