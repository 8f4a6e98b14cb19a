#include "distributed/launcher.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "cpu/cores.hpp"
#include "system/library.hpp"

namespace stencilc::runtime {
namespace {

/// Empty if the process has gone, or is another user's.
std::string process_file(long process, const char* name) {
  std::ostringstream text;
  text << std::ifstream(fmt::format("/proc/{}/{}", process, name)).rdbuf();
  return text.str();
}

long parent_of(long process) {
  constexpr std::string_view kLabel = "\nPPid:";
  const std::string status = process_file(process, "status");
  const std::size_t at = status.find(kLabel);
  return at == std::string::npos ? 0 : std::strtol(&status[at + kLabel.size()], nullptr, 10);
}

bool inherits_rank(long process) {
  const std::string variables = '\0' + process_file(process, "environ");
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PMIX_NAMESPACE"}) {
    const std::string value = system::environment(name);
    if (!value.empty() &&
        variables.find(fmt::format("{0}{1}={2}{0}", '\0', name, value)) == std::string::npos)
      return false;
  }
  return true;
}

/// Shells and other wrappers between the launcher and this process load no MPI.
bool ancestor_uses_mpi() {
  for (long process = getppid(); process > 1 && inherits_rank(process); process = parent_of(process)) {
    if (process_file(process, "maps").find("/libmpi") != std::string::npos) return true;
  }
  return false;
}

bool has_default_binding() {
  const auto is_set = [](const char* name) { return !system::environment(name).empty(); };
  constexpr std::array kChoices = {"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_set",
                                   "OMPI_MCA_hwloc_base_cpu_list",       "OMPI_MCA_hwloc_base_bind_to_core",
                                   "OMPI_MCA_hwloc_base_bind_to_socket", "OMPI_MCA_rmaps_base_cpus_per_rank",
                                   "OMPI_MCA_rmaps_base_cpus_per_proc",  "OMPI_MCA_orte_rankfile",
                                   "OMPI_MCA_rmaps_rank_file_path"};
  // As in --map-by socket:PE=4.
  const bool counts_cores =
      system::environment("OMPI_MCA_rmaps_base_mapping_policy").find('=') != std::string::npos;
  return is_set("OMPI_MCA_orte_bound_at_launch") && !counts_cores && std::ranges::none_of(kChoices, is_set);
}

}  // namespace

bool widen_default_binding() {
  static const bool widened = [] {
    const long ranks = std::strtol(system::environment("OMPI_COMM_WORLD_LOCAL_SIZE").c_str(), nullptr, 10);
    if (ranks < 1 || !has_default_binding()) return false;
    long launcher = getppid();
    while (launcher > 1 && inherits_rank(launcher)) launcher = parent_of(launcher);
    const cpu_set_t own = cpu::allowed_cores();
    cpu_set_t all{};
    if (sched_getaffinity(static_cast<pid_t>(launcher), sizeof all, &all) != 0 ||
        CPU_COUNT(&all) / ranks <= CPU_COUNT(&own))
      return false;
    cpu::share_cores(all, static_cast<int>(ranks));
    return true;
  }();
  return widened;
}

std::string launched_ranks() {
  const std::string open_mpi = system::environment("OMPI_COMM_WORLD_SIZE");
  return open_mpi.empty() ? system::environment("PMI_SIZE") : open_mpi;
}

bool is_launched_rank() {
  const std::string count = launched_ranks();
  if (count == "1" || (count.empty() && system::environment("PMIX_RANK").empty())) return false;
  return !ancestor_uses_mpi();
}

}  // namespace stencilc::runtime
