#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stencilc/context.hpp"
#include "stencilc/error.hpp"

namespace stencilc {

/// A compiled kernel or a tuning record in a cache folder.
struct CacheEntry {
  enum class Kind : std::uint8_t { kernel, tuning };

  Kind kind = Kind::kernel;
  /// The 32 hex digits that name its file.
  std::string key;
  /// The size of that file.
  std::int64_t bytes = 0;
  /// When it was last written or used.
  std::chrono::system_clock::time_point used;
  /// Why it is of no use; empty if nothing is known against it.
  std::string fault;

  /// The name of the program.
  std::string name;
  /// "cpu:znver4" or "cuda:sm_90"; for a tuning record, the device in words.
  std::string target;
  /// How long the compiler took.
  double compile_seconds = 0;
  /// The rest of the metadata, by name.
  std::vector<std::pair<std::string, std::string>> details;

  /// The program's text. Only `CacheFolder::read` fills this in, as it does `source` and `binary`.
  std::string program;
  /// The generated code.
  std::string source;
  /// An object file or a cubin.
  std::string binary;
};

/// What `CacheFolder::prune` removes.
struct PruneOptions {
  /// Remove what has not been used for this long.
  std::optional<std::chrono::seconds> older_than;
  /// Then remove the least recently used until the rest fit.
  std::optional<std::int64_t> most_bytes;
  /// Remove nothing, and only say what would go.
  bool dry_run = false;
};

/// Looks into a cache folder and tidies it, safely beside processes that are using it. It needs no
/// compiler and no GPU, loads no code, and touches no file that is not stencilc's.
class CacheFolder {
 public:
  /// Empty means the folder that a Context uses by default. A folder that does not exist has no entries.
  explicit CacheFolder(std::string path = "");

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Least recently used first. It reads the metadata only, so it finds few faults.
  [[nodiscard]] std::vector<CacheEntry> list() const;
  /// The one entry whose key starts so, read whole and checked.
  [[nodiscard]] CacheEntry read(std::string_view key_prefix) const;
  /// Reads and checks all entries, and returns them without their contents.
  [[nodiscard]] std::vector<CacheEntry> verify() const;

  /// Removes old entries, and returns them.
  std::vector<CacheEntry> prune(const PruneOptions& options);
  /// Removes all entries, and returns them.
  std::vector<CacheEntry> clear();
  /// Removes one entry.
  void remove(const CacheEntry& entry);

 private:
  std::string path_;
};

/// The machine code of a CPU kernel that `read` gave, or the PTX of a GPU kernel. Needs its toolchain.
std::string disassemble(const CacheEntry& entry, const Context& context = Context::shared());

}  // namespace stencilc
