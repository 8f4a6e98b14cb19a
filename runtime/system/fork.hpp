#pragma once

#include <mutex>

namespace stencilc::system {

/// Forks wait while any thread holds this, so that no child finds work half done. Any number of threads may
/// hold it, each many times. None may then call the host, since the thread that forks may have a lock of the
/// host's, such as Python's.
struct ForkDelay {
  static void lock();
  static void unlock();
};

/// A mutex that a forked child never finds locked, since it holds a ForkDelay.
template <class Plain>
class ForkSafe {
 public:
  void lock() {
    ForkDelay::lock();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkDelay::unlock();
  }

 private:
  Plain mutex_;
};

using Mutex = ForkSafe<std::mutex>;

/// How many forks lie between this process and the one that loaded the library.
int forks();

}  // namespace stencilc::system
