#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stencilc/stencilc.hpp"

namespace stencilc::bench {

struct Workload {
  std::string name;
  std::string program;
  Dims shape;
  std::int64_t steps = 1;
  Layout layout = Layout::soa;
  /// What the workload itself asks for, such as sweeps in place of blocking.
  std::string schedule;
  /// Its fields start near 1, where a whole solver is stable.
  bool is_solver = false;
};

/// The sizes suit the backend.
std::vector<Workload> workloads(Backend backend);

}  // namespace stencilc::bench
