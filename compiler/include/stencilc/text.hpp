#pragma once

#include <string>
#include <string_view>

namespace stencilc {

/// The bytes of a text file as UTF-8 with plain newlines and no byte order mark. Takes UTF-8 and
/// UTF-16 in either byte order; other bytes are left as they are.
std::string decode_text(std::string_view bytes);

}  // namespace stencilc
