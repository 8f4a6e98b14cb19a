#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "toolchain.hpp"

namespace stencilc::cache {

inline constexpr std::uint32_t kEntryVersion = 1;

/// One compiled kernel as it is stored. docs/reference/formats.md gives the format.
struct Entry {
  std::string name;
  runtime::Recipe recipe;
  std::string program;
  std::string source;
  runtime::Binary binary;
};

/// Hashes all that decides the binary, and nothing else.
std::string key_of(const runtime::Recipe& recipe, std::string_view source);

std::string encode(const Entry& entry);
/// Nothing unless `bytes` are a whole entry for `key`; `fault` then says what is wrong.
std::optional<Entry> decode(std::string_view bytes, std::string_view key, std::string& fault);
/// How many bytes `decode_head` needs of an entry that starts with `bytes`.
std::size_t head_bytes(std::string_view bytes);
/// The metadata alone, with no checksum to vouch for it.
std::optional<Entry> decode_head(std::string_view bytes, std::string_view key, std::string& fault);

}  // namespace stencilc::cache
