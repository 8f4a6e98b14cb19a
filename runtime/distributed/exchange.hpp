#pragma once

#include "distributed/shell.hpp"
#include "distributed/slab.hpp"

namespace stencilc::runtime {

/// Fills a rank's slabs with some fields' values, from its own part and in one message from each neighbour.
/// It is worked out once, so that running it allocates nothing.
class Exchange {
 public:
  struct Setting {
    const Rank& rank;
    const Shell& shell;
    const std::vector<Slab>& slabs;
    const Homes& homes;
  };

  Exchange(const Setting& setting, const std::vector<int>& fields);

  /// Takes the values as they are at this pass. What is then queued on `side` waits for that.
  void pack(std::int64_t pass, Stream stream, Stream side) const;
  /// The messages start once `side` has been waited for.
  void post() const;
  /// After the transport's `wait`.
  void unpack(Stream side) const;

  [[nodiscard]] std::size_t messages() const { return out_.messages.size(); }
  [[nodiscard]] std::int64_t bytes_sent() const { return out_.buffer.size(); }

 private:
  struct Message {
    int rank = 0;
    std::int64_t at = 0;
    std::int64_t bytes = 0;
    std::vector<Piece> pieces;
  };

  /// The messages of one direction, end to end.
  struct Post {
    std::vector<Message> messages;
    Array buffer;
    /// Where MPI cannot reach the GPU.
    std::shared_ptr<void> pinned;

    [[nodiscard]] char* data() const { return static_cast<char*>(pinned ? pinned.get() : buffer.data()); }
  };

  /// Calls `each` with every piece and its place in the buffer.
  void lay_out(Post& post, const Setting& setting,
               const std::function<void(const Piece&, const View&)>& each) const;

  mpi::Transport& transport_;
  std::shared_ptr<cuda::Gpu> gpu_;
  Post out_;
  Post in_;
  /// For each pass of a period.
  std::vector<std::vector<Transfer>> packs_;
  std::vector<Transfer> unpacks_;
};

}  // namespace stencilc::runtime
