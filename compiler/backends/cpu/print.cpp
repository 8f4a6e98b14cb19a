// Prints a wavefront: its points, and the tables that the templates run them by.
#include <fmt/format.h>

#include "backends/cpu/cpu.hpp"
#include "codegen/render.hpp"

namespace stencilc::backends::cpu {
namespace {

using codegen::listed;
using codegen::render;
using plan::Wavefront;

/// The most rows of a block that goes through buffers, and those that a sheet may add to them.
constexpr std::int64_t kBlockRows = 32;
constexpr std::int64_t kTallestSheet = 64;
constexpr std::int64_t kWidestTallSheet = 1024;
/// Up to so many rows are fetched far ahead, and more rows only a little.
constexpr std::size_t kStreamsPerCache = 16;
constexpr std::int64_t kFarBytes = 4096;
constexpr std::int64_t kNearBytes = 256;
/// The longest row of a constant border that is written out.
constexpr std::int64_t kFillBytes = 4096;

/// A rectangle of one source that a loop reads or writes.
struct Sheet {
  int source = 0;
  Dims offset;
  std::int64_t rows = 0;
  std::int64_t cells = 0;
  /// It is written at an offset.
  bool pushed = false;
};

class WavefrontPrinter {
 public:
  WavefrontPrinter(const plan::Request& request, const plan::Buffers& buffers, const Wavefront& wavefront,
                   int number)
      : request_(request),
        buffers_(buffers),
        wavefront_(wavefront),
        kernel_{{.entry = fmt::format("sc_{}{}",
                                      wavefront.folds      ? "fold"
                                      : wavefront.skewed() ? "wavefront"
                                                           : "sweep",
                                      number),
                 .order = wavefront.order,
                 .lanes = wavefront.lanes,
                 .rows = wavefront.loops.back().rows,
                 .tile = wavefront.tile,
                 .pitch = wavefront.pitch,
                 .plane = wavefront.plane,
                 .slabs = wavefront.slabs,
                 .streaming = wavefront.streaming,
                 .skewed = wavefront.skewed(),
                 .partials = wavefront.tiles}},
        sources_(buffers, kernel_.launch.slots) {}

  codegen::Kernel print() {
    for (const Wavefront::Loop& loop : wavefront_.loops) add_loop(loop);
    for (const codegen::Source& source : sources_.all()) {
      const bool goes_home =
          wavefront_.written_back.contains(source.program_field) && ring_planes(source) > 0;
      homes_.push_back(goes_home ? sources_.argument(source.program_field) : -1);
    }
    KernelLaunch& launch = kernel_.launch;
    kernel_.needs.folds = wavefront_.folds;
    launch.params = kernel_.needs.params;
    launch.uses_step = kernel_.needs.step;
    // A write at an offset comes from cells that the lags say nothing of.
    launch.tapers = request_.problem.halo_steps > 0 && wavefront_.depth > 1 &&
                    std::ranges::none_of(sheets_, &Sheet::pushed);
    const std::string body =
        tables() + codegen::totals_text(request_, stores_, outputs_) + loops() + traversal();
    kernel_.text = kernel_head(request_, launch, sources_.all(), points_) + body;
    describe();
    return std::move(kernel_);
  }

