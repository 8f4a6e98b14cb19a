// Prints a weighted sum: written out, a plane at a time, or rolled into a loop over tables.
#include "codegen/point_printer.hpp"

namespace stencilc::codegen {

using ir::NodeRef;

void PointPrinter::sum(const NodeRef& node) {
  std::vector<NodeRef> sums;
  std::multimap<Dims, std::pair<int, std::size_t>> turns;
  for (int row = 0; row < request_.rows; ++row) {
    sums.push_back(at_row(node, row));
    for (std::size_t tap = 0; tap < node->taps.size() && !names_.contains(sums.back().get()); ++tap) {
      Dims cell = node->taps[tap];
      cell[static_cast<int>(request_.order[request_.row_axis])] += row;
      turns.emplace(cell, std::pair(row, tap));
    }
  }
  std::vector<std::string> totals(request_.rows);
  for (const auto& [cell, turn] : turns) {
    const auto [row, tap] = turn;
    const NodeRef& weight = sums[row]->weight(tap);
    const std::string term = name(sums[row]->term(tap));
    const std::string total = add_tap(weight, name(weight), term, totals[row], request_.math);
    totals[row] = total == term ? term : define(total);
  }
  for (int row = 0; row < request_.rows; ++row) names_.try_emplace(sums[row].get(), totals[row]);
}

void PointPrinter::sum_by_planes(const NodeRef& node, int axis, int output) {
  if (names_.contains(node.get()) && output < 0) return;
  const std::int64_t last = node->taps.back()[axis];
  std::map<std::int64_t, std::string> totals;
  std::map<std::int64_t, std::string> members;
  for (std::int64_t plane = node->taps[0][axis]; plane < last; ++plane) {
    const std::string member = fmt::format("s{}", variables_++);
    partials_ += fmt::format(" {} {};", type_name(node->typed(), Width::vector), member);
    members[plane] = "at.partials()." + member;
    totals[plane + 1] = define(members[plane]);
  }
  std::map<std::int64_t, std::string> outside = totals;
  // Cell by cell, so that each load feeds all the planes' sums at once.
  std::multimap<Dims, std::size_t> taps;
  for (std::size_t tap = 0; tap < node->taps.size(); ++tap) {
    Dims cell = node->taps[tap];
    cell[axis] = last;
    taps.emplace(cell, tap);
  }
  for (const auto& [cell, tap] : taps) {
    const std::int64_t plane = node->taps[tap][axis];
    const std::string term = name(move_(node->term(tap), along(axis, last - plane)));
    totals[plane] =
        define(add_tap(node->weight(tap), name(node->weight(tap)), term, totals[plane], request_.math));
  }
  for (std::int64_t plane = 0; plane <= last && output >= 0; ++plane) {
    if (plane == 0) outside[0] = define(fmt::format("at.template previous<{}, {}>()", output, last));
    totals[plane] =
        define(fmt::format("at.template by_region<{}>({}, {})", last - plane, totals[plane], outside[plane]));
  }
  for (const auto& [plane, member] : members) code_ += fmt::format("    {} = {};\n", member, totals[plane]);
  names_[node.get()] = totals[last];
}

std::string PointPrinter::run_table(const plan::RolledSum& rolled, const std::vector<Line>& pattern) {
  std::map<Dims, std::size_t> blocks;
  std::string table;
  const std::size_t first_block = lines_.size();
  for (const plan::RolledSum::Run& run : rolled.runs) {
    const Dims shift = plan::in_order(run.shift, request_.order);
    const auto [block, fresh] = blocks.try_emplace(shift.sub(0, shift.size() - 1), lines_.size());
    for (std::size_t i = 0; i < pattern.size(); ++i) {
      Line moved = pattern[i];
      for (int axis = 0; axis + 1 < shift.size(); ++axis) moved.offset[axis] += shift[axis];
      if (fresh) lines_.push_back(moved);
      Line& line = lines_[block->second + i];
      line.first = fresh ? moved.first + shift.back() : std::min(line.first, moved.first + shift.back());
      line.last = fresh ? moved.last + shift.back() : std::max(line.last, moved.last + shift.back());
    }
    std::uint32_t present = 0;
    for (std::size_t place = 0; place < run.taps.size(); ++place)
      present |= run.taps[place] < 0 ? 0 : 1U << place;
    table += fmt::format("    {{{}, {:#x}u, {{{}}}}},\n", block->second - first_block, present,
                         fmt::join(shift, ", "));
  }
  return table;
}

std::string PointPrinter::weight_table(const ir::Node& sum, const plan::RolledSum& rolled) {
  std::string table;
  for (const plan::RolledSum::Run& run : rolled.runs) {
    std::vector<std::string> entries;
    for (const int tap : run.taps) {
      const ir::Node& weight = *sum.weight(std::max(tap, 0));
      entries.push_back(tap < 0 ? "0"
                        : weight.number
                            ? literal(*weight.number, sum.typed())
                            : std::to_string(ravel(weight.component, weight.param->options.shape)));
    }
    table += fmt::format("    {{{}}},\n", fmt::join(entries, ", "));
  }
  return table;
}

void PointPrinter::rolled_sum(const NodeRef& node, const plan::RolledSum& rolled) {
  const std::size_t length = rolled.runs[0].taps.size();
  const std::string id = fmt::format("{}_{}", request_.number, variables_++);
  const std::string type = type_name(node->typed(), Width::vector);
  const ir::Node& first_weight = *node->weight(0);
  // The loop has lines and names of its own, for the first run.
  auto outer =
      std::tuple(std::exchange(line_numbers_, {}), std::exchange(names_, {}), std::exchange(code_, ""));
  const std::size_t first_line = lines_.size();
  std::string totals;
  for (std::size_t place = 0; place < length; ++place) {
    const std::string entry = fmt::format("kWeights{}[turn][{}]", id, place);
    const std::string weight =
        define(first_weight.param ? fmt::format("{}({}[{}])", type, needs_.member(first_weight), entry)
                                  : fmt::format("{}({})", type, entry));
    for (int row = 0; row < request_.rows; ++row) {
      Dims offset = row_offset(row);
      offset[rolled.axis] += rolled.start + static_cast<std::int64_t>(place);
      const std::string total = fmt::format("sum{}_{}", id, row);
      // -0 changes no number that it is added to.
      if (place == 0) totals += fmt::format("    {} {}(-0.0);\n", type, total);
      const std::string added =
          multiply_add(node->typed(), weight, name(move_(node->term(0), offset)), total, request_.math);
      code_ +=
          fmt::format("    {}{} = {};\n",
                      rolled.holes ? fmt::format("if (run.present >> {} & 1) ", place) : "", total, added);
    }
  }
  const std::vector<Line> pattern(lines_.begin() + static_cast<std::ptrdiff_t>(first_line), lines_.end());
  lines_.resize(first_line);
  constexpr std::int64_t kRunBytes = sizeof(int) * (2 + kMaxRank);
  const std::int64_t weight_bytes = size_of(first_weight.param ? Type::i32 : node->typed());
  needs_.table_bytes +=
      std::ssize(rolled.runs) * (kRunBytes + static_cast<std::int64_t>(length) * weight_bytes);
  tables_ += render("common/run_tables.in",
                    {{"id", id},
                     {"runs", run_table(rolled, pattern)},
                     {"length", std::to_string(length)},
                     {"type", std::string(first_weight.param ? "int" : element_name(node->typed()))},
                     {"weights", weight_table(*node, rolled)}});
  std::string body;
  for (const char byte : code_)
    body += (body.empty() || body.back() == '\n' ? "  " : "") + std::string(1, byte);
  std::tie(line_numbers_, names_, code_) = std::move(outer);
  code_ += totals + render("common/run_loop.in",
                           {{"id", id}, {"turns", std::to_string(rolled.runs.size())}, {"body", body}});
  for (int row = 0; row < request_.rows; ++row)
    names_[at_row(node, row).get()] = fmt::format("sum{}_{}", id, row);
}

}  // namespace stencilc::codegen
