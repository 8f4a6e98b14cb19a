#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "language/lexer.hpp"
#include "stencilc/error.hpp"

namespace stencilc::language {

/// A position in a program's tokens. Loops are unrolled by reading their bodies again.
class Cursor {
 public:
  Cursor(std::string_view bytes, std::string_view file);

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const;
  [[nodiscard]] bool at(std::string_view text, std::size_t ahead = 0) const {
    return peek(ahead).text == text;
  }
  [[nodiscard]] ir::Location where() const;
  Token take();
  /// Counts work that is as large as reading this many words.
  void charge(std::size_t words) { taken_ += words; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string expect_name(std::string_view wanted);
  /// Fails at the next token, with the likely hint.
  [[noreturn]] void unexpected(std::string_view wanted) const;

  [[nodiscard]] std::size_t position() const { return position_; }
  void rewind(std::size_t position) { position_ = position; }
  /// Moves to the bracket that closes the one that the cursor is in.
  void skip_to_closing();

  /// Holds one level of nesting.
  class Nested {
   public:
    explicit Nested(Cursor& cursor);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --cursor_.depth_; }

   private:
    Cursor& cursor_;
  };

 private:
  std::shared_ptr<const ir::SourceFile> file_;
  std::vector<Token> tokens_;
  std::size_t position_ = 0;
  std::size_t taken_ = 0;
  int depth_ = 0;
};

/// "did you mean 'x'?" for the candidate that `word` is a slip for; else empty.
std::string suggest(std::string_view word, std::span<const std::string> candidates);

/// Throws a builder's error again, pointing at `where`.
[[noreturn]] void relocate(const ProgramError& error, const ir::Location& where);

template <class Build>
auto build_at(const ir::Location& where, Build build) {
  try {
    return build();
  } catch (const ProgramError& error) {
    relocate(error, where);
  }
}

}  // namespace stencilc::language
