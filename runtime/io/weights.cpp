// Tables of weights, as people save them from editors and spreadsheets.
#include <fmt/format.h>

#include <sstream>

#include "io/files.hpp"
#include "ir/limits.hpp"
#include "ir/node.hpp"
#include "stencilc/io.hpp"
#include "stencilc/text.hpp"

namespace stencilc {
namespace {

constexpr std::string_view kPadding = " \t\"";

std::string trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kPadding);
  return std::string(
      first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(kPadding) + 1 - first));
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, done)) != std::string::npos; done = at + from.size()) {
    result.append(text, done, at - done).append(to);
  }
  text = result + text.substr(done);
}

/// A signed decimal or a fraction, exactly.
std::optional<ir::Number> parse_weight(std::string cell) {
  std::ranges::replace(cell, ',', '.');
  const bool negative = cell.starts_with('-');
  const std::string_view digits = std::string_view(cell).substr(negative || cell.starts_with('+') ? 1 : 0);
  const std::size_t slash = digits.find('/');
  try {
    std::optional<ir::Number> number = ir::Number::parse(digits.substr(0, slash));
    if (number && slash != std::string_view::npos) {
      const std::optional<ir::Number> divisor = ir::Number::parse(digits.substr(slash + 1));
      number = divisor && divisor->sign() != 0 ? std::optional(*number / *divisor) : std::nullopt;
    }
    return number && negative ? -*number : number;
  } catch (const ProgramError&) {
    return std::nullopt;
  }
}

/// A space stands for any run of white space.
std::vector<std::string> split(const std::string& line, char separator) {
  std::vector<std::string> cells;
  std::istringstream stream(line);
  if (separator == ' ') {
    for (std::string cell; stream >> cell;) cells.push_back(trimmed(cell));
    return cells;
  }
  bool quoted = false;
  cells.emplace_back();
  for (const char byte : line) {
    quoted = quoted != (byte == '"');
    if (byte == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += byte;
    }
  }
  for (std::string& cell : cells) cell = trimmed(cell);
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

/// The first separator under which the row is all numbers. A comma is a decimal mark beside any other.
char separator_of(const std::string& row) {
  for (const char separator : {';', '\t', ',', ' '}) {
    const std::vector<std::string> cells = split(row, separator);
    const bool suits =
        row.find(separator) != std::string::npos &&
        std::ranges::all_of(cells, [](const std::string& cell) { return parse_weight(cell).has_value(); });
    if (suits) return separator;
  }
  const std::size_t first = row.find_first_of(";\t");
  return first != std::string::npos ? row[first] : row.find(',') != std::string::npos ? ',' : ' ';
}

/// Words, and no cell that is a number by itself unless the line starts with a word.
bool is_title(const std::string& line) {
  const std::size_t start = line.find_first_not_of(" \t\",;");
  if (start == std::string::npos || line.find_first_of("0123456789+-.") == start) {
    return start != std::string::npos && line.find_first_of(",;\t") == std::string::npos &&
           !parse_weight(split(line, ' ').front()) && !parse_weight(split(line, ' ').back());
  }
  const char separator = separator_of(line);
  const std::vector<std::string> cells = split(line, separator);
  const auto numbers =
      std::ranges::count_if(cells, [](const std::string& cell) { return parse_weight(cell).has_value(); });
  return numbers == 0 || 2 * numbers < std::ssize(cells) || (separator == ' ' && cells.size() == 2);
}

/// A spreadsheet's #DIV/0! or #N/A is a cell, and must be refused as one.
std::string without_comment(const std::string& line) {
  const std::size_t mark = line.find('#');
  if (mark == std::string::npos) return line;
  const std::string word = line.substr(mark, line.find_first_of(" \t\",;", mark) - mark);
  const bool error =
      word == "#N/A" || word == "#NV" || (word.size() > 2 && (word.back() == '!' || word.back() == '?'));
  return error ? line : line.substr(0, mark);
}

Weights from_text(const std::string& path, std::string text) {
  replace_all(text, "\xe2\x88\x92", "-");
  for (const std::string_view space : {"\xc2\xa0", "\xe2\x80\xaf"}) replace_all(text, space, " ");
  std::vector<Expr> values;
  std::int64_t rows = 0;
  std::size_t columns = 0;
  char separator = 0;
  bool titled = false;
  std::istringstream lines(text);
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    line = without_comment(line);
    if (line.find_first_not_of(" \t\",;\x1a") == std::string::npos || (rows == 0 && line.starts_with("sep=")))
      continue;
    if (rows == 0 && !titled && is_title(line)) {
      titled = true;
      continue;
    }
    if (rows++ == 0) separator = separator_of(line);
    const std::vector<std::string> cells = split(line, separator);
    if (rows == 1) columns = cells.size();
    if (cells.size() != columns) {
      throw ArgumentError(fmt::format("{}:{}: this row has {} weights, but the first has {}", path, number,
                                      cells.size(), columns));
    }
    for (const std::string& cell : cells) {
      const std::optional<ir::Number> weight = parse_weight(cell);
      if (!weight)
        throw ArgumentError(fmt::format("{}:{}: {:?} is not a number", path, number, cell.substr(0, 40)));
      values.emplace_back(ir::make_number(*weight));
    }
    if (std::ssize(values) > limits::kTableEntries) {
      throw ArgumentError(fmt::format("{} has more than {} weights", path, limits::kTableEntries));
    }
  }
  if (values.empty()) throw ArgumentError(fmt::format("{} holds no weights", path));
  const auto width = static_cast<std::int64_t>(columns);
  return Weights::from(rows == 1 ? Dims{width} : Dims{rows, width}, std::move(values));
}

}  // namespace

Weights weights_of(const View& array) {
  if (array.rank() < 1 || array.rank() > kMaxRank || array.size() == 0 ||
      array.size() > limits::kTableEntries) {
    throw ArgumentError(
        fmt::format("weights cannot have the shape {}: they take 1 to {} axes and 1 to {} entries",
                    to_string(array.shape()), kMaxRank, limits::kTableEntries));
  }
  std::vector<Expr> values;
  for (std::int64_t flat = 0; flat < array.size(); ++flat) {
    visit_type(array.type(),
               [&]<class T>(T) { values.emplace_back(array.at<T>(unravel(flat, array.shape()))); });
  }
  return Weights::from(array.shape(), std::move(values));
}

Weights load_weights(const std::string& path) {
  std::string bytes;
  io::with_input(path, [&](const system::InputFile& file) { bytes = file.read(limits::kSourceBytes + 1); });
  if (bytes.starts_with("\x93NUMPY") || path.ends_with(".npy")) return weights_of(load_npy(path));
  if (bytes.size() > limits::kSourceBytes) {
    throw ArgumentError(fmt::format("{} is longer than the limit of {} bytes", path, limits::kSourceBytes));
  }
  try {
    return from_text(path, decode_text(bytes, path));
  } catch (const ProgramError& error) {
    throw ArgumentError(error.what());
  }
}

}  // namespace stencilc
