#include "language/cursor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/limits.hpp"
#include "stencilc/text.hpp"

namespace stencilc::language {
namespace {

std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& letter : lower)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
  return lower;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t best =
          std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

Cursor::Cursor(std::string_view bytes, std::string_view file) {
  if (bytes.size() > limits::kSourceBytes) {
    throw ProgramError(
        fmt::format("{}: the program is longer than the limit of {} bytes", file, limits::kSourceBytes));
  }
  file_ = std::make_shared<const ir::SourceFile>(ir::SourceFile{std::string(file), decode_text(bytes, file)});
  tokens_ = tokenize(file_);
}

const Token& Cursor::peek(std::size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

ir::Location Cursor::where() const {
  return {file_, static_cast<std::size_t>(peek().text.data() - file_->text.data())};
}

Token Cursor::take() {
  if (++taken_ > limits::kWords) {
    ir::fail(where(), fmt::format("the program has more than {} words when unrolled", limits::kWords));
  }
  const Token token = peek();
  if (token.kind != Token::Kind::end) ++position_;
  return token;
}

bool Cursor::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Cursor::expect(std::string_view text) {
  if (!accept(text)) unexpected(fmt::format("'{}'", text));
}

std::string Cursor::expect_name(std::string_view wanted) {
  if (peek().kind != Token::Kind::name) unexpected(wanted);
  return std::string(take().text);
}

void Cursor::unexpected(std::string_view wanted) const {
  const Token& token = peek();
  const Token& before = tokens_[std::max<std::size_t>(position_, 1) - 1];
  const auto lacks_point = [](const Token& each) {
    return each.kind == Token::Kind::number && each.text.find('.') == std::string_view::npos;
  };
  if (at(",") && lacks_point(before) && lacks_point(peek(1)) &&
      before.text.end() + 1 == peek(1).text.begin()) {
    ir::fail(where(), fmt::format("'{},{}' has a decimal comma", before.text, peek(1).text),
             fmt::format("write {}.{}", before.text, peek(1).text));
  }
  std::string found = fmt::format("'{}'", token.text.substr(0, limits::kNameBytes));
  if (token.kind == Token::Kind::end) found = "the end of the program";
  if (at("\n")) found = "the end of the line";
  std::string hint;
  if (const std::string lower = lower_case(token.text); lower != token.text && is_keyword(lower)) {
    hint = fmt::format("keywords are in lower case: '{}'", lower);
  } else if (at(",") && wanted == "')'") {
    hint = "a list of values goes in square brackets";
  } else if (at("//") || (at("/") && peek(1).text == "*")) {
    hint = "a comment starts with #";
  } else if (before.text == "\n" && token.kind == Token::Kind::symbol && !at("}")) {
    hint = "a line continues only inside brackets or after an operator";
  }
  ir::fail(where(), fmt::format("expected {}, but found {}", wanted, found), hint);
}

void Cursor::skip_to_closing() {
  for (int open = 0; peek().kind != Token::Kind::end; take()) {
    if (at("(") || at("[") || at("{")) ++open;
    if ((at(")") || at("]") || at("}")) && open-- == 0) return;
  }
}

Cursor::Nested::Nested(Cursor& cursor) : cursor_(cursor) {
  if (++cursor.depth_ > limits::kNesting) {
    ir::fail(cursor.where(), fmt::format("this is nested more than {} deep", limits::kNesting),
             "name the inner parts with let");
  }
}

std::string suggest(std::string_view word, std::span<const std::string> candidates) {
  const std::string lower = lower_case(word.substr(0, limits::kNameBytes));
  if (lower != word && is_keyword(lower)) return fmt::format("keywords are in lower case: '{}'", lower);
  std::string best;
  std::size_t least = lower.size() < 3 ? 1 : lower.size() < 5 ? 2 : 3;
  for (const std::string& candidate : candidates) {
    if (const std::size_t distance = edit_distance(lower, lower_case(candidate)); distance < least) {
      least = distance;
      best = fmt::format("did you mean '{}'?", candidate);
    }
  }
  return best;
}

void relocate(const ProgramError& error, const ir::Location& where) {
  constexpr std::string_view kHelp = "\n  help: ";
  const std::string_view message = error.what();
  const std::size_t help = message.find(kHelp);
  ir::fail(where, message.substr(0, help),
           help == std::string_view::npos ? "" : message.substr(help + kHelp.size()));
}

}  // namespace stencilc::language
