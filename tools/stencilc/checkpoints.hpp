#pragma once

#include "job.hpp"

namespace stencilc::tools {

/// The folder of --checkpoint, which holds the fields that the program writes.
class Checkpoints {
 public:
  Checkpoints(const Settings& settings, const Job& job, const Communicator& ranks);

  /// With --resume, fills the kernel's arrays. Returns how many of the run's steps are done.
  [[nodiscard]] std::int64_t resume(BoundKernel& kernel) const;
  /// Does nothing without --checkpoint, or if this step is saved already.
  void save(const BoundKernel& kernel);
  /// Saves a run that ends before its results are written, in the first folder that takes it, and says why
  /// others did not. Returns the flags that the command needs in order to go on; nothing if no folder did.
  [[nodiscard]] std::optional<std::string> rescue(const BoundKernel& kernel);

 private:
  /// That of --checkpoint, then one that is named like a snapshot, then one in the working directory.
  [[nodiscard]] std::vector<std::string> rescue_folders(std::int64_t step) const;

  const Settings& settings_;
  const Job& job_;
  const Communicator& ranks_;
  std::optional<std::int64_t> saved_;
};

}  // namespace stencilc::tools
