#include "cpu/team.hpp"

#include <omp.h>
#include <pthread.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace stencilc::cpu {
namespace {

/// The host may round another way or flush subnormals; kernels must not.
class DefaultFloatMode {
 public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
#ifdef __x86_64__
  DefaultFloatMode() {
    if ((saved_ & ~kStatusFlags) != kDefault) _mm_setcsr(kDefault);
  }
  ~DefaultFloatMode() {
    if (((saved_ ^ _mm_getcsr()) & ~kStatusFlags) != 0) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned kDefault = 0x1f80;
  static constexpr unsigned kStatusFlags = 0x3f;

  unsigned saved_ = _mm_getcsr();
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

/// GNU's runtime would wait, in a forked child, for threads that are not there. Ending them before
/// the fork makes both processes start new ones. LLVM's runtime takes care of itself.
void prepare_for_fork() {
#ifndef KMP_VERSION_MAJOR
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif
}

}  // namespace

int default_threads() { return omp_get_max_threads(); }

void run_team(int threads, TeamBody body, void* closure) {
  if (threads <= 1) {
    const DefaultFloatMode mode;
    body(closure, 0, 1);
    return;
  }
  prepare_for_fork();
#pragma omp parallel num_threads(threads)
  {
    const DefaultFloatMode mode;
    body(closure, omp_get_thread_num(), omp_get_num_threads());
  }
}

void flush_subnormals() {
#ifdef __x86_64__
  constexpr unsigned kResultsAndInputs = 0x8040;
  _mm_setcsr(_mm_getcsr() | kResultsAndInputs);
#endif
}

void team_barrier() {
#pragma omp barrier
}

}  // namespace stencilc::cpu
