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

/// As `save_checkpoint` and `load_checkpoint`, for a caller that has seen to the lock. `run` is the record of
/// where the arrays came from, or null. `check` gets it before any array is read.
void write_checkpoint(const std::string& folder, std::int64_t step, const RunState& state,
                      const Decomposition& parts, const OwnParts& own_parts, const Context& context,
                      const nlohmann::json& run);
std::optional<std::int64_t> read_checkpoint(const std::string& folder, const RunState& state,
                                            const Decomposition& parts, const OwnParts& own_parts,
                                            const Context& context,
                                            const std::function<void(const nlohmann::json& run)>& check);

}  // namespace stencilc::runtime
