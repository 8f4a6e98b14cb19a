#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "stencilc/kernel.hpp"

namespace stencilc {

/// The arrays that a run needs in order to go on, by name.
struct RunState {
  /// Parts of the grid.
  std::map<std::string, View> arrays;
  /// Those that every rank has whole, such as recorded series.
  std::map<std::string, View> wholes;
};

/// Replaces the checkpoint in `folder`. Until the new one is whole on the disk, the old one stays.
/// Collective.
void save_checkpoint(const std::string& folder, std::int64_t step, const RunState& state,
                     const Decomposition& parts, const Context& context = Context::shared());
/// Fills the arrays from a checkpoint of any number of ranks, and returns its step; nothing if there is none.
/// One that is damaged or does not suit them is refused before any is written. Collective.
std::optional<std::int64_t> load_checkpoint(const std::string& folder, const RunState& state,
                                            const Decomposition& parts,
                                            const Context& context = Context::shared());

/// What `load_checkpoint` accepts when it compares a kernel with a checkpoint's record.
struct ResumeOptions {
  /// Go on although the program, a parameter or an input has changed.
  bool allow_changes = false;
  /// Written fields and states that still hold the values that the run started from. These count as inputs.
  std::set<std::string> initial;
};

/// Notes what these written fields and states hold now, for the record in later checkpoints. It serves a run
/// that does not start with `load_checkpoint`, which does the same for `ResumeOptions::initial`. Collective.
void note_initial_conditions(BoundKernel& kernel, const std::set<std::string>& names);
/// Saves the fields and states that the kernel writes, at its `next_step`, with a record of its program,
/// parameters and inputs. While the kernel lives, other processes are refused the folder. Collective.
void save_checkpoint(const std::string& folder, const BoundKernel& kernel);
/// Fills those fields, and sets the kernel's `next_step`, which it returns; nothing if there is no
/// checkpoint. One that differs in its record is refused. It takes the folder as saving does. Collective.
std::optional<std::int64_t> load_checkpoint(const std::string& folder, BoundKernel& kernel,
                                            const ResumeOptions& options = {});

}  // namespace stencilc
