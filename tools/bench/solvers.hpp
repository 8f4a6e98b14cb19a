#pragma once

#include <vector>

#include "workloads.hpp"

namespace stencilc::bench {

/// The programs of solvers/, at the sizes that their comments give for the backend.
std::vector<Workload> solvers(Backend backend);

/// Turns random values in [0, 1) into a solver's starting values. `arrays` follows the program's fields.
void start_solver(const Program& program, const std::vector<Array>& arrays, const Options& options);

}  // namespace stencilc::bench
