// Reads a job from the command line: its program, its files and its values.
#include "job.hpp"

#include <fmt/format.h>

#include <sstream>

#include "common/main.hpp"
#include "stencilc/periodic.hpp"

namespace stencilc::tools {
namespace {

std::map<std::string, Input> load_inputs(const Settings& settings, bool in_parts) {
  if ((settings.file.empty() ? 0 : 1) + (settings.weights.empty() ? 0 : 1) +
          (settings.periodic.empty() ? 0 : 1) !=
      1) {
    throw UsageError("give one of a program, --weights and --periodic");
  }
  std::map<std::string, Input> inputs;
  for (const std::string& input : settings.inputs) {
    const auto [name, path] = split_pair(input);
    if (inputs.contains(name)) {
      throw UsageError(name.empty() ? "each --in needs NAME=FILE, since there are several"
                                    : fmt::format("--in names '{}' twice", name));
    }
    const bool picture = has_suffix(path, ".png");
    if (in_parts && !picture) {
      inputs[name] = {path, describe_npy(path)};
    } else {
      const Array values = picture ? load_png(path) : load_npy(path);
      inputs[name] = {path, values, values};
    }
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

Job::Job(const Settings& settings, bool in_parts)
    : settings_(settings), inputs_(load_inputs(settings, in_parts)), program_(make_program()) {
  std::map<std::string, Input> named;
  const std::vector<Field> fields = program_.fields();
  for (const std::string& input : settings.inputs) {
    const auto [given, path] = split_pair(input);
    const std::string name =
        field_for(program_, "--in", given, [&](const Field& field) { return program_.reads(field.name()); });
    if (named.contains(name)) throw UsageError(fmt::format("--in names '{}' twice", name));
    Input& own = named[name] = inputs_.at(given);
    if (has_suffix(path, ".png") && own.values)
      own.form = own.values.emplace(pixels_for(*std::ranges::find(fields, name, &Field::name), *own.values));
  }
  inputs_ = std::move(named);
  for (const std::string& size : settings.sizes) take_size(size);
  for (const std::string& value : settings.values) take_value(value);
}

void Job::take_size(const std::string& size) {
  const auto [given, text] = split_pair(size);
  if (given.empty())
    throw UsageError(fmt::format("--size needs FIELD=N,M, not '{}'; the grid has --shape", size));
  const std::string name = field_for(program_, "--size", given, [](const Field&) { return false; });
  const Dims shape = parse_dims("--size", text);
  if (!sizes_.emplace(name, shape).second) throw UsageError(fmt::format("--size names '{}' twice", name));
  if (!inputs_.contains(name)) return;
  const Dims& found = inputs_.at(name).form.shape();
  if (shape.size() > found.size() || found.sub(0, shape.size()) != shape) {
    throw ArgumentError(fmt::format("--size is {}, but the array for '{}' has shape {}", to_string(shape),
                                    name, to_string(found)));
  }
}

void Job::take_value(const std::string& value) {
  const auto [name, text] = split_pair(value);
  if (name.empty()) throw UsageError(fmt::format("--set needs NAME=VALUE, not '{}'", value));
  refuse_joined("--set", value);
  if (std::ranges::count(program_.fields(), name, &Field::name) > 0)
    throw UsageError(fmt::format("'{0}' is a field, so give its values with --in {0}=FILE.npy", name));
  const std::vector<Param> params = program_.params();
  const auto param = std::ranges::find(params, name, &Param::name);
  if (has_suffix(text, ".npy")) {
    tables_[name] = load_npy(text);
  } else if (param != params.end() && !param->options().shape.empty()) {
    throw UsageError(fmt::format("'{}' is a table, so --set takes a .npy file for it, not '{}'", name, text));
  }
}

void Job::refuse_joined(const std::string& flag, const std::string& value) const {
  const auto check = [&](const std::string& name) {
    if (value.find("," + name + "=") != std::string::npos)
      throw UsageError(
          fmt::format("{0} takes one name, not '{1}'; give '{2}' a {0} of its own", flag, value, name));
  };
  for (const Field& field : program_.fields()) check(field.name());
  for (const Param& param : program_.params()) check(param.name());
}

std::pair<Type, int> Job::type_and_rank(int usual_rank) const {
  std::optional<Type> type = parse_type(settings_.type);
  if (!settings_.type.empty() && !type)
    throw UsageError(fmt::format("--type takes a type such as f32, not '{}'", settings_.type));
  const View* input = inputs_.empty() ? nullptr : &inputs_.begin()->second.form;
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
  const Dims full = inputs_.empty() ? Dims() : inputs_.begin()->second.form.shape();
  const Field field(
      "x",
      {.type = type, .rank = spatial, .components = full.sub(std::min(spatial, full.size()), full.size())});
  return periodic_copy(field, directions, {settings_.ghost_layers, settings_.thickness});
}

Kernel Job::compile(const Options& options, UsualShape usual_shape) {
  const Kernel kernel = stencilc::compile(program_, options);
  roles_ = field_roles(kernel);
  usual_shape_ = std::move(usual_shape);
  size_series(kernel);
  return kernel;
}

std::map<std::string, std::string> Job::outputs() const {
  std::map<std::string, std::string> files;
  for (const std::string& output : settings_.outputs) {
    refuse_joined("--out", output);
    const auto [given, path] = split_pair(output);
    const std::string name = field_for(program_, "--out", given,
                                       [&](const Field& field) { return program_.writes(field.name()); });
    if (!files.emplace(name, path).second) throw UsageError(fmt::format("--out names '{}' twice", name));
  }
  return files;
}

std::map<std::string, std::string> Job::inputs() const {
  std::map<std::string, std::string> files;
  for (const auto& [name, input] : inputs_) files[name] = input.path;
  return files;
}

Arguments Job::known_arguments() const {
  Arguments known = arguments({});
  for (const Field& field : program_.fields()) {
    const FieldOptions& form = field.options();
    // An array with no memory gets the field's own layout, as it would in a run.
    if (const auto input = inputs_.find(field.name()); input != inputs_.end()) {
      const View& file = input->second.form;
      known.emplace_back(field.name(),
                         form.layout == Layout::c ? file : View(nullptr, file.type(), file.shape()));
    } else if (sizes_.contains(field.name())) {
      known.emplace_back(field.name(),
                         View(nullptr, form.type, sizes_.at(field.name()).concat(form.components)));
    }
  }
  return known;
}

Arguments Job::arguments(const Arrays& arrays) const {
  Arguments result;
  for (const auto& [name, array] : arrays) result.emplace_back(name, array);
  for (const std::string& value : settings_.values) {
    const auto [name, text] = split_pair(value);
    result.push_back(tables_.contains(name) ? Argument(name, tables_.at(name))
                                            : Argument(name, parse_scalar("--set " + name, text)));
  }
  return result;
}

}  // namespace stencilc::tools