 private:
  void add_loop(const Wavefront::Loop& loop) {
    KernelLaunch& launch = kernel_.launch;
    const int row_axis = std::max(wavefront_.y(), 0);
    const auto is_pair = [&](const ir::Node& access) {
      const int field = request_.staged.program.field_index(access.field->name);
      return access.field->options.components.product() == 2 &&
             wavefront_.interleaved.contains(buffers_.slot_of(field, access.version.value_or(0)));
    };
    const codegen::Point point =
        print_stores(request_, loop.stores, sources_,
                     {.number = static_cast<int>(launch.assignments.size()),
                      .order = wavefront_.order,
                      .rows = loop.rows,
                      .row_axis = row_axis,
                      .is_pair = loop.interleaves ? std::function(is_pair) : nullptr},
                     kernel_.needs);
    launch.assignments.push_back(request_.staged.stages[loop.stage].assignment);
    points_ += point.text + "\n";
    const std::size_t first_sheet = sheets_.size();
    const std::size_t first_line = sheet_of_line_.size();
    const std::size_t first_output = sheet_of_output_.size();
    std::vector<codegen::Line> lines = point.lines;
    for (codegen::Line& line : lines) line.source = sheet_source(loop, line.source);
    add_read_sheets(lines);
    const std::size_t first_written = sheets_.size();
    for (const passes::Store& store : loop.stores) {
      const bool folds = request_.field(store.field).decl->fold.has_value();
      stores_.push_back(store);
      outputs_.push_back(sources_.find(buffers_.destination[store.field], store.component));
      const bool shares = sheet_source(loop, outputs_.back()) != outputs_.back();
      sheet_of_output_.push_back(folds ? -1 : std::ssize(sheets_) - (shares ? 1 : 0));
      Sheet sheet{.source = outputs_.back(), .pushed = !store.offset.empty()};
      sheet.offset = sheet.pushed ? plan::in_order(store.offset, wavefront_.order)
                                  : Dims::filled(wavefront_.order.size(), 0);
      for (int row = 0; row < loop.rows && !folds && !shares; ++row, ++sheet.offset[row_axis])
        sheets_.push_back(sheet);
    }
    for (std::size_t i = 0; i < point.lines.size(); ++i) {
      const codegen::Line& line = point.lines[i];
      const codegen::Source& source = sources_.all()[line.source];
      anchor_of_line_ += anchor(loop, first_sheet, sheet_of_line_[first_line + i], line.offset);
      const std::optional<int> phase =
          phase_of(request_, buffers_, wavefront_, static_cast<int>(loop_starts_.size()),
                   {launch.slots[source.field], source.component, line.offset, line.last - line.first + 1});
      phase_of_line_ += phase ? fmt::format("{}, ", *phase) : "kLoose, ";
    }
    for (auto sheet = static_cast<std::int64_t>(first_sheet); sheet < std::ssize(sheets_); ++sheet)
      anchor_of_sheet_ += anchor(loop, first_sheet, sheet, sheets_[sheet].offset);
    loop_starts_.push_back(first_sheet);
    most_sheets_ = std::max(most_sheets_, sheets_.size() - first_sheet);
    loops_ += fmt::format(
        "    {{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {{{}}}, {{{}}}}},\n",
        first_sheet, first_written, sheets_.size(), first_line, first_output, loop.rows, loop.step,
        loop.period, loop.in_place, loop.fixed_strides, loop.masked, loop.bounds_strips, loop.thin,
        loop.crosses, loop.peels, loop.joins_rows, loop.rows > 1 && !loop.in_place && !wavefront_.folds,
        listed(loop.need.low), listed(loop.need.high));
  }

  /// Where the row at `offset` of a sheet's source lies, from the loop's first sheet in the same array. Each
  /// plane of a ring is an array of its own.
  [[nodiscard]] std::string anchor(const Wavefront::Loop& loop, std::size_t first_sheet, std::int64_t sheet,
                                   const Dims& offset) const {
    if (!loop.fixed_strides) return "{}, ";
    const auto source_of = [&](std::int64_t index) -> const codegen::Source& {
      return sources_.all()[sheets_[index].source];
    };
    const codegen::Source& source = source_of(sheet);
    const FieldOptions& options = request_.options(source.program_field);
    const int y = wavefront_.y();
    std::int64_t distance = (offset[y] - sheets_[sheet].offset[y]) * wavefront_.pitch;
    if (ring_planes(source) == 0) {
      for (sheet = static_cast<std::int64_t>(first_sheet);
           source_of(sheet).field != source.field || ring_planes(source_of(sheet)) > 0;)
        ++sheet;
      const Dims& strides = buffers_.slots[kernel_.launch.slots[source.field]].form.strides;
      const Dims own = unravel(source.component, options.components);
      const Dims other = unravel(source_of(sheet).component, options.components);
      distance = 0;
      for (int axis = 0; axis <= y; ++axis)
        distance +=
            (offset[axis] - sheets_[sheet].offset[axis]) * strides[static_cast<int>(wavefront_.order[axis])];
      for (int axis = 0; axis < own.size(); ++axis)
        distance += (own[axis] - other[axis]) * strides[options.rank + axis];
    }
    return fmt::format("{{{}, {}}}, ", sheet, distance * size_of(options.type));
  }

