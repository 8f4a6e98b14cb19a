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

/// Empty if there is no such file. A header comes without its `#pragma once`.
inline std::string_view text(std::string_view name) {
  for (const File& file : all()) {
    constexpr std::string_view kGuard = "#pragma once\n\n";
    if (file.name == name) return file.text.substr(file.text.starts_with(kGuard) ? kGuard.size() : 0);
  }
  return {};
}

}  // namespace stencilc::templates
