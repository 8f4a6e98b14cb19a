// Works out the shapes of a job's arrays and of each rank's parts, and makes the arrays.
#include <fmt/format.h>

#include "common/main.hpp"
#include "job.hpp"

namespace stencilc::tools {
namespace {

bool covers_grid(const Field& field) {
  return field.options().along.empty() && field.options().within.empty();
}

/// The cells of the grid on which a field has this shape.
Dims cells_for(const Field& field, Dims shape) {
  for (const std::int64_t axis : shape.size() == field.options().rank ? field.options().faces : Dims())
    shape[static_cast<int>(axis)] = std::max<std::int64_t>(shape[static_cast<int>(axis)] - 1, 0);
  return shape;
}

/// Random positions lie in the first cell, which is often a ghost. This moves them to the grid's middle.
void centre_points(const Field& field, const Array& positions, const Dims& grid) {
  const auto axes = static_cast<int>(field.options().components.product());
  const Type type = positions.type();
  if ((type != Type::f32 && type != Type::f64) || axes > grid.size()) return;
  const Array host = positions.to_host();
  for (std::int64_t flat = 0; flat < host.size(); ++flat) {
    // A first axis that counts shots has no coordinate.
    const std::int64_t cells = grid[grid.size() - axes + static_cast<int>(flat % axes)];
    const std::int64_t middle = std::max<std::int64_t>(cells / 2 - 1, 0);
    const Dims place = unravel(flat, host.shape());
    if (type == Type::f32) host.at<float>(place) += static_cast<float>(middle);
    if (type == Type::f64) host.at<double>(place) += static_cast<double>(middle);
  }
  copy(positions, host);
}

}  // namespace

Dims Job::shape() const {
  if (!settings_.shape.empty()) return parse_dims("--shape", settings_.shape);
  // A table comes second, for programs such as a warp, which read their only input at computed indices.
  for (const FieldRole role : {FieldRole::grid, FieldRole::table}) {
    Dims found;
    for (const Field& field : program_.fields()) {
      const auto input = inputs_.find(field.name());
      const int rank = field.options().rank;
      if (input != inputs_.end() && has_role(field, role) && rank > found.size() &&
          rank <= input->second.form.rank())
        found = cells_for(field, input->second.form.shape().sub(0, rank));
    }
    if (!found.empty()) return found;
  }
  return {};
}

/// Strips and profiles have none, since their shapes follow from their declarations.
bool Job::has_role(const Field& field, FieldRole role) const {
  return covers_grid(field) && roles_.at(field.name()) == role;
}

void Job::size_series(const Kernel& kernel) {
  const std::vector<Field> fields = program_.fields();
  std::vector<std::string> open;
  Dims grid = shape();
  const bool guesses = grid.empty() && usual_shape_;
  for (const Field& field : fields) {
    const std::string& name = field.name();
    if (guesses && has_role(field, FieldRole::grid) && field.options().rank > grid.size())
      grid = usual_shape_(field.options().rank);
    if (inputs_.contains(name) || !given_shape(field).empty()) continue;
    if (has_role(field, FieldRole::series) ? usual_shape_ || program_.writes(name)
                                           : usual_shape_ && has_role(field, FieldRole::list))
      open.push_back(name);
  }
  if (open.empty()) return;
  // A series counts its rows from step 0.
  constexpr std::int64_t kMost = std::int64_t{1} << 59;
  const std::int64_t steps = std::clamp<std::int64_t>(settings_.first_step, 0, kMost) +
                             std::clamp<std::int64_t>(settings_.steps, 0, kMost);
  const std::map<std::string, Dims> assumed = assumed_shapes(kernel, grid, steps, known_arguments());
  for (const std::string& name : open) {
    // A list of cells is assumed to be empty, which would leave its statements untried.
    if (roles_.at(name) == FieldRole::series || assumed.at(name).product() > 0)
      sizes_[name] = assumed.at(name);
  }
}

bool Job::has_fortran_input() const {
  return std::ranges::any_of(inputs_, [](const auto& input) {
    return input.second.form.strides() != dense_strides(input.second.form.shape());
  });
}

Dims Job::given_shape(const Field& field) const {
  const auto input = inputs_.find(field.name());
  const int rank = field.options().rank;
  return input != inputs_.end() && input->second.form.rank() >= rank ? input->second.form.shape().sub(0, rank)
         : sizes_.contains(field.name())                             ? sizes_.at(field.name())
                                                                     : field.options().shape;
}

void Job::split(const Kernel& kernel, const Communicator& ranks) {
  const std::vector<std::string> names = grid_fields(kernel);
  std::vector<Field> fields = program_.fields();
  std::erase_if(fields, [&](const Field& field) { return std::ranges::count(names, field.name()) == 0; });
  // Movies have an axis more.
  int rank = kMaxRank;
  for (const Field& field : fields) rank = std::min(rank, field.options().rank);
  Dims grid;
  for (const Field& field : fields) {
    if (grid.empty() && covers_grid(field) && field.options().rank == rank)
      grid = cells_for(field, given_shape(field));
  }
  if (grid.empty()) grid = shape();
  if (grid.empty()) throw ArgumentError("the grid's shape is not known; give --shape or an --in");
  Dims split = parse_dims("--split", settings_.split);
  if (split.empty()) split = Dims::filled(grid.size(), 0);
  for (const std::int64_t axis : program_.ordered_axes()) {
    if (axis < split.size() && split[static_cast<int>(axis)] == 0) split[static_cast<int>(axis)] = 1;
  }
  parts_.emplace(grid, DecompositionOptions{split, has_fortran_input() ? Layout::f : Layout::c, ranks});
  for (const Field& field : fields) {
    if (field.options().rank == rank) {
      field_parts_.emplace(field.name(), covers_grid(field) && field.options().faces.empty()
                                             ? *parts_
                                             : parts_->within(box_on(field, grid, arguments({}))));
    } else if (const Dims own = given_shape(field); !own.empty()) {
      field_parts_.emplace(
          field.name(),
          parts_->within({Dims::filled(rank, 0), entries_on(kernel, field.name(), grid)}).stacked(own[0]));
    }
  }
}

const Decomposition* Job::parts_of(const std::string& field) const {
  const auto found = field_parts_.find(field);
  return found != field_parts_.end() ? &found->second : nullptr;
}

Array Job::values_of(const std::string& name, const Input& input) const {
  const Decomposition* const parts = parts_of(name);
  if (parts == nullptr) return input.values ? *input.values : load_npy(input.path);
  return input.values ? Array::copy_of(parts->part_of(*input.values), Device::host())
                      : load_npy(input.path, *parts);
}

Dims Job::grid_for(const Field& part) const {
  const FieldOptions& options = part.options();
  const auto suits = [&](int rank) {
    return options.along.empty() ? rank == options.rank : rank > std::ranges::max(options.along);
  };
  std::vector<Field> fields = program_.fields();
  std::erase_if(fields, [&](const Field& field) {
    return !(has_role(field, FieldRole::grid) || has_role(field, FieldRole::table)) ||
           !suits(field.options().rank);
  });
  if (fields.empty()) return {};
  const Field& whole = *std::ranges::max_element(fields, {}, [&](const Field& field) {
    return std::tuple(has_role(field, FieldRole::grid), program_.reads(field.name()), field.options().rank);
  });
  const int rank = whole.options().rank;
  if (inputs_.contains(whole.name()))
    return cells_for(whole, inputs_.at(whole.name()).form.shape().sub(0, rank));
  if (!whole.options().shape.empty()) return cells_for(whole, whole.options().shape);
  if (sizes_.contains(whole.name())) return cells_for(whole, sizes_.at(whole.name()));
  return shape().size() == rank ? shape() : usual_shape_ ? usual_shape_(rank) : Dims();
}

Arrays Job::arrays(Device device) {
  // An input of too low a rank gives no shape, which is not the fault of the other fields.
  for (const Field& field : program_.fields()) {
    const auto input = inputs_.find(field.name());
    if (input != inputs_.end() && input->second.form.rank() < field.options().rank) {
      throw ArgumentError(fmt::format("'{}' has rank {}, but its array has shape {}", field.name(),
                                      field.options().rank, to_string(input->second.form.shape())));
    }
  }
  const Dims common = shape();
  // Outputs lie as the inputs do, since mixed layouts are slow.
  const bool fortran = has_fortran_input();
  // Where nothing gives the grid, its fields must say so before a movie of an assumed one is allocated.
  std::vector<Field> fields = program_.fields();
  std::ranges::stable_partition(fields,
                                [&](const Field& field) { return !has_role(field, FieldRole::series); });
  Arrays made;
  for (const Field& field : fields) {
    const std::string& name = field.name();
    FieldOptions form = field.options();
    if (const auto input = inputs_.find(name); input != inputs_.end()) {
      const Array given = values_of(name, input->second);
      const Dims& full = input->second.form.shape();
      const bool fits = given.type() == form.type && given.rank() == form.rank + form.components.size() &&
                        given.shape().sub(form.rank, given.rank()) == form.components;
      if (!settings_.shape.empty() && !sizes_.contains(name) && fits && form.shape.empty() &&
          has_role(field, FieldRole::grid) && common.size() == form.rank &&
          cells_for(field, full.sub(0, form.rank)) != common) {
        throw ArgumentError(fmt::format("--shape is {}, but the array for '{}' has shape {}",
                                        to_string(common), name, to_string(full)));
      }
      const bool relaid = fits && form.shape.empty() && form.layout != Layout::c;
      made[name] = relaid ? Array::for_field(field, given.shape().sub(0, form.rank), device)
                   : device == Device::host() ? given
                                              : Array::copy_of(given, device);
      if (relaid) copy(made[name], given);
      continue;
    }
    if (!usual_shape_ && !sizes_.contains(name) && !program_.writes(name) && program_.reads(name)) {
      throw ArgumentError(
          fmt::format("the field '{}' is read, but has no data; give it with --in {}=FILE.npy", name, name));
    }
    const Dims grid = covers_grid(field) || sizes_.contains(name) ? Dims() : grid_for(field);
    Dims spatial = sizes_.contains(name)                         ? sizes_.at(name)
                   : !grid.empty()                               ? shape_on(field, grid, arguments({}))
                   : common.size() == form.rank || !usual_shape_ ? common
                                                                 : usual_shape_(form.rank);
    if (!sizes_.contains(name) && covers_grid(field) && spatial.size() == form.rank)
      spatial = shape_on(field, spatial);
    if (form.shape.empty() && spatial.size() != form.rank) {
      throw ArgumentError(fmt::format(
          "'{}' is {}D, but {}", name, form.rank,
          common.empty() ? "its shape is not known; give --shape or an --in"
                         : "the shape given is " + to_string(spatial) + "; give it its own with --size"));
    }
    if (fortran && form.layout == Layout::c) form.layout = Layout::f;
    const Decomposition* const parts = parts_of(name);
    if (parts != nullptr && form.shape.empty() && spatial != parts->shape()) {
      throw ArgumentError(fmt::format("'{}' would have shape {}, but the grid has shape {}", name,
                                      to_string(spatial), to_string(parts->shape())));
    }
    if (parts != nullptr) form.shape = form.strides = {};
    made[name] =
        Array::for_field(Field(name, form), parts != nullptr ? parts->part_shape() : spatial, device);
    if (usual_shape_) fill_random(made[name], settings_.seed * 1000 + made.size());
  }
  if (usual_shape_) centre_lists(made);
  return made;
}

void Job::centre_lists(const Arrays& arrays) const {
  Dims grid;
  for (const Field& field : program_.fields()) {
    if (has_role(field, FieldRole::grid) && field.options().rank > grid.size())
      grid = arrays.at(field.name()).shape().sub(0, field.options().rank);
  }
  for (const Field& field : program_.fields()) {
    if (has_role(field, FieldRole::list) && !inputs_.contains(field.name()))
      centre_points(field, arrays.at(field.name()), grid);
  }
}

bool Job::has_all_arrays() const {
  return !inputs_.empty() && std::ranges::all_of(program_.fields(), [&](const Field& field) {
    const bool sized =
        !given_shape(field).empty() || !covers_grid(field) || field.options().rank == shape().size();
    return inputs_.contains(field.name()) || (program_.writes(field.name()) && sized);
  });
}

}  // namespace stencilc::tools
