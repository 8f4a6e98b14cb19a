#include "distributed/launcher.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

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

}  // namespace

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
