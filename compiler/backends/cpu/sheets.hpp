#pragma once

#include "backends/cpu/cpu.hpp"

namespace stencilc::backends::cpu {

/// The most rows of a block that goes through buffers, and those that a sheet may add to them.
inline constexpr std::int64_t kBlockRows = 32;
inline constexpr std::int64_t kTallestSheet = 64;

/// A rectangle of one source that a loop reads or writes.
struct Sheet {
  int source = 0;
  Dims offset;
  std::int64_t rows = 0;
  std::int64_t cells = 0;
  /// It is written at an offset.
  bool pushed = false;
};

/// A wavefront's point functions, and the sheets that their loads and stores fall into.
class Sheets {
 public:
  /// One loop's part of the lists below. Its sheets are those that it reads, and then those that it writes.
  struct Loop {
    std::vector<codegen::Line> lines;
    std::size_t first_sheet = 0;
    std::size_t first_written = 0;
    std::size_t stop_sheet = 0;
    std::size_t first_line = 0;
    std::size_t first_output = 0;
  };

  /// Adds the loops' arrays, assignments and needs to `kernel`.
  Sheets(const plan::Request& planned, const plan::Buffers& slots, const plan::Wavefront& traversal,
         codegen::Kernel& kernel);

  [[nodiscard]] std::span<const Sheet> of(std::size_t loop) const;
  [[nodiscard]] int slot_of(const codegen::Source& source) const { return launch_.slots[source.field]; }
  [[nodiscard]] int element_bytes(const codegen::Source& source) const;
  /// The components that lie side by side in a source's cells, or 1.
  [[nodiscard]] std::int64_t pack_of(const codegen::Source& source) const;
  /// 0 if the source is no ring.
  [[nodiscard]] int ring_planes(const codegen::Source& source) const;
  /// What all the rings of a step hold for each cell of a plane.
  [[nodiscard]] std::int64_t ring_bytes() const;
  /// Of any one loop.
  [[nodiscard]] std::size_t most_sheets() const;
  /// The cells of a row in a buffer, and of all its rows.
  [[nodiscard]] std::int64_t chunk() const;
  [[nodiscard]] std::int64_t buffer_cells() const;

  const plan::Request& request;
  const plan::Buffers& buffers;
  const plan::Wavefront& wavefront;
  codegen::Sources sources;
  std::string points;
  std::vector<Loop> loops;
  std::vector<Sheet> all;
  std::vector<std::int64_t> sheet_of_line;
  /// -1 for a reduction.
  std::vector<std::int64_t> sheet_of_output;
  /// What all the loops write, and to which sources.
  std::vector<passes::Store> stores;
  std::vector<int> outputs;

 private:
  void add_loop(const plan::Wavefront::Loop& loop, codegen::Kernel& kernel);
  void add_read_sheets(const std::vector<codegen::Line>& lines);
  void add_written_sheets(const plan::Wavefront::Loop& loop);
  int sheet_source(const plan::Wavefront::Loop& loop, int index);

  const KernelLaunch& launch_;
};

/// The tables that the templates run the loops by. It also lays out the launch's scratch memory.
std::string print_tables(Sheets& sheets, KernelLaunch& launch);
/// For each source: how far ahead of its front a step touches it.
std::string print_leads(const Sheets& sheets);

/// Gives the launch the words with which `explain` shows it.
void describe_wavefront(const Sheets& sheets, KernelLaunch& launch);

}  // namespace stencilc::backends::cpu
