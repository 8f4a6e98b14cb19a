#include "progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

namespace stencilc::tools {
namespace {

std::atomic<int> stop_signal = 0;

}  // namespace

Progress::Progress() {
  struct sigaction action{};
  action.sa_handler = [](int number) { stop_signal = number; };
  action.sa_flags = SA_RESTART | static_cast<int>(SA_RESETHAND);
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

Progress::~Progress() {
  clear();
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, SIG_DFL);
}

bool Progress::interrupted() { return stop_signal != 0; }
int Progress::status() { return 128 + (interrupted() ? stop_signal.load() : SIGINT); }

void Progress::exit() {
  std::ignore = std::fflush(stdout);
  std::_Exit(status());
}

bool Progress::show(double share, std::string_view label) {
  constexpr int kWidth = 30;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  if (seconds > 0.5 && share > 0 && isatty(STDERR_FILENO) != 0) {
    fmt::print(stderr, "\r[{:<{}}] {}, {:.0f} s left\x1b[K",
               std::string(static_cast<int>(share * kWidth), '#'), kWidth, label,
               seconds * (1 - share) / share);
    drawn_ = true;
  }
  return !interrupted();
}

void Progress::clear() {
  if (drawn_) std::fputs("\r\x1b[K", stderr);
  drawn_ = false;
}

}  // namespace stencilc::tools
