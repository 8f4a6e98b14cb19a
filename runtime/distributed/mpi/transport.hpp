#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

// What the runtime needs of MPI. The library is opened at first use, so all else runs without it.
namespace stencilc::mpi {

/// Bytes, and their place in a file.
struct Piece {
  std::size_t offset;
  const void* data;
  std::size_t bytes;
};

/// A copy of one communicator.
class Transport {
 public:
  virtual ~Transport() = default;

  /// These start at once, and `wait` ends them all.
  virtual void send(const void* data, std::size_t bytes, int rank) = 0;
  virtual void receive(void* data, std::size_t bytes, int rank) = 0;
  virtual void wait() = 0;

  /// Each value becomes the largest of all ranks', and each byte the union of their bits.
  virtual void largest(std::span<std::int64_t> values) = 0;
  virtual void unite(void* data, std::size_t bytes) = 0;
  virtual void broadcast(void* data, std::size_t bytes, int root) = 0;
  /// `all` gets `bytes` from each rank.
  virtual void collect(const void* own, int bytes, void* all) = 0;
  /// All ranks write their pieces of one file that is there, and wait until they are on the disk. A failure
  /// is a std::system_error, and may come on some ranks only.
  virtual void write_file(const char* path, std::span<const Piece> pieces) = 0;

  int rank = 0;
  int size = 1;
  /// Among the ranks of this machine.
  int local_rank = 0;
  int local_size = 1;
  /// Whether `send` and `receive` take GPU memory.
  bool knows_cuda = false;
};

/// For a communicator's Fortran handle, or else for all ranks. Starts MPI unless the caller has.
std::unique_ptr<Transport> open(std::optional<std::int64_t> fortran = std::nullopt);

}  // namespace stencilc::mpi
