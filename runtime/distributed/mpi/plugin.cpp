#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "transport.hpp"

namespace stencilc::mpi {
namespace {

/// MPI counts in ints.
constexpr std::size_t kMostBytes = std::size_t{1} << 30;

void check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw std::runtime_error("MPI has failed: " + std::string(text.data(), length));
}

bool has_ended() {
  int ended = 0;
  MPI_Finalized(&ended);
  return ended != 0;
}

/// One of Open MPI 4's ways to share a file pointer, which we do not use, overflows a buffer on longer paths.
constexpr std::size_t kLongestSafePath = 230;
bool takes_long_paths = false;

void start() {
  int started = 0;
  check(MPI_Initialized(&started));
  if (has_ended()) throw std::runtime_error("MPI has been finalized");
  if (started != 0) return;
  // NOLINTBEGIN(concurrency-mt-unsafe): starting MPI changes the environment too.
  takes_long_paths = std::getenv("OMPI_MCA_sharedfp") == nullptr;
  setenv("OMPI_MCA_sharedfp", "^lockedfile", 0);
  // NOLINTEND(concurrency-mt-unsafe)
  int level = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level));
  // A rank that fails must not wait for the others. When it ends without this, mpirun ends them.
  on_exit(
      [](int status, void*) {
        if (status == 0 && !has_ended()) MPI_Finalize();
      },
      nullptr);
}

template <class Call>
void in_pieces(const void* data, std::size_t bytes, Call call) {
  for (std::size_t at = 0; at < bytes; at += kMostBytes)
    check(call(static_cast<char*>(const_cast<void*>(data)) + at,
               static_cast<int>(std::min(bytes - at, kMostBytes))));
}

class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(MPI_Comm given) {
    check(MPI_Comm_dup(given, &comm_));
    check(MPI_Comm_rank(comm_, &rank));
    check(MPI_Comm_size(comm_, &size));
    // A rank cannot tell the others that messages fail, so it ends them all.
    check(MPI_Comm_set_errhandler(comm_, MPI_ERRORS_ARE_FATAL));
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
    check(MPI_Comm_rank(machine, &local_rank));
    check(MPI_Comm_size(machine, &local_size));
    check(MPI_Comm_free(&machine));
    const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
    knows_cuda = query != nullptr && query() != 0;
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport() override {
    if (!has_ended()) MPI_Comm_free(&comm_);
  }

  void send(const void* data, std::size_t bytes, int to) override {
    in_pieces(data, bytes, [&](char* piece, int count) {
      return MPI_Isend(piece, count, MPI_BYTE, to, 0, comm(), &requests_.emplace_back());
    });
  }
  void receive(void* data, std::size_t bytes, int from) override {
    in_pieces(data, bytes, [&](char* piece, int count) {
      return MPI_Irecv(piece, count, MPI_BYTE, from, 0, comm(), &requests_.emplace_back());
    });
  }
  void wait() override {
    check(MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE));
    requests_.clear();
  }

  void largest(std::span<std::int64_t> values) override {
    check(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T, MPI_MAX,
                        comm()));
  }
  void unite(void* data, std::size_t bytes) override {
    in_pieces(data, bytes, [&](char* piece, int count) {
      return MPI_Allreduce(MPI_IN_PLACE, piece, count, MPI_BYTE, MPI_BOR, comm());
    });
  }
  void broadcast(void* data, std::size_t bytes, int root) override {
    in_pieces(data, bytes,
              [&](char* piece, int count) { return MPI_Bcast(piece, count, MPI_BYTE, root, comm()); });
  }
  void collect(const void* own, int bytes, void* all) override {
    check(MPI_Allgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, comm()));
  }

  /// MPI knows what each file system needs so that ranks which share a page do not undo each other's writes.
  void write_file(const char* path, std::span<const Piece> pieces) override {
    if (!takes_long_paths && std::strlen(path) > kLongestSafePath)
      throw std::system_error(ENAMETOOLONG, std::generic_category());
    int failure = 0;
    // Its own error codes do not tell a full disk from a quota, and a failed write may only come out empty.
    const auto note = [&](bool done) {
      if (!done && failure == 0) failure = errno != 0 ? errno : EIO;
      errno = 0;
    };
    MPI_File file = MPI_FILE_NULL;
    errno = 0;
    note(MPI_File_open(comm(), path, MPI_MODE_WRONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    if (failure != 0) throw std::system_error(failure, std::generic_category());
    for (const Piece& piece : pieces) {
      for (std::size_t at = 0; at < piece.bytes && failure == 0;) {
        const int count = static_cast<int>(std::min(piece.bytes - at, kMostBytes));
        MPI_Status status{};
        int written = 0;
        note(MPI_File_write_at(file, static_cast<MPI_Offset>(piece.offset) + static_cast<MPI_Offset>(at),
                               static_cast<const char*>(piece.data) + at, count, MPI_BYTE,
                               &status) == MPI_SUCCESS &&
             MPI_Get_count(&status, MPI_BYTE, &written) == MPI_SUCCESS && written > 0);
        at += written;
      }
    }
    note(MPI_File_sync(file) == MPI_SUCCESS);
    note(MPI_File_close(&file) == MPI_SUCCESS);
    if (failure != 0) throw std::system_error(failure, std::generic_category());
  }

 private:
  [[nodiscard]] MPI_Comm comm() const {
    if (has_ended()) throw std::runtime_error("MPI has been finalized");
    return comm_;
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
  std::vector<MPI_Request> requests_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] Transport* stencilc_mpi_open_2(const std::int64_t* handle) {
  start();
  MPI_Comm comm = handle != nullptr ? MPI_Comm_f2c(static_cast<MPI_Fint>(*handle)) : MPI_COMM_WORLD;
  if (comm == MPI_COMM_NULL || comm == MPI_Comm())
    throw std::runtime_error("the handle is that of no communicator");
  int joins_two = 0;
  check(MPI_Comm_test_inter(comm, &joins_two));
  if (joins_two != 0) throw std::runtime_error("an intercommunicator cannot share a grid");
  return new MpiTransport(comm);
}

}  // namespace stencilc::mpi
