#include "system/fork.hpp"

#include <pthread.h>

namespace stencilc::system {
namespace {

/// It prefers readers, so a holder can always lock again, and wait for another that has yet to.
pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_INITIALIZER;
int fork_count = 0;

void after_fork_in_child() {
  // The child's thread has another number, so it cannot unlock.
  pthread_rwlock_init(&fork_lock, nullptr);
  ++fork_count;
}

[[gnu::constructor]] void watch_forks() {
  pthread_atfork([] { pthread_rwlock_wrlock(&fork_lock); }, ForkDelay::unlock, after_fork_in_child);
}

}  // namespace

void ForkDelay::lock() { pthread_rwlock_rdlock(&fork_lock); }
void ForkDelay::unlock() { pthread_rwlock_unlock(&fork_lock); }

int forks() { return fork_count; }

}  // namespace stencilc::system
