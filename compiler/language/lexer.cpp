#include "language/lexer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include "ir/limits.hpp"

namespace stencilc::language {
namespace {

using namespace std::string_view_literals;

constexpr std::array kKeywords = {
    "field"sv,    "temp"sv,   "param"sv, "const"sv, "let"sv,   "next"sv,  "ghost"sv, "over"sv, "for"sv,
    "boundary"sv, "reduce"sv, "in"sv,    "and"sv,   "or"sv,    "not"sv,   "step"sv,  "true"sv, "false"sv,
    "inf"sv,      "nan"sv,    "if"sv,    "else"sv,  "while"sv, "break"sv, "var"sv,   "each"sv};
constexpr std::array kSpecialFunctions = {
    "sum"sv,  "product"sv,  "correlate"sv,  "diff"sv,        "laplacian"sv,    "index"sv,  "extent"sv,
    "scan"sv, "gradient"sv, "divergence"sv, "restriction"sv, "prolongation"sv, "inject"sv, "record"sv};
constexpr std::array kPairs = {"//"sv, "**"sv, "<="sv, ">="sv, "=="sv, "!="sv,
                               ".."sv, "+="sv, "-="sv, "*="sv, "/="sv};
constexpr std::string_view kSingles = "+-*/%^<>=,.:()[]{}";

struct Character {
  char32_t point = 0;
  /// 0 if the bytes are not UTF-8.
  std::size_t bytes = 0;
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const std::size_t bytes = std::countl_one(lead);
  if (bytes < 2 || bytes > 4 || bytes > text.size()) return {};
  char32_t point = lead & (0x7fU >> bytes);
  for (std::size_t i = 1; i < bytes; ++i) {
    if ((text[i] & 0xc0) != 0x80) return {};
    point = point << 6 | (text[i] & 0x3f);
  }
  return point < 0x80 ? Character{} : Character{point, bytes};
}

bool within(char32_t point, char32_t first, char32_t last) { return point >= first && point <= last; }
bool is_digit(char32_t point) { return within(point, '0', '9'); }

bool is_space(char32_t point) {
  return point == ' ' || point == '\t' || point == '\f' || point == 0xa0 || within(point, 0x2000, 0x200b) ||
         point == 0x202f || point == 0x3000 || point == 0xfeff;
}

/// Beyond ASCII, all but the blocks of punctuation and operators count as letters.
bool is_letter(char32_t point) {
  if (point < 0xc0) return within(point | 0x20, 'a', 'z') || point == '_' || point == 0xb5;
  return point != 0xd7 && point != 0xf7 && !within(point, 0x2000, 0x207f) && !within(point, 0x2190, 0x2bff) &&
         !within(point, 0x3000, 0x303f) && !within(point, 0xfe30, 0xff20) && !within(point, 0xfff0, 0xffff);
}

std::size_t name_length(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size()) {
    const Character next = first_character(text.substr(length));
    if (!is_letter(next.point) && (length == 0 || !is_digit(next.point))) break;
    length += next.bytes;
  }
  return length;
}

/// Letters count too, so that "2D" and "1.5f" are one token each.
std::size_t number_length(std::string_view text) {
  std::size_t length = 1;
  for (; length < text.size(); ++length) {
    const char byte = text[length];
    const bool sign =
        (byte == '+' || byte == '-') && (text[length - 1] | 0x20) == 'e' && !text.starts_with("0x");
    const bool point = byte == '.' && !text.substr(length).starts_with("..");
    if (!sign && !point && !is_digit(byte) && !within(byte | 0x20, 'a', 'z') && byte != '_') break;
  }
  return length;
}

[[noreturn]] void refuse(const ir::Location& where, std::string_view rest) {
  const Character found = first_character(rest);
  if (found.bytes == 0) ir::fail(where, "these bytes are not UTF-8", "save the file as UTF-8");
  const char32_t point = found.point;
  const std::string code = fmt::format("U+{:04X}", static_cast<std::uint32_t>(point));
  if (point == 0x2212 || within(point, 0x2010, 0x2015)) {
    ir::fail(where, fmt::format("this is a Unicode minus or dash ({}), not '-'", code), "type a plain '-'");
  }
  std::string_view hint;
  if (point == 0xd7 || point == 0xb7 || point == 0x22c5 || point == 0x2217) hint = "multiply with *";
  if (point == 0xf7) hint = "divide with /";
  if (point == 0xb2 || point == 0xb3) hint = "write a power as x^2";
  if (point == 0x2264 || point == 0x2265 || point == 0x2260) hint = "compare with <=, >= and !=";
  if (point == '&' || point == '|' || point == '!' || point == '~') {
    hint = "write and, or, not for conditions, and bit_and(a, b), bit_or(a, b), bit_not(a) for bits";
  }
  if (point == '\\') hint = "a line continues by itself inside brackets or after an operator";
  if (point == '?') hint = "choose with select(condition, a, b)";
  if (point < ' ' || within(point, 0x7f, 0x9f)) ir::fail(where, "unexpected control character " + code);
  ir::fail(where, fmt::format("unexpected character '{}' ({})", rest.substr(0, found.bytes), code), hint);
}

bool continues_line(const Token& token) {
  if (token.kind == Token::Kind::name)
    return token.text == "and" || token.text == "or" || token.text == "not";
  return token.kind == Token::Kind::symbol && token.text.find_first_of(")]}") == std::string_view::npos;
}

}  // namespace

bool is_keyword(std::string_view word) { return std::ranges::count(kKeywords, word) > 0; }
bool is_special_function(std::string_view word) { return std::ranges::count(kSpecialFunctions, word) > 0; }
bool is_name(std::string_view word) {
  return !word.empty() && word.size() <= limits::kNameBytes && name_length(word) == word.size();
}

std::vector<Token> tokenize(const std::shared_ptr<const ir::SourceFile>& file) {
  using enum Token::Kind;
  const std::string_view text = file->text;
  std::vector<Token> tokens;
  std::vector<std::size_t> open;
  std::size_t at = 0;
  const auto take = [&](Token::Kind kind, std::size_t length) {
    tokens.push_back({kind, text.substr(at, length)});
    at += length;
  };
  while (at < text.size()) {
    const std::string_view rest = text.substr(at);
    const Character first = first_character(rest);
    if (is_space(first.point)) {
      at += first.bytes;
    } else if (rest[0] == '#') {
      at += std::min(rest.find('\n'), rest.size());
    } else if (rest[0] == '\n' && (!open.empty() || tokens.empty() || continues_line(tokens.back()))) {
      ++at;
    } else if (rest[0] == '\n' || rest[0] == ';') {
      take(newline, 1);
    } else if (is_letter(first.point)) {
      take(name, name_length(rest));
    } else if (is_digit(first.point) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
      take(number, number_length(rest));
    } else if (std::ranges::count(kPairs, rest.substr(0, 2)) > 0) {
      take(symbol, 2);
    } else if (kSingles.find(rest[0]) != std::string_view::npos) {
      if (rest[0] == '(' || rest[0] == '[') open.push_back(at);
      if ((rest[0] == ')' || rest[0] == ']') && !open.empty()) open.pop_back();
      take(symbol, 1);
    } else {
      refuse({file, at}, rest);
    }
  }
  if (!open.empty())
    ir::fail({file, open.back()}, fmt::format("this '{}' is never closed", text[open.back()]));
  // Errors at the end point just past the last word.
  while (!tokens.empty() && tokens.back().kind == newline) tokens.pop_back();
  at = tokens.empty() ? 0 : tokens.back().text.end() - text.begin();
  take(end, 0);
  return tokens;
}

}  // namespace stencilc::language
