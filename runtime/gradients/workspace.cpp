#include "gradients/workspace.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "bind/faces.hpp"
#include "distributed/communicator.hpp"
#include "memory/transfer.hpp"

namespace stencilc::runtime {
namespace {

using Role = derivatives::Adjoint::Array::Role;

/// Wide loads, and on a CPU whole cache lines, need arrays and rows that start at a multiple of this.
constexpr std::int64_t kArrayAlignment = 256;
constexpr std::int64_t kScalarBytes = 8;

std::int64_t bytes_of(const View& form) {
  return plan::round_up(form.size() * size_of(form.type()), kArrayAlignment);
}

View dense_like(const View& model) {
  return {nullptr, model.type(), model.shape(), plan::strides_in_order(model.shape(), memory_order(model))};
}

/// The default memory budget: enough to tape every step where that is cheap, and otherwise enough to take
/// each step just twice. On a host, touching fresh memory costs more than repeating those steps.
std::int64_t usual_memory(const Compiled& kernel, const GradientOptions& options, std::int64_t ample) {
  const Target& target = kernel.options.target;
  if (target.backend != Backend::cuda)
    return std::min(sysconf(_SC_PHYS_PAGES) / 4 * sysconf(_SC_PAGESIZE),
                    std::max<std::int64_t>(ample, 128 << 20));
  const std::int64_t free = options.free_bytes
                                ? *options.free_bytes
                                : kernel.options.context.state().gpu(target.device)->free_bytes();
  return std::clamp(ample, free / 4, free / 2);
}

class Former {
 public:
  Former(const Compiled& kernel, const derivatives::Adjoint& adjoint, const Arguments& arguments,
         const std::optional<Decomposition>& parts)
      : program_(adjoint.taping),
        regions_(analysis::find_footprints(program_, adjoint.ghosts)),
        arguments_(arguments),
        parts_(parts),
        device_(Device::of(kernel.options.target)) {
    for (const Argument& argument : arguments) {
      if (std::ranges::count(program_.params, argument.name, &ir::ParamDecl::name) > 0)
        bounds_.push_back(argument);
    }
  }

  /// For a tape's row or a working array. It lies in memory as the array that has its grid does.
  [[nodiscard]] View on_grid(const derivatives::Adjoint::Array& array) const {
    const int model = program_.field_index(array.of);
    const ir::FieldDecl& grid = *program_.fields[analysis::grid_field(program_, regions_, model)].decl;
    const int rank = grid.options.rank;
    FieldOptions options{.type = array.field->options.type,
                         .rank = rank,
                         .within = array.field->options.within,
                         .faces = program_.fields[model].face_axes()};
    const View whole = grid.options.temp ? View(nullptr, options.type, grid.options.shape)
                                         : array_named(arguments_, grid.name, device_);
    const Field field("array", std::move(options));
    const Dims shape =
        parts_ && parts_->shape().size() == rank
            ? parts_->within(box_on(field, parts_->shape(), bounds_)).part_shape()
            : shape_on(field, sum_of(whole.shape().sub(0, rank), face_counts(grid), -1), bounds_);
    Dims order;
    for (const std::int64_t axis : memory_order(whole)) {
      if (axis < rank) order.push_back(axis);
    }
    return {nullptr, field.options().type, shape, plan::strides_in_order(shape, order)};
  }

  /// A row for each step, and an entry for each shot and point.
  [[nodiscard]] View per_point(const derivatives::Adjoint::Array& array, std::int64_t steps) const {
    const ir::Points& points = array.points.value();
    const int rank = points.positions->options.rank;
    Dims shape = array_named(arguments_, points.positions->name, device_).shape().sub(0, rank);
    // If the shots share their positions, only the series counts them.
    if (points.batched && rank == 1)
      shape = array_named(arguments_, points.series->name, device_).shape().sub(1, 2).concat(shape);
    return {nullptr, array.field->options.type, Dims{steps}.concat(shape)};
  }

  [[nodiscard]] bool is_read(int field) const {
    return std::ranges::any_of(regions_.footprints, [&](const analysis::Footprint& own) {
      return std::ranges::count(own.reads, field, &analysis::Read::field) > 0 ||
             std::ranges::any_of(own.touches,
                                 [&](const analysis::Touch& touch) {
                                   return touch.field == field && (touch.read || touch.updated);
                                 }) ||
             (own.domain.region && own.domain.region->cells &&
              own.domain.region->cells->name() == program_.fields[field].decl->name);
    });
  }

