// Prints a group of ordered blocks: its bodies, and the tables that the templates run them by.
#include "codegen/kernel.hpp"
#include "codegen/render.hpp"

namespace stencilc::codegen {
namespace {

using plan::Columns;

class ColumnPrinter {
 public:
  ColumnPrinter(const BackendTraits& backend, const plan::Request& request, const plan::Buffers& buffers,
                const Columns& columns, int number)
      : request_(request),
        columns_(columns),
        backend_(backend),
        on_gpu_(backend_.machine(request.target, 1).thread_per_cell),
        kernel_{{.entry = fmt::format("sc_columns{}", number),
                 .order = columns.order,
                 .assignments = columns.assignments,
                 .lanes = columns.lanes,
                 .tile = {columns.planes, columns.chunk, columns.width}}},
        sources_(buffers, kernel_.launch.slots) {}

  Kernel print() {
    for (const Columns::Body& body : columns_.bodies) add(body);
    track_of_line_.push_back(0);  // An array may not be empty.
    const std::string scratch = scratch_table();
    KernelLaunch& launch = kernel_.launch;
    launch.params = kernel_.needs.params;
    launch.uses_step = kernel_.needs.step;
    size_launch();
    describe();
    std::vector<int> directions;
    for (const bool backward : columns_.backward) directions.push_back(backward ? -1 : 1);
    kernel_.text = kernel_head(request_, launch, sources_.all(), points_) +
                   render("common/columns.in",
                          {{"index", std::string(on_gpu_ && !columns_.wide_offsets ? "i32" : "i64")},
                           {"step_count", std::to_string(columns_.assignments.size())},
                           {"directions", listed(directions)},
                           {"tracks", tracks_},
                           {"bodies", bodies_},
                           {"track_of_line", listed(track_of_line_)},
                           {"scratch", scratch},
                           {"ring_bytes", std::to_string(ring_bytes_)},
                           {"plane_bytes", std::to_string(plane_bytes_)}}) +
                   render(backend_.file("columns.in"), {{"chunk", std::to_string(columns_.chunk)},
                                                        {"turn_bytes", std::to_string(turn_bytes())},
                                                        {"warps", std::to_string(launch.geometry.block.y)},
                                                        {"may_halt", request_.staged.regions.may_fail()},
                                                        {"entry", launch.entry}});
    return std::move(kernel_);
  }

 private:
  [[nodiscard]] int bytes_of(int slot) const {
    return size_of(request_.options(sources_.buffers().slots[slot].field).type);
  }

  void add(const Columns::Body& body) {
    const int number = static_cast<int>(&body - columns_.bodies.data());
    PointRequest wanted{.number = number, .order = columns_.order, .divisions = on_gpu_ ? 8 : 0};
    wanted.is_strip = [](const ir::FieldDecl&) { return false; };
    const Point point = print_stores(request_, body.stores, sources_, std::move(wanted), kernel_.needs);
    points_ += point.text + "\n";
    bodies_ += fmt::format("    {{{}, {:#x}ull, {}, {}, {}, {}}},\n", body.sweep, body.steps, body.steady,
                           track_count_, body.tracks.size(), track_of_line_.size());
    for (const Line& line : point.lines) {
      const auto is_it = [&](const Columns::Track& track) {
        return sources_.find(track.slot, track.component) == line.source && track.offset == line.offset;
      };
      track_of_line_.push_back(std::ranges::find_if(body.tracks, is_it) - body.tracks.begin());
    }
    std::int64_t place = 0;
    for (const Columns::Track& track : body.tracks) {
      tracks_ += fmt::format("    {{{}, {}, {}, {}, {}, {}, {:#x}u, {}, {{{}}}}},\n",
                             sources_.find(track.slot, track.component), track.first, track.last, track.loads,
                             track.stores, columns_.turned.contains(track.slot), track.leaves, place,
                             listed(track.offset));
      place += (columns_.chunk + track.last - track.first) * bytes_of(track.slot);
    }
    buffer_bytes_ = std::max(buffer_bytes_, place);
    track_count_ += body.tracks.size();
  }

  /// Places count the bytes of one column.
  std::string scratch_table() {
    std::string table;
    for (const Source& source : sources_.all()) {
      const int slot = kernel_.launch.slots[source.field];
      const auto scratch = columns_.scratch.find(slot);
      const int ring = scratch == columns_.scratch.end() ? -1 : scratch->second;
      std::int64_t& used = ring > 0 ? ring_bytes_ : plane_bytes_;
      table += fmt::format("    {{{}, {}, {}}},\n", ring, used, is_written(slot));
      if (ring >= 0) used += std::int64_t{std::max(ring, 1)} * bytes_of(slot);
    }
    return table;
  }

  [[nodiscard]] bool is_written(int slot) const {
    return std::ranges::any_of(columns_.bodies, [&](const Columns::Body& body) {
      return std::ranges::any_of(
          body.tracks, [&](const Columns::Track& track) { return track.stores && track.slot == slot; });
    });
  }

  /// A warp's room for transposing a chunk.
  [[nodiscard]] std::int64_t turn_bytes() const {
    int widest = 0;
    for (const int slot : columns_.turned) widest = std::max(widest, bytes_of(slot));
    return (columns_.chunk + 1) * columns_.width * widest;
  }

  void size_launch() {
    // Small blocks waste the least shared memory, but a multiprocessor takes only so many.
    constexpr std::int64_t kLeastBlockBytes = 8 << 10;
    KernelLaunch& launch = kernel_.launch;
    const std::int64_t column = ring_bytes_ + columns_.planes * plane_bytes_;
    if (!on_gpu_) {
      launch.pitch = columns_.width + columns_.lanes;
      launch.scratch_bytes = (column + buffer_bytes_) * launch.pitch;
      return;
    }
    const std::int64_t warp = column * columns_.width + turn_bytes();
    const std::int64_t warps = warp < kLeastBlockBytes ? 2 : 1;
    launch.scratch_bytes = warps * warp;
    launch.geometry = {{columns_.width, warps}, {plan::ceil_div(columns_.tiles, warps)}};
  }

  void describe() {
    KernelLaunch& launch = kernel_.launch;
    launch.kind = "columns";
    launch.in_columns = true;
    const std::size_t sweeps = columns_.backward.size();
    launch.description =
        fmt::format("{} sweep{} along axis {}, for {} columns and {} planes at a time{}", sweeps,
                    sweeps == 1 ? "" : "s", columns_.axis(), columns_.width, columns_.chunk,
                    columns_.turned.empty() ? "" : "\nthe arrays' columns are transposed on the chip");
    const std::string_view place = on_gpu_ ? "shared memory" : "the cache";
    for (const auto& [slot, ring] : columns_.scratch) {
      launch.kept.emplace_back(slot, ring == 0 ? fmt::format("columns in {}", place) : "the last few planes");
    }
  }

  const plan::Request& request_;
  const Columns& columns_;
  const BackendTraits& backend_;
  bool on_gpu_;
  Kernel kernel_;
  Sources sources_;
  std::string points_;
  std::string bodies_;
  std::string tracks_;
  std::size_t track_count_ = 0;
  std::vector<std::int64_t> track_of_line_;
  std::int64_t ring_bytes_ = 0;
  std::int64_t plane_bytes_ = 0;
  std::int64_t buffer_bytes_ = 0;
};

}  // namespace

Kernel columns_kernel(const BackendTraits& backend, const plan::Request& request,
                      const plan::Buffers& buffers, const plan::Columns& columns, int number) {
  return ColumnPrinter(backend, request, buffers, columns, number).print();
}

}  // namespace stencilc::codegen
