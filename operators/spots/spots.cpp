#include "stencilc/spots.hpp"

#include <fmt/format.h>

#include <cmath>

#include "kernels.hpp"
#include "spots/programs.hpp"

namespace stencilc {
namespace {

using operators::groups_of;
using operators::Kernels;
using operators::spots::kColumns;

constexpr std::int64_t kSaturated = 1 << 21;
constexpr std::int64_t kMostPixels = INT32_MAX - 32;

SpotOptions checked(const SpotOptions& options) {
  const Dims& half = options.half_width;
  if (half.empty() || half.size() > 2 || std::min(half[0], half.back()) < 0 ||
      std::max(half[0], half.back()) > 15)
    throw ArgumentError(
        fmt::format("half_width is {}, but must be one or two numbers from 0 to 15", to_string(half)));
  if (!(options.snr >= 0) || !std::isfinite(options.snr * options.snr))
    throw ArgumentError(fmt::format("snr is {}, but must be finite, and 0 or more", options.snr));
  if (options.min_pixels < 1 || options.max_pixels < options.min_pixels) {
    throw ArgumentError(
        fmt::format("spots cannot have from {} to {} pixels; min_pixels must be 1 or more, up to max_pixels",
                    options.min_pixels, options.max_pixels));
  }
  if (options.expected_pixels < 1)
    throw ArgumentError(fmt::format("expected_pixels is {}, but must be 1 or more", options.expected_pixels));
  if (options.pixel_mask && is_float(part_type(options.pixel_mask->on().type())))
    throw ArgumentError("the pixel mask must hold bools or integers, not floats");
  return options;
}

void check_frame(const View& frame) {
  const int bytes = size_of(frame.type());
  if (frame.rank() != 2 || !is_integer(frame.type()) || (bytes != 2 && bytes != 4) ||
      frame.size() > kMostPixels) {
    throw ArgumentError(
        fmt::format("a frame is a 2D array of fewer than 2^31 16- or 32-bit integers, not {} of shape {}",
                    name_of(frame.type()), to_string(frame.shape())));
  }
}

void check_bits(std::string_view what, const View& bits, const View& frame) {
  if (const Dims words{groups_of(32, frame.size())}; bits.type() != Type::u32 || bits.shape() != words) {
    throw ArgumentError(fmt::format("for a frame of shape {}, {} must be u32 of shape {}, not {} of shape {}",
                                    to_string(frame.shape()), what, to_string(words), name_of(bits.type()),
                                    to_string(bits.shape())));
  }
}

}  // namespace

class SpotFinder::State {
 public:
  State(SpotOptions given, std::shared_ptr<Kernels> shared)
      : options(std::move(given)),
        kernels(std::move(shared)),
        stream(kernels->device(), options.compile.context) {}

  /// The array on the device, and ready for our stream.
  View arrived(const View& array, Stream producer, Array& buffer) {
    if (array.device() != Device::host())
      order_streams(array.device(), producer, stream, options.compile.context);
    if (array.device() != Device::host() || !kernels->gpu()) return array;
    copy(fitted(buffer, array.type(), array.shape()), array, stream, options.compile.context);
    return buffer;
  }

  View detect(const View& frame) {
    if (options.pixel_mask && options.pixel_mask->on().shape() != frame.shape()) {
      throw ArgumentError(fmt::format("the pixel mask has shape {}, but the frame has shape {}",
                                      to_string(options.pixel_mask->on().shape()), to_string(frame.shape())));
    }
    if (options.resolution_mask) check_bits("the resolution mask", options.resolution_mask->on(), frame);
    View excluded = kernels->nothing(Type::u32, 1);
    const auto table = [&](const std::optional<Table>& given, Type type, int rank) {
      return given ? given->on(kernels->device()) : kernels->nothing(type, rank);
    };
    for (int pass = 0; pass < (options.second_pass ? 2 : 1); ++pass) {
      const View bits = fitted(bits_.at(pass), Type::u32, {groups_of(32, frame.size())});
      run(calls_.at(pass), "spots_detect",
          [&] { return operators::spots::detect_program(frame.type(), options, kernels->gpu(), pass == 1); },
          {{"frame", frame},
           {"bits", bits},
           {"excluded", excluded},
           {"mask", table(options.pixel_mask, Type::u8, 2)},
           {"resolution", table(options.resolution_mask, Type::u32, 1)},
           {"snr_squared", options.snr * options.snr},
           {"threshold", std::clamp(options.threshold, 1 - kSaturated, kSaturated)}});
      excluded = bits;
    }
    return excluded.read_only();
  }

