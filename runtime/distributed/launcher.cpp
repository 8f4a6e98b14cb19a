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

bool is_set(const char* name) { return !system::environment(name).empty(); }

/// 0 if the variable is not set.
long number_in(const char* name) { return std::strtol(system::environment(name).c_str(), nullptr, 10); }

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
  for (const char* name :
       {"OMPI_COMM_WORLD_RANK", "MPI_LOCALRANKID", "PMI_RANK", "PMI_ID", "PMIX_RANK", "PMIX_NAMESPACE"}) {
    const std::string value = system::environment(name);
    if (!value.empty() &&
        variables.find(fmt::format("{0}{1}={2}{0}", '\0', name, value)) == std::string::npos)
      return false;
  }
  return true;
}

long launcher_process() {
  long process = getppid();
  while (process > 1 && inherits_rank(process)) process = parent_of(process);
  return process;
}

/// 0 if the launcher does not say.
long stated_ranks() {
  if (is_set("OMPI_COMM_WORLD_SIZE")) return number_in("OMPI_COMM_WORLD_SIZE");
  if (is_set("PMI_SIZE")) return number_in("PMI_SIZE");
  const bool by_srun =
      launcher() == Launcher::pmix && system::environment("PMIX_NAMESPACE").starts_with("slurm");
  return by_srun ? number_in("SLURM_STEP_NUM_TASKS") : 0;
}

/// Shells and other wrappers between the launcher and this process load no MPI.
bool ancestor_uses_mpi() {
  for (long process = getppid(); process > 1 && inherits_rank(process); process = parent_of(process)) {
    if (process_file(process, "maps").find("/libmpi") != std::string::npos) return true;
  }
  return false;
}

bool has_default_binding() {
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
    const long ranks = number_in("OMPI_COMM_WORLD_LOCAL_SIZE");
    if (ranks < 1 || !has_default_binding()) return false;
    const cpu_set_t own = cpu::allowed_cores();
    cpu_set_t all{};
    if (sched_getaffinity(static_cast<pid_t>(launcher_process()), sizeof all, &all) != 0 ||
        CPU_COUNT(&all) / ranks <= CPU_COUNT(&own))
      return false;
    cpu::share_cores(all, static_cast<int>(ranks));
    return true;
  }();
  return widened;
}

Launcher launcher() {
  // An mpirun within a Slurm job passes srun's variables on too, so its own go first.
  if (is_set("OMPI_COMM_WORLD_SIZE")) return Launcher::open_mpi;
  const bool speaks_pmi = is_set("PMI_SIZE") || is_set("PMI_ID");
  if (speaks_pmi) return is_set("MPI_LOCALNRANKS") ? Launcher::hydra : Launcher::pmi;
  return is_set("PMIX_RANK") ? Launcher::pmix : Launcher::none;
}

std::string launcher_program() { return fmt::format("/proc/{}/exe", launcher_process()); }

long launched_ranks() {
  if (const long stated = stated_ranks()) return stated;
  return std::max({number_in("MPI_LOCALNRANKS"), number_in("PMI_ID") + 1, number_in("PMIX_RANK") + 1});
}

bool is_launched_rank() {
  return launcher() != Launcher::none && stated_ranks() != 1 && !ancestor_uses_mpi();
}

}  // namespace stencilc::runtime
