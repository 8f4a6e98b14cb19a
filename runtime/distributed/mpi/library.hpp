#pragma once

#include <string>

namespace stencilc::mpi {

/// The binary interfaces that we speak. Intel MPI, MVAPICH and Cray MPICH have MPICH's.
enum class Abi { open_mpi, mpich };

/// The MPI library of this process.
class Library {
 public:
  /// The one that is loaded already, else the one in STENCILC_MPI_LIBRARY, else the launcher's. Throws a
  /// ToolchainError if there is none, or if it has another interface.
  static const Library& get();

  [[nodiscard]] Abi abi() const { return abi_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  /// Null if there is no such symbol.
  [[nodiscard]] void* find(const char* name) const;
  /// Throws if there is no such symbol.
  [[nodiscard]] void* need(const char* name) const;

 private:
  explicit Library(std::string path);

  std::string path_;
  void* handle_;
  Abi abi_ = Abi::open_mpi;
};

}  // namespace stencilc::mpi