  /// Lines in neighbouring rows of one plane share a sheet, and so a buffer.
  void add_read_sheets(const std::vector<codegen::Line>& lines) {
    const int y = wavefront_.y();
    const int x = wavefront_.x();
    std::multimap<std::pair<int, Dims>, std::size_t> sorted;
    for (std::size_t i = 0; i < lines.size(); ++i)
      sorted.emplace(std::pair(lines[i].source, lines[i].offset), i);
    const std::size_t first_line = sheet_of_line_.size();
    const std::size_t first_sheet = sheets_.size();
    sheet_of_line_.resize(first_line + lines.size());
    for (const auto& [key, index] : sorted) {
      const codegen::Line& line = lines[index];
      Sheet own{line.source, line.offset, 0, line.last - line.first};
      own.offset[x] = line.first;
      if (y >= 0 && sheets_.size() > first_sheet) {
        const Sheet& last = sheets_.back();
        Sheet both{line.source, last.offset, line.offset[y] - last.offset[y]};
        both.offset[x] = std::min(last.offset[x], line.first);
        both.cells = std::max(last.offset[x] + last.cells, line.last) - both.offset[x];
        if (last.source == line.source && last.offset.sub(0, y) == line.offset.sub(0, y) &&
            both.rows <= last.rows + 2 && both.rows <= kTallestSheet && both.cells <= kWidestTallSheet) {
          own = both;
          sheets_.pop_back();
        }
      }
      sheet_of_line_[first_line + index] = std::ssize(sheets_);
      sheets_.push_back(own);
    }
  }

  /// The components that lie side by side in a source's cells, or 1.
  [[nodiscard]] std::int64_t pack_of(const codegen::Source& source) const {
    return wavefront_.interleaved.contains(kernel_.launch.slots[source.field])
               ? request_.options(source.program_field).components.product()
               : 1;
  }

  /// The source whose sheets have the cells of this one.
  int sheet_source(const Wavefront::Loop& loop, int index) {
    const codegen::Source source = sources_.all()[index];
    return loop.interleaves && pack_of(source) > 1 ? sources_.find(kernel_.launch.slots[source.field], 0)
                                                   : index;
  }

  [[nodiscard]] int ring_planes(const codegen::Source& source) const {
    const auto ring = wavefront_.rings.find({kernel_.launch.slots[source.field], source.component});
    return ring == wavefront_.rings.end() ? 0 : ring->second;
  }

  [[nodiscard]] bool has_many_sheets() const { return most_sheets_ > 32; }
  [[nodiscard]] std::int64_t chunk() const {
    return std::max(2 * wavefront_.lanes, has_many_sheets() ? 64 : 256);
  }
  [[nodiscard]] std::int64_t buffer_cells() const { return has_many_sheets() ? 256 : 1024; }

