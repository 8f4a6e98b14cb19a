// VTK's XML image data, with the values appended as raw bytes.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/files.hpp"
#include "io/values.hpp"
#include "stencilc/io.hpp"
#include "stencilc/pictures.hpp"

namespace stencilc {
namespace {

std::string type_name(Type type) {
  return fmt::format("{}{}",
                     is_float(type)            ? "Float"
                     : is_signed_integer(type) ? "Int"
                                               : "UInt",
                     8 * size_of(type));
}

std::string escaped(std::string_view name) {
  std::string text;
  for (const char byte : name) {
    const bool plain = std::string_view("<>&\"").find(byte) == std::string_view::npos;
    text += plain ? std::string(1, byte) : fmt::format("&#{};", static_cast<int>(byte));
  }
  return text;
}

/// Whether the components go with the spatial axes, as those of a vector or a matrix do.
bool is_tensor(const View& array, int rank) {
  const Dims components = array.shape().sub(rank, array.rank());
  return rank > 1 && (components == Dims{rank} || components == Dims{rank, rank});
}

/// VTK's glyphs and streamlines take three components along each axis.
Dims stored_shape(const View& array, int rank) {
  return is_tensor(array, rank) ? array.shape().sub(0, rank).concat(Dims::filled(array.rank() - rank, 3))
                                : array.shape();
}

/// VTK has no floats of 16 bits.
Array as_f32(const View& array, const Context& context) {
  Array wide = Array::empty(Type::f32, array.shape(), {.context = context});
  std::ranges::transform(io::numbers_of(array, context), static_cast<float*>(wide.data()),
                         [](double x) { return static_cast<float>(x); });
  return wide;
}

/// Our last axis is VTK's first, so a tensor's components are reversed too.
Array stored_values(const View& array, int rank, const Context& context) {
  Array dense = is_half(array.type()) ? as_f32(array, context) : io::in_c_order(array, context);
  if (!is_tensor(array, rank)) return dense;
  View reversed = dense;
  for (int axis = rank; axis < array.rank(); ++axis) reversed = reversed.flipped(axis);
  Array stored = Array::zeros(dense.type(), stored_shape(array, rank), {.context = context});
  copy(stored.box(Dims::filled(array.rank(), 0), array.shape()), reversed, {}, context);
  return stored;
}

}  // namespace

void save_vtk(const std::string& path, const std::vector<std::pair<std::string, View>>& arrays, int rank,
              const std::vector<double>& spacing, const Context& context) {
  check_suffix(path, {".vti"});
  if (arrays.empty() || rank < 1 || rank > 3)
    throw ArgumentError(
        fmt::format("cannot write {}: VTK takes one or more arrays with 1 to 3 spatial axes", path));
  if ((!spacing.empty() && std::ssize(spacing) != rank) ||
      std::ranges::any_of(spacing, [](double step) { return !(step > 0) || std::isinf(step); }))
    throw ArgumentError(fmt::format("cannot write {}: it needs {} positive spacings", path, rank));
  std::string entries;
  std::string vectors;
  std::uint64_t offset = 0;
  for (const auto& [name, array] : arrays) {
    if (array.rank() < rank || array.size() == 0 ||
        array.shape().sub(0, rank) != arrays[0].second.shape().sub(0, rank)) {
      throw ArgumentError(
          fmt::format("cannot write {}: '{}' has shape {}, but all arrays need the same {} spatial axes",
                      path, name, to_string(array.shape()), rank));
    }
    if (is_complex(array.type()))
      throw ArgumentError(
          fmt::format("cannot write {}: '{}' is complex, and VTK takes real numbers", path, name));
    // XML cannot hold most of them, and turns the others into spaces.
    if (std::ranges::any_of(name, [](unsigned char byte) { return byte < ' '; }))
      throw ArgumentError(fmt::format("cannot write {}: the name {:?} has a control character", path, name));
    const Dims shape = stored_shape(array, rank);
    if (vectors.empty() && is_tensor(array, rank) && array.rank() == rank + 1)
      vectors = fmt::format(" Vectors=\"{}\"", escaped(name));
    entries += fmt::format(
        "<DataArray type=\"{}\" Name=\"{}\" NumberOfComponents=\"{}\" format=\"appended\" offset=\"{}\"/>\n",
        type_name(unpacked_type(array.type())), escaped(name), shape.sub(rank, shape.size()).product(),
        offset);
    offset += sizeof offset + shape.product() * size_of(unpacked_type(array.type()));
  }
  std::vector<std::string> extents;
  std::vector<double> steps;
  for (int axis = rank - 1; axis >= rank - 3; --axis) {
    extents.push_back(fmt::format("0 {}", axis < 0 ? 0 : arrays[0].second.shape()[axis] - 1));
    steps.push_back(axis < 0 || spacing.empty() ? 1 : spacing[axis]);
  }
  io::with_output(path, [&](const system::OutputFile& file) {
    file.write(fmt::format(
        "<?xml version=\"1.0\"?>\n"
        "<VTKFile type=\"ImageData\" version=\"1.0\" byte_order=\"LittleEndian\" header_type=\"UInt64\">\n"
        "<ImageData WholeExtent=\"{0}\" Origin=\"0 0 0\" Spacing=\"{1}\">\n<Piece Extent=\"{0}\">\n"
        "<PointData{3}>\n{2}</PointData>\n</Piece>\n</ImageData>\n<AppendedData encoding=\"raw\">\n_",
        fmt::join(extents, " "), fmt::join(steps, " "), entries, vectors));
    for (const auto& [name, array] : arrays) {
      const Array dense = stored_values(array, rank, context);
      const std::uint64_t bytes = dense.size() * size_of(dense.type());
      file.write({reinterpret_cast<const char*>(&bytes), sizeof bytes});
      file.write({static_cast<const char*>(dense.data()), bytes});
    }
    file.write("\n</AppendedData>\n</VTKFile>\n");
  });
}

}  // namespace stencilc
