// What the loops and nests of a wavefront take for one cell, whatever the tiles.
#include <set>

#include "backends/cpu/tile_model.hpp"

namespace stencilc::backends::cpu {
namespace {

using plan::Wavefront;

/// To find a cell of a list.
constexpr double kListedCycles = 8;

}  // namespace

double TileModel::bytes_of(int field, double cells) const {
  const Dims shape = request_.problem.arrays[field].shape.sub(0, rank_);
  const double share = static_cast<double>(shape.product()) / std::max(cells, 1.0);
  return bytes_of(field) * (request_.is_off_grid(field) ? std::min(share, 1.0) : 1);
}

bool TileModel::is_stored(const passes::Store& store) const {
  return !request_.field(store.field).decl->fold;
}

Extents TileModel::spread_of(const Dims& low, const Dims& high) const {
  Dims spread = high;
  for (int axis = 0; axis < rank_; ++axis) spread[axis] -= low[axis];
  return along(plan::in_order(spread, wavefront_.order), 0);
}

LoopCost TileModel::cost_of(const Wavefront::Loop& loop, NestCost& nest) {
  const passes::Stage& stage = request_.staged.stages[loop.stage];
  std::vector<ir::NodeRef> values;
  for (const passes::Store& store : loop.stores) values.push_back(store.value);
  const analysis::Work work = analysis::work_of(values);
  const auto stores = static_cast<double>(values.size());
  const double vectors =
      static_cast<double>(work.widest) / std::min(machine_.vector_bytes, work.widest * wavefront_.lanes);
  const double loads = static_cast<double>(work.loads) * (1 + 1.0 / loop.rows) / 2 + stores;
  const Extents low = along(loop.need.low, 0);
  const Extents high = along(loop.need.high, 0);
  // The operands that have no register cost a store and a load.
  const double spilled = std::max(1 - machine_.registers / (work.live * vectors * wavefront_.lanes), 0.0);
  LoopCost cost{vectors * std::max(static_cast<double>(work.instructions) * (1 + spilled) /
                                       machine_.instructions_per_cycle,
                                   loads / machine_.loads_per_cycle) +
                    1.0 / wavefront_.lanes,
                static_cast<double>(work.instructions),
                stores,
                {low.z + high.z, low.y + high.y, low.x + high.x},
                loop.joins_rows};
  const auto sort = [&](int slot, std::size_t times) {
    if (!loop.interleaves || !wavefront_.interleaved.contains(slot)) return;
    const auto shuffles =
        static_cast<double>(times * request_.options(buffers_.slots[slot].field).components.product());
    cost.cycles += vectors * shuffles / machine_.instructions_per_cycle;
  };
  for (const analysis::Read& read : stage.reads) sort(read.field, read.offsets.size());
  for (const passes::Store& store : loop.stores) sort(buffers_.destination[store.field], 1);
  if (loop.by_cells) cost.cycles = kListedCycles + cost.instructions + static_cast<double>(work.loads);
  // The statements of a lattice rule all list the same cell of each population, and no plane is used again.
  const bool lattice =
      std::ranges::all_of(stage.reads, [](const analysis::Read& read) { return read.low == read.high; });
  std::set<std::tuple<int, int, Dims>> cells;
  for (const analysis::Read& read : stage.reads) {
    if (lattice && !cells.emplace(read.field, read.component, read.low).second) continue;
    std::set<std::int64_t> planes;
    for (const Dims& offset : read.offsets)
      planes.insert(rank_ > 1 ? offset[static_cast<int>(wavefront_.order[wavefront_.z()])] : 0);
    const double together = wavefront_.y() == wavefront_.z() ? loop.rows : 1;
    nest.plane_bytes +=
        bytes_of(read.field, nest.cells) * (static_cast<double>(planes.size()) + together - 1) / together;
    cost.sheets += rank_ == 2 && wavefront_.y() >= 0 ? 1 : static_cast<double>(planes.size());
    element_ = std::max(element_, bytes_of(read.field));
  }
  for (const passes::Store& store : loop.stores) {
    if (!is_stored(store)) continue;
    nest.plane_bytes +=
        bytes_of(store.field) * (loop.in_place || (wavefront_.streaming && loop.realigns) ? 1 : 2);
    if (wavefront_.written_back.contains(store.field)) {
      cost.cycles += 2 * bytes_of(store.field) / machine_.levels[1].bytes_per_cycle;
      cost.sheets += kCallCycles / kCallCyclesPerSheet;
    }
    element_ = std::max(element_, bytes_of(store.field));
    if (const auto ring = wavefront_.rings.find({buffers_.destination[store.field], store.component});
        ring != wavefront_.rings.end())
      nest.ring_bytes += bytes_of(store.field) * ring->second;
  }
  return cost;
}

NestCost TileModel::cost_of(const plan::Nest& nest, const Wavefront::Nest& loops) {
  const analysis::Box& box = request_.problem.cells[nest.whole.assignment].box;
  const int x = static_cast<int>(wavefront_.order.back());
  const Wavefront::Loop& last = wavefront_.loops[loops.last_loop];
  const auto step = static_cast<double>(box.step[x] == last.step ? last.step : 1);
  NestCost cost{cells_of(request_, nest.whole) * step,
                last.by_cells ? 0 : std::max(static_cast<double>(box.count(x)) * step, 1.0)};
  for (int n = loops.first_loop; n <= loops.last_loop; ++n) {
    cost.loops.push_back(cost_of(wavefront_.loops[n], cost));
    if (!last.by_cells) vectors_ += cost.cells / wavefront_.lanes / wavefront_.loops[n].rows;
  }
  std::map<std::pair<int, int>, std::pair<Dims, Dims>> reads;
  for (const analysis::Read& read : nest.whole.reads) {
    auto& [low, high] = reads.try_emplace({read.field, read.component}, read.low, read.high).first->second;
    for (int axis = 0; axis < rank_; ++axis) {
      low[axis] = std::min(low[axis], read.low[axis]);
      high[axis] = std::max(high[axis], read.high[axis]);
    }
  }
  for (const auto& [stream, ends] : reads) {
    const Extents spread = spread_of(ends.first, ends.second);
    cost.touched_bytes += bytes_of(stream.first, cost.cells);
    cost.halo_bytes += bytes_of(stream.first, cost.cells) * spread.z;
    cost.spread = {std::max(cost.spread.z, spread.z), std::max(cost.spread.y, spread.y),
                   std::max(cost.spread.x, spread.x)};
  }
  cost.array_bytes = cost.touched_bytes;
  for (const passes::Store& store : last.stores) {
    if (!is_stored(store)) continue;
    const bool read = reads.contains({buffers_.destination[store.field], store.component});
    cost.touched_bytes += read ? 0 : bytes_of(store.field);
    cost.array_bytes +=
        bytes_of(store.field) *
        (read || wavefront_.streaming || wavefront_.written_back.contains(store.field) ? 1 : 2);
  }
  return cost;
}

void TileModel::count_streams(std::span<const plan::Nest> nests) {
  std::map<std::pair<int, int>, bool> written;
  for (int level = 0; level < std::min(wavefront_.depth, 4); ++level) {
    for (const plan::Nest& nest : nests) {
      for (const analysis::Read& read : nest.whole.reads)
        written.try_emplace(
            {buffers_.holder(buffers_.slot_of(read.field, read.version), level), read.component}, false);
      for (const passes::Store& store : nest.whole.stores) {
        if (const int slot = buffers_.destination[store.field]; slot >= 0 && is_stored(store))
          written[{wavefront_.written_back.contains(store.field) ? store.field : buffers_.holder(slot, level),
                   store.component}] = true;
      }
    }
  }
  for (const auto& [stream, writes] : written) {
    const int field = buffers_.slots[stream.first].field;
    double bytes = bytes_of(field, most_cells_);
    // A view that moves on with the steps has new cells each time.
    if (const std::optional<ir::ArrayView>& view = request_.field(field).decl->view) {
      const int axis = view->find(ir::ArrayView::Axis::Kind::step);
      bytes *= axis < 0 ? 1 : wavefront_.depth / static_cast<double>(view->axes[axis].value);
    }
    resident_bytes_ += bytes;
    pass_bytes_ += writes && !wavefront_.streaming ? 2 * bytes : bytes;
  }
}

}  // namespace stencilc::backends::cpu
