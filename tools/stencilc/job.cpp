#include "job.hpp"

#include <fmt/format.h>

#include <sstream>

#include "common/main.hpp"
#include "stencilc/periodic.hpp"

namespace stencilc::tools {
namespace {

Arrays load_inputs(const Settings& settings) {
  if ((settings.file.empty() ? 0 : 1) + (settings.weights.empty() ? 0 : 1) +
          (settings.periodic.empty() ? 0 : 1) !=
      1) {
    throw UsageError("give one of a program, --weights and --periodic");
  }
  Arrays inputs;
  for (const std::string& input : settings.inputs) {
    const auto [name, path] = split_pair(input);
    if (inputs.contains(name)) throw UsageError(fmt::format("--in names '{}' twice", name));
    inputs[name] = has_suffix(path, ".png") ? load_png(path) : load_npy(path);
  }
  return inputs;
}

/// The field that a flag means, which may go unnamed if only one is `eligible`.
std::string field_for(const Program& program, const std::string& flag, const std::string& name,
                      const std::function<bool(const Field&)>& eligible) {
  std::vector<std::string> all;
  std::vector<std::string> likely;
  for (const Field& field : program.fields()) {
    all.push_back(field.name());
    if (eligible(field)) likely.push_back(field.name());
  }
  if (name.empty() && likely.size() == 1) return likely[0];
  if (name.empty())
    throw UsageError(
        fmt::format("{} needs NAME=FILE, with one of the fields {}", flag, fmt::join(all, ", ")));
  if (std::ranges::count(all, name) == 0) {
    throw ArgumentError(
        fmt::format("{} names '{}', but the program's fields are {}", flag, name, fmt::join(all, ", ")));
  }
  return name;
}

Stencil make_stencil(const Settings& settings) {
  StencilOptions options{.center = parse_dims("--center", settings.center),
                         .modes = {},
                         .convolve = settings.convolve,
                         .compile = options_of(settings)};
  std::istringstream modes(settings.mode);
  try {
    for (std::string mode; std::getline(modes, mode, ',');) options.modes.push_back(parse_stencil_mode(mode));
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  std::vector<Weights> tables;
  for (const std::string& path : settings.weights) {
    const Weights table = load_weights(path);
    // In text, one row or one column may be meant as 1D or as 2D.
    const auto count = std::ssize(table.values());
    const bool line = std::ranges::count(table.shape(), count) > 0;
    const int rank = settings.weights.size() > 1 ? 1 : options.center.size();
    tables.push_back(line && rank == 1                        ? Weights::from({count}, table.values())
                     : table.shape().size() == 1 && rank == 2 ? Weights::from({1, count}, table.values())
                                                              : table);
  }
  return tables.size() == 1 ? Stencil(tables[0], options) : Stencil::separable(tables, options);
}

}  // namespace

Job::Job(const Settings& settings)
    : settings_(settings), inputs_(load_inputs(settings)), program_(make_program()) {
  Arrays named;
  const std::vector<Field> fields = program_.fields();
  for (const std::string& input : settings.inputs) {
    const auto [given, path] = split_pair(input);
    const std::string name =
        field_for(program_, "--in", given, [&](const Field& field) { return program_.reads(field.name()); });
    const Array& array = inputs_.at(given);
    named[name] =
        has_suffix(path, ".png") ? pixels_for(*std::ranges::find(fields, name, &Field::name), array) : array;
  }
  for (const std::string& size : settings.sizes) {
    const auto [name, text] = split_pair(size);
    sizes_[field_for(program_, "--size", name, [](const Field&) { return false; })] =
        parse_dims("--size", text);
  }
  inputs_ = std::move(named);
  for (const std::string& value : settings.values) {
    if (const auto [name, text] = split_pair(value); text.ends_with(".npy")) tables_[name] = load_npy(text);
  }
}

std::pair<Type, int> Job::type_and_rank(int usual_rank) const {
  std::optional<Type> type = parse_type(settings_.type);
  if (!settings_.type.empty() && !type)
    throw UsageError(fmt::format("--type takes a type such as f32, not '{}'", settings_.type));
  const Array* input = inputs_.empty() ? nullptr : &inputs_.begin()->second;
  if (input != nullptr && has_suffix(settings_.inputs[0], ".png")) return {type.value_or(Type::f32), 2};
  const int given = input != nullptr ? input->rank() : parse_dims("--shape", settings_.shape).size();
  return {type.value_or(input != nullptr ? input->type() : Type::f64), settings_.rank != 0 ? settings_.rank
                                                                       : given != 0        ? given
                                                                                           : usual_rank};
}

Program Job::make_program() {
  if (!settings_.file.empty()) return load_program(settings_.file);
  if (!settings_.weights.empty()) {
    stencil_ = make_stencil(settings_);
    const auto [type, rank] = type_and_rank(stencil_->rank());
    return stencil_->program(type, rank);
  }
  std::vector<Dims> directions;
  const auto [type, rank] = type_and_rank(2);
  for (const std::string& text : settings_.periodic) {
    const std::vector<Dims> more =
        text == "all" ? all_directions(rank) : std::vector{parse_dims("--periodic", text)};
    directions.insert(directions.end(), more.begin(), more.end());
  }
  // An input's further axes are components.
  const int spatial = directions[0].size();
  const Dims full = inputs_.empty() ? Dims() : inputs_.begin()->second.shape();
  const Field field(
      "x",
      {.type = type, .rank = spatial, .components = full.sub(std::min(spatial, full.size()), full.size())});
  return periodic_copy(field, directions, {settings_.ghost_layers, settings_.thickness});
}

Dims Job::shape() const {
  if (!settings_.shape.empty()) return parse_dims("--shape", settings_.shape);
  Dims found;
  for (const Field& field : program_.fields()) {
    const auto input = inputs_.find(field.name());
    const int rank = field.options().rank;
    if (input != inputs_.end() && rank > found.size() && rank <= input->second.rank())
      found = input->second.shape().sub(0, rank);
  }
  return found;
}

std::map<std::string, std::string> Job::outputs() const {
  std::map<std::string, std::string> files;
  for (const std::string& output : settings_.outputs) {
    const auto [given, path] = split_pair(output);
    const std::string name = field_for(program_, "--out", given,
                                       [&](const Field& field) { return program_.writes(field.name()); });
    for (const auto& [other, other_path] : files) {
      if (other == name || (other_path == path && !has_suffix(path, ".vti")))
        throw UsageError(fmt::format("--out names '{}' twice", other == name ? name : path));
    }
    files[name] = path;
  }
  return files;
}

Arrays Job::arrays(Device device, const std::function<Dims(int)>& usual_shape) {
  // An input of too low a rank gives no shape, which is not the fault of the other fields.
  for (const Field& field : program_.fields()) {
    const auto input = inputs_.find(field.name());
    if (input != inputs_.end() && input->second.rank() < field.options().rank) {
      throw ArgumentError(fmt::format("'{}' has rank {}, but its array has shape {}", field.name(),
                                      field.options().rank, to_string(input->second.shape())));
    }
  }
  const Dims common = shape();
  // Outputs lie as the inputs do, since mixed layouts are slow.
  const bool fortran = std::ranges::any_of(inputs_, [](const auto& input) {
    return input.second.strides() != dense_strides(input.second.shape());
  });
  Arrays made;
  for (const Field& field : program_.fields()) {
    const std::string& name = field.name();
    FieldOptions form = field.options();
    if (const auto input = inputs_.find(name); input != inputs_.end()) {
      const Array& given = input->second;
      const bool fits = given.type() == form.type && given.rank() == form.rank + form.components.size() &&
                        given.shape().sub(form.rank, given.rank()) == form.components;
      if (!settings_.shape.empty() && !sizes_.contains(name) && fits && form.shape.empty() &&
          common.size() == form.rank && given.shape().sub(0, form.rank) != common) {
        throw ArgumentError(fmt::format("--shape is {}, but the array for '{}' has shape {}",
                                        to_string(common), name, to_string(given.shape())));
      }
      const bool relaid = fits && form.shape.empty() && form.layout != Layout::c;
      made[name] = relaid ? Array::for_field(field, given.shape().sub(0, form.rank), device)
                   : device == Device::host() ? given
                                              : Array::copy_of(given, device);
      if (relaid) copy(made[name], given);
      continue;
    }
    if (!usual_shape && !sizes_.contains(name) && !program_.writes(name) && program_.reads(name)) {
      throw ArgumentError(
          fmt::format("the field '{}' is read, but has no data; give it with --in {}=FILE.npy", name, name));
    }
    const Dims spatial = sizes_.contains(name)                        ? sizes_.at(name)
                         : common.size() == form.rank || !usual_shape ? common
                                                                      : usual_shape(form.rank);
    if (form.shape.empty() && spatial.size() != form.rank) {
      throw ArgumentError(fmt::format(
          "'{}' is {}D, but {}", name, form.rank,
          common.empty() ? "its shape is not known; give --shape or an --in"
                         : "the shape given is " + to_string(spatial) + "; give it its own with --size"));
    }
    if (fortran && form.layout == Layout::c) form.layout = Layout::f;
    made[name] = Array::for_field(Field(name, form), spatial, device);
    if (usual_shape) fill_random(made[name], settings_.seed * 1000 + made.size());
  }
  return made;
}

Arguments Job::arguments(const Arrays& arrays) const {
  Arguments result;
  for (const auto& [name, array] : arrays) result.emplace_back(name, array);
  for (const std::string& value : settings_.values) {
    const auto [name, text] = split_pair(value);
    if (name.empty()) throw UsageError(fmt::format("--set needs NAME=VALUE, not '{}'", value));
    result.push_back(tables_.contains(name) ? Argument(name, tables_.at(name))
                                            : Argument(name, parse_scalar("--set " + name, text)));
  }
  return result;
}

}  // namespace stencilc::tools
