// Before:  the two components of a complex array are loaded and stored apart, with a stride of 2.
// After:   a thread moves its cells of both in one word.
#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {

int pack_of_pairs(const plan::Request& request, const plan::Buffers& buffers, int slot, int x) {
  const FieldOptions& options = request.options(buffers.slots[slot].field);
  const int size = 2 * size_of(options.type);
  if (options.components != Dims{2} || size < 8 || request.problem.standalone ||
      !is_interleaved(request, buffers, slot, x))
    return 0;
  int cells = 16 / size;
  for (const plan::ArrayForm* form : buffers.forms_of(slot)) {
    if (form->alignment < size) return 0;
    plan::ArrayForm whole{form->shape.sub(0, options.rank), {}, {}, form->alignment};
    for (const std::int64_t stride : form->strides.sub(0, options.rank)) {
      if (stride % 2 != 0) return 0;
      whole.strides.push_back(stride / 2);
    }
    cells = std::min(cells, pack_of(whole, size, x));
  }
  return cells;
}

int partner_of(const std::vector<passes::Store>& stores, const passes::Store& store) {
  const auto partner = std::ranges::find_if(stores, [&](const passes::Store& other) {
    return other.field == store.field && other.component != store.component && other.offset == store.offset;
  });
  return partner != stores.end() && std::ranges::count(stores, store.field, &passes::Store::field) == 2
             ? static_cast<int>(partner - stores.begin())
             : -1;
}

}  // namespace stencilc::backends::cuda
