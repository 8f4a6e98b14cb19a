#pragma once

namespace stencilc::cpu {

/// OMP_NUM_THREADS, else the cores that the caller's affinity mask and the cgroup's quota allow.
int default_threads();

using TeamBody = void (*)(void* closure, int thread, int threads);

/// Runs `body` on each of at most `threads` threads, the caller among them, in the default
/// floating-point mode. There are fewer if one cannot start, and all that there are run at the same time.
/// It allocates only to start threads, and works in a forked child. `body` must not throw.
void run_team(int threads, TeamBody body, void* closure);

template <class Body>
void run_team(int threads, Body body) {
  run_team(
      threads, [](void* closure, int thread, int count) { (*static_cast<Body*>(closure))(thread, count); },
      &body);
}

/// For a body: subnormal inputs and results are 0 until it returns.
void flush_subnormals();

/// Waits for the whole team. Only for a body that was given more than one thread.
void team_barrier();

/// Waits until another thread of the team has raised a counter to `least`.
void wait_for(const long long* counter, long long least);

}  // namespace stencilc::cpu
