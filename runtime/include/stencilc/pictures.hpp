#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "stencilc/array.hpp"

namespace stencilc {

/// Reads a PNG file as u8 or u16 of shape (rows, columns), or (rows, columns, channels) for grey and alpha,
/// RGB or RGBA.
Array load_png(const std::string& path);
/// Writes a PNG file from an array of such a shape, on any device. Floats from 0 to 1 are scaled to `bits`, 8
/// or 16, and other floats are refused.
void save_png(const std::string& path, const View& pixels, int bits = 8,
              const Context& context = Context::shared());
/// A picture's pixels as a 2D field's values. Floats run from 0 to 1, and colour becomes grey if the field
/// has no components. If it has none for alpha, the picture is drawn over white. Throws ArgumentError if they
/// do not fit.
Array pixels_for(const Field& field, const View& pixels);

/// The colours and the size of a plot.
struct PlotOptions {
  /// "heat", "diverging" or "grey".
  std::string colormap = "heat";
  /// The values at the map's ends. By default the finite extremes, which for "diverging" are made symmetric.
  std::optional<std::pair<double, double>> range;
  /// Pixels along each side of a cell. 0 enlarges small arrays to about 512.
  int zoom = 0;
};

/// Draws a 2D array from any device as a PNG, with row 0 at the top. NaN is green.
void save_plot(const std::string& path, const View& values, const PlotOptions& options = {},
               const Context& context = Context::shared());

/// Writes a `.vti` file for ParaView. The arrays share `rank` spatial axes, of which the last is x, and any
/// further axes are components. Vectors and matrices with a component for each axis are put in VTK's order,
/// x first, and filled up to three. `spacing` is empty, or has an entry for each spatial axis.
void save_vtk(const std::string& path, const std::vector<std::pair<std::string, View>>& arrays, int rank,
              const std::vector<double>& spacing = {}, const Context& context = Context::shared());

}  // namespace stencilc
