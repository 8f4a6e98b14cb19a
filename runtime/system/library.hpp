#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stencilc::system {

/// A shared library, opened with local symbols. It stays open for the life of the process.
class Library {
 public:
  /// Opens the first of `candidates` that will open.
  explicit Library(const std::vector<std::string>& candidates);

  explicit operator bool() const { return handle_ != nullptr; }
  /// Why the likeliest candidate did not open.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] std::string path() const;
  /// Null if there is no such symbol.
  [[nodiscard]] void* symbol(const char* name) const;
  /// Sends the library's own calls of a function that it imports to `replacement`.
  void redirect(std::string_view import, void* replacement) const;

 private:
  void* handle_ = nullptr;
  std::string failure_;
};

/// The folder of the program or shared library that holds this code.
std::string own_folder();

/// Where a plugin of ours may be: at the path in `variable`, or else near this code.
std::vector<std::string> plugin_places(const char* variable, const std::string& file);

/// Empty if the variable is not set.
std::string environment(const char* name);

}  // namespace stencilc::system
