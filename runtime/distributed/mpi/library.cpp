#include "distributed/mpi/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>
#include <vector>

#include "distributed/launcher.hpp"
#include "stencilc/error.hpp"
#include "system/library.hpp"

namespace stencilc::mpi {
namespace {

using Path = std::filesystem::path;
using runtime::Launcher;

constexpr const char* kSupported =
    "Open MPI 3 or later, or a library with MPICH's interface (MPICH, Intel MPI, MVAPICH, Cray MPICH)";

/// The file that defines MPI's functions within `scope`, or nothing. Profilers define only the MPI_ names.
std::string defining_file(void* scope) {
  Dl_info info{};
  const void* const function = dlsym(scope, "PMPI_Initialized");
  return function != nullptr && dladdr(function, &info) != 0 ? info.dli_fname : "";
}

/// Python's modules load theirs with local symbols, so the global scope may not show it.
std::string loaded_library() {
  if (std::string global = defining_file(RTLD_DEFAULT); !global.empty()) return global;
  std::vector<std::string> files;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* list) {
        if (Path(object->dlpi_name).filename().string().starts_with("libmpi"))
          static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &files);
  for (const std::string& file : files) {
    void* const handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (std::string local = handle != nullptr ? defining_file(handle) : ""; !local.empty()) return local;
  }
  return "";
}

std::vector<Path> folders_in(const char* variable) {
  std::vector<Path> folders;
  std::istringstream list(system::environment(variable));
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

/// Where an installation keeps its libraries, given one of its programs.
std::vector<Path> folders_beside(const Path& program) {
  std::error_code missing;
  const Path prefix = std::filesystem::canonical(program, missing).parent_path().parent_path();
  if (missing) return {};
  return {prefix / "lib", prefix / "lib64", prefix / "lib" / "release"};
}

/// srun and its like serve any MPI, so the one that the user has put on the paths comes first.
std::vector<Path> folders_of_environment() {
  std::vector<Path> folders = folders_in("LD_LIBRARY_PATH");
  for (const Path& folder : folders_in("PATH")) {
    if (access((folder / "mpiexec").c_str(), X_OK) != 0) continue;
    for (const Path& beside : folders_beside(folder / "mpiexec")) folders.push_back(beside);
    break;
  }
  return folders;
}

/// Debian calls MPICH's library libmpich.
std::vector<std::string> names_for(Launcher launcher) {
  switch (launcher) {
    case Launcher::open_mpi: return {"libmpi.so.40"};
    case Launcher::hydra: return {"libmpi.so.12", "libmpich.so.12"};
    case Launcher::pmi: return {"libmpi.so.12", "libmpich.so.12", "libmpi.so.40"};
    default: return {"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"};
  }
}

std::vector<std::string> candidates_for(Launcher launcher) {
  std::vector<Path> folders = launcher == Launcher::open_mpi || launcher == Launcher::hydra
                                  ? folders_beside(runtime::launcher_program())
                                  : folders_of_environment();
  folders.emplace_back();  // A bare name is for the loader to find.
  std::vector<std::string> candidates;
  for (const Path& folder : folders) {
    for (const std::string& name : names_for(launcher)) {
      if (folder.empty() || access((folder / name).c_str(), F_OK) == 0) candidates.push_back(folder / name);
    }
  }
  return candidates;
}

std::string chosen_library() {
  if (std::string loaded = loaded_library(); !loaded.empty()) return loaded;
  const std::string given = system::environment("STENCILC_MPI_LIBRARY");
  const system::Library library(given.empty() ? candidates_for(runtime::launcher()) : std::vector{given});
  if (library) return library.path();
  throw ToolchainError(fmt::format(
      "a run on several ranks needs the launcher's MPI library, so set STENCILC_MPI_LIBRARY to its path ({})",
      library.failure()));
}

}  // namespace

const Library& Library::get() {
  // Never destroyed, since MPI is finalized while the process ends.
  static const Library& library = *new Library(chosen_library());
  return library;
}

Library::Library(std::string path) : path_(std::move(path)), handle_(dlopen(path_.c_str(), RTLD_LAZY)) {
  // Each interface has symbols that its mpi.h refers to.
  if (find("ompi_mpi_comm_world") == nullptr) {
    std::ignore = need("MPIR_Dup_fn");
    abi_ = Abi::mpich;
  }
  // With global symbols, mpi4py takes the same library if it is imported later.
  dlopen(path_.c_str(), RTLD_LAZY | RTLD_GLOBAL);
}

void* Library::find(const char* name) const {
  // The global scope goes first, as for linked code. A program that names MPI_COMM_WORLD has its own copy of
  // Open MPI's object, and only that copy is in use.
  void* const global = dlsym(RTLD_DEFAULT, name);
  return global != nullptr ? global : dlsym(handle_, name);
}

void* Library::need(const char* name) const {
  if (void* const symbol = find(name)) return symbol;
  throw ToolchainError(fmt::format("a run on several ranks needs {}, and {} is neither, since it lacks {}",
                                   kSupported, path_, name));
}

}  // namespace stencilc::mpi
