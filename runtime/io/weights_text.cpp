// Tables of weights, as people save them from editors and spreadsheets.
#include "io/weights_text.hpp"

#include <fmt/format.h>

#include <regex>
#include <set>
#include <span>
#include <sstream>
#include <utility>

#include "ir/limits.hpp"
#include "ir/node.hpp"

namespace stencilc {
namespace {

constexpr std::string_view kPadding = " \t\"";
/// Longer text is kept from std::regex, which recurses on each character.
constexpr std::size_t kLongestNumber = 100;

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

bool has_digit(std::string_view text) { return text.find_first_of("0123456789") != std::string_view::npos; }

/// A word of a title or a column's name, and not a formula or the mark of a missing number.
bool is_word(std::string token) {
  static const std::set<std::string> values = {"nan",  "inf",  "infinity", "na",   "n/a",
                                               "null", "none", "true",     "false"};
  token.erase(0, token.find_first_not_of("'(["));
  if (token.empty() || (has_digit(token) && token.find_first_of("/*(") != std::string::npos)) return false;
  for (char& byte : token) byte = byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte | 0x20) : byte;
  // In UTF-8, the other first bytes begin signs, punctuation and wide digits.
  const auto lead = static_cast<unsigned char>(token[0]);
  const bool letter = (lead >= 'a' && lead <= 'z') || (lead > 0xc2 && lead < 0xef && lead != 0xe2);
  return letter && !values.contains(token);
}

/// Only a line of mostly words is passed over, so that a first row which cannot be read is refused.
bool is_title(std::string line, const std::string& first_row) {
  const char separator = separator_of(first_row);
  const std::size_t columns = split(first_row, separator).size();
  const bool as_wide = columns == 1 || columns == split(line, separator).size();
  std::ranges::replace_if(line, [](char byte) { return byte == ',' || byte == ';'; }, ' ');
  const std::vector<std::string> tokens = split(line, ' ');
  const auto words = std::ranges::count_if(tokens, is_word);
  const auto numbers = std::ranges::count_if(
      tokens, [](const std::string& token) { return !is_word(token) && has_digit(token); });
  return words > numbers || (words > 0 && words == numbers && !as_wide);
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

struct Row {
  int line = 0;
  std::string text;
};

/// The lines that are neither blank nor comments. One of separators alone is a row of empty cells.
std::vector<Row> rows_in(std::string text) {
  for (const std::string_view minus : {"\u2212", "\u2010", "\u2011", "\u2012", "\u2013", "\u2014"})
    replace_all(text, minus, "-");
  for (const std::string_view space : {"\u00a0", "\u202f", "\x1a"}) replace_all(text, space, " ");
  std::vector<Row> rows;
  std::istringstream lines(text);
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    const std::string kept = without_comment(line);
    const bool blank = kept.find_first_not_of(kept == line ? " " : " \t\"") == std::string::npos;
    if (!blank && !(rows.empty() && kept.starts_with("sep="))) rows.push_back({number, kept});
  }
  return rows;
}

/// "0,25" on each line is one column or two. Only up to 2 by 2 plain integers are taken for the latter.
void check_columns(const std::string& path, const std::vector<Row>& rows) {
  static const std::regex decimal(R"(\s*[+-]?\d+,\d+([eE][+-]?\d+)?\s*)");
  static const std::regex no_integers(R"(-0,|,0\d|[eE])");
  const auto all = [&](auto holds) { return std::ranges::all_of(rows, holds, &Row::text); };
  if (!all([](const std::string& row) {
        return row.size() < kLongestNumber && std::regex_match(row, decimal);
      }))
    return;
  if (rows.size() <= 2 && all([](const std::string& row) { return !std::regex_search(row, no_integers); }) &&
      !all([](const std::string& row) { return trimmed(row).starts_with("0,"); }))
    return;
  throw ArgumentError(
      fmt::format("{}:{}: {:?} may be one weight with a decimal comma, or two; write a decimal point, or a "
                  "space after the comma",
                  path, rows[0].line, trimmed(rows[0].text)));
}

/// Where a point or a comma may separate thousands, the table's other numbers must show that it does not.
class DecimalMarks {
 public:
  void note(int line, const std::string& cell) {
    static const std::regex thousands(R"([+-]?[1-9]\d{0,2}[.,]\d{3})");
    const std::size_t at = cell.find_first_of(".,");
    if (at == std::string::npos) return;
    Mark& mark = cell[at] == ',' ? comma_ : point_;
    if (mark.decimal) return;
    mark.decimal = cell.size() >= kLongestNumber || !std::regex_match(cell, thousands);
    if (!mark.first) mark.first = Row{line, cell};
  }

  void check(const std::string& path, char separator) const {
    // Semicolons go with decimal commas, and commas with decimal points.
    const bool comma_in_doubt = separator != ';' || point_.decimal;
    const bool point_in_doubt = separator == ';' || comma_.decimal;
    for (const auto& [mark, in_doubt] :
         {std::pair(comma_, comma_in_doubt), std::pair(point_, point_in_doubt)}) {
      if (!in_doubt || !mark.first || mark.decimal) continue;
      throw ArgumentError(fmt::format(
          "{}:{}: the mark in {:?} may separate thousands or decimals; leave it out, or add a final zero",
          path, mark.first->line, mark.first->text));
    }
  }

 private:
  struct Mark {
    std::optional<Row> first;
    bool decimal = false;
  };

