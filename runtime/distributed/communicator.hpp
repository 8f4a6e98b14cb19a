#pragma once

#include <exception>
#include <string_view>
#include <vector>

#include "distributed/mpi/transport.hpp"
#include "stencilc/decomposition.hpp"

namespace stencilc {

/// Everything that is collective starts with `agree`. So a rank that has failed, wherever it did, meets the
/// others at their next one, and none is left waiting.
class Communicator::State {
 public:
  explicit State(std::unique_ptr<mpi::Transport> given);

  /// If any rank brings a `failure`, throws the first such on all. Else throws unless all bring the same
  /// `facts`, which `what` names. Returns whether any has raised the `flag`.
  bool agree(const std::exception_ptr& failure = nullptr, bool flag = false, std::string_view facts = "",
             std::string_view what = "the calls that they make");
  void together(const std::function<void()>& work);

  /// These follow an `agree` with nothing between that may fail.
  [[nodiscard]] std::int64_t largest(std::int64_t value) const;
  [[nodiscard]] std::string broadcast(std::string text, int root = 0) const;
  template <class T>
  [[nodiscard]] std::vector<T> collect(const T& own) const {
    std::vector<T> all(transport->size, own);
    transport->collect(&own, sizeof own, all.data());
    return all;
  }

  const std::unique_ptr<mpi::Transport> transport;
  /// The ranks that may use just the same cores as this one, itself included; 1 if it has its share already.
  int sharing_cores;

 private:
  std::int64_t agreements_ = 0;
  /// The number of the last one that threw.
  std::int64_t failed_at_ = -1;
};

}  // namespace stencilc
