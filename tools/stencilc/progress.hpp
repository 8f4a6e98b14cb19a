#pragma once

#include <chrono>
#include <string_view>

namespace stencilc::tools {

/// A bar on standard error, if that is a terminal. While it lives, Ctrl-C or SIGTERM asks for a stop; a
/// second one ends the process.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Returns whether to go on.
  bool show(double share, std::string_view label);
  /// Makes room for other output.
  void clear();
  [[nodiscard]] static bool interrupted();
  /// What a shell reports for a command that the signal has ended.
  [[nodiscard]] static int status();
  /// Ends the process with that status, and does not wait for a compiler that was left running.
  [[noreturn]] static void exit();

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool drawn_ = false;
};

}  // namespace stencilc::tools
