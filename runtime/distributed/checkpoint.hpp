#pragma once

#include <nlohmann/json_fwd.hpp>

#include "stencilc/checkpoint.hpp"
#include "system/files.hpp"

namespace stencilc::runtime {

/// Keeps other processes out of a folder, which is made if need be, while rank 0 holds the result. Throws if
/// another has it, or if it cannot be written and `writes`. Collective.
std::shared_ptr<system::FileLock> lock_checkpoint(const std::string& folder, const Communicator& ranks,
                                                  bool writes);

/// By name, for the arrays that are not shared out like the grid: strips and movies.
using OwnParts = std::map<std::string, Decomposition>;

/// The axis along which a series or a movie has a row for every so many steps, and the number of its first.
struct Rows {
  int axis = 0;
  std::int64_t every = 1;
  std::int64_t origin = 0;
};

/// As `save_checkpoint` and `load_checkpoint`, for a caller that has seen to the lock. `run` is the record of
/// where the arrays came from, or null. `check` gets it before any array is read. The arrays in `series`
/// may have other numbers of rows than those that were saved, as long as no row that is filled is lost.
void write_checkpoint(const std::string& folder, std::int64_t step, const RunState& state,
                      const Decomposition& parts, const OwnParts& own_parts, const Context& context,
                      const nlohmann::json& run);
std::optional<std::int64_t> read_checkpoint(const std::string& folder, const RunState& state,
                                            const Decomposition& parts, const OwnParts& own_parts,
                                            const std::map<std::string, Rows>& series, const Context& context,
                                            const std::function<void(const nlohmann::json& run)>& check);

}  // namespace stencilc::runtime
