#pragma once

#include <string>

// What mpirun or srun has told this process, before MPI is started.
namespace stencilc::runtime {

/// How many ranks it has started, or nothing if it does not say.
std::string launched_ranks();

/// Whether this process is one of several ranks. The child of a process that uses MPI itself is not, though
/// it inherits that rank's variables.
bool is_launched_rank();

/// Unless told otherwise, Open MPI binds a rank to one core or one socket, however many that leaves idle. If
/// it has, the threads of kernels get their share of the launcher's cores. Returns whether they do.
bool widen_default_binding();

}  // namespace stencilc::runtime
