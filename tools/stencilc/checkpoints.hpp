#pragma once

#include "job.hpp"

namespace stencilc::tools {

/// The folder of --checkpoint, which holds the fields that the program writes.
class Checkpoints {
 public:
  Checkpoints(const Settings& settings, const Job& job, const Arrays& arrays);

  /// With --resume, fills the arrays. Returns how many of the run's steps are done.
  [[nodiscard]] std::int64_t resume() const;
  /// Does nothing without --checkpoint, or if these steps are saved already.
  void save(std::int64_t steps_done);

 private:
  const Settings& settings_;
  Decomposition parts_;
  RunState state_;
  std::optional<std::int64_t> saved_;
};

}  // namespace stencilc::tools
