#pragma once

#include "job.hpp"

namespace stencilc::tools {

/// The files that a run writes: --out and --plot.
class Outputs {
 public:
  /// Refuses now, before a run that may be long, all that could not be written.
  Outputs(const Settings& settings, const Job& job, const Arrays& arrays, const Communicator& ranks);

  [[nodiscard]] bool empty() const { return files_.empty() && plots_.empty(); }
  /// With a step, they are snapshots: b.npy after 120 steps is b.000120.npy.
  void save(std::optional<std::int64_t> step) const;
  /// The flags that read the snapshots of a step back.
  [[nodiscard]] std::string as_inputs(std::int64_t step) const;

 private:
  struct File {
    std::vector<std::string> fields;
    int rank = 0;
  };

  /// A field's whole array; of one in parts, only on rank 0.
  [[nodiscard]] Array whole(const std::string& field) const;
  /// The same with no memory, on every rank.
  [[nodiscard]] View form(const std::string& field) const;
  void on_first_rank(const std::function<void()>& work) const;

  const Settings& settings_;
  const Job& job_;
  const Arrays& arrays_;
  const Communicator& ranks_;
  std::map<std::string, File> files_;
  /// What each file shows, as typed.
  std::map<std::string, std::string> plots_;
};

}  // namespace stencilc::tools
