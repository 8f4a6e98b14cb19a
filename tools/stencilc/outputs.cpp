#include "outputs.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "common/main.hpp"

namespace stencilc::tools {
namespace {

std::string snapshot_path(std::filesystem::path path, std::optional<std::int64_t> step) {
  return step ? path.replace_extension(fmt::format(".{:06}{}", *step, path.extension().string())) : path;
}

void check_writable(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  if (is_folder || access(folder.c_str(), W_OK) != 0) {
    throw ArgumentError(fmt::format("cannot write {}: {}", path,
                                    std::generic_category().message(is_folder ? EISDIR : errno)));
  }
}

/// "u", or "u[40,:,:]" with a number or a colon for each axis of the array.
View slice_of(const std::string& text, const Arrays& arrays) {
  const std::size_t bracket = text.find('[');
  const auto found = arrays.find(text.substr(0, bracket));
  if (found == arrays.end())
    throw UsageError(fmt::format("--plot needs FIELD=FILE, and '{}' names no field", text));
  const View& array = found->second;
  std::vector<std::string> entries;
  std::istringstream list(bracket == std::string::npos ? ""
                                                       : text.substr(bracket + 1, text.size() - bracket - 2));
  for (std::string entry; std::getline(list >> std::ws, entry, ',');) entries.push_back(entry);
  if (entries.empty()) entries.assign(array.rank(), ":");
  if (std::ssize(entries) != array.rank() || std::ranges::count(entries, ":") != 2 ||
      (bracket != std::string::npos && !text.ends_with(']'))) {
    throw UsageError(fmt::format(
        "cannot plot '{}' of an array of shape {}; give a number for all axes but two, as in '{}[0,:,:]'",
        text, to_string(array.shape()), found->first));
  }
  View part = array;
  Dims shape;
  Dims strides;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const std::int64_t size = array.shape()[axis];
    if (entries[axis] == ":") {
      shape.push_back(size);
      strides.push_back(array.strides()[axis]);
      continue;
    }
    const Scalar given = parse_scalar("--plot", entries[axis]);
    const std::int64_t* plane = std::get_if<std::int64_t>(&given);
    if (plane == nullptr || *plane < -size || *plane >= size)
      throw ArgumentError(fmt::format("cannot plot '{}': axis {} has {} cells", text, axis, size));
    part = part.slice(axis, (*plane + size) % size, (*plane + size) % size + 1);
  }
  return {part.data(), part.type(), shape, strides, part.device()};
}

void check_picture(const std::string& name, const Field& field, const std::string& path) {
  const FieldOptions& options = field.options();
  const bool levels = !is_integer(options.type) || options.type == Type::u8 || options.type == Type::u16;
  if (options.rank != 2 || options.components.size() > 1 || options.components.product() > 4 || !levels)
    throw ArgumentError(
        fmt::format("'{}' cannot be saved as {}, which holds 2D floats, u8 or u16; use --plot", name, path));
}

}  // namespace

Outputs::Outputs(const Settings& settings, const Job& job, const Arrays& arrays) : settings_(settings) {
  const std::vector<Field> fields = job.program().fields();
  for (const auto& [name, path] : job.outputs()) {
    const Field& field = *std::ranges::find(fields, name, &Field::name);
    check_writable(path);
    if (has_suffix(path, ".png")) check_picture(name, field, path);
    File& file = files_[path];
    file.arrays.emplace_back(name, arrays.at(name));
    file.rank = field.options().rank;
    if (!has_suffix(path, ".vti")) continue;
    const Dims& first = file.arrays[0].second.shape();
    if (file.rank > std::min(3, first.size()) ||
        first.sub(0, file.rank) != arrays.at(name).shape().sub(0, file.rank) ||
        (!settings.spacing.empty() && std::ssize(settings.spacing) != file.rank)) {
      throw ArgumentError(fmt::format(
          "'{}' cannot go into {}, whose fields share up to 3 axes, each with its --spacing", name, path));
    }
  }
  if (!settings.range.empty() &&
      !(std::isfinite(settings.range[1] - settings.range[0]) && settings.range[0] != settings.range[1]))
    throw UsageError("--range takes two different finite numbers");
  for (const std::string& plot : settings.plots) {
    const auto [what, path] = split_pair(plot);
    check_writable(path);
    if (files_.contains(path) || !plots_.emplace(path, slice_of(what, arrays)).second)
      throw UsageError(fmt::format("--plot and --out name '{}' twice", path));
  }
}

void Outputs::save(std::optional<std::int64_t> step) const {
  for (const auto& [path, file] : files_) {
    if (has_suffix(path, ".vti")) {
      save_vtk(snapshot_path(path, step), file.arrays, file.rank, settings_.spacing);
    } else if (has_suffix(path, ".png")) {
      save_png(snapshot_path(path, step), file.arrays[0].second, settings_.bits);
    } else {
      save_npy(snapshot_path(path, step), file.arrays[0].second);
    }
  }
  PlotOptions options{settings_.colormap};
  if (!settings_.range.empty()) options.range = {settings_.range[0], settings_.range[1]};
  for (const auto& [path, values] : plots_) save_plot(snapshot_path(path, step), values, options);
}

std::string Outputs::as_inputs(std::int64_t step) const {
  std::string flags;
  for (const auto& [path, file] : files_) {
    if (!has_suffix(path, ".vti"))
      flags += fmt::format(" --in {}={}", file.arrays[0].first, snapshot_path(path, step));
  }
  return flags;
}

}  // namespace stencilc::tools
