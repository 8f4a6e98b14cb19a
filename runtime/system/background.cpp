#include "system/background.hpp"

#include <pthread.h>

#include <memory>
#include <vector>

#include "system/fork.hpp"

namespace stencilc::system {
namespace {

/// Compilers recurse deeply, and a thread gets only 2 MiB where the main one has no limit.
constexpr std::size_t kStackBytes = std::size_t{64} << 20;

/// The threads that one thread has started.
class Started {
 public:
  Started() = default;
  Started(const Started&) = delete;
  Started& operator=(const Started&) = delete;
  ~Started() {
    for (const Thread& thread : threads_) {
      if (thread.forks == forks()) pthread_join(thread.handle, nullptr);
    }
  }

  void add(pthread_t handle) {
    std::erase_if(threads_, [](const Thread& thread) {
      return thread.forks != forks() || pthread_tryjoin_np(thread.handle, nullptr) == 0;
    });
    threads_.push_back({handle, forks()});
  }

 private:
  struct Thread {
    pthread_t handle;
    /// A forked child has none of its parent's.
    int forks;
  };

  std::vector<Thread> threads_;
};

void* do_work(void* work) {
  (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(work)))();
  return nullptr;
}

}  // namespace

void in_background(std::function<void()> work) {
  // `exit` destroys this before any library's statics.
  thread_local Started started;
  auto* const own = new std::function(std::move(work));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t handle{};
  const bool running = pthread_create(&handle, &attributes, do_work, own) == 0;
  pthread_attr_destroy(&attributes);
  if (running) {
    started.add(handle);
  } else {
    do_work(own);
  }
}

}  // namespace stencilc::system
