#include "stencilc/text.hpp"

#include <algorithm>

namespace stencilc {
namespace {

constexpr char32_t kReplacement = 0xfffd;

void append_utf8(std::string& text, char32_t point) {
  const int tail = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  const unsigned lead = tail == 0 ? 0 : 0xff80U >> tail;
  text += static_cast<char>(lead | (point >> (6 * tail)));
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((point >> (6 * i)) & 0x3f));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t at) -> char32_t {
    if (at + 1 >= bytes.size()) return kReplacement;
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    char32_t point = unit(at);
    if ((point & 0xfc00) == 0xd800 && (unit(at + 2) & 0xfc00) == 0xdc00) {
      at += 2;
      point = 0x10000 + ((point & 0x3ff) << 10) + (unit(at) & 0x3ff);
    }
    append_utf8(text, (point & 0x1ff800) == 0xd800 ? kReplacement : point);
  }
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  // With no mark, UTF-16 shows in the zero half of each ASCII character.
  std::size_t zeros[2] = {0, 0};
  for (std::size_t at = 0; at < bytes.size(); ++at) zeros[at % 2] += bytes[at] == '\0' ? 1 : 0;
  const bool wide = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") ||
                    std::max(zeros[0], zeros[1]) * 4 > bytes.size();
  const bool big_endian =
      bytes.starts_with("\xfe\xff") || (!bytes.starts_with("\xff\xfe") && zeros[0] > zeros[1]);
  const std::string utf8 = wide ? from_utf16(bytes, big_endian) : std::string(bytes);

  std::string_view rest = utf8;
  while (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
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

}  // namespace stencilc
