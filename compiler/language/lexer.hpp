#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "ir/location.hpp"

namespace stencilc::language {

struct Token {
  enum class Kind : std::uint8_t { name, number, symbol, newline, end };

  Kind kind = Kind::end;
  /// Points into the file.
  std::string_view text;
};

/// The last token is `end`. Newlines inside round or square brackets, or after an operator, are dropped.
std::vector<Token> tokenize(const std::shared_ptr<const ir::SourceFile>& file);

bool is_keyword(std::string_view word);
/// A function with a syntax of its own, such as `sum` or `correlate`.
bool is_special_function(std::string_view word);
/// Whether `word` would be read as one name.
bool is_name(std::string_view word);

}  // namespace stencilc::language
