#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace stencilc::cache {

inline constexpr std::size_t kDigestLength = 32;

/// XXH3-128 of the parts and their lengths, in hex.
std::string digest(std::initializer_list<std::string_view> parts);

}  // namespace stencilc::cache
