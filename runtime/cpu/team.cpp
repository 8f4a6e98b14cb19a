// A thread pool of our own. GNU's OpenMP hangs in a forked child if anyone has used it, and ends the process
// if a thread cannot start.
#include "cpu/team.hpp"

#include <pthread.h>

#include <atomic>
#include <charconv>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "cpu/cores.hpp"
#include "cpu/float_mode.hpp"
#include "cpu/signal.hpp"
#include "system/fork.hpp"
#include "system/library.hpp"

namespace stencilc::cpu {
namespace {

/// Each thread that is awake starts this many, so that a large team starts in a few rounds.
constexpr int kFanOut = 4;
constexpr int kMostDefaultThreads = 4096;

/// Each thread's team. A `thread_local` is allocated at its first use, which aborts if there is no memory.
const pthread_key_t kTeamKey = [] {
  pthread_key_t key{};
  pthread_key_create(&key, nullptr);
  return key;
}();

std::uint32_t bit_of(int thread) { return 1U << thread % 32; }

/// Workers that serve one caller at a time. They and it last as long as the process.
class Team {
 public:
  /// Starts workers until it has `threads` with the caller, or one cannot start. Returns how many it has.
  int grow(int threads) {
    try {
      while (std::ssize(starts_) + 1 < threads) {
        starts_.reserve(threads);
        auto start = std::make_unique<Signal>();
        const std::uint32_t round = all_arrived_.count();
        std::thread worker(&Team::serve, this, static_cast<int>(starts_.size()) + 1, start.get());
        all_arrived_.wait_past(round, false, at_barrier_);
        if (!worker_started_) {
          worker.join();
          break;
        }
        const pthread_t handle = worker.native_handle();
        worker.detach();
        starts_.push_back(std::move(start));
        const cpu_set_t cores = allowed_cores();
        pthread_setaffinity_np(handle, sizeof cores, &cores);
        pthread_setname_np(handle, "stencilc");
        cores_ = usable_cores();
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads give the same result.
    }
    return std::min(threads, static_cast<int>(starts_.size()) + 1);
  }

  /// `others` is the number of threads in other teams at work.
  void run(int threads, int others, TeamBody body, void* closure) {
    // Sleepers are slow to pass a start on, so the caller wakes them all at once.
    const int fan_out = threads > 1 && starts_[threads - 2]->has_sleepers() ? threads : kFanOut;
    // A store would take the line from the workers' caches, and most calls repeat the last.
    if (const Job job{body, closure, threads, fan_out, threads + others <= cores_}; job != job_) job_ = job;
    take_part(0);
    barrier();
  }

  void barrier() {
    const bool spin = job_.spin;
    const std::uint32_t round = all_arrived_.count();
    if (!arrive()) all_arrived_.wait_past(round, spin, at_barrier_);
  }

  [[nodiscard]] bool may_spin() const { return job_.spin; }

  /// In the list of idle teams.
  alignas(kLinePair) Team* next = nullptr;

 private:
  struct Job {
    TeamBody body = nullptr;
    void* closure = nullptr;
    int threads = 0;
    int fan_out = 0;
    /// Only if each thread has a core. Otherwise a spinning one keeps out the one that it waits for.
    bool spin = false;

    bool operator==(const Job&) const = default;
  };

  void serve(int thread, Signal* start) {
    const bool started = worker_started_ = pthread_setspecific(kTeamKey, this) == 0;
    release_all();
    if (!started) return;
    bool spin = false;
    for (std::uint32_t jobs = 0;; ++jobs) {
      start->wait_past(jobs, spin, between_jobs_, bit_of(thread));
      spin = job_.spin;
      take_part(thread);
      arrive();
    }
  }

  void take_part(int thread) {
    std::uint32_t sleepers = 0;
    const int first = thread * job_.fan_out + 1;
    for (int other = first; other < std::min(first + job_.fan_out, job_.threads); ++other) {
      if (starts_[other - 1]->raise()) sleepers |= bit_of(other);
    }
    if (sleepers != 0) between_jobs_.wake(sleepers);
    const DefaultFloatMode mode;
    job_.body(job_.closure, thread, job_.threads);
  }

  void release_all() {
    if (all_arrived_.raise()) at_barrier_.wake(Futex::kAll);
  }

  /// Whether this thread is the last.
  bool arrive() {
    const int threads = job_.threads;
    if (arrived_.fetch_add(1, std::memory_order_acq_rel) + 1 < threads) return false;
    arrived_.store(0, std::memory_order_relaxed);
    release_all();
    return true;
  }

  alignas(kLinePair) Job job_;
  /// One for each worker.
  std::vector<std::unique_ptr<Signal>> starts_;
  int cores_ = 1;
  bool worker_started_ = false;
  alignas(kLinePair) std::atomic<int> arrived_ = 0;
  Signal all_arrived_;
  Futex at_barrier_;
  Futex between_jobs_;
};

/// Callers that come at the same time each get a team, since the threads of one may wait for each other.
class Teams {
 public:
  /// An idle team, or null if there is no memory for a new one; and the threads that others have at work.
  std::pair<Team*, int> take(int threads) {
    const std::scoped_lock lock(mutex_);
    // A forked child has none of the workers.
    if (std::exchange(forks_, system::forks()) != system::forks()) {
      idle_ = nullptr;
      at_work_ = 0;
    }
    Team* const team = idle_ != nullptr ? std::exchange(idle_, idle_->next) : new (std::nothrow) Team;
    return {team, team != nullptr ? std::exchange(at_work_, at_work_ + threads) : 0};
  }

