#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace stencilc::ir {

struct SourceFile {
  std::string name;
  /// UTF-8, with plain newlines.
  std::string text;
};

/// A place in a program's text. Programs made with the builders have none.
struct Location {
  std::shared_ptr<const SourceFile> file;
  std::size_t offset = 0;
};

/// "file:line:column: error: cause", the line, a caret, and "  help: hint" if there is one.
/// With no location, just the cause and the hint.
std::string describe(const Location& where, std::string_view cause, std::string_view hint = {});

/// Throws that description as a ProgramError.
[[noreturn]] void fail(const Location& where, std::string_view cause, std::string_view hint = {});

}  // namespace stencilc::ir
