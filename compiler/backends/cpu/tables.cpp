// Prints the tables of templates/cpu/tables.in, and places the buffers, border rows and rings in the scratch.
#include <fmt/format.h>

#include "backends/cpu/sheets.hpp"

namespace stencilc::backends::cpu {
namespace {

using codegen::listed;
using plan::Wavefront;

/// The longest row of a constant border that is written out.
constexpr std::int64_t kFillBytes = 4096;

class TablePrinter {
 public:
  TablePrinter(Sheets& sheets, KernelLaunch& launch)
      : sheets_(sheets),
        request_(sheets.request),
        buffers_(sheets.buffers),
        wavefront_(sheets.wavefront),
        sources_(sheets.sources.all()),
        launch_(launch) {}

  std::string print() {
    // A step may pass any of a rotation's arrays to a slot.
    std::vector<int> heirs;
    for (std::size_t i = 0; i < launch_.slots.size(); ++i) {
      const int slot = launch_.slots[i];
      heirs.push_back(sheets_.sources.argument(wavefront_.depth > 1 ? buffers_.holder(slot, 1) : slot));
    }
    std::vector<std::string> rings;
    std::vector<std::string> packs;
    std::int64_t ring_bytes = 0;
    for (const codegen::Source& source : sources_) {
      packs.push_back(fmt::format("{{{}, {}}}", sheets_.pack_of(source), source.component));
      rings.push_back(fmt::format("{{{}, {}}}", sheets_.ring_planes(source), ring_bytes));
      ring_bytes += std::int64_t{sheets_.ring_planes(source)} * sheets_.element_bytes(source);
    }
    const std::string sheets = sheet_table();
    const std::string fills = fill_table();
    const std::int64_t first_ring = launch_.scratch_bytes;
    launch_.scratch_bytes += ring_bytes * wavefront_.plane * wavefront_.depth + padding();
    // No array may be empty.
    std::vector<std::int64_t> sheet_of_line = sheets_.sheet_of_line;
    sheet_of_line.push_back(0);
    return codegen::render(
        "cpu/tables.in", {{"row_axis", std::to_string(wavefront_.y())},
                          {"sheets", sheets},
                          {"sheet_of_line", listed(sheet_of_line)},
                          {"sheet_of_output", listed(sheets_.sheet_of_output)},
                          {"phase_of_line", phases()},
                          {"overread", std::to_string(overread())},
                          {"anchor_of_line", line_anchors()},
                          {"anchor_of_sheet", sheet_anchors()},
                          {"loops", loop_table()},
                          {"most_sheets", std::to_string(sheets_.most_sheets())},
                          {"nests", nest_table()},
                          {"rings", listed(rings)},
                          {"packs", listed(packs)},
                          {"spans", spans()},
                          {"fills", fills},
                          {"fill_bytes", std::to_string(kFillBytes)},
                          {"ring_bytes", std::to_string(ring_bytes)},
                          {"ring_margin", listed(wavefront_.ring_margin)},
                          {"first_ring", std::to_string(first_ring)},
                          {"heirs", listed(heirs)},
                          {"rotates", fmt::format("{}", wavefront_.depth > 1 && !buffers_.rotations.empty())},
                          {"sparse", fmt::format("{}", is_sparse())}});
  }

 private:
  [[nodiscard]] std::string loop_table() const {
    std::string table;
    for (std::size_t n = 0; n < sheets_.loops.size(); ++n) {
      const Sheets::Loop& own = sheets_.loops[n];
      const Wavefront::Loop& loop = wavefront_.loops[n];
      table += fmt::format(
          "    {{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {{{}}}, {{{}}}}},\n",
          own.first_sheet, own.first_written, own.stop_sheet, own.first_line, own.first_output, loop.rows,
          loop.step, loop.period, loop.in_place, loop.fixed_strides, loop.masked, loop.bounds_strips,
          loop.thin, loop.crosses, loop.peels, loop.joins_rows,
          loop.rows > 1 && !loop.in_place && !wavefront_.folds, listed(loop.need.low),
          listed(loop.need.high));
    }
    return table;
  }

  [[nodiscard]] std::string nest_table() const {
    std::string table;
    for (const Wavefront::Nest& nest : wavefront_.nests)
      table += fmt::format("    {{{}, {}, {{{}}}, {{{}}}}},\n", nest.first_loop, nest.last_loop,
                           listed(nest.lag), listed(nest.rise));
    return table;
  }

  /// Whether some region skips cells.
  [[nodiscard]] bool is_sparse() const {
    return std::ranges::any_of(launch_.assignments, [&](int assignment) {
      const Region* region = request_.staged.regions.footprints[assignment].domain.region.get();
      return region != nullptr &&
             (region->parity ||
              std::ranges::any_of(region->slices, [](const Slice& slice) { return slice.step != 1; }));
    });
  }

