// Before:  h = h + e[1] - e  runs over the whole array, and then  e = e + h - h[-1]  does.
// After:   both run on one tile at a time, each so far behind the other that it reads only what is ready, and
//          overwrites only what has been read.
#include <map>
#include <set>

#include "analysis/bounds.hpp"
#include "analysis/pushes.hpp"
#include "backends/cpu/cpu.hpp"

namespace stencilc::backends::cpu {
namespace {

/// One component of the array in a slot.
using Stream = std::pair<int, int>;

struct Access {
  Stream stream;
  bool writes = false;
  /// In loop order.
  analysis::Margin reach;
};

/// The lags along one axis. With `reversed`, those for a walk from its high end.
class Trail {
 public:
  Trail(const plan::Buffers& buffers, int axis, bool reversed)
      : buffers_(buffers), axis_(axis), reversed_(reversed) {}

  /// The least lag of a nest that runs `steps` steps after those that have been added.
  [[nodiscard]] std::int64_t least_lag(const std::vector<Access>& accesses, int steps) const {
    std::int64_t lag = 0;
    for (const Access& access : accesses) {
      const Stream stream{buffers_.holder(access.stream.first, steps), access.stream.second};
      const std::int64_t ahead = (reversed_ ? access.reach.low : access.reach.high)[axis_];
      if (const auto written = written_.find(stream); written != written_.end())
        lag = std::max(lag, written->second + ahead);
      if (const auto read = read_.find(stream); access.writes && read != read_.end())
        lag = std::max(lag, read->second + ahead);
    }
    return lag;
  }

  std::int64_t add(const std::vector<Access>& accesses) {
    const std::int64_t lag = least_lag(accesses, 0);
    for (const Access& access : accesses) {
      std::int64_t& last = (access.writes ? written_ : read_)[access.stream];
      last = std::max(last, lag + (reversed_ ? access.reach.high : access.reach.low)[axis_]);
    }
    return lag;
  }

 private:
  const plan::Buffers& buffers_;
  int axis_;
  bool reversed_;
  /// How far behind the front each stream is written, and is last read.
  std::map<Stream, std::int64_t> written_;
  std::map<Stream, std::int64_t> read_;
};

/// How far a nest's cells lie outside the arrays. Only a temp's can.
std::int64_t overhang_of(const plan::Request& request, const plan::Nest& nest, int field, int axis) {
  if (request.is_off_grid(field)) return 0;
  const analysis::Box& box = request.problem.cells[nest.whole.assignment].box;
  return std::max<std::int64_t>(
      {0, -box.low[axis], box.high[axis] - request.problem.arrays[field].shape[axis]});
}

std::vector<Access> accesses_of(const plan::Request& request, const plan::Buffers& buffers,
                                const plan::Nest& nest, const std::set<int>& changing,
                                plan::Wavefront& wavefront) {
  const Dims& order = wavefront.order;
  const analysis::Margin none = analysis::Margin::none(order.size());
  std::vector<Access> accesses;
  for (const analysis::Read& read : nest.whole.reads) {
    const int slot = buffers.slot_of(read.field, read.version);
    if (!changing.contains(slot)) continue;
    const ir::ProgramField& field = request.field(read.field);
    const analysis::Margin reach = with_mirrors(reach_of(read, none), field);
    Access& access =
        accesses.emplace_back(Access{{slot, read.component},
                                     false,
                                     {plan::in_order(reach.low, order), plan::in_order(reach.high, order)}});
    for (int i = 0; i < order.size(); ++i) {
      const Sides<Border>& sides = field.borders[order[i]];
      if (!analysis::has_border(sides)) continue;
      // A border takes a cell that is outside to one that is as far inside.
      const std::int64_t extra = 2 * overhang_of(request, nest, read.field, static_cast<int>(order[i]));
      access.reach.low[i] += extra;
      access.reach.high[i] += extra;
      if (access.reach.low[i] + access.reach.high[i] == 0) continue;
      if (sides.low.mode == BorderMode::wrap || sides.high.mode == BorderMode::wrap) wavefront.wraps[i] = 1;
    }
  }
  for (const passes::Store& store : nest.whole.stores) {
    const int slot = buffers.destination[store.field];
    if (slot < 0) continue;
    Access& access = accesses.emplace_back(Access{{slot, store.component}, true, none});
    if (store.offset.empty()) continue;
    const Dims offset = plan::in_order(store.offset, order);
    access.reach.include(offset);
    for (int i = 0; i < order.size(); ++i) {
      if (analysis::border_ahead(request.field(store.field).borders[order[i]], offset[i]) == BorderMode::wrap)
        wavefront.wraps[i] = 1;
    }
  }
  return accesses;
}

}  // namespace

void skew(const plan::Request& request, const plan::Buffers& buffers, std::span<const plan::Nest> nests,
          plan::Wavefront& wavefront) {
  std::set<int> changing;
  int longest_rotation = 1;
  for (const plan::Rotation& rotation : buffers.rotations) {
    changing.insert(rotation.slots.begin(), rotation.slots.end());
    longest_rotation = std::max(longest_rotation, static_cast<int>(rotation.slots.size()));
  }
  for (const plan::Nest& nest : nests) {
    for (const passes::Store& store : nest.whole.stores) changing.insert(buffers.destination[store.field]);
  }
  std::vector<std::vector<Access>> accesses;
  for (const plan::Nest& nest : nests)
    accesses.push_back(accesses_of(request, buffers, nest, changing, wavefront));

  for (int axis = 0; axis < wavefront.order.size(); ++axis) {
    for (const bool reversed : {false, true}) {
      const auto lag_of = [&](std::size_t nest) -> std::int64_t& {
        return (reversed ? wavefront.nests[nest].rise : wavefront.nests[nest].lag)[axis];
      };
      Trail trail(buffers, axis, reversed);
      for (std::size_t nest = 0; nest < nests.size(); ++nest) lag_of(nest) = trail.add(accesses[nest]);
      std::int64_t& step = (reversed ? wavefront.step_rise : wavefront.step_lag)[axis];
      for (int later = 1; later <= longest_rotation; ++later) {
        for (std::size_t nest = 0; nest < nests.size(); ++nest)
          step = std::max(step, plan::ceil_div(trail.least_lag(accesses[nest], later) - lag_of(nest), later));
      }
    }
    // The seam takes in the cells that lie outside the arrays. Along x it is at least a vector wide.
    const int own = static_cast<int>(wavefront.order[axis]);
    for (const plan::Nest& nest : nests) {
      for (const analysis::Read& read : nest.whole.reads) {
        if (!analysis::has_border(request.field(read.field).borders[own])) continue;
        wavefront.seam_margin[axis] =
            std::max(wavefront.seam_margin[axis], 2 * overhang_of(request, nest, read.field, own));
      }
    }
  }
  wavefront.seam_margin[wavefront.x()] += wavefront.lanes;
}

}  // namespace stencilc::backends::cpu
