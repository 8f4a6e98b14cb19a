#include "cpu/cores.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "system/fork.hpp"
#include "system/library.hpp"

namespace stencilc::cpu {
namespace {

cpu_set_t shared_cores{};
/// 0 until `shared_cores` is set.
std::atomic<int> core_sharers = 0;

/// Under OMP_PROC_BIND or OMP_PLACES, the host's OpenMP ties the main thread to one core as it loads. Only
/// its places still say which cores the process was given.
std::vector<int> openmp_cores() {
  if (system::environment("OMP_PROC_BIND").empty() && system::environment("OMP_PLACES").empty()) return {};
  void* const gnu = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* const openmp = gnu != nullptr ? gnu : RTLD_DEFAULT;
  const auto places = reinterpret_cast<int (*)()>(dlsym(openmp, "omp_get_num_places"));
  const auto size_of = reinterpret_cast<int (*)(int)>(dlsym(openmp, "omp_get_place_num_procs"));
  const auto cores_of = reinterpret_cast<void (*)(int, int*)>(dlsym(openmp, "omp_get_place_proc_ids"));
  std::vector<int> cores;
  for (int place = 0; places != nullptr && place < places(); ++place) {
    const std::size_t known = cores.size();
    cores.resize(known + size_of(place));
    cores_of(place, cores.data() + known);
  }
  return cores;
}

/// Version 2 has "QUOTA PERIOD" or "max PERIOD" in one file. Version 1 has two files, and -1 for no quota.
std::optional<int> quota_in(const std::string& folder) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::min<std::int64_t>((quota - 1) / period + 1, CPU_SETSIZE);
}

}  // namespace

cpu_set_t allowed_cores() {
  cpu_set_t cores{};
  // This fails where the machine has more cores than a set holds.
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) {
    for (unsigned core = 0; core < std::thread::hardware_concurrency(); ++core) CPU_SET(core, &cores);
  }
  for (const int core : openmp_cores()) CPU_SET(core, &cores);
  if (core_sharers > 0) CPU_OR(&cores, &cores, &shared_cores);
  return cores;
}

void share_cores(const cpu_set_t& cores, int processes) {
  shared_cores = cores;
  core_sharers = processes;
}

std::optional<int> cgroup_quota(const std::string& root) {
  std::optional<int> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "NUMBER:CONTROLLERS:PATH", and version 2 names no controllers.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // A container may see its own group at the top, under whatever path.
    for (std::filesystem::path group = path;; group = group.parent_path()) {
      if (const auto quota = quota_in(mount + group.string()))
        least = std::min(*quota, least.value_or(*quota));
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

int usable_cores() {
  const system::ForkDelay delay;
  static const int quota = cgroup_quota().value_or(CPU_SETSIZE);
  const cpu_set_t cores = allowed_cores();
  return std::max(std::min(CPU_COUNT(&cores), quota) / std::max(core_sharers.load(), 1), 1);
}

}  // namespace stencilc::cpu
