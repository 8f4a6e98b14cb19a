#pragma once

#include <mutex>

namespace stencilc::system {

/// Forks wait while any thread holds this, so that no child finds work half done. Any number of threads may
/// hold it, each many times. None may then call the host, since the thread that forks may have a lock of the
/// host's, such as Python's.
class ForkDelay {
 public:
  ForkDelay() { begin(); }
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay() { end(); }

  static void begin();
  static void end();
};

/// A mutex that a forked child never finds locked, since it holds a ForkDelay.
template <class Plain>
class ForkSafe {
 public:
  void lock() {
    ForkDelay::begin();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkDelay::end();
  }

 private:
  Plain mutex_;
};

using Mutex = ForkSafe<std::mutex>;

/// How many forks lie between this process and the one that loaded the library.
int forks();

}  // namespace stencilc::system
