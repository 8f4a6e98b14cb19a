// Prints a wavefront: its points, its tables, and the templates that its loops call for.
#include <fmt/format.h>

#include "backends/cpu/sheets.hpp"

namespace stencilc::backends::cpu {
namespace {

using codegen::listed;
using codegen::render;
using plan::Wavefront;

/// Up to so many rows are fetched far ahead, and more rows only a little.
constexpr std::size_t kStreamsPerCache = 16;
constexpr std::int64_t kFarBytes = 4096;
constexpr std::int64_t kNearBytes = 256;
/// In a wavefront, a loop leaves each plane after the few rows of its tile.
constexpr std::int64_t kSkewedBytes = 1024;

KernelLaunch launch_of(const Wavefront& wavefront, int number) {
  const char* const kind = wavefront.folds ? "fold" : wavefront.skewed() ? "wavefront" : "sweep";
  return {.entry = fmt::format("sc_{}{}", kind, number),
          .order = wavefront.order,
          .lanes = wavefront.lanes,
          .rows = wavefront.loops.back().rows,
          .tile = wavefront.tile,
          .pitch = wavefront.pitch,
          .plane = wavefront.plane,
          .slabs = wavefront.slabs,
          .streaming = wavefront.streaming,
          .skewed = wavefront.skewed(),
          .partials = wavefront.tiles};
}

/// For each source: the argument that its ring is written back to, or -1.
std::vector<int> find_homes(Sheets& sheets) {
  std::vector<int> homes;
  for (const codegen::Source& source : sheets.sources.all()) {
    const bool goes_home =
        sheets.wavefront.written_back.contains(source.program_field) && sheets.ring_planes(source) > 0;
    homes.push_back(goes_home ? sheets.sources.argument(source.program_field) : -1);
  }
  return homes;
}

/// The inner loop.
std::string rows_text(const Sheets& sheets) {
  const Wavefront& wavefront = sheets.wavefront;
  const auto instructions = [&](std::string_view name) {
    return render_for(sheets.request.target.simd, name);
  };
  const bool masks = any_loop(wavefront, &Wavefront::Loop::masked);
  const bool crosses = any_loop(wavefront, &Wavefront::Loop::crosses);
  const bool interleaves = any_loop(wavefront, &Wavefront::Loop::interleaves);
  const bool bounds = std::ranges::any_of(sheets.sources.all(), [&](const codegen::Source& source) {
    return sheets.request.is_off_grid(source.program_field);
  });
  const bool realigns = wavefront.may_stream && wavefront.loops.back().realigns;
  return render(
      "cpu/rows.in",
      {{"may_stream", fmt::format("{}", wavefront.may_stream)},
       {"streams", instructions("streams.in")},
       {"masks", masks},
       {"aligned", masks ? instructions("aligned.in") : ""},
       {"crosses", crosses},
       {"ends", crosses ? render("cpu/ends.in", {{"instructions", instructions("ends.in")}}) : ""},
       {"interleaves", interleaves},
       {"interleaved", interleaves ? render("cpu/interleaved.in") : ""},
       {"bounds", bounds},
       {"strips", bounds ? render("cpu/strips.in", {{"instructions", instructions("strips.in")}}) : ""},
       {"realigns", realigns},
       {"realigned", realigns ? instructions("realigned.in") : ""},
       {"fetches", wavefront.fetches_fronts},
       {"fetcher",
        wavefront.fetches_fronts ? render("cpu/fetcher.in", {{"leads", print_leads(sheets)}}) : ""},
       {"prefetches", wavefront.prefetches}});
}

/// What takes a loop through a box of cells.
std::string loops_text(const Sheets& sheets) {
  const Wavefront& wavefront = sheets.wavefront;
  std::vector<std::string> in_place;
  std::vector<std::string> rows;
  std::vector<std::string> cells;
  std::vector<std::string> joined;
  for (std::size_t n = 0; n < wavefront.loops.size(); ++n) {
    const Wavefront::Loop& loop = wavefront.loops[n];
    in_place.push_back(loop.by_cells ? "nullptr" : fmt::format("run_in_place<{}>", n));
    rows.push_back(loop.by_cells
                       ? "{}"
                       : fmt::format("{{run_rows<{0}, false>, run_rows<{0}, {1}>}}", n, loop.fixed_strides));
    joined.push_back(loop.joins_rows ? fmt::format("run_joined_rows<{}>", n) : "nullptr");
    cells.push_back(loop.by_cells ? fmt::format("run_cells<{}>", n) : "nullptr");
  }
  const bool crosses = any_loop(wavefront, &Wavefront::Loop::crosses);
  const bool takes_cells = any_loop(wavefront, &Wavefront::Loop::by_cells);
  return render("cpu/storage.in", {{"most_rows", std::to_string(kBlockRows + kTallestSheet + 1)}}) +
         render("cpu/loops.in", {{"chunk", std::to_string(sheets.chunk())},
                                 {"buffer_cells", std::to_string(sheets.buffer_cells())},
                                 {"block_rows", std::to_string(kBlockRows)},
                                 {"in_place_functions", listed(in_place)},
                                 {"row_functions", listed(rows)},
                                 {"pushes", std::ranges::any_of(sheets.all, &Sheet::pushed)},
                                 {"crosses", crosses},
                                 {"joins", wavefront.joins_rows()},
                                 {"joined_functions", listed(joined)},
                                 {"crossing", crosses ? render("cpu/crossing.in") : ""},
                                 {"cells", takes_cells},
                                 {"cell_functions", listed(cells)}}) +
         (wavefront.joins_rows() ? render("cpu/joined.in", {{"prefetches", wavefront.prefetches}}) : "") +
         (takes_cells ? render("cpu/cells.in") : "");
}

/// How far ahead rows are fetched. With a page of each, many rows would not fit the first cache.
std::int64_t bytes_ahead(const plan::Request& request, const Wavefront& wavefront) {
  std::set<std::pair<int, int>> streams;
  for (const analysis::Read& read : request.staged.stages[wavefront.loops.back().stage].reads)
    streams.emplace(read.field, read.component);
  return streams.size() > kStreamsPerCache ? kNearBytes : wavefront.skewed() ? kSkewedBytes : kFarBytes;
}

/// The order of the tiles, and the entry point.
std::string tiles_text(const plan::Request& request, const Wavefront& wavefront, const KernelLaunch& launch,
                       const std::vector<int>& homes) {
  const bool writes_back = !wavefront.written_back.empty();
  return render("cpu/tiles.in",
                {{"skewed", wavefront.skewed()},
                 {"tapers", launch.tapers},
                 {"listed", wavefront.listed},
                 {"writes_back", writes_back},
                 {"write_back", writes_back ? render("cpu/write_back.in", {{"homes", listed(homes)}}) : ""},
                 {"cells", any_loop(wavefront, &Wavefront::Loop::by_cells)},
                 {"step_lag", listed(wavefront.step_lag)},
                 {"step_rise", listed(wavefront.step_rise)},
                 {"wraps", listed(wavefront.wraps)},
                 {"seam_margin", listed(wavefront.seam_margin)},
                 {"prefetches", wavefront.prefetches},
                 {"ahead", std::to_string(bytes_ahead(request, wavefront))},
                 {"fetches", wavefront.fetches_fronts},
                 {"linkage", codegen::linkage(request)},
                 {"entry", launch.entry}});
}

}  // namespace

codegen::Kernel print_wavefront(const plan::Request& request, const plan::Buffers& buffers,
                                const Wavefront& wavefront, int number) {
  codegen::Kernel kernel{launch_of(wavefront, number)};
  KernelLaunch& launch = kernel.launch;
  Sheets sheets(request, buffers, wavefront, kernel);
  const std::vector<int> homes = find_homes(sheets);
  kernel.needs.folds = wavefront.folds;
  launch.params = kernel.needs.params;
  launch.uses_step = kernel.needs.step;
  // A write at an offset comes from cells that the lags say nothing of.
  launch.tapers = request.problem.halo_steps > 0 && wavefront.depth > 1 &&
                  std::ranges::none_of(sheets.all, &Sheet::pushed);
  // The tables may add arguments, which the head must know of.
  const std::string tables = print_tables(sheets, launch);
  kernel.text = kernel_head(request, launch, sheets.sources.all(), sheets.points) + tables +
                codegen::totals_text(cpu_generator(), request, sheets.stores, sheets.outputs) +
                rows_text(sheets) + loops_text(sheets) + tiles_text(request, wavefront, launch, homes);
  describe_wavefront(sheets, launch);
  return kernel;
}

}  // namespace stencilc::backends::cpu
