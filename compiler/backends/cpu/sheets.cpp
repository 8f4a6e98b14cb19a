// Before:  u[-1,0], u[0,-1], u[0,1] and u[1,0] are loads from three lines.
// After:   they are one sheet of three rows, which is used where it lies or copied to one buffer.
#include "backends/cpu/sheets.hpp"

namespace stencilc::backends::cpu {
namespace {

constexpr std::int64_t kWidestTallSheet = 1024;
/// A loop with more sheets gets smaller buffers.
constexpr std::size_t kManySheets = 32;

}  // namespace

Sheets::Sheets(const plan::Request& planned, const plan::Buffers& slots, const plan::Wavefront& traversal,
               codegen::Kernel& kernel)
    : request(planned),
      buffers(slots),
      wavefront(traversal),
      sources(slots, kernel.launch.slots),
      launch_(kernel.launch) {
  for (const plan::Wavefront::Loop& loop : wavefront.loops) add_loop(loop, kernel);
}

void Sheets::add_loop(const plan::Wavefront::Loop& loop, codegen::Kernel& kernel) {
  const auto is_pair = [&](const ir::Node& access) {
    const int field = request.staged.program.field_index(access.field->name);
    return access.field->options.components.product() == 2 &&
           wavefront.interleaved.contains(buffers.slot_of(field, access.version.value_or(0)));
  };
  const codegen::Point point = print_stores(request, loop.stores, sources,
                                            {.number = static_cast<int>(loops.size()),
                                             .order = wavefront.order,
                                             .rows = loop.rows,
                                             .row_axis = std::max(wavefront.y(), 0),
                                             .is_pair = loop.interleaves ? std::function(is_pair) : nullptr},
                                            kernel.needs);
  kernel.launch.assignments.push_back(request.staged.stages[loop.stage].assignment);
  points += point.text + "\n";
  Loop& own = loops.emplace_back(Loop{.lines = point.lines,
                                      .first_sheet = all.size(),
                                      .first_line = sheet_of_line.size(),
                                      .first_output = sheet_of_output.size()});
  std::vector<codegen::Line> lines = point.lines;
  for (codegen::Line& line : lines) line.source = sheet_source(loop, line.source);
  add_read_sheets(lines);
  own.first_written = all.size();
  add_written_sheets(loop);
  own.stop_sheet = all.size();
}

/// Lines in neighbouring rows of one plane share a sheet, and so a buffer.
void Sheets::add_read_sheets(const std::vector<codegen::Line>& lines) {
  const int y = wavefront.y();
  const int x = wavefront.x();
  std::multimap<std::pair<int, Dims>, std::size_t> sorted;
  for (std::size_t i = 0; i < lines.size(); ++i)
    sorted.emplace(std::pair(lines[i].source, lines[i].offset), i);
  const std::size_t first_line = sheet_of_line.size();
  const std::size_t first_sheet = all.size();
  sheet_of_line.resize(first_line + lines.size());
  for (const auto& [key, index] : sorted) {
    const codegen::Line& line = lines[index];
    Sheet own{line.source, line.offset, 0, line.last - line.first};
    own.offset[x] = line.first;
    if (y >= 0 && all.size() > first_sheet) {
      const Sheet& last = all.back();
      Sheet both{line.source, last.offset, line.offset[y] - last.offset[y]};
      both.offset[x] = std::min(last.offset[x], line.first);
      both.cells = std::max(last.offset[x] + last.cells, line.last) - both.offset[x];
      if (last.source == line.source && last.offset.sub(0, y) == line.offset.sub(0, y) &&
          both.rows <= last.rows + 2 && both.rows <= kTallestSheet && both.cells <= kWidestTallSheet) {
        own = both;
        all.pop_back();
      }
    }
    sheet_of_line[first_line + index] = std::ssize(all);
    all.push_back(own);
  }
}

/// An output has a sheet for each row of a group.
void Sheets::add_written_sheets(const plan::Wavefront::Loop& loop) {
  for (const passes::Store& store : loop.stores) {
    const bool folds = request.field(store.field).decl->fold.has_value();
    stores.push_back(store);
    outputs.push_back(sources.find(buffers.destination[store.field], store.component));
    const bool shares = sheet_source(loop, outputs.back()) != outputs.back();
    sheet_of_output.push_back(folds ? -1 : std::ssize(all) - (shares ? 1 : 0));
    Sheet sheet{.source = outputs.back(), .pushed = !store.offset.empty()};
    sheet.offset = sheet.pushed ? plan::in_order(store.offset, wavefront.order)
                                : Dims::filled(wavefront.order.size(), 0);
    for (int row = 0; row < loop.rows && !folds && !shares; ++row, ++sheet.offset[std::max(wavefront.y(), 0)])
      all.push_back(sheet);
  }
}

/// The source whose sheets have the cells of this one.
int Sheets::sheet_source(const plan::Wavefront::Loop& loop, int index) {
  const codegen::Source source = sources.all()[index];
  return loop.interleaves && pack_of(source) > 1 ? sources.find(slot_of(source), 0) : index;
}

std::span<const Sheet> Sheets::of(std::size_t loop) const {
  return std::span(all).first(loops[loop].stop_sheet).subspan(loops[loop].first_sheet);
}

int Sheets::element_bytes(const codegen::Source& source) const {
  return size_of(request.options(source.program_field).type);
}

std::int64_t Sheets::pack_of(const codegen::Source& source) const {
  return wavefront.interleaved.contains(slot_of(source))
             ? request.options(source.program_field).components.product()
             : 1;
}

int Sheets::ring_planes(const codegen::Source& source) const {
  const auto ring = wavefront.rings.find({slot_of(source), source.component});
  return ring == wavefront.rings.end() ? 0 : ring->second;
}

std::int64_t Sheets::ring_bytes() const {
  std::int64_t bytes = 0;
  for (const codegen::Source& source : sources.all())
    bytes += std::int64_t{ring_planes(source)} * element_bytes(source);
  return bytes;
}

std::size_t Sheets::most_sheets() const {
  std::size_t most = 1;
  for (const Loop& loop : loops) most = std::max(most, loop.stop_sheet - loop.first_sheet);
  return most;
}

std::int64_t Sheets::chunk() const {
  return std::max(2 * wavefront.lanes, most_sheets() > kManySheets ? 64 : 256);
}

std::int64_t Sheets::buffer_cells() const { return most_sheets() > kManySheets ? 256 : 1024; }

}  // namespace stencilc::backends::cpu
