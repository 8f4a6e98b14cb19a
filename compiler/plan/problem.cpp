#include "plan/problem.hpp"

#include <numeric>

namespace stencilc::plan {

Dims program_order(int rank) {
  Dims order = Dims::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Dims loop_order(const Request& request, int rank) {
  Dims order = program_order(rank);
  // Scattered stores cost more than scattered loads, so the first array that is written decides.
  for (const analysis::Footprint& footprint : request.staged.regions.footprints) {
    const FieldOptions& options = request.options(footprint.field);
    if (options.rank != rank || options.temp || request.field(footprint.field).decl->view) continue;
    const ArrayForm& form = request.problem.arrays[footprint.field];
    std::ranges::stable_sort(order, std::greater(), [&](std::int64_t entry) {
      const int axis = static_cast<int>(entry);
      return form.shape[axis] == 1 ? INT64_MAX : std::abs(form.strides[axis]);
    });
    break;
  }
  return order;
}

Dims in_order(const Dims& logical, const Dims& order) {
  Dims result;
  for (const std::int64_t axis : order) result.push_back(logical[static_cast<int>(axis)]);
  return result;
}

Dims strides_in_order(const Dims& shape, const Dims& order) {
  const Dims sorted = dense_strides(in_order(shape, order));
  Dims strides = shape;
  for (int i = 0; i < order.size(); ++i) strides[static_cast<int>(order[i])] = sorted[i];
  return strides;
}

}  // namespace stencilc::plan
