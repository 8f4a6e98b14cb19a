#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "stencilc/error.hpp"
#include "stencilc/target.hpp"

namespace stencilc {

/// The settings of a Context: its cache, its libraries, and where its messages go.
struct ContextOptions {
  /// The folder for compiled kernels. Empty means STENCILC_CACHE_DIR, else the XDG cache folder.
  std::string cache_dir;
  /// If it is false, compiled kernels are kept in memory only.
  bool disk_cache = true;
  /// A second folder that is only read. Empty means STENCILC_SITE_CACHE_DIR, else none.
  std::string site_cache_dir;
  /// The most that the folder holds. 0 means STENCILC_CACHE_SIZE, else 1 GiB.
  std::int64_t cache_bytes = 0;
  /// Use folders that others own or can write to, as STENCILC_CACHE_TRUST=1 does.
  bool trust_cache = false;
  /// Explain each miss through `warn`, as STENCILC_CACHE_LOG=1 does.
  bool cache_log = false;
  /// Gets each warning. By default they go to standard error.
  std::function<void(std::string_view)> warn;
  /// The CUDA driver's library. Empty means STENCILC_CUDA_DRIVER, else the system's.
  std::string cuda_driver;
  /// NVRTC's library. Empty means STENCILC_NVRTC, else the usual places.
  std::string nvrtc;
  /// Asked some twenty times a second by a thread that waits for the compiler. If it returns true, the call
  /// throws Interrupted, with nothing written. The compiler goes on in the background, and that thread's end,
  /// or a fork, waits for it.
  std::function<bool()> interrupted;
  /// Whether a GPU's run may start on a quick plan while its best one compiles. It may, unless
  /// STENCILC_QUICK_START=0. Turn it off to time calls, or use `BoundKernel::prepare`.
  std::optional<bool> quick_start;
  /// Gets each remark that reports no trouble. By default they go to `warn`, if there is one, and else to
  /// standard error.
  std::function<void(std::string_view)> note;
};

/// Thrown by a call that was waiting for the compiler when `ContextOptions::interrupted` returned true.
class Interrupted : public Error {
 public:
  Interrupted() : Error(ErrorKind::toolchain, "the compilation was interrupted") {}
};

/// Reads a number of bytes: "4096", "500K", "20MB", "1.5GiB". The units are powers of 1024.
std::int64_t parse_size(std::string_view text);

/// The release, as "1.2.3".
std::string_view version();

/// How often a context has found compiled code in memory, on disk or not at all, and how often it has
/// compiled.
struct CacheCounters {
  std::int64_t memory_hits = 0;
  std::int64_t disk_hits = 0;
  std::int64_t misses = 0;
  std::int64_t compiles = 0;
};

/// What has been done for Tables.
struct TableCounters {
  /// Tables whose values were hashed.
  std::int64_t hashes = 0;
  /// Copies that were sent to a GPU.
  std::int64_t uploads = 0;
  /// Requests for a device copy that was there already.
  std::int64_t hits = 0;
  /// Derived tables that had to be computed.
  std::int64_t derivations = 0;
  /// The device memory that copies hold now.
  std::int64_t device_bytes = 0;
};

/// Owns the caches, the compilers and the devices. Thread-safe; copies share everything.
class Context {
 public:
  explicit Context(const ContextOptions& options = {});
  /// The one that is used when none is named.
  static Context shared();

  /// `target` with all its defaults filled in from this machine. Throws DeviceError for a GPU that
  /// is not there, unless the target names its `sm`.
  [[nodiscard]] Target resolve(const Target& target) const;
  /// The number of GPUs; 0 if there is no driver.
  [[nodiscard]] int cuda_devices() const;
  /// The product name of the CPU or GPU behind a target.
  [[nodiscard]] std::string device_name(const Target& target) const;
  /// All that planners and compilers know of a target here, in a form that `Target::parse` reads.
  /// Another machine that compiles for it makes the cache entries that this one needs.
  [[nodiscard]] std::string describe(const Target& target) const;
  /// What the kernel cache has done so far.
  [[nodiscard]] CacheCounters counters() const;
  /// What has been done for Tables so far.
  [[nodiscard]] TableCounters table_counters() const;

  /// Frees the memory that scratch and spare arrays have left for reuse: up to 256 MiB on the host, and 1 GiB
  /// on a GPU.
  void release_scratch() const;

  /// Reports through `ContextOptions::warn`.
  void warn(std::string_view message) const;

  class State;
  /// For the runtime's own use.
  [[nodiscard]] State& state() const { return *state_; }

 private:
  explicit Context(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace stencilc
