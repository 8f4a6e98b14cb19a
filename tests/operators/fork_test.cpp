#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <latch>
#include <thread>

#include "../../operators/lock.hpp"
#include "stencilc/stencil.hpp"
#include "support/targets.hpp"

TEST_CASE("a child that is forked while a thread is inside an operator can use it") {
  const sc::Weights weights = sc::Weights::from({3}, {1, 2, 1});
  sc::Stencil stencil(weights, {.runtime_weights = true});
  std::latch inside(1);
  const std::jthread other([&] {
    const std::scoped_lock lock(sc::operators::state_mutex());
    inside.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  });
  inside.wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    stencil.set_weights({weights});
    _exit(0);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}
