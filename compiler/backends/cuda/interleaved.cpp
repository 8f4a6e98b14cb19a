// Before:  each component of f(9) is loaded with a stride of 9, so a warp's load touches nine lines.
// After:   a warp copies whole rows of cells to shared memory, where its threads find the components.
#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {

bool is_interleaved(const plan::Request& request, const plan::Buffers& buffers, int slot, int x) {
  const int field = buffers.slots[slot].field;
  const FieldOptions& options = request.options(field);
  return options.components.product() > 1 && !request.is_off_grid(field) &&
         std::ranges::all_of(buffers.forms_of(slot), [&](const plan::ArrayForm* form) {
           return form->strides[x] == options.components.product() &&
                  form->strides.sub(options.rank, form->strides.size()) == dense_strides(options.components);
         });
}

void find_interleaved(const plan::Request& request, const plan::Buffers& buffers, plan::Pipeline& pipeline) {
  const plan::Dataflow& flow = pipeline.flow;
  const int x = flow.axis(plan::kX);
  // By slot, and whether it is written.
  std::map<std::pair<int, bool>, std::vector<int>> arrays;
  for (int value = 0; value < std::ssize(flow.values); ++value) {
    const plan::Dataflow::Value& own = flow.values[value];
    const int slot = own.result() ? own.destination : own.field;
    if ((own.input || own.result()) && own.is_short == std::array<bool, 3>() &&
        is_interleaved(request, buffers, slot, x))
      arrays[{slot, own.result()}].push_back(value);
  }
  for (const auto& [key, values] : arrays) {
    const auto [slot, written] = key;
    const auto queue = [&](int value) -> const plan::Pipeline::Queue& {
      return pipeline.queues[(written ? pipeline.queue_of.back() : pipeline.queue_of.front())[value]];
    };
    const auto [newest, oldest] =
        std::ranges::minmax(values, {}, [&](int value) { return queue(value).lag; });
    const auto components = static_cast<int>(request.options(buffers.slots[slot].field).components.product());
    // Whole cells can be stored only if all their components are ready together, on the same cells.
    const auto is_like_first = [&](int value) {
      return queue(value).lag == queue(newest).lag &&
             (flow.values[value].previous >= 0
                  ? flow.values[newest].previous >= 0
                  : flow.values[newest].previous < 0 && queue(value).task == queue(newest).task);
    };
    if (written && (std::ssize(values) < components || !std::ranges::all_of(values, is_like_first))) continue;
    // A thread can take its own cells of two components from memory, if they make whole words.
    const int size = size_of(request.options(buffers.slots[slot].field).type);
    if (values.size() == 2 && flow.values[values[0]].component != flow.values[values[1]].component &&
        2 * size * pack_of_pairs(request, buffers, slot, x) == 16 && queue(newest).lag == queue(oldest).lag &&
        queue(values[0]).task == queue(values[1]).task) {
      pipeline.partners[values[0]] = values[1];
      pipeline.partners[values[1]] = values[0];
      continue;
    }
    if (pipeline.staged == 0) continue;
    pipeline.interleaved.push_back(
        {.values = values,
         .components = components,
         .lag = queue(newest).lag,
         .slots = written ? 0 : pipeline.staged + 1 + queue(oldest).lag - queue(newest).lag});
    for (const int value : values)
      pipeline.lead_in = std::max(pipeline.lead_in, queue(value).need_low[plan::kZ] - queue(newest).lag);
  }
}

}  // namespace stencilc::backends::cuda
