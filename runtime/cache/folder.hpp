#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "system/fork.hpp"

namespace stencilc::cache {

inline constexpr std::string_view kKernelSuffix = ".kernel";
inline constexpr std::string_view kTuningSuffix = ".tuning";
inline constexpr std::size_t kLargestFile = std::size_t{256} << 20;

/// A file of ours in a cache folder. Nothing else there is ever touched.
struct Stored {
  std::string name;
  std::int64_t bytes = 0;
  /// When it was last written or used, in nanoseconds since 1970.
  std::int64_t used = 0;
  /// Left by a writer that may still be at work.
  bool temporary = false;

  /// Whether it is a temporary file that has lost its writer.
  [[nodiscard]] bool abandoned() const;
};

/// Least recently used first.
std::vector<Stored> list_folder(const std::string& path);

/// STENCILC_CACHE_DIR, else the XDG cache folder; empty if there is no home.
std::string default_folder();

/// A folder of immutable files. It never throws: trouble costs one warning and some compile time.
class Folder {
 public:
  struct Settings {
    std::string path;
    std::int64_t most_bytes = 0;
    bool read_only = false;
    /// Use it even if others can write to it.
    bool trusted = false;
  };

  Folder(Settings settings, std::function<void(std::string_view)> warn);

  /// Marks the file as used.
  std::optional<std::string> read(const std::string& name);
  /// Replaces the file at once, and evicts others if the folder is over its cap.
  bool write(const std::string& name, std::string_view bytes);
  [[nodiscard]] const std::string& path() const { return settings_.path; }

 private:
  bool usable();
  std::string why_unusable() const;
  void make_room(std::int64_t added);
  void complain(const std::string& problem);

  Settings settings_;
  std::function<void(std::string_view)> warn_;
  std::once_flag checked_;
  bool usable_ = false;
  std::atomic<bool> complained_ = false;
  system::Mutex room_mutex_;
  /// Bytes that may be added before the folder is measured again.
  std::int64_t room_ = 0;
};

}  // namespace stencilc::cache
