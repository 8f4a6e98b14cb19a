#include "system/fork.hpp"

#include <pthread.h>

namespace stencilc::system {
namespace {

/// It prefers readers, so a holder can always wait for a thread that has yet to take it.
pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_INITIALIZER;
int fork_count = 0;
/// A thread that holds a delay may itself fork: the CUDA driver starts a program to load its kernel module.
thread_local int delays_held = 0;

void before_fork() {
  if (delays_held == 0) pthread_rwlock_wrlock(&fork_lock);
}

void after_fork_in_parent() {
  if (delays_held == 0) pthread_rwlock_unlock(&fork_lock);
}

void after_fork_in_child() {
  // The child's thread has another number, so it cannot unlock.
  if (delays_held == 0) pthread_rwlock_init(&fork_lock, nullptr);
  ++fork_count;
}

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

void ForkDelay::begin() {
  if (delays_held++ == 0) pthread_rwlock_rdlock(&fork_lock);
}

void ForkDelay::end() {
  if (--delays_held == 0) pthread_rwlock_unlock(&fork_lock);
}

int forks() { return fork_count; }

}  // namespace stencilc::system
