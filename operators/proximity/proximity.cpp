// Checks the arguments, and goes through a raster in chunks.
#include "stencilc/proximity.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "proximity/programs.hpp"
#include "proximity/search.hpp"

namespace stencilc {
namespace {

using operators::groups_of;
using operators::Kernels;
using operators::proximity::coordinate;
using operators::proximity::Source;

constexpr std::int64_t kLongestSide = 1 << 30;
/// Beyond these an f32 distance loses digits, or overflows.
constexpr double kLeastSpacing = 1e-37;
constexpr double kLargestCoordinate = 1e37;

using Output = std::optional<View> ProximityOutputs::*;
constexpr std::array<std::tuple<const char*, Output, Type>, 4> kOutputs = {
    {{"distance", &ProximityOutputs::distance, Type::f32},
     {"allocation", &ProximityOutputs::allocation, Type::f32},
     {"direction", &ProximityOutputs::direction, Type::f32},
     {"place", &ProximityOutputs::place, Type::i64}}};

void check_axis(const char* name, const std::vector<double>& given, std::int64_t size, double largest) {
  if (!given.empty() && std::ssize(given) != size) {
    throw ArgumentError(fmt::format("'{}' has {} coordinates, but the raster has {} {}", name, given.size(),
                                    size, *name == 'x' ? "columns" : "rows"));
  }
  const double sign = size > 1 && coordinate(given, 1) < coordinate(given, 0) ? -1 : 1;
  for (std::int64_t i = given.empty() ? std::max<std::int64_t>(size - 1, 0) : 0; i < size; ++i) {
    const double value = coordinate(given, i);
    if (!(std::abs(value) <= largest))
      throw ArgumentError(
          fmt::format("{}[{}] is {}, but must be from -{} to {}", name, i, value, largest, largest));
    if (i > 0 && !(sign * (value - coordinate(given, i - 1)) >= kLeastSpacing)) {
      throw ArgumentError(
          fmt::format("'{0}' must rise or fall strictly, but {0}[{1}] is {2} and {0}[{3}] is {4}", name,
                      i - 1, coordinate(given, i - 1), i, value));
    }
  }
}

void check_outputs(const ProximityOutputs& outputs, const Dims& shape) {
  for (const auto& [name, member, type] : kOutputs) {
    const std::optional<View>& view = outputs.*member;
    if (view && (view->type() != type || view->shape() != shape || !view->writable())) {
      throw ArgumentError(
          fmt::format("the output '{}' must be a writable {} array of shape {}, but is {}{} of shape {}",
                      name, name_of(type), to_string(shape), view->writable() ? "" : "read-only ",
                      name_of(view->type()), to_string(view->shape())));
    }
    for (const auto& [other_name, other, other_type] : kOutputs) {
      if (view && other != member && outputs.*other && overlap(*view, *(outputs.*other)))
        throw ArgumentError(fmt::format("the outputs '{}' and '{}' overlap", name, other_name));
    }
  }
}

/// No pixels of two windows are nearer than this.
double least_distance(const Window& a, const Window& b, const ProximityOptions& options) {
  const auto ends = [](const std::vector<double>& axis, std::int64_t first, std::int64_t count) {
    return std::minmax({coordinate(axis, first), coordinate(axis, first + count - 1)});
  };
  const auto [a_left, a_right] = ends(options.x, a.col, a.cols);
  const auto [b_left, b_right] = ends(options.x, b.col, b.cols);
  const auto [a_low, a_high] = ends(options.y, a.row, a.rows);
  const auto [b_low, b_high] = ends(options.y, b.row, b.rows);
  const double dx = std::max({a_left - b_right, b_left - a_right, 0.0});
  const double dy = std::max({a_low - b_high, b_low - a_high, 0.0});
  constexpr double kRounding = 1 - 1e-6;
  if (options.metric == Metric::manhattan) return (dx + dy) * kRounding;
  if (options.metric == Metric::euclidean) return std::hypot(dx, dy) * kRounding;
  constexpr double kRadian = std::numbers::pi / 180;
  const auto haversine = [](double degrees) { return std::pow(std::sin(degrees * kRadian / 2), 2); };
  const double around = 360 - std::max(a_right - b_left, b_right - a_left);
  const double weight =
      std::cos(std::max(-a_low, a_high) * kRadian) * std::cos(std::max(-b_low, b_high) * kRadian);
  return 2 * 6378137 *
         std::asin(std::sqrt(std::min(haversine(dy) + weight * haversine(std::min(dx, around)), 1.0))) *
         kRounding;
}

/// `window`, less the rows and columns at its sides that are further than `reach` from `other`.
Window cropped(Window window, const Window& other, double reach, const ProximityOptions& options) {
  const auto far = [&](const Window& strip) { return least_distance(strip, other, options) > reach; };
  for (; !window.empty() && far({window.row, window.col, 1, window.cols}); --window.rows) ++window.row;
  while (!window.empty() && far({window.row + window.rows - 1, window.col, 1, window.cols})) --window.rows;
  for (; !window.empty() && far({window.row, window.col, window.rows, 1}); --window.cols) ++window.col;
  while (!window.empty() && far({window.row, window.col + window.cols - 1, window.rows, 1})) --window.cols;
  return window;
}

View part_of(const View& array, const Window& part, const Window& whole = {}) {
  const std::int64_t row = part.row - whole.row;
  const std::int64_t col = part.col - whole.col;
  return array.box({row, col}, {row + part.rows, col + part.cols});
}

ProximityOutputs part_of(ProximityOutputs outputs, const Window& part, const Window& whole = {}) {
  for (const auto& [name, member, type] : kOutputs) {
    if (outputs.*member) outputs.*member = part_of(*(outputs.*member), part, whole);
  }
  return outputs;
}

/// `held` gets a copy, if one is needed.
View on_device(const Kernels& kernels, const View& pixels, Stream stream, Array& held) {
  if (pixels.device() == kernels.device()) return pixels;
  held = kernels.scratch(pixels.type(), pixels.shape(), stream);
  copy(held, pixels, stream, kernels.options().context);
  return held;
}

double worst_of(Kernels& kernels, const View& distance, Stream stream) {
  const Array worst =
      kernels.scratch(Type::f32, {groups_of(256, distance.shape()[0]), distance.shape()[1]}, stream);
  kernels.get("proximity_worst", operators::proximity::kWorst)({{"distance", distance}, {"worst", worst}},
                                                               {stream});
  std::vector<float> values(worst.size());
  copy(View(values.data(), worst.shape()), worst, stream, kernels.options().context);
  return std::ranges::max(values);
}

}  // namespace

Metric parse_metric(std::string_view name) {
  std::string lower(name);
  for (char& letter : lower)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
  if (lower == "euclidean") return Metric::euclidean;
  if (lower == "manhattan") return Metric::manhattan;
  if (lower == "great_circle") return Metric::great_circle;
  throw ArgumentError(
      fmt::format("there is no metric '{}'; the metrics are euclidean, manhattan and great_circle", name));
}

Proximity::Proximity(const Options& options) : kernels_(std::make_shared<Kernels>(options)) {}

void Proximity::check(const Dims& shape, const ProximityOptions& options) {
  if (shape.size() != 2 || std::max(shape[0], shape[1]) > kLongestSide)
    throw ArgumentError(
        fmt::format("a raster has 2 axes of up to 2^30 pixels, not the shape {}", to_string(shape)));
  const bool sphere = options.metric == Metric::great_circle;
  check_axis("x", options.x, shape[1], sphere ? 720 : kLargestCoordinate);
  if (sphere && shape[1] > 0) {
    const double span = std::abs(coordinate(options.x, shape[1] - 1) - coordinate(options.x, 0));
    if (span > 360)
      throw ArgumentError(fmt::format("the longitudes in 'x' span {} degrees, but a circle has 360", span));
  }
  check_axis("y", options.y, shape[0], sphere ? 90 : kLargestCoordinate);
  for (const Scalar& value : options.target_values) {
    if (const double* real = std::get_if<double>(&value); real != nullptr && !std::isfinite(*real))
      throw ArgumentError(fmt::format("target_values holds {}, but must be finite", *real));
  }
  if (!(options.max_distance >= 0))
    throw ArgumentError(fmt::format("max_distance is {}, but must be 0 or more", options.max_distance));
  if (const Dims& chunk = options.chunk;
      !chunk.empty() && (chunk.size() != 2 || std::min(chunk[0], chunk[1]) < 1))
    throw ArgumentError(fmt::format("the chunk {} must be two numbers, 1 or more", to_string(chunk)));
}

bool Proximity::within_reach(const Window& a, const Window& b, const ProximityOptions& options) {
  for (const Window& window : {a, b}) {
    if (std::min({window.row, window.col, window.rows, window.cols}) < 0 ||
        (!options.y.empty() && window.rows > std::ssize(options.y) - window.row) ||
        (!options.x.empty() && window.cols > std::ssize(options.x) - window.col))
      throw ArgumentError("a window is outside the raster's coordinates");
  }
  return !a.empty() && !b.empty() && least_distance(a, b, options) <= options.max_distance;
}

Window Proximity::survey(const View& pixels, std::int64_t row, std::int64_t col,
                         const ProximityOptions& options) const {
  check(pixels.shape(), {.target_values = options.target_values});
  if (std::min(row, col) < 0 || std::max(row, col) > kLongestSide)
    throw ArgumentError(fmt::format("a chunk cannot start at ({}, {})", row, col));
  if (pixels.size() == 0) return {};
  Array held;
  return Source(*kernels_, on_device(*kernels_, pixels, options.stream, held),
                {row, col, pixels.shape()[0], pixels.shape()[1]}, options)
      .occupied();
}

void Proximity::solve(const Dims& shape, const Window& part, const std::vector<Window>& surveys,
                      const Reader& read, const ProximityOutputs& outputs,
                      const ProximityOptions& options) const {
  check(shape, options);
  check_outputs(outputs, {part.rows, part.cols});
  std::vector<std::pair<double, std::size_t>> turns;
  for (std::size_t i = 0; i <= surveys.size(); ++i) {
    const Window& window = i < surveys.size() ? surveys[i] : part;
    if (std::min({window.row, window.col, window.rows, window.cols}) < 0 ||
        window.rows > shape[0] - window.row || window.cols > shape[1] - window.col)
      throw ArgumentError(fmt::format("a window is outside the raster of shape {}", to_string(shape)));
  }
  if (part.empty()) return;
  for (std::size_t i = 0; i < surveys.size(); ++i) {
    if (!surveys[i].empty()) turns.emplace_back(least_distance(part, surveys[i], options), i);
  }
  std::ranges::sort(turns);

  Kernels& kernels = *kernels_;
  const Stream stream = options.stream;
  ProximityOutputs best;
  std::vector<Array> held;
  Arguments cleared;
  for (const auto& [name, member, type] : kOutputs) {
    const bool compared = member == &ProximityOutputs::distance ||
                          (member == &ProximityOutputs::place && (outputs.allocation || outputs.direction));
    if (outputs.*member && (outputs.*member)->device() == kernels.device()) {
      best.*member = outputs.*member;
    } else if (outputs.*member || compared) {
      best.*member = held.emplace_back(kernels.scratch(type, {part.rows, part.cols}, stream));
    }
    cleared.emplace_back(name, (best.*member).value_or(kernels.nothing(type, 2)));
  }
  kernels.get("proximity_clear", operators::proximity::kClear)(cleared, {stream});

  double reach = options.max_distance;
  for (const auto& [least, i] : turns) {
    if (least > reach) break;
    const Window source = cropped(surveys[i], part, reach, options);
    const Window query = source.empty() ? source : cropped(part, source, reach, options);
    if (query.empty()) continue;
    const View pixels = read(i, source);
    if (pixels.shape() != Dims{source.rows, source.cols}) {
      throw ArgumentError(fmt::format("a window of {} by {} pixels was read as an array of shape {}",
                                      source.rows, source.cols, to_string(pixels.shape())));
    }
    Array uploaded;
    Source(kernels, on_device(kernels, pixels, stream, uploaded), source, options)
        .search(query, shape[1], part_of(best, query, part), true);
    reach = std::min(reach, worst_of(kernels, *best.distance, stream));
  }
  for (const auto& [name, member, type] : kOutputs) {
    if (outputs.*member != best.*member && outputs.*member)
      copy(*(outputs.*member), *(best.*member), stream, kernels.options().context);
  }
}

void Proximity::operator()(const View& raster, const ProximityOutputs& outputs,
                           const ProximityOptions& options) const {
  const Dims& shape = raster.shape();
  check(shape, options);
  check_outputs(outputs, shape);
  for (const auto& [name, member, type] : kOutputs) {
    if (outputs.*member && overlap(*(outputs.*member), raster))
      throw ArgumentError(fmt::format("the output '{}' overlaps the raster", name));
  }
  if (raster.size() == 0) return;
  if (options.chunk.empty()) {
    const Window whole{0, 0, shape[0], shape[1]};
    Source(*kernels_, raster, whole, options).search(whole, shape[1], outputs, false);
    return;
  }
  std::vector<Window> chunks;
  std::vector<Window> surveys;
  const std::int64_t rows = std::min(options.chunk[0], shape[0]);
  const std::int64_t cols = std::min(options.chunk[1], shape[1]);
  for (std::int64_t row = 0; row < shape[0]; row += rows) {
    for (std::int64_t col = 0; col < shape[1]; col += cols) {
      chunks.push_back({row, col, std::min(rows, shape[0] - row), std::min(cols, shape[1] - col)});
      surveys.push_back(survey(part_of(raster, chunks.back()), row, col, options));
    }
  }
  const auto read = [&](std::size_t, const Window& window) { return part_of(raster, window); };
  for (const Window& chunk : chunks) solve(shape, chunk, surveys, read, part_of(outputs, chunk), options);
}

}  // namespace stencilc
