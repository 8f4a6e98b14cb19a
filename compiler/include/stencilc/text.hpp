#pragma once

#include <string>
#include <string_view>

namespace stencilc {

/// The bytes of a text file as UTF-8 with plain newlines and no byte order mark. Takes UTF-8, and UTF-16
/// that starts with its mark. For other bytes it throws a ProgramError that names `file` and the line.
std::string decode_text(std::string_view bytes, std::string_view file);

}  // namespace stencilc
