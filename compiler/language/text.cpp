#include "stencilc/text.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cstdint>

#include "stencilc/error.hpp"

namespace stencilc {
namespace {

std::string with_plain_newlines(std::string_view rest) {
  std::string text;
  text.reserve(rest.size());
  for (std::size_t at = 0; at < rest.size(); ++at) {
    if (rest[at] != '\r') {
      text += rest[at];
    } else if (!rest.substr(at).starts_with("\r\n")) {
      text += '\n';
    }
  }
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes, std::string_view file) {
  const char* const encoding =
      bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") ? "UTF-16" : "UTF-8";
  std::string utf8(2 * bytes.size() + 1, '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = utf8.data();
  std::size_t left = bytes.size();
  std::size_t room = utf8.size();
  iconv_t decoder = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(decoder) == -1)
    throw ProgramError(fmt::format("{}: this system cannot decode {}", file, encoding));
  iconv(decoder, &from, &left, &to, &room);
  iconv_close(decoder);

  std::string_view decoded(utf8.data(), to);
  while (decoded.starts_with("\xef\xbb\xbf")) decoded.remove_prefix(3);
  const std::size_t zero = decoded.find('\0');
  std::string text = with_plain_newlines(decoded.substr(0, zero));
  if (left == 0 && zero == std::string_view::npos) return text;
  throw ProgramError(
      fmt::format("{}:{}: error: {}; save the file as UTF-8", file, 1 + std::ranges::count(text, '\n'),
                  zero != std::string_view::npos
                      ? "this line has a zero byte, as a binary file or UTF-16 with no byte order mark does"
                      : fmt::format("this line is not {}, from the byte 0x{:02x} on", encoding,
                                    static_cast<unsigned char>(*from))));
}

}  // namespace stencilc