  [[nodiscard]] bool has_masks() const {
    return std::ranges::any_of(wavefront_.loops, &Wavefront::Loop::masked);
  }
  [[nodiscard]] bool crosses() const {
    return std::ranges::any_of(wavefront_.loops, &Wavefront::Loop::crosses);
  }
  [[nodiscard]] bool takes_cells() const {
    return std::ranges::any_of(wavefront_.loops, &Wavefront::Loop::by_cells);
  }
  [[nodiscard]] bool interleaves() const {
    return std::ranges::any_of(wavefront_.loops, &Wavefront::Loop::interleaves);
  }
  /// The cells that a masked loop may read beyond a row's ends, and the bytes that the scratch keeps for
  /// them.
  [[nodiscard]] std::int64_t overread() const {
    const bool wide = std::ranges::all_of(sources_.all(), [&](const codegen::Source& source) {
      return size_of(request_.options(source.program_field).type) == 8;
    });
    return wavefront_.lanes + kLineBytes / (wide ? 8 : 4);
  }
  [[nodiscard]] std::int64_t padding() const { return has_masks() ? plan::round_up(8 * overread(), 64) : 0; }

  /// For each source: how far ahead of its front a step touches it.
  [[nodiscard]] std::string leads() const {
    const int z = wavefront_.z();
    std::vector<std::optional<std::int64_t>> leads(sources_.all().size());
    for (const Wavefront::Nest& nest : wavefront_.nests) {
      for (int n = nest.first_loop; n <= nest.last_loop; ++n) {
        const Wavefront::Loop& loop = wavefront_.loops[n];
        for (const Sheet& sheet : loop.by_cells ? std::span<const Sheet>() : sheets_of(n)) {
          const std::int64_t rows = wavefront_.y() == z ? sheet.rows + 1 - loop.rows : 0;
          leads[sheet.source] =
              std::max(leads[sheet.source], {sheet.offset[z] + rows + loop.need.high[z] - nest.lag[z]});
        }
      }
    }
    std::vector<std::string> entries;
    for (std::size_t i = 0; i < leads.size(); ++i) {
      const codegen::Source& source = sources_.all()[i];
      const bool fetched =
          leads[i] && !request_.is_off_grid(source.program_field) && ring_planes(source) == 0;
      entries.push_back(fetched ? std::to_string(*leads[i]) : "kNever");
    }
    return listed(entries);
  }

