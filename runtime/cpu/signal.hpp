#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>
#include <thread>

#include "cpu/arch.hpp"

namespace stencilc::cpu {

/// Processors fetch cache lines in pairs.
inline constexpr std::size_t kLinePair = 128;

/// Waking a sleeper costs tens of microseconds, so a thread stays awake between calls that are this close.
inline constexpr std::chrono::milliseconds kSpinTime{5};
inline constexpr int kSpinsPerYield = 256;
/// Where threads outnumber cores, handing the core over is cheaper than sleeping.
inline constexpr int kYieldsBeforeSleep = 4;

/// False if it has not happened within the time to spin.
template <class Done>
bool spin_until(Done done) {
  using Clock = std::chrono::steady_clock;
  for (Clock::time_point end;;) {
    for (int i = 0; i < kSpinsPerYield; ++i) {
      if (done()) return true;
      arch::pause();
    }
    const Clock::time_point now = Clock::now();
    if (end == Clock::time_point()) end = now + kSpinTime;
    if (now > end) return false;
    std::this_thread::yield();  // Other processes may want this core.
  }
}

/// Where threads sleep. Each has a bit, which it may share, and one system call wakes all those of a mask.
class alignas(kLinePair) Futex {
 public:
  static constexpr std::uint32_t kAll = FUTEX_BITSET_MATCH_ANY;

  template <class Done>
  void sleep_until(std::uint32_t bit, Done done) {
    for (std::uint32_t seen = wakes_; !done(); seen = wakes_)
      syscall(SYS_futex, &wakes_, FUTEX_WAIT_BITSET_PRIVATE, seen, nullptr, nullptr, bit);
  }

  void wake(std::uint32_t mask) {
    ++wakes_;
    syscall(SYS_futex, &wakes_, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, nullptr, nullptr, mask);
  }

 private:
  std::atomic<std::uint32_t> wakes_ = 0;
};

/// A count that threads wait on.
class alignas(kLinePair) Signal {
 public:
  [[nodiscard]] std::uint32_t count() const { return count_.load(std::memory_order_acquire); }
  [[nodiscard]] bool has_sleepers() const { return sleepers_ > 0; }

  /// Returns whether there are sleepers, which the caller must then wake.
  [[nodiscard]] bool raise() {
    ++count_;
    return has_sleepers();
  }

  void wait_past(std::uint32_t seen, bool spin, Futex& futex, std::uint32_t bit = Futex::kAll) {
    if (spin && spin_until([&] { return count() != seen; })) return;
    for (int i = 0; !spin && i < kYieldsBeforeSleep && count() == seen; ++i) std::this_thread::yield();
    ++sleepers_;
    futex.sleep_until(bit, [&] { return count_ != seen; });
    --sleepers_;
  }

 private:
  std::atomic<std::uint32_t> count_ = 0;
  std::atomic<int> sleepers_ = 0;
};

}  // namespace stencilc::cpu
