#pragma once

#include "job.hpp"
#include "paths.hpp"

namespace stencilc::tools {

/// The files that a run writes: --out and --plot.
class Outputs {
 public:
  /// Refuses now, before a run that may be long, all that could not be written.
  Outputs(const Settings& settings, const Job& job, const Arrays& arrays, const Communicator& ranks);

  [[nodiscard]] bool empty() const { return files_.empty() && plots_.empty(); }
  /// With a step, they are snapshots: b.npy after 120 steps is b.000120.npy. No file takes its name until
  /// all are written.
  void save(std::optional<std::int64_t> step) const;
  /// Whether a snapshot of this step would replace an input or an output.
  [[nodiscard]] bool snapshots_clash(std::int64_t step) const;

 private:
  struct File {
    std::vector<std::string> fields;
    int rank = 0;
  };

  /// Refuses the snapshots of --every that would replace one of the `named_` files.
  void check_snapshots() const;
  [[nodiscard]] std::vector<std::string> paths() const;
  void write(std::optional<std::int64_t> step) const;
  /// A field's whole array; of one in parts, only on rank 0.
  [[nodiscard]] Array whole(const std::string& field) const;
  /// The same with no memory, on every rank.
  [[nodiscard]] View form(const std::string& field) const;
  void on_first_rank(const std::function<void()>& work) const;

  const Settings& settings_;
  const Job& job_;
  const Arrays& arrays_;
  const Communicator& ranks_;
  /// All the files that the command line names.
  FileRoles named_;
  std::map<std::string, File> files_;
  /// What each file shows, as typed.
  std::map<std::string, std::string> plots_;
};

}  // namespace stencilc::tools
