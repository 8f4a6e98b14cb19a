#include "neighbors/cells.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "neighbors/programs.hpp"
#include "stencilc/arrays.hpp"

namespace stencilc::operators::neighbors {
namespace {

constexpr std::int64_t kSample = 256;
constexpr std::int64_t kMostParticles = INT32_MAX - 64;

void check_form(const std::string& what, const Particles& particles, const Space& space, Device device) {
  if (std::ssize(particles.coordinates) != space.dimensions) {
    throw ArgumentError(fmt::format("the {} have {} dimensions, but the search has {}", what,
                                    particles.coordinates.size(), space.dimensions));
  }
  const View& first = particles.coordinates[0];
  const auto check = [&](const std::string& name, const View& array) {
    if (array.device() != device) {
      throw ArgumentError(
          fmt::format("{} of the {} is on {}, but the search is on {}; move it with to_device or to_host",
                      name, what, to_string(array.device()), to_string(device)));
    }
    if (array.type() != space.type) {
      throw ArgumentError(fmt::format("{} of the {} is {}, but the search is in {}", name, what,
                                      name_of(array.type()), name_of(space.type)));
    }
    if (array.shape() != Dims{first.size()}) {
      throw ArgumentError(fmt::format("{} of the {} has shape {}, but there are {} particles", name, what,
                                      to_string(array.shape()), first.size()));
    }
  };
  for (int axis = 0; axis < space.dimensions; ++axis)
    check(fmt::format("coordinate {}", axis), particles.coordinates[axis]);
  if (const auto* lengths = std::get_if<View>(&particles.h)) check("h", *lengths);
  if (first.size() > kMostParticles)
    throw ArgumentError(
        fmt::format("there are {} {}, but a search takes up to {}", first.size(), what, kMostParticles));
}

}  // namespace

std::int64_t first_box(int level, std::int64_t count) {
  return level == 0 ? 0 : groups_of(kFan, count) + first_box(level - 1, groups_of(kFan, count));
}

void Cells::run(const std::string& name, const std::string& text, const Arguments& more, Stream stream,
                bool in_vectors) {
  Arguments arguments = particles_;
  arguments.insert(arguments.end(), more.begin(), more.end());
  const std::string heading = space_.heading(
      "field x, y, z, h: {real}[1D]\nparam low_x, low_y, low_z, high_x, high_y, high_z, scale: {real}\n");
  kernels_.get(name, heading + kParticles + text, in_vectors)(arguments, {stream});
}

void Cells::survey(const std::string& what, const Particles& particles, Stream stream) {
  check_form(what, particles, space_, kernels_.device());
  const Context& context = kernels_.options().context;
  surveyed_ = particles.coordinates[0].size();
  View lengths;
  if (const auto* one = std::get_if<double>(&particles.h)) {
    if (!(*one >= 0) || !std::isfinite(*one))
      throw ArgumentError(fmt::format("h of the {} is {}, but must be finite, and 0 or more", what, *one));
    const View cell = length_.fitted(space_.type, {1}, kernels_);
    arrays::fill(cell, *one, {stream, 1, context});
    lengths = View(cell.data(), space_.type, {surveyed_}, {0}, cell.device());
  } else {
    lengths = std::get<View>(particles.h);
  }
  particles_ = {{"h", lengths}, {"scale", space_.options.radius_scale}};
  for (int axis = 0; axis < 3; ++axis) {
    const std::string name(1, "xyz"[axis]);
    const int own = std::min(axis, space_.dimensions - 1);
    particles_.insert(particles_.end(), {{name, particles.coordinates[own]},
                                         {"low_" + name, space_.ends(own).low},
                                         {"high_" + name, space_.ends(own).high}});
  }
  if (surveyed_ == 0) return;

  const std::int64_t count = std::min(surveyed_, kSample);
  const View sample = sample_.fitted(Type::f64, {space_.dimensions + 1, count}, kernels_);
  const View faults = faults_.fitted(Type::i64, {3}, kernels_);
  run("neighbors_survey", kSurvey, {{"sample", sample}, {"faults", faults}}, stream);
  std::array<std::int64_t, 3> first_bad{};
  copy(View(first_bad.data(), {3}), faults, stream, context);
  if (first_bad[0] < surveyed_)
    throw ArgumentError(
        fmt::format("the position of particle {} of the {} is not finite", first_bad[0], what));
  if (first_bad[1] < surveyed_)
    throw ArgumentError(
        fmt::format("h of particle {} of the {} is negative or not finite", first_bad[1], what));
  if (first_bad[2] < surveyed_)
    throw ArgumentError(
        fmt::format("h of particle {} of the {} is too large or too small for {} to hold the square of its "
                    "radius; take another unit of length",
                    first_bad[2], what, name_of(space_.type)));
  std::vector<double> values(sample.size());
  copy(View(values.data(), sample.shape()), sample, stream, context);
  // The few particles that are far larger than the rest go last, so that they do not swell the others' boxes.
  const auto usual = values.end() - 1 - count / 8;
  std::nth_element(values.end() - count, usual, values.end());
  large_ = 4 * *usual;
  choose_grid(std::move(values), count);
}

/// The grid decides only the order, and so the time. It covers the sample, unless that would leave most
/// particles in few cells.
void Cells::choose_grid(std::vector<double> sample, std::int64_t count) {
  constexpr int kWindows = 16;
  double whole = 0;
  double bulk = 0;
  const auto at = [&](int axis, int window) {
    return sample[axis * count + (count - 1) * window / kWindows];
  };
  for (int axis = 0; axis < space_.dimensions; ++axis) {
    std::sort(sample.begin() + axis * count, sample.begin() + (axis + 1) * count);
    std::array<double, kWindows> widths{};
    for (int window = 0; window < kWindows; ++window)
      widths.at(window) = at(axis, window + 1) - at(axis, window);
    std::ranges::sort(widths);
    whole = std::max(whole, at(axis, kWindows) - at(axis, 0));
    bulk = std::max(bulk, kWindows * widths[kWindows / 2]);
  }
  // The sample then nearly fills one cube of the space-filling curve, whose cells the curve visits in a row.
  constexpr double kMargin = 0.02;
  const double covering = 4 * whole * (1 + 2 * kMargin);
  const double finest = bulk * (space_.dimensions == 3 ? 0x1p7 : 0x1p14);
  const bool covers = covering <= finest || bulk == 0;
  side_ = std::clamp(covers ? covering : finest, std::numeric_limits<double>::min(),
                     std::numeric_limits<double>::max());
  for (int axis = 0; axis < space_.dimensions; ++axis)
    corner_.at(axis) = covers ? at(axis, 0) - kMargin * whole : at(axis, kWindows / 2) - side_ / 3;
}

void Cells::sort(bool with_boxes, Stream stream) {
  const std::int64_t n = surveyed_;
  const std::int64_t dimensions = space_.dimensions;
  order = order_.fitted(Type::i32, {n}, kernels_);
  points = points_.fitted(
      space_.type, {groups_of(space_.group, n) * space_.group / kFan, (dimensions + 2) * kFan}, kernels_);
  boxes = boxes_.fitted(space_.type, {with_boxes ? first_box(kLevels, n) : 0, 2 * dimensions + 2}, kernels_);
  if (n == 0) return;
  const View keys = keys_.fitted(Type::u64, {n}, kernels_);
  run("neighbors_keys", kKeys,
      {{"keys", keys},
       {"corner_x", corner_[0]},
       {"corner_y", corner_[1]},
       {"corner_z", corner_[2]},
       {"side", side_},
       {"large", large_}},
      stream, true);
  const Options& options = kernels_.options();
  arrays::argsort_into(order, keys, {.work = {stream, options.threads, options.context}});
  run("neighbors_points", fmt::format("field points: {}[2D]\n", name_of(space_.type)) + kPoints,
      {{"order", order}, {"points", points}}, stream);
  if (!with_boxes) return;
  const std::string text = space_.heading("field points, boxes: {real}[2D]\n") + kBoxes;
  kernels_.get("neighbors_boxes", text)({{"points", points}, {"boxes", boxes}, {"n", n}}, {stream});
}

}  // namespace stencilc::operators::neighbors
