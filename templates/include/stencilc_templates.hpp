#pragma once

#include <span>
#include <string_view>

namespace stencilc::templates {

struct File {
  /// Relative to templates/: "cpu/sweep.in".
  std::string_view name;
  std::string_view text;
};

/// The templates, embedded at build time.
std::span<const File> all();

/// Empty if there is no such file.
inline std::string_view text(std::string_view name) {
  for (const File& file : all()) {
    if (file.name == name) return file.text;
  }
  return {};
}

}  // namespace stencilc::templates