  void give(Team* team, int threads) {
    const std::scoped_lock lock(mutex_);
    team->next = std::exchange(idle_, team);
    at_work_ -= threads;
  }

 private:
  system::Mutex mutex_;
  Team* idle_ = nullptr;
  int at_work_ = 0;
  int forks_ = 0;
};

constinit Teams teams;

}  // namespace

int default_threads() {
  const system::ForkDelay delay;
  // The variable may be a list, whose first entry is for the outermost team.
  static const int asked = [] {
    const std::string text = system::environment("OMP_NUM_THREADS");
    int number = 0;
    std::from_chars(text.data() + std::min(text.find_first_not_of(' '), text.size()),
                    text.data() + text.size(), number);
    return std::min(number, kMostDefaultThreads);
  }();
  return asked > 0 ? asked : usable_cores();
}

void run_team(int threads, TeamBody body, void* closure) {
  const auto [team, others] = threads > 1 ? teams.take(threads) : std::pair<Team*, int>();
  void* const outer = team != nullptr ? pthread_getspecific(kTeamKey) : nullptr;
  if (team != nullptr && pthread_setspecific(kTeamKey, team) == 0) {
    team->run(team->grow(threads), others, body, closure);
    pthread_setspecific(kTeamKey, outer);
  } else {
    const DefaultFloatMode mode;
    body(closure, 0, 1);
  }
  if (team != nullptr) teams.give(team, threads);
}

void flush_subnormals() { arch::set_float_mode(arch::float_mode() | arch::kFlushSubnormals); }

void team_barrier() { static_cast<Team*>(pthread_getspecific(kTeamKey))->barrier(); }

void wait_for(const long long* counter, long long least) {
  const auto reached = [&] { return __atomic_load_n(counter, __ATOMIC_ACQUIRE) >= least; };
  if (reached() || (static_cast<Team*>(pthread_getspecific(kTeamKey))->may_spin() && spin_until(reached)))
    return;
  // Kernels raise their counters with a plain store, so nothing would wake a thread that slept on a futex.
  constexpr std::chrono::microseconds kNap{50};
  for (int i = 0; !reached(); ++i)
    i < kYieldsBeforeSleep ? std::this_thread::yield() : std::this_thread::sleep_for(kNap);
}

}  // namespace stencilc::cpu