  [[nodiscard]] std::string phases() const {
    std::string table;
    for (int n = 0; n < std::ssize(sheets_.loops); ++n) {
      for (const codegen::Line& line : sheets_.loops[n].lines) {
        const codegen::Source& source = sources_[line.source];
        const std::optional<int> phase =
            phase_of(request_, buffers_, wavefront_, n,
                     {sheets_.slot_of(source), source.component, line.offset, line.last - line.first + 1});
        table += phase ? fmt::format("{}, ", *phase) : "kLoose, ";
      }
    }
    return table;
  }

  [[nodiscard]] std::string line_anchors() const {
    std::string table;
    for (std::size_t n = 0; n < sheets_.loops.size(); ++n) {
      const Sheets::Loop& loop = sheets_.loops[n];
      for (std::size_t i = 0; i < loop.lines.size(); ++i)
        table += anchor(n, sheets_.sheet_of_line[loop.first_line + i], loop.lines[i].offset);
    }
    return table;
  }

  [[nodiscard]] std::string sheet_anchors() const {
    std::string table;
    for (std::size_t n = 0; n < sheets_.loops.size(); ++n) {
      for (std::size_t sheet = sheets_.loops[n].first_sheet; sheet < sheets_.loops[n].stop_sheet; ++sheet)
        table += anchor(n, sheet, sheets_.all[sheet].offset);
    }
    return table;
  }

  /// Where the row at `offset` of a sheet's source lies, from the loop's first sheet in the same array. Each
  /// plane of a ring is an array of its own.
  [[nodiscard]] std::string anchor(std::size_t loop, std::size_t sheet, const Dims& offset) const {
    if (!wavefront_.loops[loop].fixed_strides) return "{}, ";
    const std::vector<Sheet>& all = sheets_.all;
    const auto source_of = [&](std::size_t index) -> const codegen::Source& {
      return sources_[all[index].source];
    };
    const codegen::Source& source = source_of(sheet);
    const FieldOptions& options = request_.options(source.program_field);
    const int y = wavefront_.y();
    std::int64_t distance = (offset[y] - all[sheet].offset[y]) * wavefront_.pitch;
    if (sheets_.ring_planes(source) == 0) {
      for (sheet = sheets_.loops[loop].first_sheet;
           source_of(sheet).field != source.field || sheets_.ring_planes(source_of(sheet)) > 0;)
        ++sheet;
      const Dims& strides = buffers_.slots[sheets_.slot_of(source)].form.strides;
      const Dims own = unravel(source.component, options.components);
      const Dims other = unravel(source_of(sheet).component, options.components);
      distance = 0;
      for (int axis = 0; axis <= y; ++axis)
        distance +=
            (offset[axis] - all[sheet].offset[axis]) * strides[static_cast<int>(wavefront_.order[axis])];
      for (int axis = 0; axis < own.size(); ++axis)
        distance += (own[axis] - other[axis]) * strides[options.rank + axis];
    }
    return fmt::format("{{{}, {}}}, ", sheet, distance * size_of(options.type));
  }

  /// The cells that a masked loop may read beyond a row's ends, and the bytes that the scratch keeps for
  /// them.
  [[nodiscard]] std::int64_t overread() const {
    const bool wide = std::ranges::all_of(
        sources_, [&](const codegen::Source& source) { return sheets_.element_bytes(source) == 8; });
    return wavefront_.lanes + kLineBytes / (wide ? 8 : 4);
  }
  [[nodiscard]] std::int64_t padding() const {
    return any_loop(wavefront_, &Wavefront::Loop::masked) ? plan::round_up(8 * overread(), 64) : 0;
  }

  /// For each source: the axes that it spans, if it is a strip. All that span the rows have the same cells
  /// there.
  [[nodiscard]] std::string spans() const {
    std::vector<std::int64_t> all;
    std::optional<std::pair<std::int64_t, std::int64_t>> first_row;
    const int x = static_cast<int>(wavefront_.order.back());
    for (const codegen::Source& source : sources_) {
      std::int64_t& axes = all.emplace_back();
      if (!request_.is_strip(source.program_field)) continue;
      const std::vector<Slice>& within = request_.options(source.program_field).within;
      const plan::ArrayForm& form = request_.problem.arrays[source.program_field];
      const std::pair row(form.origin[x], form.shape[x]);
      if (within[x] == Slice() && !first_row) first_row = row;
      for (int i = 0; i < wavefront_.x(); ++i) axes |= within[wavefront_.order[i]] == Slice() ? 1 << i : 0;
      axes |= within[x] == Slice() && row == first_row ? 1 << wavefront_.x() : 0;
    }
    return listed(all);
  }

