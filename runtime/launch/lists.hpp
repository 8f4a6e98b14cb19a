#pragma once

#include "launch/compiled.hpp"

namespace stencilc::runtime {

/// Notices when the lists of cells and of points no longer hold what a binding was made from.
class ListWatch {
 public:
  ListWatch(const Compiled& compiled, const Arguments& arguments);

  /// Whether there is no list, or each is a Table.
  [[nodiscard]] bool idle() const { return watched_.empty(); }
  /// Whether the program writes one of them, so that they must be looked at before each step.
  [[nodiscard]] bool each_step() const { return each_step_; }
  /// The binding for the step that is about to run, if this one does not serve. Throws as binding does.
  std::optional<Binding> renewed(const Binding& binding, std::int64_t step, Stream stream);

 private:
  struct Watched {
    List list;
    /// For a list that the step writes before it uses it: the statements that this takes.
    std::shared_ptr<Compiled> maker;
    /// For an array on a GPU.
    Array on_host;
  };

  View contents(Watched& watched, const Binding& binding, std::int64_t step, Stream stream) const;

  const Compiled& compiled_;
  std::vector<Watched> watched_;
  bool each_step_ = false;
};

}  // namespace stencilc::runtime
