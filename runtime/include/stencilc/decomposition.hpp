#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "stencilc/array.hpp"
#include "stencilc/region.hpp"

namespace stencilc {

/// Processes that work together through MPI. All of them must make each call that is marked *collective*, in
/// the same order and from one thread at a time. If it fails on one rank, it throws on all.
class Communicator {
 public:
  /// This process alone. It needs no MPI.
  Communicator();
  /// All that `mpirun` has started, or else this process alone. Collective the first time, when it starts MPI
  /// unless the caller has.
  static Communicator world();
  /// The ranks of the caller's communicator, given as `MPI_Comm_c2f(comm)`. Collective.
  static Communicator from_handle(std::int64_t handle);

  /// This process's number, from 0.
  [[nodiscard]] int rank() const;
  /// The number of processes.
  [[nodiscard]] int size() const;
  /// The GPU for this rank: the ranks of a machine take its GPUs in turn.
  [[nodiscard]] int gpu(const Context& context = Context::shared()) const;

  /// Runs `work`, which may make collective calls. If it throws on any rank, this throws on all. Collective.
  void together(const std::function<void()>& work) const;

  class State;
  /// For the runtime's own use.
  [[nodiscard]] State& state() const { return *state_; }

 private:
  explicit Communicator(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// How a grid is cut, and among which processes.
struct DecompositionOptions {
  /// The parts along each axis. A 0, or no entries at all, leaves the choice open.
  Dims split;
  /// How the arrays lie, so that cuts go across their slow axes. Files are written in this order.
  Layout layout = Layout::c;
  Communicator communicator = Communicator::world();
};

/// A grid, cut into one box for each rank. A rank's arrays hold its own cells and no halo. Ranks count in C
/// order, and the first parts along an axis are one cell longer where it does not divide.
class Decomposition {
 public:
  /// Cuts a grid of this shape.
  explicit Decomposition(const Dims& shape, const DecompositionOptions& options = {});

  /// The shape of the whole grid.
  [[nodiscard]] const Dims& shape() const { return shape_; }
  /// The number of parts along each axis.
  [[nodiscard]] const Dims& split() const { return options_.split; }
  [[nodiscard]] Layout layout() const { return options_.layout; }
  [[nodiscard]] const Communicator& communicator() const { return options_.communicator; }

  /// The first cell of a rank's part; by default of this rank's.
  [[nodiscard]] Dims low(std::optional<int> rank = {}) const { return end(rank, 0); }
  /// One past the last cell of a rank's part, which may be empty.
  [[nodiscard]] Dims high(std::optional<int> rank = {}) const { return end(rank, 1); }
  /// The shape of this rank's part.
  [[nodiscard]] Dims part_shape() const;
  /// This rank's cells of an array that has all of them. Nothing is copied.
  [[nodiscard]] View part_of(const View& whole) const;
  /// The whole array, on the host of rank 0; elsewhere nothing. Collective.
  [[nodiscard]] std::optional<Array> gather(const View& part,
                                            const Context& context = Context::shared()) const;

  /// The parts of an array that covers only the cells [low, high), as a strip does: see `box_on`. The cuts
  /// stay where they are, so many parts may be empty. A field on faces ends one entry past the grid, and the
  /// part with the last cell has that too.
  [[nodiscard]] Decomposition within(const Sides<Dims>& box) const;
  /// The parts of a movie: an array that has this grid's cells in each of its rows.
  [[nodiscard]] Decomposition stacked(std::int64_t rows) const;

 private:
  [[nodiscard]] Dims end(std::optional<int> rank, int side) const;

  Dims shape_;
  /// The grid that is cut evenly, and where the array starts in it.
  Dims grid_;
  Dims first_;
  DecompositionOptions options_;
};

/// Each rank reads only its own part of one `.npy` file that all can see. Collective.
Array load_npy(const std::string& path, const Decomposition& parts);
/// Each rank writes only its own part of one `.npy` file that all can see. Collective.
void save_npy(const std::string& path, const View& part, const Decomposition& parts,
              const Context& context = Context::shared());

}  // namespace stencilc
