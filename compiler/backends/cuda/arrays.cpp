// The arrays that a GPU's kernels work on, beside the user's.
#include <set>

#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {
namespace {

using plan::Dataflow;

/// The least shape that holds the fields that stages of this rank write.
Dims written_shape(const plan::Request& request, int rank) {
  Dims hull;
  for (const passes::Stage& stage : request.staged.stages) {
    for (const passes::Store& store : stage.stores) {
      if (stage.rank != rank || request.options(store.field).temp || request.is_off_grid(store.field))
        continue;
      const Dims& shape = request.problem.arrays[store.field].shape;
      if (hull.empty()) hull = shape.sub(0, rank);
      for (int axis = 0; axis < rank; ++axis) hull[axis] = std::max(hull[axis], shape[axis]);
    }
  }
  return hull;
}

}  // namespace

void widen_temps(const plan::Request& request, plan::Buffers& buffers) {
  if (!request.staged.uniform || request.problem.standalone) return;
  for (plan::Slot& slot : buffers.slots) {
    const ir::FieldDecl& field = *request.field(slot.field).decl;
    if (!field.options.temp || field.fold || request.staged.regions.touched(slot.field)) continue;
    const int rank = field.options.rank;
    Dims whole = written_shape(request, rank);
    bool fits = !whole.empty() && 2 * slot.form.shape.sub(0, rank).product() > whole.product();
    for (int axis = 0; fits && axis < rank; ++axis) {
      const bool bordered = analysis::has_border(request.field(slot.field).borders[axis]);
      // On a staggered grid, a temp may have one entry more or less than the fields.
      const std::int64_t end = slot.form.origin[axis] + slot.form.shape[axis];
      if (request.staged.program.extra_faces(rank)[axis] != 0 &&
          (end == whole[axis] + 1 || (bordered && end == whole[axis] - 1)))
        whole[axis] = end;
      fits = bordered ? slot.form.origin[axis] == 0 && slot.form.shape[axis] == whole[axis]
                      : slot.form.origin[axis] >= 0 &&
                            slot.form.origin[axis] + slot.form.shape[axis] <= whole[axis];
    }
    if (fits) slot.form = plan::temp_form(request, slot.field, whole, Dims::filled(rank, 0));
  }
}

double array_share(const plan::Request& request, int field, double cells) {
  if (!request.is_off_grid(field)) return 1;
  const Dims shape = request.problem.arrays[field].shape.sub(0, request.options(field).rank);
  return std::min(static_cast<double>(shape.product()) / std::max(cells, 1.0), 1.0);
}

void add_spares(const plan::Request& request, Dataflow& flow, plan::Buffers& buffers) {
  for (int field = 0; field < std::ssize(request.problem.arrays); ++field) {
    const FieldOptions& options = request.options(field);
    const auto changing = std::ranges::count_if(flow.values, [&](const Dataflow::Value& value) {
      return value.field == field && value.successor >= 0;
    });
    if (changing == 0) continue;
    // A pass writes every cell of the components that change.
    const Dims& none = request.problem.arrays[field].origin;
    Dims all = none;
    for (int axis = 0; axis < options.rank; ++axis) all[axis] += request.problem.arrays[field].shape[axis];
    buffers.add_spare(
        field,
        {none, changing == options.components.product() ? all : none, Dims::filled(options.rank, 1), {}});
    for (Dataflow::Value& value : flow.values) {
      if (value.field == field && value.result()) value.destination = buffers.destination[field];
    }
    // The step's other groups write in place.
    buffers.destination[field] = field;
  }
}

void free_temps(const plan::Request& request, const Dataflow& flow, plan::Buffers& buffers) {
  std::set<int> arrays;
  for (const Dataflow::Value& value : flow.values) {
    if (value.input || value.result()) arrays.insert(value.field);
  }
  for (const passes::Stage& stage : request.staged.stages) {
    if (std::ranges::count(flow.stages, stage.assignment, &Dataflow::Stage::assignment) > 0) continue;
    for (const passes::Store& store : stage.stores) arrays.insert(store.field);
  }
  for (const Dataflow::Value& value : flow.values) {
    if (!arrays.contains(value.field)) buffers.slots[value.field].owned = false;
  }
}

}  // namespace stencilc::backends::cuda
