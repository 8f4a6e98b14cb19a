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

std::string field_in(const std::string& plot) { return plot.substr(0, plot.find('[')); }

/// "u", or "u[40,:,:]" with a number or a colon for each axis of the array.
View slice_of(const std::string& text, const View& array) {
  const std::size_t bracket = text.find('[');
  std::vector<std::string> entries;
  std::istringstream list(bracket == std::string::npos ? ""
                                                       : text.substr(bracket + 1, text.size() - bracket - 2));
  for (std::string entry; std::getline(list >> std::ws, entry, ',');) entries.push_back(entry);
  if (entries.empty()) entries.assign(array.rank(), ":");
  if (std::ssize(entries) != array.rank() || std::ranges::count(entries, ":") != 2 ||
      (bracket != std::string::npos && !text.ends_with(']'))) {
    throw UsageError(fmt::format(
        "cannot plot '{}' of an array of shape {}; give a number for all axes but two, as in '{}[0,:,:]'",
        text, to_string(array.shape()), field_in(text)));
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

Outputs::Outputs(const Settings& settings, const Job& job, const Arrays& arrays, const Communicator& ranks)
    : settings_(settings), job_(job), arrays_(arrays), ranks_(ranks) {
  const std::vector<Field> fields = job.program().fields();
  for (const auto& [name, path] : job.outputs()) {
    const Field& field = *std::ranges::find(fields, name, &Field::name);
    check_writable(path);
    if (has_suffix(path, ".png")) check_picture(name, field, path);
    File& file = files_[path];
    file.fields.push_back(name);
    file.rank = field.options().rank;
    if (!has_suffix(path, ".vti")) continue;
    const Dims first = form(file.fields[0]).shape();
    if (file.rank > std::min(3, first.size()) ||
        first.sub(0, file.rank) != form(name).shape().sub(0, file.rank) ||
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
    if (!arrays.contains(field_in(what)))
      throw UsageError(fmt::format("--plot needs FIELD=FILE, and '{}' names no field", what));
    slice_of(what, form(field_in(what)));
    if (files_.contains(path) || !plots_.emplace(path, what).second)
      throw UsageError(fmt::format("--plot and --out name '{}' twice", path));
  }
}

View Outputs::form(const std::string& field) const {
  const View& array = arrays_.at(field);
  const Decomposition* const parts = job_.parts_of(field);
  if (parts == nullptr) return array;
  return {nullptr, array.type(),
          parts->shape().concat(array.shape().sub(parts->shape().size(), array.rank()))};
}

Array Outputs::whole(const std::string& field) const {
  const Decomposition* const parts = job_.parts_of(field);
  return parts == nullptr ? arrays_.at(field) : parts->gather(arrays_.at(field)).value_or(Array());
}

void Outputs::on_first_rank(const std::function<void()>& work) const {
  ranks_.together([&] {
    if (ranks_.rank() == 0) work();
  });
}

void Outputs::save(std::optional<std::int64_t> step) const {
  for (const auto& entry : files_) {
    const std::string path = snapshot_path(entry.first, step);
    const File& file = entry.second;
    const bool film = has_suffix(entry.first, ".vti");
    const bool picture = has_suffix(entry.first, ".png");
    if (const Decomposition* const parts = job_.parts_of(file.fields[0]);
        parts != nullptr && !film && !picture) {
      save_npy(path, arrays_.at(file.fields[0]), *parts);
      continue;
    }
    std::vector<Array> held;
    std::vector<std::pair<std::string, View>> named;
    for (const std::string& field : file.fields) named.emplace_back(field, held.emplace_back(whole(field)));
    on_first_rank([&] {
      if (film) return save_vtk(path, named, file.rank, settings_.spacing);
      picture ? save_png(path, held[0], settings_.bits) : save_npy(path, held[0]);
    });
  }
  PlotOptions options{settings_.colormap};
  if (!settings_.range.empty()) options.range = {settings_.range[0], settings_.range[1]};
  for (const auto& plot : plots_) {
    const Array values = whole(field_in(plot.second));
    on_first_rank(
        [&] { save_plot(snapshot_path(plot.first, step), slice_of(plot.second, values), options); });
  }
}

std::string Outputs::as_inputs(std::int64_t step) const {
  std::string flags;
  for (const auto& [path, file] : files_) {
    if (!has_suffix(path, ".vti"))
      flags += fmt::format(" --in {}={}", file.fields[0], snapshot_path(path, step));
  }
  return flags;
}

}  // namespace stencilc::tools
