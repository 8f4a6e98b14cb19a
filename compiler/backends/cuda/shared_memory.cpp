// Lays out a pipeline's shared memory, and the stashes on its threads' stacks.
#include <bit>

#include "backends/cuda/cuda.hpp"

namespace stencilc::backends::cuda {
namespace {

using plan::kY;
using plan::Pipeline;
using Queue = Pipeline::Queue;

}  // namespace

void place_in_shared(const plan::Request& request, bool rings, plan::Pipeline& pipeline) {
  const plan::Dataflow& flow = pipeline.flow;
  const auto bytes_of = [&](const Queue& queue) {
    return size_of(request.options(flow.values[queue.value].field).type);
  };
  pipeline.exchange_bytes = pipeline.stash_bytes = 0;
  for (Queue& queue : pipeline.queues) {
    if (flow.is_stashed(queue.value)) {
      queue.planes = static_cast<int>(std::bit_ceil<unsigned>(queue.planes));
      queue.shared_place = plan::round_up(pipeline.stash_bytes, bytes_of(queue) * pipeline.lanes);
      if (queue.task >= 0)
        pipeline.stash_bytes = static_cast<int>(queue.shared_place) +
                               queue.planes * pipeline.rows * pipeline.lanes * bytes_of(queue);
      continue;
    }
    const int reach = std::max(queue.reach_low[kY], queue.reach_high[kY]);
    queue.ring = reach > 0 && (rings || reach > pipeline.rows)
                     ? std::max(queue.oldest_y, queue.oldest_x) - queue.age_y + 2
                     : 0;
    const int rows = queue.ring > 0 ? queue.ring * (pipeline.warps * pipeline.rows + reach + 1) + reach + 1
                                    : 2 * pipeline.warps * (queue.reach_low[kY] + queue.reach_high[kY]);
    queue.shared_place = pipeline.exchange_bytes;
    pipeline.exchange_bytes += std::int64_t{rows} * kWarp * pipeline.lanes * bytes_of(queue);
  }
  // Rows that are not made of packs go through shared memory on their way out.
  pipeline.shared_bytes =
      pipeline.exchange_bytes +
      (pipeline.packed ? 0 : std::int64_t{pipeline.warps} * kWarp * pipeline.lanes * pipeline.element);
  for (Pipeline::Interleaved& array : pipeline.interleaved) {
    array.shared_place = pipeline.shared_bytes;
    pipeline.shared_bytes += std::int64_t{std::max(array.slots * pipeline.rows, 1)} * pipeline.warps * kWarp *
                             pipeline.lanes * array.components *
                             size_of(request.options(flow.values[array.values[0]].field).type);
  }
  for (Queue& queue : pipeline.queues) {
    if (pipeline.staged == 0 || !pipeline.is_loaded(queue) || pipeline.interleaved_with(queue.value) >= 0)
      continue;
    const auto pair = pipeline.partners.find(queue.value);
    const bool paired = pair != pipeline.partners.end();
    if (paired && pair->second < queue.value) continue;
    queue.staging_place = pipeline.shared_bytes;
    if (paired) pipeline.queues[pipeline.queue_of[0][pair->second]].staging_place = queue.staging_place;
    pipeline.shared_bytes += std::int64_t{pipeline.staged + 1} * pipeline.warps * pipeline.rows * kWarp *
                             pipeline.lanes * bytes_of(queue) * (paired ? 2 : 1);
  }
}

}  // namespace stencilc::backends::cuda
