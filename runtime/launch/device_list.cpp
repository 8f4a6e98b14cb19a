#include "launch/device_list.hpp"

#include <numeric>

namespace stencilc::runtime {

DeviceList upload_list(const Cells& cells, const Dims& order, bool tiled, const Options& options) {
  if (!cells.list || cells.list->empty()) return {};
  const int rank = order.size();
  std::vector<std::pair<Dims, int>> sorted;
  for (std::size_t at = 0; at < cells.list->size(); at += rank)
    sorted.emplace_back(plan::in_order(Dims(std::span(&(*cells.list)[at], rank)), order), at / rank);
  std::ranges::sort(sorted);
  const Dims low = plan::in_order(cells.box.low, order);
  Dims counts = plan::in_order(cells.box.high, order).sub(0, rank - 1);
  for (int axis = 0; axis < counts.size(); ++axis) counts[axis] -= low[axis];
  std::vector<std::int64_t> coordinates;
  std::vector<std::int32_t> listed;
  std::vector<std::int32_t> rows(tiled ? counts.product() + 1 : 0);
  for (auto [cell, entry] : sorted) {
    coordinates.insert(coordinates.end(), cell.begin(), cell.end());
    for (int axis = 0; axis < rank; ++axis) cell[axis] -= low[axis];
    listed.insert(listed.end(), {static_cast<std::int32_t>(cell.back()), entry});
    if (tiled) ++rows[ravel(cell.sub(0, rank - 1), counts) + 1];
  }
  std::partial_sum(rows.begin(), rows.end(), rows.begin());
  const auto upload = [&](const auto& values, const Dims& shape) {
    return Array::copy_of(View(values.data(), shape), Device::of(options.target), options.context);
  };
  return {tiled ? Array() : upload(coordinates, {std::ssize(sorted), rank}),
          tiled ? upload(rows, {std::ssize(rows)}) : Array(), upload(listed, {std::ssize(listed)})};
}

}  // namespace stencilc::runtime
