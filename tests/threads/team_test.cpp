// The threads that run CPU kernels.

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "cpu/cores.hpp"
#include "cpu/team.hpp"
#include "support/targets.hpp"

namespace {

/// The size of a team whose threads all saw each other's writes at each barrier; else 0.
int team_in_step(int threads) {
  std::vector<int> rounds(threads);
  std::atomic<bool> in_step = true;
  int size = 0;
  sc::cpu::run_team(threads, [&](int thread, int count) {
    if (thread == 0) size = count;
    for (int round = 1; round <= 5 && count > 1; ++round) {
      rounds[thread] = round;
      sc::cpu::team_barrier();
      if (std::count(rounds.begin(), rounds.end(), round) != count) in_step = false;
      sc::cpu::team_barrier();
    }
  });
  return in_step ? size : 0;
}

}  // namespace

TEST_CASE("callers at the same time each get a whole team, of any size") {
  std::atomic<int> whole = 0;
  const auto call = [&] {
    for (const int threads : {2, 23, 1, 6, 2, 23}) whole += team_in_step(threads) == threads ? 1 : 0;
  };
  {
    const std::array callers{std::jthread(call), std::jthread(call), std::jthread(call)};
  }
  CHECK(whole == 18);
}

TEST_CASE("the tightest quota on the way to the top of a cgroup tree counts") {
  const TemporaryFolder root;
  const auto write = [&](const std::string& name, const char* text) {
    std::filesystem::create_directories(std::filesystem::path(root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  CHECK(!sc::cpu::cgroup_quota(root.path));

  write("proc/self/cgroup", "0::/pod/job\n");
  write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  CHECK(!sc::cpu::cgroup_quota(root.path));
  write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  CHECK(sc::cpu::cgroup_quota(root.path) == 3);

  write("proc/self/cgroup", "5:cpuset:/pod\n4:cpu,cpuacct:/docker/unseen\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  CHECK(!sc::cpu::cgroup_quota(root.path));
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  CHECK(sc::cpu::cgroup_quota(root.path) == 1);
}
