// The arrays that a GPU's kernels work on, beside the user's.
#include <set>

#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {
namespace {

using plan::Dataflow;

/// The shape of the fields that stages of this rank write.
Dims written_shape(const plan::Request& request, int rank) {
  for (const passes::Stage& stage : request.staged.stages) {
    for (const passes::Store& store : stage.stores) {
      if (stage.rank == rank && !request.options(store.field).temp && !request.is_off_grid(store.field))
        return request.problem.arrays[store.field].shape.sub(0, rank);
    }
  }
  return {};
}

}  // namespace

void widen_temps(const plan::Request& request, plan::Buffers& buffers) {
  if (!request.staged.uniform || request.problem.standalone) return;
  for (plan::Slot& slot : buffers.slots) {
    const ir::FieldDecl& field = *request.field(slot.field).decl;
    if (!field.options.temp || field.fold || request.staged.regions.touched(slot.field)) continue;
    const int rank = field.options.rank;
    const Dims whole = written_shape(request, rank);
    bool fits = !whole.empty() && 2 * slot.form.shape.sub(0, rank).product() > whole.product();
    for (int axis = 0; fits && axis < rank; ++axis) {
      const bool bordered = analysis::has_border(request.field(slot.field).borders[axis]);
      fits = bordered ? slot.form.origin[axis] == 0 && slot.form.shape[axis] == whole[axis]
                      : slot.form.origin[axis] >= 0 &&
                            slot.form.origin[axis] + slot.form.shape[axis] <= whole[axis];
    }
    if (fits) slot.form = plan::temp_form(request, slot.field, whole, Dims::filled(rank, 0));
  }
}

std::vector<int> like_arguments(const plan::Buffers& buffers, const std::vector<int>& slots,
                                const std::vector<codegen::Source>& sources) {
  std::vector<int> like;
  for (const codegen::Source& source : sources) {
    const int own = slots[source.field];
    const auto is_same = [&](const plan::ArrayForm* form) {
      return same_geometry(*form, buffers.slots[own].form);
    };
    const auto first = std::ranges::find_if(slots, [&](int slot) {
      return slot == own || (std::ranges::all_of(buffers.forms_of(slot), is_same) &&
                             std::ranges::all_of(buffers.forms_of(own), is_same));
    });
    like.push_back(static_cast<int>(first - slots.begin()));
  }
  return like;
}

int direct_width(const plan::Request& request, const plan::Buffers& buffers, int field, int x, int lanes) {
  const ir::ProgramField& own = request.field(field);
  if (!own.decl->varies_along(x) || (own.decl->view && analysis::has_border(own.borders[x]))) return 1;
  const int size = size_of(own.decl->options.type);
  std::int64_t bits = lanes | 16 / size;
  for (const plan::ArrayForm* form : buffers.forms_of(field))
    bits |= pack_of(*form, size, x) | form->origin[x];
  if (const auto& view = own.decl->view; view && view->time_axis() >= 0)
    bits |=
        request.problem.arrays[request.staged.program.field_index(view->array)].strides[view->time_axis()];
  return static_cast<int>(bits & -bits);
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

void add_seam_arrays(Dataflow& flow, plan::Buffers& buffers) {
  // Where a tile reads only its own cells of a field, nothing needs saving.
  const plan::Pipeline needs = unroll_steps(flow, 1, 0, false);
  std::map<int, int> spares;
  for (const plan::Pipeline::Queue& queue : needs.queues) {
    Dataflow::Value& value = flow.values[queue.value];
    if (value.successor < 0 || (queue.need_low == plan::Triple() && queue.need_high == plan::Triple()))
      continue;
    if (!spares.contains(value.field)) {
      buffers.add_spare(value.field, {});
      buffers.rotations.pop_back();
      spares[value.field] = std::exchange(buffers.destination[value.field], value.field);
    }
    value.seams = spares[value.field];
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
