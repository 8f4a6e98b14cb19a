// VTK's XML image data, with the values appended as raw bytes.
#include <fmt/format.h>

#include <cmath>

#include "io/files.hpp"
#include "io/values.hpp"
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

}  // namespace

void save_vtk(const std::string& path, const std::vector<std::pair<std::string, View>>& arrays, int rank,
              const std::vector<double>& spacing, const Context& context) {
  if (arrays.empty() || rank < 1 || rank > 3)
    throw ArgumentError(
        fmt::format("cannot write {}: VTK takes one or more arrays with 1 to 3 spatial axes", path));
  if ((!spacing.empty() && std::ssize(spacing) != rank) ||
      std::ranges::any_of(spacing, [](double step) { return !(step > 0) || std::isinf(step); }))
    throw ArgumentError(fmt::format("cannot write {}: it needs {} positive spacings", path, rank));
  std::string entries;
  std::uint64_t offset = 0;
  for (const auto& [name, array] : arrays) {
    if (array.rank() < rank || array.size() == 0 ||
        array.shape().sub(0, rank) != arrays[0].second.shape().sub(0, rank)) {
      throw ArgumentError(
          fmt::format("cannot write {}: '{}' has shape {}, but all arrays need the same {} spatial axes",
                      path, name, to_string(array.shape()), rank));
    }
    entries += fmt::format(
        "<DataArray type=\"{}\" Name=\"{}\" NumberOfComponents=\"{}\" format=\"appended\" offset=\"{}\"/>\n",
        type_name(array.type()), escaped(name), array.shape().sub(rank, array.rank()).product(), offset);
    offset += sizeof offset + array.size() * size_of(array.type());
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
        "<PointData>\n{2}</PointData>\n</Piece>\n</ImageData>\n<AppendedData encoding=\"raw\">\n_",
        fmt::join(extents, " "), fmt::join(steps, " "), entries));
    for (const auto& [name, array] : arrays) {
      const Array dense = io::in_c_order(array, context);
      const std::uint64_t bytes = dense.size() * size_of(dense.type());
      file.write({reinterpret_cast<const char*>(&bytes), sizeof bytes});
      file.write({static_cast<const char*>(dense.data()), bytes});
    }
    file.write("\n</AppendedData>\n</VTKFile>\n");
  });
}

}  // namespace stencilc
