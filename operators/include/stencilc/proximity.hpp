#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "stencilc/kernel.hpp"

namespace stencilc {

namespace operators {
class Kernels;
}

/// How the distance between two pixels is measured.
enum class Metric : std::uint8_t {
  euclidean,
  manhattan,
  great_circle,  ///< In metres on a sphere of radius 6378137, from degrees of longitude (x) and latitude (y).
};

/// The metric with this name, in upper or lower case. Throws ArgumentError for an unknown name.
Metric parse_metric(std::string_view name);

/// A raster's coordinates, its targets, and how far to look for them.
struct ProximityOptions {
  /// The coordinates of the columns, strictly rising or falling. By default 0, 1, 2, ... Longitudes span up
  /// to 360 degrees, as from -180 to 180 or from 0 to 360.
  std::vector<double> x;
  /// The coordinates of the rows, under the same rules.
  std::vector<double> y;
  /// By default the targets are the pixels that are finite and not 0. These are rounded to a raster of
  /// floats, and compared exactly with one of integers.
  std::vector<Scalar> target_values;
  /// Targets that are further away do not count.
  double max_distance = std::numeric_limits<double>::infinity();
  Metric metric = Metric::euclidean;
  /// Rows and columns to work on at a time. With a chunk, a GPU also takes arrays that are on the host.
  Dims chunk;
  /// GPU work is queued here.
  Stream stream;
};

/// What is wanted of each pixel's nearest target. All are f32, and NaN where no target counts, but for
/// `place`.
struct ProximityOutputs {
  /// The distance to the target.
  std::optional<View> distance;
  /// The target's value.
  std::optional<View> allocation;
  /// In degrees: 90 towards +x, 180 towards +y, 270 and 360 against them, and 0 on the target.
  std::optional<View> direction;
  /// The target's row-major index as i64, or -1.
  std::optional<View> place;
};

/// A rectangle of a raster.
struct Window {
  std::int64_t row = 0;
  std::int64_t col = 0;
  std::int64_t rows = 0;
  std::int64_t cols = 0;

  [[nodiscard]] bool empty() const { return rows == 0 || cols == 0; }
};

/// Finds each pixel's nearest target, exactly: the least distance as f32, and then the least index. It holds
/// the compiled kernels. Thread-safe and cheap to copy.
class Proximity {
 public:
  /// `options` choose the target that the search runs on.
  explicit Proximity(const Options& options = {});

  /// Fills the outputs, which have the raster's shape.
  void operator()(const View& raster, const ProximityOutputs& outputs,
                  const ProximityOptions& options = {}) const;

  // For a raster that is in no one array: `survey` each chunk, and then `solve` each.

  /// Throws ArgumentError unless the options suit a raster of this shape.
  static void check(const Dims& shape, const ProximityOptions& options);
  /// Whether a target in one window could count for a pixel of the other.
  static bool within_reach(const Window& a, const Window& b, const ProximityOptions& options);
  /// The least window that holds the targets of `pixels`, whose first is at `row` and `col`.
  [[nodiscard]] Window survey(const View& pixels, std::int64_t row, std::int64_t col,
                              const ProximityOptions& options) const;
  /// Gets the number of a survey and a window within it. The pixels must last until the next call.
  using Reader = std::function<View(std::size_t survey, const Window& window)>;
  /// Fills `outputs`, which have the shape of `part`. It reads only what could hold a nearest target.
  void solve(const Dims& shape, const Window& part, const std::vector<Window>& surveys, const Reader& read,
             const ProximityOutputs& outputs, const ProximityOptions& options) const;

 private:
  std::shared_ptr<operators::Kernels> kernels_;
};

}  // namespace stencilc
