#pragma once

#include "kernels.hpp"
#include "stencilc/proximity.hpp"

namespace stencilc::operators::proximity {

inline double coordinate(const std::vector<double>& given, std::int64_t i) {
  return given.empty() ? static_cast<double>(i) : given[i];
}

/// The targets of one window of a raster, ready to be searched from any other.
class Source {
 public:
  /// `pixels` are those of `window`, on the kernels' device. All three must outlive this.
  Source(Kernels& kernels, const View& pixels, const Window& window, const ProximityOptions& options);

  /// The least window that holds the targets. It waits for the device.
  [[nodiscard]] Window occupied() const;
  /// Writes the outputs of `query`. With `merge` they keep what is better; then they must include the
  /// distance, and the index if they include more.
  void search(const Window& query, std::int64_t raster_width, const ProximityOutputs& outputs,
              bool merge) const;

 private:
  /// The coordinates of the source and of `query`, as the programs' arguments. `held` gets their memory.
  Arguments coordinates(const Window& query, Array& held) const;
  [[nodiscard]] Array scratch(Type type, const Dims& shape) const {
    return kernels_.scratch(type, shape, options_.stream);
  }

  Kernels& kernels_;
  const ProximityOptions& options_;
  View pixels_;
  Window window_;
  /// The raster's column of the first bit.
  std::int64_t base_;
  Array bits_;
  Array before_;
  Array after_;
  Array ends_;
  Array rank_;
  Array rows_;
};

}  // namespace stencilc::operators::proximity
