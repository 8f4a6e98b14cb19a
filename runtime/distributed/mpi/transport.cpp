#include "distributed/mpi/transport.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>
#include <system_error>
#include <vector>

#include "distributed/launcher.hpp"
#include "distributed/mpi/api.hpp"
#include "stencilc/error.hpp"

namespace stencilc::mpi {
namespace {

/// MPI counts in ints.
constexpr std::size_t kMostBytes = std::size_t{1} << 30;

/// One of Open MPI 4's ways to share a file pointer, which we do not use, overflows a buffer on longer paths.
constexpr std::size_t kLongestSafePath = 230;

template <class Interface>
class MpiTransport final : public Transport {
  using Handle = typename Interface::Handle;

 public:
  static std::unique_ptr<Transport> open(std::optional<std::int64_t> fortran) {
    start();
    check_launcher();
    const Handle given = fortran ? api().communicator(static_cast<int>(*fortran)) : api().world;
    if (given == Handle()) throw ArgumentError("the handle does not belong to a communicator");
    int joins_two = 0;
    check(api().comm_test_inter(given, &joins_two));
    if (joins_two != 0) throw ArgumentError("an intercommunicator cannot share a grid");
    return std::make_unique<MpiTransport>(given);
  }

  explicit MpiTransport(Handle given) {
    check(api().comm_dup(given, &comm_));
    check(api().comm_rank(comm_, &rank));
    check(api().comm_size(comm_, &size));
    // A rank cannot tell the others that messages fail, so it ends them all.
    check(api().comm_set_errhandler(comm_, api().errors_are_fatal));
    Handle machine{};
    check(api().comm_split_type(comm_, Interface::kSharedMemory, 0, api().no_info, &machine));
    check(api().comm_rank(machine, &local_rank));
    check(api().comm_size(machine, &local_size));
    check(api().comm_free(&machine));
    const auto query = reinterpret_cast<int (*)()>(api().library.find("MPIX_Query_cuda_support"));
    knows_cuda = query != nullptr && query() != 0;
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport() override {
    if (!has_ended()) api().comm_free(&comm_);
  }

  void send(const void* data, std::size_t bytes, int to) override {
    in_pieces(data, bytes, [&](char* piece, int count) {
      return api().isend(piece, count, api().byte, to, 0, comm(), &requests_.emplace_back());
    });
  }
  void receive(void* data, std::size_t bytes, int from) override {
    in_pieces(data, bytes, [&](char* piece, int count) {
      return api().irecv(piece, count, api().byte, from, 0, comm(), &requests_.emplace_back());
    });
  }
  void wait() override {
    check(api().waitall(static_cast<int>(requests_.size()), requests_.data(),
                        std::bit_cast<void*>(Interface::kNoStatuses)));
    requests_.clear();
  }

  void largest(std::span<std::int64_t> values) override {
    check(api().allreduce(in_place(), values.data(), static_cast<int>(values.size()), api().int64, api().max,
                          comm()));
  }
  void unite(void* data, std::size_t bytes) override {
    in_pieces(data, bytes, [&](char* piece, int count) {
      return api().allreduce(in_place(), piece, count, api().byte, api().bitwise_or, comm());
    });
  }
  void broadcast(void* data, std::size_t bytes, int root) override {
    in_pieces(data, bytes,
              [&](char* piece, int count) { return api().bcast(piece, count, api().byte, root, comm()); });
  }
  void collect(const void* own, int bytes, void* all) override {
    check(api().allgather(own, bytes, api().byte, all, bytes, api().byte, comm()));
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
    File file = nullptr;
    note(open_file(path, file));
    if (failure != 0) throw std::system_error(failure, std::generic_category());
    for (const Piece& piece : pieces) {
      for (std::size_t at = 0; at < piece.bytes && failure == 0;) {
        const int count = static_cast<int>(std::min(piece.bytes - at, kMostBytes));
        const auto offset = static_cast<std::int64_t>(piece.offset) + static_cast<std::int64_t>(at);
        Status status{};
        int written = 0;
        note(api().file_write_at(file, offset, static_cast<const char*>(piece.data) + at, count, api().byte,
                                 &status) == 0 &&
             api().get_count(&status, api().byte, &written) == 0 && written > 0);
        at += written;
      }
    }
    note(api().file_sync(file) == 0);
    note(api().file_close(&file) == 0);
    if (failure != 0) throw std::system_error(failure, std::generic_category());
  }

 private:
  static const Api<Interface>& api() {
    static const Api<Interface> loaded;
    return loaded;
  }

  static void check(int code) {
    if (code == 0) return;
    std::array<char, kLongestError> text{};
    int length = 0;
    api().error_string(code, text.data(), &length);
    throw ArgumentError("MPI has failed: " + std::string(text.data(), length));
  }

  static bool has_ended() {
    int ended = 0;
    api().finalized(&ended);
    return ended != 0;
  }

  static void start() {
    int started = 0;
    check(api().initialized(&started));
    if (has_ended()) throw ArgumentError("MPI has been finalized");
    if (started != 0) return;
    if (!takes_long_paths) {
      // NOLINTBEGIN(concurrency-mt-unsafe): starting MPI changes the environment too.
      takes_long_paths = std::getenv("OMPI_MCA_sharedfp") == nullptr;
      setenv("OMPI_MCA_sharedfp", "^lockedfile", 0);
      // NOLINTEND(concurrency-mt-unsafe)
    }
    int level = 0;
    check(api().init_thread(nullptr, nullptr, kThreadSerialized, &level));
    // A rank that fails must not wait for the others. When it ends without this, mpirun ends them.
    on_exit(
        [](int status, void*) {
          if (status == 0 && !has_ended()) api().finalize();
        },
        nullptr);
  }

  /// Under another MPI's launcher, a library takes each process for the only one.
  static void check_launcher() {
    int seen = 0;
    check(api().comm_size(api().world, &seen));
    if (seen >= runtime::launched_ranks() || !runtime::is_launched_rank()) return;
    throw ToolchainError(
        fmt::format("the launcher has started {} ranks, but {} sees {}, so use the launcher and the library "
                    "of the same MPI",
                    runtime::launched_ranks(), api().library.path(), seen));
  }

  static const void* in_place() { return std::bit_cast<const void*>(Interface::kInPlace); }

  template <class Call>
  static void in_pieces(const void* data, std::size_t bytes, Call call) {
    for (std::size_t at = 0; at < bytes; at += kMostBytes)
      check(call(static_cast<char*>(const_cast<void*>(data)) + at,
                 static_cast<int>(std::min(bytes - at, kMostBytes))));
  }

  /// MPICH reads what stands before a colon as the kind of file system, so such a file goes by another name.
  bool open_file(const char* path, File& file) const {
    const Handle ranks = comm();
    const bool misread = std::is_same_v<Interface, Mpich> && std::strchr(path, ':') != nullptr;
    const int descriptor = misread ? ::open(path, O_PATH | O_CLOEXEC) : -1;
    const std::string name = misread ? fmt::format("/proc/self/fd/{}", descriptor) : path;
    errno = 0;
    const bool opened = api().file_open(ranks, name.c_str(), kWriteOnly, api().no_info, &file) == 0;
    if (descriptor >= 0) close(descriptor);
    return opened;
  }

  [[nodiscard]] Handle comm() const {
    if (has_ended()) throw ArgumentError("MPI has been finalized");
    return comm_;
  }

  static inline bool takes_long_paths = std::is_same_v<Interface, Mpich>;
  Handle comm_{};
  std::vector<Handle> requests_;
};

}  // namespace

std::unique_ptr<Transport> open(std::optional<std::int64_t> fortran) {
  return Library::get().abi() == Abi::open_mpi ? MpiTransport<OpenMpi>::open(fortran)
                                               : MpiTransport<Mpich>::open(fortran);
}

}  // namespace stencilc::mpi