 private:
  const ir::Program& program_;
  analysis::Regions regions_;
  const Arguments& arguments_;
  const std::optional<Decomposition>& parts_;
  Device device_;
  Arguments bounds_;
};

}  // namespace

View array_named(const Arguments& arguments, const std::string& name, Device device, std::string_view role) {
  const auto given = std::ranges::find(arguments, name, &Argument::name);
  const std::optional<View> array = given == arguments.end() ? std::nullopt : array_of(*given, device);
  if (!array) throw ArgumentError(fmt::format("no array was given for the {} '{}'", role, name));
  return *array;
}

View derivative_form(const View& array) {
  return {nullptr, unpacked_type(array.type()), array.shape(), array.strides()};
}

View Workspace::Place::in(const View& workspace, std::int64_t further) const {
  // Places do not depend on the address, since a framework may copy a workspace between the passes.
  return {static_cast<char*>(workspace.data()) + at + further, form.type(), form.shape(), form.strides(),
          workspace.device()};
}

View Workspace::zeros_like(const View& model, const View& workspace) const {
  return {zero.in(workspace).data(), model.type(), model.shape(), Dims::filled(model.rank(), 0),
          workspace.device()};
}

Workspace::Workspace(const Compiled& kernel, const derivatives::Adjoint& adjoint, std::int64_t steps,
                     const Arguments& arguments, const GradientOptions& options) {
  const Device device = Device::of(kernel.options.target);
  const Former former(kernel, adjoint, arguments, options.parts);
  const auto add = [&](const View& form) {
    return Place{form, std::exchange(bytes, bytes + bytes_of(form))};
  };
  std::map<std::string, View> written;
  for (const Field& field : kernel.program.fields()) {
    if (!kernel.program.writes(field.name())) continue;
    const View& form = written[field.name()] = dense_like(array_named(arguments, field.name(), device));
    if (former.is_read(adjoint.taping.field_index(field.name()))) checkpoint[field.name()] = add(form);
  }
  states = add(View(nullptr, Type::u64, {std::ssize(kernel.states)}));
  // All tapes share one row for each step, so that taping a few steps leaves the rest of the memory free in
  // one piece.
  Places rows;
  std::int64_t grid_bytes = 0;
  std::int64_t scalar_bytes = 0;
  for (const derivatives::Adjoint::Array& array : adjoint.arrays) {
    if (array.role != Role::tape) continue;
    const View row = array.of.empty() ? View(nullptr, array.field->options.type, {}) : former.on_grid(array);
    std::int64_t& taken = row.rank() == 0 ? scalar_bytes : grid_bytes;
    rows[array.field->name] = {
        row, std::exchange(taken, taken + (row.rank() == 0 ? kScalarBytes : bytes_of(row)))};
  }
  const bool has_grids =
      std::ranges::any_of(rows, [](const auto& row) { return row.second.form.rank() > 0; });
  sizes.row = grid_bytes + plan::round_up(scalar_bytes, has_grids ? kArrayAlignment : 1);
  // All ranks must take the same steps.
  const auto on_all = [&](std::int64_t own) {
    return options.parts ? options.parts->communicator().state().largest(own) : own;
  };
  sizes = {on_all(bytes), on_all(sizes.row)};
  const std::int64_t memory = -on_all(-(
      options.memory ? *options.memory : usual_memory(kernel, options, Revolve::ample_bytes(steps, sizes))));
  std::optional<Revolve> fitting = memory < 0 ? std::nullopt : Revolve::within(steps, sizes, memory);
  if (!fitting) {
    throw ArgumentError(
        fmt::format("the gradient needs a memory of at least {} bytes for its stored states, but has {}; "
                    "with {} it takes no step more than twice",
                    Revolve::least_bytes(steps, sizes), memory,
                    std::min(Revolve::ample_bytes(steps, sizes), steps * sizes.row)));
  }
  plan = std::move(*fitting);
  bytes = plan::round_up(plan.bytes, kArrayAlignment);
  for (const auto& [name, row] : rows) {
    const View& form = row.form;
    others[name] = {View(nullptr, form.type(), Dims{plan.rows}.concat(form.shape()),
                         Dims{sizes.row / size_of(form.type())}.concat(form.strides())),
                    bytes - plan.rows * sizes.row + (form.rank() == 0 ? grid_bytes : 0) + row.at};
  }
  for (const auto& [name, form] : written) {
    if (plan.repeated > 0) replayed[name] = add(form);
  }
  for (const derivatives::Adjoint::Array& array : adjoint.arrays) {
    if (array.profile && options.parts)
      throw ArgumentError(
          fmt::format("there is no gradient for the profile '{}' on a grid that is split into parts",
                      array.profile->name));
    if (array.role == Role::work || array.role == Role::per_cell)
      others[array.field->name] = add(former.on_grid(array));
    if (array.role == Role::per_point) others[array.field->name] = add(former.per_point(array, steps));
    if (array.role == Role::adjoint && !array.reversed && std::ranges::count(options.wrt, array.of) == 0)
      adjoints[array.of] = add(dense_like(derivative_form(array_named(arguments, array.of, device))));
  }
  zero = add(View(nullptr, Type::c128, {1}));
}

}  // namespace stencilc::runtime
