// How many columns a thread or a warp takes at once, and where their scratch lies.
#include <bit>

#include "plan/columns.hpp"
#include "plan/geometry.hpp"

namespace stencilc::plan {
namespace {

constexpr int kColumnsInWarp = 32;
/// With fewer warps on a multiprocessor, one of its schedulers would idle. That is worth it only if all the
/// scratch then stays on the chip.
constexpr std::int64_t kFewestWarps = 4;
/// The registers of a GPU thread that may hold prefetched values and the current planes.
constexpr std::int64_t kWindowRegisters = 160;
/// The same where columns are contiguous in memory. Short pieces of such a column waste the L1 cache, so they
/// get more registers.
constexpr std::int64_t kTurnedRegisters = 192;
/// A GPU loads no less than this of a column at once.
constexpr int kSectorBytes = 32;
/// A CPU hides the latency of a recurrence behind this many vectors of columns.
constexpr std::int64_t kVectorsInFlight = 2;
/// Rows of this length let a CPU's prefetcher work.
constexpr std::int64_t kLongRowBytes = 4096;
/// Rows shorter than this cost more than scratch that outgrows the L2 cache, so the scratch may grow up to
/// `kMostScratchBytes` to avoid them.
constexpr std::int64_t kShortRowBytes = 1024;
constexpr std::int64_t kMostScratchBytes = 16 << 20;

class ColumnFitter {
 public:
  ColumnFitter(const Request& request, const Machine& machine, const analysis::Box& cells, Buffers& buffers,
               Columns& columns)
      : request_(request),
        machine_(machine),
        buffers_(buffers),
        columns_(columns),
        across_(columns.order.size() > 1 ? cells.count(lane_axis()) : 1),
        rows_(cells.cells() / across_ / cells.count(columns.axis())) {}

  void fit() {
    for (const auto& [slot, ring] : columns_.scratch)
      columns_.planes = std::max(columns_.planes, request_.problem.arrays[slot].shape[columns_.axis()]);
    if (machine_.thread_per_cell) spill_scratch();
    for (const Columns::Body& body : columns_.bodies) {
      for (const Columns::Track& track : body.tracks) note(track);
    }
    machine_.thread_per_cell ? fit_warps() : fit_vectors();
    columns_.tiles = rows_ * ceil_div(across_, columns_.width);
    for (const auto& [slot, ring] : columns_.scratch) buffers_.slots[slot].owned = false;
  }

 private:
  [[nodiscard]] int lane_axis() const { return static_cast<int>(columns_.order[columns_.order.size() - 2]); }
  [[nodiscard]] const FieldOptions& options(int slot) const {
    return request_.options(buffers_.slots[slot].field);
  }
  [[nodiscard]] std::int64_t cell_bytes(int slot) const {
    return size_of(options(slot).type) * options(slot).components.product();
  }

  void note(const Columns::Track& track) {
    const int bytes = size_of(options(track.slot).type);
    widest_ = std::max(widest_, bytes);
    const ArrayForm& form = buffers_.slots[track.slot].form;
    columns_.wide_offsets = columns_.wide_offsets || needs_wide_offsets(form);
    if (columns_.scratch.contains(track.slot) || columns_.order.size() < 2) return;
    const std::int64_t along = std::abs(form.strides[columns_.axis()]);
    if (along != 0 && along < std::abs(form.strides[lane_axis()])) columns_.turned.insert(track.slot);
  }