  Mark comma_;
  Mark point_;
};

bool is_filled(const Row& row) { return row.text.find_first_not_of(" \t\",;") != std::string::npos; }

/// A spreadsheet writes blank lines as empty cells, but so it does zeros that were left out. Only a table
/// that is square without them shows that they are blank lines.
void drop_margins(std::vector<Row>& rows, std::size_t columns) {
  const auto first = std::ranges::find_if(rows, is_filled);
  const auto stop = std::find_if(rows.rbegin(), rows.rend(), is_filled).base();
  if (std::cmp_equal(stop - first, columns)) rows = std::vector(first, stop);
}

/// Whether the cells read `first`, `first + 1` and so on, in plain digits.
bool counts_from(std::size_t first, std::span<const std::string> cells) {
  return std::ranges::all_of(cells, [&](const std::string& cell) { return cell == std::to_string(first++); });
}

[[noreturn]] void refuse_numbering(const std::string& path, const Row& top, std::string_view which) {
  throw ArgumentError(
      fmt::format("{}:{}: the first {}; save the weights alone (header=False and index=False in pandas, "
                  "row.names=FALSE in R), or if it holds weights, write its first with a decimal point",
                  path, top.line, which));
}

/// pandas heads unnamed columns with 0, 1, 2. Weights can start so too, but they mostly make a square or
/// have a middle row.
void check_column_numbers(const std::string& path, const std::vector<Row>& rows, char separator) {
  const std::vector<std::string> top = split(rows[0].text, separator);
  if (!is_filled(rows[0]) || rows.size() < 2 || (separator == ' ' && top.size() > 1)) return;
  const bool row_too_many =
      rows.size() == top.size() + 1 || (rows.size() != top.size() && rows.size() % 2 == 0);
  if (top[0].empty() ? counts_from(0, std::span(top).subspan(1)) : row_too_many && counts_from(0, top))
    refuse_numbering(path, rows[0], "row may just number the columns");
}

/// pandas numbers the rows from 0, and R from 1 in quotes. Neither gives that column a name.
void check_row_numbers(const std::string& path, const std::vector<Row>& rows, char separator,
                       const std::vector<std::string>& names) {
  std::vector<std::string> starts;
  for (const Row& row : rows) {
    const std::vector<std::string> cells = split(row.text, separator);
    if (cells.size() < 2) return;
    starts.push_back(cells[0]);
  }
  const std::size_t columns = split(rows[0].text, separator).size();
  const bool nameless = names.size() == columns && names[0].empty();
  const bool alone_in_quotes = rows[0].text.starts_with('"') && std::ranges::count(rows[0].text, '"') == 2;
  const bool column_too_many = rows.size() > 2 && columns == rows.size() + 1;
  if (((nameless || column_too_many) && counts_from(0, starts)) ||
      ((nameless || alone_in_quotes) && counts_from(1, starts)))
    refuse_numbering(path, rows[0], "column may just number the rows");
}

}  // namespace

Weights io::parse_weights(const std::string& path, std::string text) {
  std::vector<Row> rows = rows_in(std::move(text));
  const auto first = std::ranges::find_if(rows, is_filled);
  if (first == rows.end()) throw ArgumentError(fmt::format("{} holds no weights", path));
  const auto second = std::find_if(first + 1, rows.end(), is_filled);
  const bool titled = second != rows.end() && is_title(first->text, second->text);
  const std::string top = (titled ? second : first)->text;
  const char separator = separator_of(top);
  const std::size_t columns = split(top, separator).size();
  const std::vector<std::string> names = titled ? split(first->text, separator) : std::vector<std::string>();
  if (titled) rows.erase(first);
  if (separator != '\t')
    std::erase_if(rows,
                  [](const Row& row) { return row.text.find_first_not_of(" \t") == std::string::npos; });
  drop_margins(rows, columns);
  if (separator == ',') check_columns(path, rows);
  // A separator may end each row, unless the title or a square shape has room for another column.
  const bool ends_open = separator != ' ' && top[top.find_last_not_of(" \"")] == separator;
  if (ends_open && (names.size() == columns + 1 || rows.size() == columns + 1)) {
    throw ArgumentError(
        fmt::format("{}:{}: the last column is empty; write zeros in it, or end each row at its last weight",
                    path, rows[0].line));
  }
  if (!titled) check_column_numbers(path, rows, separator);
  check_row_numbers(path, rows, separator, names);

  std::vector<Expr> values;
  DecimalMarks marks;
  for (const Row& row : rows) {
    const auto refusal = [&](const std::string& cause) {
      return ArgumentError(fmt::format("{}:{}: {}", path, row.line, cause));
    };
    if (!is_filled(row)) throw refusal("this row's cells are empty; write zeros in them, or delete the row");
    const std::vector<std::string> cells = split(row.text, separator);
    for (const std::string& cell : cells) {
      const std::optional<ir::Number> weight = parse_weight(cell);
      if (!weight) {
        throw refusal(cell.empty()
                          ? "a cell is empty; write a zero in it"
                          : fmt::format("{:?} is not a number{}", cell.substr(0, 40),
                                        values.empty() ? "; if this line is a title, start it with #" : ""));
      }
      marks.note(row.line, cell);
      values.emplace_back(ir::make_number(*weight));
      if (std::ssize(values) > limits::kTableEntries)
        throw ArgumentError(fmt::format("{} has more than {} weights", path, limits::kTableEntries));
    }
    if (cells.size() != columns)
      throw refusal(fmt::format("this row has {} weights, but the first has {}", cells.size(), columns));
  }
  marks.check(path, separator);
  const auto width = static_cast<std::int64_t>(columns);
  return Weights::from(rows.size() == 1 ? Dims{width} : Dims{std::ssize(rows), width}, std::move(values));
}

}  // namespace stencilc
