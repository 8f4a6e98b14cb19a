#pragma once

#include "job.hpp"

namespace stencilc::tools {

/// The files that a run writes: --out and --plot.
class Outputs {
 public:
  /// Refuses now, before a run that may be long, all that could not be written.
  Outputs(const Settings& settings, const Job& job, const Arrays& arrays);

  [[nodiscard]] bool empty() const { return files_.empty() && plots_.empty(); }
  /// With a step, they are snapshots: b.npy after 120 steps is b.000120.npy.
  void save(std::optional<std::int64_t> step) const;
  /// The flags that read the snapshots of a step back.
  [[nodiscard]] std::string as_inputs(std::int64_t step) const;

 private:
  struct File {
    std::vector<std::pair<std::string, View>> arrays;
    int rank = 0;
  };

  const Settings& settings_;
  std::map<std::string, File> files_;
  std::map<std::string, View> plots_;
};

}  // namespace stencilc::tools
