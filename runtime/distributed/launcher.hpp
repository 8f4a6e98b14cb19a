#pragma once

#include <string>

// What mpirun or srun has told this process, before MPI is started.
namespace stencilc::runtime {

/// Open MPI's mpirun; Hydra, which is the mpirun of MPICH and its kin; or one that serves any MPI, such as
/// srun, by the protocol that it speaks.
enum class Launcher { none, open_mpi, hydra, pmi, pmix };
Launcher launcher();

/// A link to the launcher's executable on this machine.
std::string launcher_program();

/// How many ranks it has started. If it does not say, the fewest that there can be.
long launched_ranks();

/// Whether this process is one of several ranks. The child of a process that uses MPI itself is not, though
/// it inherits that rank's variables.
bool is_launched_rank();

/// Unless told otherwise, Open MPI binds a rank to one core or one socket, however many that leaves idle. If
/// it has, the threads of kernels get their share of the launcher's cores. Returns whether they do.
bool widen_default_binding();

}  // namespace stencilc::runtime