  /// The loops take turns, so they share the room for buffers.
  std::string sheet_table() {
    std::string table;
    const std::int64_t chunk = sheets_.chunk();
    const std::int64_t buffer_cells = sheets_.buffer_cells();
    const std::int64_t block_rows = wavefront_.y() < 0 ? 1 : kBlockRows;
    for (std::size_t n = 0; n < sheets_.loops.size(); ++n) {
      std::int64_t place = padding();
      for (const Sheet& sheet : sheets_.of(n)) {
        table += fmt::format("    {{{}, {}, {}, {}, {{{}}}, {}}},\n", sheet.source, sheet.rows, sheet.cells,
                             place, listed(sheet.offset), sheet.pushed);
        const std::int64_t cells = std::max(buffer_cells, wavefront_.loops[n].rows * chunk) +
                                   block_rows * (wavefront_.lanes + sheet.cells) +
                                   sheet.rows * (chunk + sheet.cells);
        const codegen::Source& source = sources_[sheet.source];
        // An odd number of cache lines keeps the buffers out of each other's sets.
        place +=
            (plan::ceil_div(cells * sheets_.pack_of(source) * sheets_.element_bytes(source), 64) | 1) * 64;
      }
      launch_.scratch_bytes = std::max(launch_.scratch_bytes, place);
    }
    return table;
  }

  /// For each source: the place of its row of a constant border, and the axes along which it is read at
  /// offsets.
  std::string fill_table() {
    std::vector<unsigned> axes(sources_.size());
    for (std::size_t n = 0; n < sheets_.loops.size(); ++n) {
      for (const Sheet& sheet : wavefront_.loops[n].crosses ? sheets_.of(n) : std::span<const Sheet>()) {
        for (int axis = 0; axis <= wavefront_.x(); ++axis) {
          const std::int64_t size = axis == wavefront_.x()   ? sheet.cells
                                    : axis == wavefront_.y() ? sheet.rows
                                                             : 0;
          axes[sheet.source] |= sheet.offset[axis] != 0 || size != 0 ? 1U << axis : 0;
        }
      }
    }
    std::vector<std::string> entries;
    std::int64_t& bytes = launch_.scratch_bytes;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const int field = sources_[i].program_field;
      bool constant = false;
      for (int axis = 0; axis < wavefront_.x() && !request_.is_off_grid(field); ++axis) {
        const auto& [low, high] = request_.field(field).borders[wavefront_.order[axis]];
        constant = constant || ((axes[i] >> axis & 1) != 0 &&
                                (low.mode == BorderMode::constant || high.mode == BorderMode::constant));
      }
      entries.push_back(fmt::format("{{{}, {}}}", constant ? bytes : -1, axes[i]));
      bytes += constant ? kFillBytes : 0;
    }
    return listed(entries);
  }

  Sheets& sheets_;
  const plan::Request& request_;
  const plan::Buffers& buffers_;
  const Wavefront& wavefront_;
  const std::vector<codegen::Source>& sources_;
  KernelLaunch& launch_;
};

}  // namespace

std::string print_tables(Sheets& sheets, KernelLaunch& launch) {
  return TablePrinter(sheets, launch).print();
}

std::string print_leads(const Sheets& sheets) {
  const Wavefront& wavefront = sheets.wavefront;
  const int z = wavefront.z();
  std::vector<std::optional<std::int64_t>> leads(sheets.sources.all().size());
  for (const Wavefront::Nest& nest : wavefront.nests) {
    for (int n = nest.first_loop; n <= nest.last_loop; ++n) {
      const Wavefront::Loop& loop = wavefront.loops[n];
      for (const Sheet& sheet : loop.by_cells ? std::span<const Sheet>() : sheets.of(n)) {
        const std::int64_t rows = wavefront.y() == z ? sheet.rows + 1 - loop.rows : 0;
        leads[sheet.source] =
            std::max(leads[sheet.source], {sheet.offset[z] + rows + loop.need.high[z] - nest.lag[z]});
      }
    }
  }
  std::vector<std::string> entries;
  for (std::size_t i = 0; i < leads.size(); ++i) {
    const codegen::Source& source = sheets.sources.all()[i];
    const bool fetched =
        leads[i] && !sheets.request.is_off_grid(source.program_field) && sheets.ring_planes(source) == 0;
    entries.push_back(fetched ? std::to_string(*leads[i]) : "kNever");
  }
  return listed(entries);
}

}  // namespace stencilc::backends::cpu
