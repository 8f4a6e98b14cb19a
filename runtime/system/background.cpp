#include "system/background.hpp"

#include <memory>

#include "system/fork.hpp"

namespace stencilc::system {
namespace {

/// Compilers recurse deeply, and a thread gets only 2 MiB where the main one has no limit.
constexpr std::size_t kStackBytes = std::size_t{64} << 20;

void* do_work(void* work) {
  (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(work)))();
  return nullptr;
}

}  // namespace

Threads::~Threads() {
  for (const Thread& thread : threads_) {
    if (thread.forks == forks()) pthread_join(thread.handle, nullptr);
  }
}

bool Threads::start(const std::function<void()>& work) {
  std::erase_if(threads_, [](const Thread& thread) {
    return thread.forks != forks() || pthread_tryjoin_np(thread.handle, nullptr) == 0;
  });
  auto* const own = new std::function(work);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t handle{};
  const bool running = pthread_create(&handle, &attributes, do_work, own) == 0;
  pthread_attr_destroy(&attributes);
  if (running) {
    threads_.push_back({handle, forks()});
  } else {
    delete own;
  }
  return running;
}

void in_background(const std::function<void()>& work) {
  // `exit` destroys this before any library's statics.
  thread_local Threads started;
  if (!started.start(work)) work();
}

}  // namespace stencilc::system