  /// For each source: the axes that it spans, if it is a strip. All that span the rows have the same cells
  /// there.
  [[nodiscard]] std::string spans() const {
    std::vector<std::int64_t> all;
    std::optional<std::pair<std::int64_t, std::int64_t>> first_row;
    const int x = static_cast<int>(wavefront_.order.back());
    for (const codegen::Source& source : sources_.all()) {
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

  [[nodiscard]] std::span<const Sheet> sheets_of(std::size_t loop) const {
    const std::size_t stop = loop + 1 < loop_starts_.size() ? loop_starts_[loop + 1] : sheets_.size();
    return std::span(sheets_).first(stop).subspan(loop_starts_[loop]);
  }

  /// The loops take turns, so they share the room for buffers.
  std::string sheet_table() {
    std::string table;
    std::int64_t& bytes = kernel_.launch.scratch_bytes;
    for (std::size_t n = 0; n < loop_starts_.size(); ++n) {
      std::int64_t place = padding();
      for (const Sheet& sheet : sheets_of(n)) {
        table += fmt::format("    {{{}, {}, {}, {}, {{{}}}, {}}},\n", sheet.source, sheet.rows, sheet.cells,
                             place, listed(sheet.offset), sheet.pushed);
        const std::int64_t block_rows = wavefront_.y() < 0 ? 1 : kBlockRows;
        const std::int64_t cells = std::max(buffer_cells(), wavefront_.loops[n].rows * chunk()) +
                                   block_rows * (wavefront_.lanes + sheet.cells) +
                                   sheet.rows * (chunk() + sheet.cells);
        // An odd number of cache lines keeps the buffers out of each other's sets.
        place +=
            (plan::ceil_div(cells * pack_of(sources_.all()[sheet.source]) *
                                size_of(request_.options(sources_.all()[sheet.source].program_field).type),
                            64) |
             1) *
            64;
      }
      bytes = std::max(bytes, place);
    }
    return table;
  }

  /// For each source: the place of its row of a constant border, and the axes along which it is read at
  /// offsets.
  std::string fill_table() {
    std::vector<unsigned> axes(sources_.all().size());
    for (std::size_t n = 0; n < loop_starts_.size(); ++n) {
      for (const Sheet& sheet : wavefront_.loops[n].crosses ? sheets_of(n) : std::span<const Sheet>()) {
        for (int axis = 0; axis <= wavefront_.x(); ++axis) {
          const std::int64_t size = axis == wavefront_.x()   ? sheet.cells
                                    : axis == wavefront_.y() ? sheet.rows
                                                             : 0;
          axes[sheet.source] |= sheet.offset[axis] != 0 || size != 0 ? 1U << axis : 0;
        }
      }
    }
    std::vector<std::string> entries;
    std::int64_t& bytes = kernel_.launch.scratch_bytes;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const int field = sources_.all()[i].program_field;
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

  std::string tables() {
    KernelLaunch& launch = kernel_.launch;
    // A step may pass any of a rotation's arrays to a slot.
    std::vector<int> heirs;
    for (std::size_t i = 0; i < launch.slots.size(); ++i)
      heirs.push_back(
          sources_.argument(wavefront_.depth > 1 ? buffers_.holder(launch.slots[i], 1) : launch.slots[i]));
    std::vector<std::string> rings;
    std::vector<std::string> packs;
    for (const codegen::Source& source : sources_.all()) {
      packs.push_back(fmt::format("{{{}, {}}}", pack_of(source), source.component));
      const int planes = ring_planes(source);
      rings.push_back(fmt::format("{{{}, {}}}", planes, ring_bytes_));
      ring_bytes_ += std::int64_t{planes} * size_of(request_.options(source.program_field).type);
    }
    std::string nests;
    for (const Wavefront::Nest& nest : wavefront_.nests)
      nests += fmt::format("    {{{}, {}, {{{}}}, {{{}}}}},\n", nest.first_loop, nest.last_loop,
                           listed(nest.lag), listed(nest.rise));
    const bool sparse = std::ranges::any_of(launch.assignments, [&](int assignment) {
      const Region* region = request_.staged.regions.footprints[assignment].domain.region.get();
      return region != nullptr &&
             (region->parity ||
              std::ranges::any_of(region->slices, [](const Slice& slice) { return slice.step != 1; }));
    });
    const std::string sheets = sheet_table();
    const std::string fills = fill_table();
    const std::int64_t first_ring = launch.scratch_bytes;
    launch.scratch_bytes += ring_bytes_ * wavefront_.plane * wavefront_.depth + padding();
    sheet_of_line_.push_back(0);
    return render("cpu/tables.in",
                  {{"row_axis", std::to_string(wavefront_.y())},
                   {"sheets", sheets},
                   {"sheet_of_line", listed(sheet_of_line_)},
                   {"sheet_of_output", listed(sheet_of_output_)},
                   {"phase_of_line", phase_of_line_},
                   {"overread", std::to_string(overread())},
                   {"anchor_of_line", anchor_of_line_},
                   {"anchor_of_sheet", anchor_of_sheet_},
                   {"loops", loops_},
                   {"most_sheets", std::to_string(most_sheets_)},
                   {"nests", nests},
                   {"rings", listed(rings)},
                   {"packs", listed(packs)},
                   {"spans", spans()},
                   {"fills", fills},
                   {"fill_bytes", std::to_string(kFillBytes)},
                   {"ring_bytes", std::to_string(ring_bytes_)},
                   {"ring_margin", listed(wavefront_.ring_margin)},
                   {"first_ring", std::to_string(first_ring)},
                   {"heirs", listed(heirs)},
                   {"rotates", fmt::format("{}", wavefront_.depth > 1 && !buffers_.rotations.empty())},
                   {"sparse", fmt::format("{}", sparse)}});
  }

  [[nodiscard]] std::string loops() const {
    std::vector<std::string> in_place;
    std::vector<std::string> rows;
    std::vector<std::string> cells;
    std::vector<std::string> joined;
    for (std::size_t n = 0; n < wavefront_.loops.size(); ++n) {
      const Wavefront::Loop& loop = wavefront_.loops[n];
      in_place.push_back(loop.by_cells ? "nullptr" : fmt::format("run_in_place<{}>", n));
      rows.push_back(
          loop.by_cells ? "{}"
                        : fmt::format("{{run_rows<{0}, false>, run_rows<{0}, {1}>}}", n, loop.fixed_strides));
      joined.push_back(loop.joins_rows ? fmt::format("run_joined_rows<{}>", n) : "nullptr");
      cells.push_back(loop.by_cells ? fmt::format("run_cells<{}>", n) : "nullptr");
    }
    const bool bounds = std::ranges::any_of(sources_.all(), [&](const codegen::Source& source) {
      return request_.is_off_grid(source.program_field);
    });
    const bool realigns = wavefront_.may_stream && wavefront_.loops.back().realigns;
    return render(
               "cpu/rows.in",
               {{"may_stream", fmt::format("{}", wavefront_.may_stream)},
                {"masks", has_masks()},
                {"bounds", bounds},
                {"crosses", crosses()},
                {"ends", crosses() ? render("cpu/ends.in") : ""},
                {"interleaves", interleaves()},
                {"interleaved", interleaves() ? render("cpu/interleaved.in") : ""},
                {"strips", bounds ? render("cpu/strips.in") : ""},
                {"aligned", has_masks() ? render("cpu/aligned.in") : ""},
                {"realigns", realigns},
                {"realigned", realigns ? render("cpu/realigned.in") : ""},
                {"fetches", wavefront_.fetches_fronts},
                {"fetcher", wavefront_.fetches_fronts ? render("cpu/fetcher.in", {{"leads", leads()}}) : ""},
                {"prefetches", wavefront_.prefetches}}) +
           render("cpu/storage.in", {{"most_rows", std::to_string(kBlockRows + kTallestSheet + 1)}}) +
           render("cpu/loops.in", {{"chunk", std::to_string(chunk())},
                                   {"buffer_cells", std::to_string(buffer_cells())},
                                   {"block_rows", std::to_string(kBlockRows)},
                                   {"in_place_functions", listed(in_place)},
                                   {"row_functions", listed(rows)},
                                   {"pushes", std::ranges::any_of(sheets_, &Sheet::pushed)},
                                   {"crosses", crosses()},
                                   {"joins", wavefront_.joins_rows()},
                                   {"joined_functions", listed(joined)},
                                   {"crossing", crosses() ? render("cpu/crossing.in") : ""},
                                   {"cells", takes_cells()},
                                   {"cell_functions", listed(cells)}}) +
           (wavefront_.joins_rows() ? render("cpu/joined.in", {{"prefetches", wavefront_.prefetches}}) : "") +
           (takes_cells() ? render("cpu/cells.in") : "");
  }

  /// How far ahead rows are fetched. With a page of each, many rows would not fit the first cache.
  [[nodiscard]] std::int64_t bytes_ahead() const {
    std::set<std::pair<int, int>> streams;
    for (const analysis::Read& read : request_.staged.stages[wavefront_.loops.back().stage].reads)
      streams.emplace(read.field, read.component);
    return streams.size() > kStreamsPerCache ? kNearBytes : kFarBytes;
  }

  [[nodiscard]] std::string traversal() const {
    const bool writes_back = !wavefront_.written_back.empty();
    return render(
        "cpu/tiles.in",
        {{"skewed", wavefront_.skewed()},
         {"tapers", kernel_.launch.tapers},
         {"listed", wavefront_.listed},
         {"writes_back", writes_back},
         {"write_back", writes_back ? render("cpu/write_back.in", {{"homes", listed(homes_)}}) : ""},
         {"cells", takes_cells()},
         {"step_lag", listed(wavefront_.step_lag)},
         {"step_rise", listed(wavefront_.step_rise)},
         {"wraps", listed(wavefront_.wraps)},
         {"seam_margin", listed(wavefront_.seam_margin)},
         {"prefetches", wavefront_.prefetches},
         {"ahead", std::to_string(bytes_ahead())},
         {"fetches", wavefront_.fetches_fronts},
         {"linkage", codegen::linkage(request_)},
         {"entry", kernel_.launch.entry}});
  }

  void describe() {
    KernelLaunch& launch = kernel_.launch;
    const int rank = wavefront_.order.size();
    launch.kind = wavefront_.skewed() ? "wavefront" : "sweep";
    launch.description =
        fmt::format("{} lanes by {} row{} in registers, {} stores", wavefront_.lanes, launch.rows,
                    launch.rows == 1 ? "" : "s", wavefront_.streaming ? "streaming" : "cached");
    if (std::ranges::any_of(wavefront_.loops, &Wavefront::Loop::shuffles))
      launch.description += ", loads of whole cache lines";
    if (wavefront_.joins_rows()) launch.description += ", short rows joined";
    if (crosses()) launch.description += ", borders under masks";
    if (interleaves()) launch.description += ", components sorted in registers";
    if (wavefront_.listed) return;
    launch.description += fmt::format("\ntiles of {} cells in {} slab{}",
                                      fmt::join(std::span(wavefront_.tile).last(rank > 2 ? 2 : 1), " by "),
                                      wavefront_.slabs, wavefront_.slabs == 1 ? "" : "s");
    if (wavefront_.skewed() && rank > 1)
      launch.description += fmt::format(", in fronts of {}", wavefront_.tile[0]);
    if (wavefront_.depth > 1)
      launch.description += fmt::format("; a step trails the last by {}", to_string(wavefront_.step_lag));
    if (!wavefront_.written_back.empty())
      launch.description += "\nin place: only the tiles' rims pass through a spare array";
    if (wavefront_.fetches_fronts) launch.description += "\neach front fetches the next one's planes";
    std::map<int, int> planes;
    for (const auto& [source, count] : wavefront_.rings) {
      int& most = planes[buffers_.slots[source.first].field];
      most = std::max(most, count);
    }
    for (const auto& [field, count] : planes)
      launch.kept.emplace_back(
          field, fmt::format("a ring of {} {}{}", count, rank > 2 ? "plane" : "row", count == 1 ? "" : "s"));
    if (ring_bytes_ > 0)
      launch.description += fmt::format("\n{} KiB of rings for each thread",
                                        ring_bytes_ * wavefront_.plane * wavefront_.depth >> 10);
  }

  const plan::Request& request_;
  const plan::Buffers& buffers_;
  const Wavefront& wavefront_;
  codegen::Kernel kernel_;
  codegen::Sources sources_;
  std::string points_;
  std::string loops_;
  std::string phase_of_line_;
  std::string anchor_of_line_;
  std::string anchor_of_sheet_;
  std::vector<Sheet> sheets_;
  std::vector<std::size_t> loop_starts_;
  std::vector<std::int64_t> sheet_of_line_;
  std::vector<std::int64_t> sheet_of_output_;
  /// What all the loops write, and to which sources.
  std::vector<passes::Store> stores_;
  std::vector<int> outputs_;
  std::vector<std::int64_t> homes_;
  std::size_t most_sheets_ = 1;
  std::int64_t ring_bytes_ = 0;
};

}  // namespace

codegen::Kernel print_wavefront(const plan::Request& request, const plan::Buffers& buffers,
                                const Wavefront& wavefront, int number) {
  return WavefrontPrinter(request, buffers, wavefront, number).print();
}

}  // namespace stencilc::backends::cpu
