#include "outputs.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>
#include <utility>

#include "common/main.hpp"

namespace stencilc::tools {
namespace {

void check_writable(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  if (path.empty() || (exists(status) && !is_regular_file(status)))
    throw ArgumentError(fmt::format("cannot write {}: it is not a regular file", path));
  if (access(real_path(path).parent_path().c_str(), W_OK) != 0)
    throw ArgumentError(fmt::format("cannot write {}: {}", path, std::generic_category().message(errno)));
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

void check_real(const std::string& name, Type type, const std::string& path) {
  if (!is_complex(type)) return;
  throw ArgumentError(fmt::format(
      "'{0}' is complex, and {1} takes real numbers; store abs({0}) or real({0}) in a field", name, path));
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
    : settings_(settings), job_(job), arrays_(arrays), ranks_(ranks), named_(program_files(settings)) {
  const std::vector<Field> fields = job.program().fields();
  for (const auto& [name, path] : job.outputs()) {
    const Field& field = *std::ranges::find(fields, name, &Field::name);
    const auto same =
        std::ranges::find(files_, real_path(path), [](const auto& entry) { return real_path(entry.first); });
    const bool joins = same != files_.end() && has_suffix(path, ".vti") && has_suffix(same->first, ".vti");
    if (!joins) refuse_to_replace(named_, "--out", path);
    named_[real_path(path)] = fmt::format("the file of --out {}={}", name, path);
    check_suffix(path, {".npy", ".png", ".vti"});
    check_writable(path);
    if (!has_suffix(path, ".npy")) check_real(name, field.options().type, path);
    if (has_suffix(path, ".png")) check_picture(name, field, path);
    File& file = joins ? same->second : files_[path];
    file.fields.push_back(name);
    file.rank = field.options().rank;
    if (!has_suffix(path, ".vti")) continue;
    const Dims first = form(file.fields[0]).shape();
    if (field.options().faces != std::ranges::find(fields, file.fields[0], &Field::name)->options().faces) {
      throw ArgumentError(
          fmt::format("'{}' and '{}' lie on different faces, so each needs a .vti file of its own",
                      file.fields[0], name));
    }
    if (file.rank > std::min(3, first.size()) ||
        first.sub(0, file.rank) != form(name).shape().sub(0, file.rank))
      throw ArgumentError(fmt::format("'{}' cannot go into {}, whose fields share up to 3 axes", name, path));
    if (!settings.spacing.empty() && std::ssize(settings.spacing) != file.rank)
      throw ArgumentError(
          fmt::format("--spacing takes a number for each axis, and '{}' is {}D", name, file.rank));
  }
  // An --out may update an input, but a plot is no array.
  named_.merge(input_files(settings));
  if (!settings.range.empty() &&
      !(settings.range.size() == 2 && std::isfinite(settings.range[1] - settings.range[0]) &&
        settings.range[0] != settings.range[1]))
    throw UsageError("--range takes two different finite numbers");
  if (std::ranges::any_of(settings.spacing, [](double step) { return !(step > 0) || std::isinf(step); }))
    throw UsageError("--spacing takes positive finite numbers");
  for (const std::string& plot : settings.plots) {
    const auto [what, path] = split_pair(plot);
    job.refuse_joined("--plot", plot);
    refuse_to_replace(named_, "--plot", path);
    named_[real_path(path)] = "the file of --plot " + plot;
    check_suffix(path, {".png"});
    check_writable(path);
    if (!arrays.contains(field_in(what)))
      throw UsageError(fmt::format("--plot needs FIELD=FILE, and '{}' names no field", what));
    check_real(field_in(what), slice_of(what, form(field_in(what))).type(), path);
    plots_[path] = what;
  }
  if (settings.every > 0 && settings.until.empty()) check_snapshots();
}

std::vector<std::string> Outputs::paths() const {
  std::vector<std::string> all;
  for (const auto& entry : files_) all.push_back(entry.first);
  for (const auto& entry : plots_) all.push_back(entry.first);
  return all;
}

void Outputs::check_snapshots() const {
  for (const auto& entry : named_) {
    const std::int64_t step = snapshot_step(entry.first).value_or(settings_.first_step);
    const std::uint64_t done =
        static_cast<std::uint64_t>(step) - static_cast<std::uint64_t>(settings_.first_step);
    if (step <= settings_.first_step || std::cmp_greater(done, settings_.steps) ||
        done % settings_.every != 0)
      continue;
    for (const std::string& path : paths())
      refuse_to_replace(named_, "the snapshot", snapshot_path(path, step));
  }
}

bool Outputs::snapshots_clash(std::int64_t step) const {
  return std::ranges::any_of(paths(), [&](const std::string& path) {
    return named_.contains(real_path(snapshot_path(path, step)));
  });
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
  ranks_.together([&] { save_together([&] { write(step); }); });
}

void Outputs::write(std::optional<std::int64_t> step) const {
  const auto name_for = [&](const std::string& path) { return step ? snapshot_path(path, *step) : path; };
  for (const auto& entry : files_) {
    const std::string path = name_for(entry.first);
    const File& file = entry.second;
    const bool vtk = has_suffix(entry.first, ".vti");
    const bool picture = has_suffix(entry.first, ".png");
    if (const Decomposition* const parts = job_.parts_of(file.fields[0]);
        parts != nullptr && !vtk && !picture) {
      save_npy(path, arrays_.at(file.fields[0]), *parts);
      continue;
    }
    std::vector<Array> held;
    std::vector<std::pair<std::string, View>> named;
    for (const std::string& field : file.fields) named.emplace_back(field, held.emplace_back(whole(field)));
    on_first_rank([&] {
      if (vtk) return save_vtk(path, named, file.rank, settings_.spacing);
      picture ? save_png(path, held[0], settings_.bits) : save_npy(path, held[0]);
    });
  }
  PlotOptions options{settings_.colormap};
  if (!settings_.range.empty()) options.range = {settings_.range[0], settings_.range[1]};
  for (const auto& plot : plots_) {
    const Array values = whole(field_in(plot.second));
    on_first_rank([&] { save_plot(name_for(plot.first), slice_of(plot.second, values), options); });
  }
}

}  // namespace stencilc::tools
