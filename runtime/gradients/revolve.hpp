// Which states to store, and which steps to take again, by the binomial rule of Griewank and Walther's
// Revolve (2000). Checkpoints and tapes share one memory, so the tapes grow as the checkpoints are used up:
//
//   | checkpoint 0 | checkpoint 1 |   ...   | the rows of the steps in hand |
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace stencilc::runtime {

struct Revolve {
  /// One thing to do. The run's arguments serve as a checkpoint too, which has the slot -1.
  struct Action {
    enum class Kind : std::uint8_t {
      restore,  ///< Goes back to the checkpoint in `slot`.
      advance,  ///< Takes the steps [first, stop).
      store,    ///< Makes a checkpoint in `slot`.
      tape,     ///< Takes those steps, and fills the last rows of the tapes.
      reverse,  ///< Takes them back.
    };

    Kind kind = Kind::restore;
    std::int64_t first = 0;
    std::int64_t stop = 0;
    std::int64_t slot = -1;
  };

  /// The bytes of a checkpoint, and those of one row of all tapes.
  struct Sizes {
    std::int64_t checkpoint = 0;
    std::int64_t row = 0;
  };

  /// Takes the fewest steps again. Nothing if `memory` is less than `least_bytes`.
  static std::optional<Revolve> within(std::int64_t steps, Sizes sizes, std::int64_t memory);
  /// The least for which the time does not grow with the square of the steps.
  static std::int64_t least_bytes(std::int64_t steps, Sizes sizes);
  /// What it needs to take no step more than twice.
  static std::int64_t ample_bytes(std::int64_t steps, Sizes sizes);

  /// Those up to the first `reverse` are the forward pass.
  std::vector<Action> actions;
  /// The most rows, checkpoints and bytes that are in use at a time.
  std::int64_t rows = 0;
  std::int64_t slots = 0;
  std::int64_t bytes = 0;
  /// The steps that are taken without a tape.
  std::int64_t repeated = 0;
};

}  // namespace stencilc::runtime
