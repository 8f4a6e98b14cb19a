#include "lock.hpp"

#include <pthread.h>

namespace stencilc::operators {
namespace {

constinit std::mutex the_mutex;

[[gnu::constructor]] void hold_during_forks() {
  const auto unlock = [] { the_mutex.unlock(); };
  pthread_atfork([] { the_mutex.lock(); }, unlock, unlock);
}

}  // namespace

std::mutex& state_mutex() { return the_mutex; }

}  // namespace stencilc::operators
