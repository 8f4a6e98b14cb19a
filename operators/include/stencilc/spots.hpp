#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "stencilc/kernel.hpp"

namespace stencilc {

/// What makes a pixel strong, and which groups of strong pixels are spots.
struct SpotOptions {
  /// The half width of the background's window, from 0 to 15: one for both axes, or one for rows and one for
  /// columns.
  Dims half_width{5};
  /// A strong pixel stands above its background by more than this many standard deviations.
  double snr = 3;
  /// The least count of a strong pixel.
  std::int64_t threshold = 16;
  /// Whether to look again, with the strong pixels left out of the background.
  bool second_pass = false;
  /// Spots with fewer pixels are dropped.
  std::int64_t min_pixels = 1;
  /// Spots with more pixels are dropped.
  std::int64_t max_pixels = 50;
  /// Of the frame's shape, and of bools or integers. Where it is not 0, a pixel is invalid.
  std::optional<Table> pixel_mask;
  /// Packed bits. Where one is set, a pixel is background but never strong.
  std::optional<Table> resolution_mask;
  /// The strong pixels that there is room for at first. A frame with more makes the buffers grow.
  std::int64_t expected_pixels = 1 << 15;
  /// The target to run on, and the context.
  Options compile;
};

/// Strong pixels that touch at a side or a corner.
struct Spot {
  /// Its lowest flat index.
  std::int64_t first = 0;
  /// How many pixels it has.
  std::int64_t pixels = 0;
  /// The sum of their counts.
  std::int64_t total = 0;
  /// The greatest of their counts.
  std::int64_t maximum = 0;
  /// Its bounding box, both ends included.
  std::int64_t top = 0;
  std::int64_t left = 0;
  std::int64_t bottom = 0;
  std::int64_t right = 0;
  /// The centroid, weighted by counts.
  double row = 0;
  double col = 0;
};

/// Finds spots in detector frames of 16- or 32-bit integers. Each has its own stream and buffers, for one
/// thread at a time. Bits are packed by flat index into u32 words, the least significant first.
class SpotFinder {
 public:
  explicit SpotFinder(const SpotOptions& options = {});
  /// One for another thread, which shares the kernels and the masks.
  [[nodiscard]] SpotFinder worker() const;

  /// Queues the search for strong pixels, after the work that is on `producer` so far. A GPU takes a frame on
  /// the host too. The bits are valid until the next call.
  View detect(const View& frame, Stream producer = {});
  /// The spots of any bits, by their lowest flat index. It waits for the device.
  std::vector<Spot> extract(const View& frame, const View& bits, Stream producer = {});
  /// `detect`, and then `extract`.
  std::vector<Spot> operator()(const View& frame, Stream producer = {});

  /// The stream that its work is queued on.
  [[nodiscard]] Stream stream() const;

 private:
  class State;
  explicit SpotFinder(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// A flat detector, square to the beam. Lengths have one unit, and the wavelength another.
struct Detector {
  Dims shape;
  /// Where the beam meets it, in pixels. Whole numbers are the centres of pixels.
  double beam_row = 0;
  double beam_col = 0;
  double distance = 0;
  double pixel_size = 0;
  double wavelength = 0;
};

/// The packed bits of the pixels whose resolution is outside [d_min, d_max], in the wavelength's unit. While
/// the table is held, the same arguments give it again.
Table resolution_mask(const Detector& detector, double d_min,
                      double d_max = std::numeric_limits<double>::infinity(), const Options& options = {});

}  // namespace stencilc
