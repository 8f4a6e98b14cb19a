#include "ir/location.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "stencilc/error.hpp"

namespace stencilc::ir {
namespace {

/// Bytes shown on either side of the caret. Generated programs have very long lines.
constexpr std::size_t kContext = 100;

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; }

}  // namespace

std::string describe(const Location& where, std::string_view cause, std::string_view hint) {
  const std::string help = hint.empty() ? "" : fmt::format("\n  help: {}", hint);
  if (!where.file) return fmt::format("{}{}", cause, help);

  const std::string_view text = where.file->text;
  const std::size_t at = std::min(where.offset, text.size());
  const std::size_t begin = text.substr(0, at).rfind('\n') + 1;
  const std::size_t end = std::min(text.find('\n', at), text.size());
  const auto line = 1 + std::ranges::count(text.substr(0, at), '\n');
  const auto column = 1 + std::ranges::count_if(text.substr(begin, at - begin), starts_character);

  std::size_t from = at - std::min(at - begin, kContext);
  std::size_t to = at + std::min(end - at, kContext);
  while (from < at && !starts_character(text[from])) ++from;
  while (to < end && !starts_character(text[to])) ++to;

  std::string shown =
      fmt::format("{}{}{}", from > begin ? "..." : "", text.substr(from, to - from), to < end ? "..." : "");
  // Tabs and other control characters would move the caret, or drive the terminal.
  std::ranges::replace_if(shown, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  const auto indent =
      (from > begin ? 3 : 0) + std::ranges::count_if(text.substr(from, at - from), starts_character);
  return fmt::format("{}:{}:{}: error: {}\n  {}\n  {}^{}", where.file->name, line, column, cause, shown,
                     std::string(indent, ' '), help);
}

void fail(const Location& where, std::string_view cause, std::string_view hint) {
  throw ProgramError(describe(where, cause, hint));
}

}  // namespace stencilc::ir