  std::vector<Spot> extract(const View& frame, const View& bits) {
    if (frame.size() == 0) return {};
    std::array<std::int64_t, 2> counts{
        std::max(place_.rank() == 0 ? 0 : place_.size(), std::min(options.expected_pixels, frame.size()))};
    for (std::int64_t room = 0; counts[0] > room;) {
      room = room == 0 ? counts[0] : std::min(2 * counts[0], frame.size());
      run(calls_.back(), "spots_extract", [&] { return operators::spots::extract_program(frame.type()); },
          {{"frame", frame},
           {"bits", bits},
           {"before", fitted(before_, Type::i32, bits.shape())},
           {"place", fitted(place_, Type::i32, {room})},
           {"parent", fitted(parent_, Type::i32, {room})},
           {"kept", fitted(kept_, Type::i32, {room})},
           {"sums", fitted(sums_, Type::i64, {room, kColumns})},
           {"table", fitted(table_, Type::i64, {room, kColumns})},
           {"counts", fitted(counts_, Type::i64, {2})},
           {"min_pixels", options.min_pixels},
           {"max_pixels", options.max_pixels}});
      copy(View(counts.data(), {2}), counts_, stream, options.compile.context);
    }
    std::vector<std::array<std::int64_t, kColumns>> rows(counts[1]);
    copy(View(rows.data(), Type::i64, {counts[1], kColumns}), table_.slice(0, 0, counts[1]), stream,
         options.compile.context);
    std::vector<Spot> spots;
    spots.reserve(rows.size());
    for (const auto& [first, pixels, total, maximum, top, left, bottom, right, by_row, by_col] : rows) {
      const auto weight = static_cast<double>(total);
      if (weight * static_cast<double>(std::max(bottom, right)) >= 0x1p63)
        throw ArgumentError(
            fmt::format("a spot of {} pixels has too many counts for a centroid; lower max_pixels", pixels));
      spots.push_back({first, pixels, total, maximum, top, left, bottom, right,
                       static_cast<double>(by_row) / weight, static_cast<double>(by_col) / weight});
    }
    return spots;
  }

  const SpotOptions options;
  const std::shared_ptr<Kernels> kernels;
  const OwnedStream stream;
  Array frame_buffer;
  Array bits_buffer;

 private:
  struct Call {
    Arguments arguments;
    std::optional<BoundKernel> bound;
  };

  View fitted(Array& buffer, Type type, const Dims& shape) const {
    if (buffer.type() != type || buffer.shape() != shape) buffer = kernels->scratch(type, shape, stream);
    return buffer;
  }

  void run(Call& call, const std::string& name, const std::function<std::string()>& text,
           const Arguments& arguments) {
    if (call.arguments != arguments) call = {arguments, kernels->get(name, text()).bind(arguments, {stream})};
    (*call.bound)();
  }

  std::array<Array, 2> bits_;
  Array before_;
  Array place_;
  Array parent_;
  Array kept_;
  Array sums_;
  Array table_;
  Array counts_;
  /// The two passes, and the extraction.
  std::array<Call, 3> calls_;
};

SpotFinder::SpotFinder(const SpotOptions& options)
    : state_(std::make_shared<State>(checked(options), std::make_shared<Kernels>(options.compile))) {}

SpotFinder SpotFinder::worker() const {
  return SpotFinder(std::make_shared<State>(state_->options, state_->kernels));
}

View SpotFinder::detect(const View& frame, Stream producer) {
  check_frame(frame);
  return state_->detect(state_->arrived(frame, producer, state_->frame_buffer));
}

std::vector<Spot> SpotFinder::extract(const View& frame, const View& bits, Stream producer) {
  check_frame(frame);
  check_bits("the bits", bits, frame);
  return state_->extract(state_->arrived(frame, producer, state_->frame_buffer),
                         state_->arrived(bits, producer, state_->bits_buffer));
}

std::vector<Spot> SpotFinder::operator()(const View& frame, Stream producer) {
  check_frame(frame);
  const View own = state_->arrived(frame, producer, state_->frame_buffer);
  return state_->extract(own, state_->detect(own));
}

Stream SpotFinder::stream() const { return state_->stream; }

Table resolution_mask(const Detector& detector, double d_min, double d_max, const Options& options) {
  const Dims& shape = detector.shape;
  if (shape.size() != 2 || std::min(shape[0], shape[1]) < 0 || std::max(shape[0], shape[1]) > kMostPixels ||
      shape.product() > kMostPixels)
    throw ArgumentError(fmt::format("a detector cannot have the shape {}", to_string(shape)));
  Arguments arguments{{"beam_row", detector.beam_row},
                      {"beam_col", detector.beam_col},
                      {"distance", detector.distance},
                      {"pixel_size", detector.pixel_size},
                      {"wavelength", detector.wavelength}};
  for (const Argument& argument : arguments) {
    const double value = std::get<double>(std::get<Scalar>(argument.value));
    const bool length = !argument.name.starts_with("beam");
    if (!std::isfinite(value) || (length && value <= 0))
      throw ArgumentError(
          fmt::format("{} is {}, but must be finite{}", argument.name, value, length ? " and positive" : ""));
  }
  if (!(d_min >= 0 && d_max >= d_min))
    throw ArgumentError(fmt::format("the resolution cannot go from d_min {} to d_max {}", d_min, d_max));
  arguments.insert(arguments.end(),
                   {{"d_min", d_min}, {"d_max", d_max}, {"height", shape[0]}, {"width", shape[1]}});
  std::vector<Scalar> key;
  for (const Argument& argument : arguments) key.push_back(std::get<Scalar>(argument.value));
  const auto make = [&] {
    Kernels kernels(options);
    Array bits = Array::empty(Type::u32, {groups_of(32, shape.product())},
                              {.device = kernels.device(), .context = options.context});
    arguments.emplace_back("bits", bits);
    kernels.get("resolution_mask", operators::spots::kResolution)(arguments);
    return bits;
  };
  return Table::derive("stencilc resolution mask", key, {}, make, options.context);
}

}  // namespace stencilc