  /// What shared memory has no room for gets an array, in which a warp's cells lie side by side.
  void spill_scratch() {
    const auto room_with = [&](std::int64_t warps) {
      return machine_.shared_bytes / warps / kColumnsInWarp - 4 * kSectorBytes;
    };
    const auto bytes_of = [&](int slot, int ring) {
      return (ring > 0 ? ring : columns_.planes) * cell_bytes(slot);
    };
    std::int64_t all = 0;
    for (const auto& [slot, ring] : columns_.scratch) all += bytes_of(slot, ring);
    if (all <= room_with(kFewestWarps - 1)) return;
    std::int64_t room = room_with(kFewestWarps);
    std::erase_if(columns_.scratch, [&](const auto& entry) {
      const auto& [slot, ring] = entry;
      const std::int64_t bytes = bytes_of(slot, ring);
      if (bytes <= room) return (room -= bytes) < 0;
      ArrayForm& form = buffers_.slots[slot].form;
      const int rank = columns_.order.size();
      Dims order = columns_.order;
      if (rank > 1) std::swap(order[rank - 1], order[rank - 2]);
      Dims components;
      for (int axis = rank; axis < form.shape.size(); ++axis) components.push_back(axis);
      form.strides = strides_in_order(form.shape, components.concat(order));
      return true;
    });
  }

  void fit_warps() {
    columns_.width = kColumnsInWarp;
    // Each track holds the current chunk, and prefetches the next.
    std::int64_t words = 1;
    for (const Columns::Body& body : columns_.bodies) {
      std::int64_t own = 0;
      for (const Columns::Track& track : body.steady ? body.tracks : std::vector<Columns::Track>()) {
        const int chunks = (!track.loads                            ? 0
                            : columns_.scratch.contains(track.slot) ? 1
                                                                    : 2) +
                           (track.stores && columns_.turned.contains(track.slot) ? 1 : 0);
        own += chunks * ceil_div(size_of(options(track.slot).type), 4);
      }
      words = std::max(words, own);
    }
    const std::int64_t wanted = request_.schedule.chunk != 0 ? request_.schedule.chunk
                                : columns_.turned.empty()
                                    ? std::min<std::int64_t>(kWindowRegisters / words, 8)
                                    : std::min<std::int64_t>(kTurnedRegisters / words, 16);
    columns_.chunk =
        static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(wanted, 1, 32)));
  }

  void fit_vectors() {
    const Schedule& schedule = request_.schedule;
    const auto fitting = static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(across_, 64)));
    columns_.lanes = std::min(
        schedule.lanes != 0 ? schedule.lanes : machine_.vector_bytes / std::max(widest_, 4), fitting);
    // A ring would save only lines that the cache holds anyway.
    std::int64_t column_bytes = 1;
    for (auto& [slot, ring] : columns_.scratch) {
      if (ring > 1) ring = 0;
      if (ring == 0) column_bytes += columns_.planes * cell_bytes(slot);
    }
    const std::int64_t least = kVectorsInFlight * columns_.lanes;
    const bool turns = !columns_.turned.empty();
    const std::int64_t cached =
        std::max(static_cast<std::int64_t>(machine_.levels[1].bytes) / 2 / column_bytes,
                 std::min(kShortRowBytes / widest_, kMostScratchBytes / column_bytes));
    const std::int64_t shared_out = ceil_div(across_, ceil_div(machine_.cores, rows_));
    const std::int64_t most = schedule.tile_x != 0 ? schedule.tile_x
                              : turns
                                  ? least
                                  : std::max(std::min({kLongRowBytes / widest_, cached, shared_out}), least);
    columns_.width = round_up(ceil_div(across_, ceil_div(across_, most)), columns_.lanes);
    columns_.chunk = schedule.chunk != 0     ? std::min<std::int64_t>(schedule.chunk, 1024)
                     : turns || across_ == 1 ? 256
                                             : 16;
  }

  const Request& request_;
  const Machine& machine_;
  Buffers& buffers_;
  Columns& columns_;
  /// The columns of a row, and the rows.
  std::int64_t across_;
  std::int64_t rows_;
  int widest_ = 1;
};

}  // namespace

void fit_columns(const Request& request, const Machine& machine, const analysis::Box& cells, Buffers& buffers,
                 Columns& columns) {
  ColumnFitter(request, machine, cells, buffers, columns).fit();
}

}  // namespace stencilc::plan
