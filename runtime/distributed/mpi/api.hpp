#pragma once

#include <array>
#include <cstdint>

#include "distributed/mpi/library.hpp"

// The part of mpi.h that we use, for both binary interfaces. So building needs no MPI, and one build serves
// whichever the machine has.
namespace stencilc::mpi {

/// Handles are addresses, and the predefined ones are those of exported objects.
struct OpenMpi {
  using Handle = void*;
  static constexpr int kSharedMemory = 0;
  static constexpr std::intptr_t kInPlace = 1;
  static constexpr std::intptr_t kNoStatuses = 0;

  const Library& library;
  Handle world = library.need("ompi_mpi_comm_world");
  Handle no_info = library.need("ompi_mpi_info_null");
  Handle errors_are_fatal = library.need("ompi_mpi_errors_are_fatal");
  Handle byte = library.need("ompi_mpi_byte");
  Handle int64 = library.need("ompi_mpi_int64_t");
  Handle max = library.need("ompi_mpi_op_max");
  Handle bitwise_or = library.need("ompi_mpi_op_bor");

  /// Null if the Fortran handle is that of no communicator.
  [[nodiscard]] Handle communicator(int fortran) const {
    void* const found = reinterpret_cast<Handle (*)(int)>(library.need("MPI_Comm_f2c"))(fortran);
    return found == library.need("ompi_mpi_comm_null") ? nullptr : found;
  }
};

/// Handles are integers, and are the same in Fortran.
struct Mpich {
  using Handle = int;
  static constexpr int kSharedMemory = 1;
  static constexpr std::intptr_t kInPlace = -1;
  static constexpr std::intptr_t kNoStatuses = 1;

  const Library& library;
  Handle world = 0x44000000;
  Handle no_info = 0x1c000000;
  Handle errors_are_fatal = 0x54000000;
  Handle byte = 0x4c00010d;
  Handle int64 = 0x4c00083a;
  Handle max = 0x58000001;
  Handle bitwise_or = 0x58000008;

  /// The top two bits are 0 in a null handle, and the next four are 1 for a communicator.
  [[nodiscard]] static Handle communicator(int fortran) {
    const auto bits = static_cast<std::uint32_t>(fortran);
    return bits >> 30 != 0 && (bits >> 26 & 0xf) == 1 ? fortran : 0;
  }
};

inline constexpr int kThreadSerialized = 2;
inline constexpr int kWriteOnly = 4;
inline constexpr int kLongestError = 1024;
/// Room for either interface's MPI_Status.
using Status = std::array<std::int64_t, 4>;
using File = void*;

/// Calls one of the library's functions.
template <class... Parameters>
class Function {
 public:
  Function(const Library& library, const char* name)
      : address_(reinterpret_cast<int (*)(Parameters...)>(library.need(name))) {}
  int operator()(Parameters... arguments) const { return address_(arguments...); }

 private:
  int (*address_)(Parameters...);
};

/// The constants of `Interface`, and the functions on its handles.
template <class Interface>
struct Api : Interface {
  using Handle = typename Interface::Handle;
  using Interface::library;
  Api() : Interface{Library::get()} {}

  Function<int*, char***, int, int*> init_thread{library, "MPI_Init_thread"};
  Function<int*> initialized{library, "MPI_Initialized"};
  Function<> finalize{library, "MPI_Finalize"};
  Function<int*> finalized{library, "MPI_Finalized"};
  Function<int, char*, int*> error_string{library, "MPI_Error_string"};

  Function<Handle, Handle*> comm_dup{library, "MPI_Comm_dup"};
  Function<Handle*> comm_free{library, "MPI_Comm_free"};
  Function<Handle, int*> comm_rank{library, "MPI_Comm_rank"};
  Function<Handle, int*> comm_size{library, "MPI_Comm_size"};
  Function<Handle, int*> comm_test_inter{library, "MPI_Comm_test_inter"};
  Function<Handle, Handle> comm_set_errhandler{library, "MPI_Comm_set_errhandler"};
  Function<Handle, int, int, Handle, Handle*> comm_split_type{library, "MPI_Comm_split_type"};

  Function<const void*, int, Handle, int, int, Handle, Handle*> isend{library, "MPI_Isend"};
  Function<void*, int, Handle, int, int, Handle, Handle*> irecv{library, "MPI_Irecv"};
  Function<int, Handle*, void*> waitall{library, "MPI_Waitall"};
  Function<const void*, void*, int, Handle, Handle, Handle> allreduce{library, "MPI_Allreduce"};
  Function<void*, int, Handle, int, Handle> bcast{library, "MPI_Bcast"};
  Function<const void*, int, Handle, void*, int, Handle, Handle> allgather{library, "MPI_Allgather"};

  Function<Handle, const char*, int, Handle, File*> file_open{library, "MPI_File_open"};
  Function<File, std::int64_t, const void*, int, Handle, Status*> file_write_at{library, "MPI_File_write_at"};
  Function<const Status*, Handle, int*> get_count{library, "MPI_Get_count"};
  Function<File> file_sync{library, "MPI_File_sync"};
  Function<File*> file_close{library, "MPI_File_close"};
};

}  // namespace stencilc::mpi
