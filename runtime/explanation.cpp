#include "stencilc/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace stencilc {
namespace {

/// The characters of UTF-8 text, since names need not be ASCII.
std::size_t printed_width(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string table_text(const Explanation::Section& section) {
  if (section.rows.empty()) return "";
  std::vector<std::vector<std::string>> rows = section.rows;
  rows.insert(rows.begin(), 2, section.columns);
  std::vector<std::size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printed_width(row[i]));
  }
  for (std::string& rule : rows[1]) rule.assign(printed_width(rule), '-');
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line += "  " + row[i] + std::string(widths[i] - printed_width(row[i]), ' ');
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace

std::string to_string(const Explanation& explanation) {
  std::string text = explanation.title + '\n';
  for (const Explanation::Section& section : explanation.sections) {
    text += fmt::format("\n{}\n", section.title);
    for (const std::string& line : section.lines) text += fmt::format("  {}\n", line);
    text += table_text(section);
  }
  return text;
}

}  // namespace stencilc
