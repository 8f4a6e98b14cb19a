#pragma once

#include "distributed/rank.hpp"
#include "distributed/shell.hpp"

namespace stencilc::runtime {

/// Fills a rank's slabs with some fields' values, from its own part and in messages from its neighbours.
/// It is worked out once, so that running it allocates nothing.
class Exchange {
 public:
  /// Where a piece lies after each number of turns, up to the period with which the arrays rotate.
  struct Places {
    int period = 1;
    std::function<View(const Piece&, int turns)> of;
  };

  struct Route {
    const Shell& shell;
    std::function<std::vector<Piece>(int taker, int giver)> pieces;
    Places from;
    Places to;
    /// Whether nothing runs while the messages travel. Large planes are then messages of their own, which go
    /// straight from array to array if they have no gaps.
    bool idle = false;
  };

  Exchange(const Rank& rank, const Route& route);

  /// Takes the values as they are after these turns. What is then queued on `side` waits for that.
  void pack(std::int64_t turns, Stream stream, Stream side) const;
  /// The messages start once `side` has been waited for.
  void post(std::int64_t turns) const;
  /// After the transport's `wait`.
  void unpack(std::int64_t turns, Stream side) const;

  [[nodiscard]] std::size_t messages() const { return out_.messages.size(); }
  [[nodiscard]] std::int64_t bytes_sent() const;

 private:
  struct Message {
    int rank = 0;
    std::vector<Piece> pieces;
    std::int64_t bytes = 0;
    /// Its place in the buffer, unless it has one in the arrays after each number of turns.
    std::int64_t at = 0;
    std::vector<char*> in_arrays;
  };

  /// The messages of one direction.
  struct Post {
    std::vector<Message> messages;
    Array buffer;
    /// Where MPI cannot reach the GPU.
    std::shared_ptr<void> pinned;
    /// Between the arrays and the buffer, after each number of turns.
    std::vector<std::vector<Transfer>> copies;

    [[nodiscard]] char* data(const Message& message, std::int64_t turns) const;
  };

  [[nodiscard]] Post lay_out(const Rank& rank, const Route& route, bool sends) const;

  mpi::Transport* transport_;
  std::shared_ptr<cuda::Gpu> gpu_;
  Post out_;
  Post in_;
};

}  // namespace stencilc::runtime
