#include "system/background_tasks.hpp"

#include <cxxabi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <list>
#include <utility>

#include "system/background.hpp"

namespace stencilc::system {
namespace {

thread_local BackgroundTask* current_task = nullptr;

class Backlog {
 public:
  /// Never destroyed, since it is used while the process ends.
  static Backlog& instance() {
    const ForkDelay delay;
    static auto* const backlog = new Backlog;
    return *backlog;
  }

  void add(const std::shared_ptr<BackgroundTask>& task, std::function<void()> work, int most_workers) {
    {
      const std::scoped_lock lock(mutex_);
      forget_parent();
      entries_.push_back({task, std::move(work)});
      if (workers_ >= most_workers) return;
      ++workers_;
      if (start_worker()) return;
    }
    work_off();
  }

  void end() {
    std::unique_ptr<Threads> joined;  // After the lock is released.
    const std::scoped_lock lock(mutex_);
    forget_parent();
    for (const Entry& entry : entries_) entry.task->cancelled = !entry.task->outlasts_exit;
    joined = std::move(threads_);
  }

 private:
  struct Entry {
    std::shared_ptr<BackgroundTask> task;
    /// Null once a worker has it.
    std::function<void()> work;
  };

  void forget_parent() {
    if (std::exchange(forks_, forks()) == forks()) return;
    entries_.clear();
    workers_ = 0;
  }

  /// The host's signals are for its own threads.
  bool start_worker() {
    sigset_t all{};
    sigset_t before{};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (!threads_) threads_ = std::make_unique<Threads>();
    const bool started = threads_->start([this] { work_off(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return started;
  }

  void work_off() {
    std::unique_lock lock(mutex_);
    for (;;) {
      const auto entry =
          std::ranges::find_if(entries_, [](const Entry& each) { return each.work != nullptr; });
      if (entry == entries_.end()) break;
      std::function<void()> work = std::exchange(entry->work, nullptr);
      current_task = entry->task.get();
      lock.unlock();
      if (!current_task->cancelled) work();
      work = nullptr;
      lock.lock();
      std::exchange(current_task, nullptr)->done = true;
      entries_.erase(entry);
    }
    --workers_;
  }

  Mutex mutex_;
  std::list<Entry> entries_;
  int workers_ = 0;
  std::unique_ptr<Threads> threads_;
  int forks_ = forks();
};

void end_tasks() { Backlog::instance().end(); }

/// `exit` destroys its own thread's objects before any library's statics.
[[gnu::constructor]] void watch_exit() {
  struct Watch {
    Watch() = default;
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch() { end_tasks(); }
  };
  if (syscall(SYS_gettid) != getpid()) return;
  thread_local const Watch watch;
}

}  // namespace

BackgroundTask* BackgroundTask::current() { return current_task; }

std::shared_ptr<BackgroundTask> start_background_task(std::function<void()> work, int threads) {
  // For a process in which another thread loads the library, or exits. The last to be registered runs first.
  std::ignore = std::atexit(end_tasks);
  auto task = std::make_shared<BackgroundTask>();
  Backlog::instance().add(task, std::move(work), threads);
  return task;
}

int destroy_after_tasks(void (*destroy)(void*), void* object, void* library) {
  const int failure = abi::__cxa_atexit(destroy, object, library);
  return failure != 0 ? failure : std::atexit(end_tasks);
}

}  // namespace stencilc::system
