#include "filters/gpu_source.hpp"

#include <fmt/format.h>

#include "filters/networks.hpp"

/// The text of the files in tiles/.
namespace stencilc::operators::filters::tiles {
extern const char* const kCells;
extern const char* const kKernel;
extern const char* const kLines;
extern const char* const kLong;
extern const char* const kMeans;
extern const char* const kMinima;
extern const char* const kRanks;
extern const char* const kSeparable;
extern const char* const kSliding;
extern const char* const kTables;
extern const char* const kTile;
extern const char* const kWindow;
}  // namespace stencilc::operators::filters::tiles

namespace stencilc::filters {
namespace {

namespace tile_files = operators::filters::tiles;

/// The method for one window and rank: a `window_chunk` that runs a selection network.
std::string network_text(const Stage& stage, const Frame& frame, bool has_nan) {
  // Here x is the slowest axis, so that the network sorts each column once for all of a thread's windows.
  const Pass& pass = stage.passes[0];
  const i64 height = stage.reach(frame.y.number).size;
  const i64 column = height * frame.planes(stage);
  Dims strides = frame.buffer_strides(stage, 1, height);
  if (frame.x.number >= 0) strides[frame.x.number] = column;
  const std::vector<i64> window = taps_of(pass, strides, Type::f64).offsets;

  std::string text =
      "namespace stencilc::filters::kernels {\n"
      "constexpr int kWindowChunk = kNetworkChunk;\n"
      "static inline void window_chunk(const Job& job, const TileStage&, const Cell* at, Cell* to, int "
      "step) {\n";
  std::vector<i64> loaded;
  const auto print = [&](char letter, i64 rank) {
    const auto [network, offsets] = window_network(window, kernels::kNetworkChunk, column, rank);
    const auto name = [&, inputs = network.inputs](int value) {
      if (value >= inputs) return fmt::format("{}{}", letter, value);
      const i64 offset = offsets[value];
      if (std::ranges::count(loaded, offset) == 0) {
        loaded.push_back(offset);
        text += fmt::format("  const Cell c{} = at[{} * job.plane + {} * job.pitch + {} * step];\n", offset,
                            offset % column / height, offset % height, offset / column);
      }
      return fmt::format("c{}", offset);
    };
    int next = network.inputs;
    for (const auto& [a, b, lesser_used, greater_used] : network.comparators) {
      const std::string operands = lesser_used || greater_used ? name(a) + ", " : "";
      for (const auto& [used, test] : {std::pair(lesser_used, "SC_MIN"), std::pair(greater_used, "SC_MAX")}) {
        const std::string line =
            used ? fmt::format("  const Cell {} = {}({}{});\n", name(next), test, operands, name(b)) : "";
        text += line;
        ++next;
      }
    }
    std::vector<std::string> results;
    for (const int value : network.results) results.push_back(name(value));
    return results;
  };
  const std::vector<std::string> least = has_nan ? print('n', 0) : std::vector<std::string>();
  const std::vector<std::string> results = print('v', pass.rank);
  for (int j = 0; j < kernels::kNetworkChunk; ++j)
    text += fmt::format("  to[{} * step] = {}{};\n", j, has_nan ? least[j] + " == 0 ? 0 : " : "", results[j]);
  return "#define SC_MIN(a, b) (a < b ? a : b)\n#define SC_MAX(a, b) (a < b ? b : a)\n" + text + "}\n}\n";
}

/// A type derived from `base`, whose constants hide these members.
std::string fixed_type(std::string_view name, std::string_view base,
                       std::initializer_list<std::pair<std::string_view, int>> members,
                       const std::string& nested = "") {
  std::string text = fmt::format("struct {} : {} {{\n{}", name, base, nested);
  for (const auto& [member, value] : members)
    fmt::format_to(std::back_inserter(text), "  static constexpr int {} = {};\n", member, value);
  return text + "};\n";
}

/// `Job`, SC_FIXED and SC_RUNS.
std::string fixed_text(const kernels::TileJob& job, const std::vector<i64>& tables) {
  const auto line_type = [](std::string_view name, const kernels::TileLine& line) {
    return fixed_type(name, "TileLine",
                      {{"along_y", line.along_y},
                       {"size", line.size},
                       {"symmetry", line.symmetry},
                       {"refill", line.refill}});
  };
  std::string text;
  for (const int i : {0, 1}) {
    const kernels::TileStage& stage = job.stages[i];
    text += fixed_type(fmt::format("Stage{}", i), "TileStage",
                       {{"halo_y", stage.halo_y},
                        {"halo_x", stage.halo_x},
                        {"planes", stage.planes},
                        {"line_count", stage.line_count},
                        {"rank", stage.rank},
                        {"squares", stage.squares},
                        {"adds", stage.adds},
                        {"root", stage.root}},
                       line_type("First", stage.lines[0]) + line_type("Second", stage.lines[1]));
  }
  text += fixed_type("Job", "TileJob",
                     {{"outer_count", job.outer_count},
                      {"channels", job.channels},
                      {"rows", job.rows},
                      {"cols", job.cols},
                      {"pitch", job.pitch},
                      {"plane", job.plane},
                      {"second", job.second},
                      {"stage_count", job.stage_count}},
                     "  using First = Stage0;\n  using Second = Stage1;\n");
  text += "#define SC_FIXED";
  text += "\n#define SC_RUNS";
  for (i64 i = 0, run = job.stages[0].runs; i < job.stages[0].run_count; ++i, run += 2)
    text += fmt::format(" visit(at + {}, {});", tables[run], tables[run + 1]);
  return text + "\n";
}

/// The file with a method's inner loop.
const char* method_file(std::string_view method) {
  if (method == "LINES") return tile_files::kLines;
  if (method == "MEANS") return tile_files::kMeans;
  if (method == "RANK") return tile_files::kRanks;
  return method.starts_with("LEAST") ? tile_files::kMinima : tile_files::kTables;
}

}  // namespace

native::CudaSource tile_source(const TileKernel& kernel, const Sweep& sweep, const Frame& frame,
                               const kernels::TileJob& job, const std::vector<i64>& tables) {
  const Contents contents = contents_of(sweep, sweep.stages[0]);
  const auto readable = [](Type type) { return name_of(type == Type::boolean ? Type::u8 : type); };
  const std::string given =
      fmt::format(R"(#define SC_{}
namespace stencilc::filters::kernels {{
{}using In = {};
using Out = {};
using Cell = {};
using Work = {};
using Bits = u{};
constexpr bool kKeyed = {};
constexpr bool kSpills = {};
}}
)",
                  kernel.method, kernel.is_fixed ? fixed_text(job, tables) : "using Job = TileJob;\n",
                  readable(sweep.in.type()), name_of(sweep.out.type()), name_of(kernel.cell),
                  readable(contents.type), 8 * size_of(contents.type), contents.keyed, job.spill != nullptr);
  const auto text = [&, given, has_nan = is_float(contents.type)] {
    using namespace tile_files;
    if (kernel.is_long) return cuda_text({embedded::kArguments, given.c_str(), kCells, kSliding, kLong});
    const Stage& stage = sweep.stages[0];
    const std::string method =
        kernel.method == "NETWORK" ? network_text(stage, frame, has_nan) : method_file(kernel.method);
    const bool by_lines = kernel.method == "MEANS" || kernel.method.ends_with("LINES");
    return cuda_text({embedded::kArguments, given.c_str(), kCells, kSliding, kTile, method.c_str(),
                      by_lines ? kSeparable : kWindow, kKernel});
  };
  return {fmt::format("filter_tiles {}{}", kernel.is_long ? "long " : "", given), text};
}

}  // namespace stencilc::filters
