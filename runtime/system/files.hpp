#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

namespace stencilc::system {

/// A file open for reading. Failures are std::system_errors.
class InputFile {
 public:
  /// Unless `any_kind`, only a regular file opens, so that a pipe cannot block the caller.
  explicit InputFile(const std::string& path, bool any_kind = true);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  [[nodiscard]] const struct stat& status() const { return status_; }
  /// Gives fewer bytes only at the end of the file.
  std::size_t read(void* data, std::size_t bytes) const;
  [[nodiscard]] std::string read(std::size_t most_bytes) const;
  /// All of them must be there.
  void read_at(std::size_t offset, void* data, std::size_t bytes) const;

 private:
  int descriptor_;
  struct stat status_{};
};

/// A file written under a temporary name beside `path`. It takes that name at `commit`, or leaves no
/// trace. Failures are std::system_errors.
class OutputFile {
 public:
  OutputFile(std::string path, mode_t mode);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes) const;
  /// Ends the writing, and reports what the file system has held back. `commit` does it too.
  void close();
  void commit();
  /// Where others can write to it until then.
  [[nodiscard]] const std::string& temporary() const { return temporary_; }

 private:
  std::string path_;
  std::string temporary_;
  int descriptor_ = -1;
};

/// A file that is there already, open for writing in places. Failures are std::system_errors.
class SharedFile {
 public:
  explicit SharedFile(const std::string& path);
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile();

  void write_at(std::size_t offset, const void* data, std::size_t bytes) const;
  /// Waits until all that this process wrote is on the disk.
  void flush() const;

 private:
  int descriptor_;
};

/// An advisory lock on a file, which is made if need be. It ends with this object or with the process.
/// Failures are std::system_errors, with EWOULDBLOCK if another holds it.
class FileLock {
 public:
  explicit FileLock(const std::string& path);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  int descriptor_;
};

/// Waits until the names in a folder are on the disk.
void flush_folder(const std::string& path);

/// What an OutputFile's temporary name adds to its path, before 16 hex digits.
inline constexpr std::string_view kTemporaryMark = ".tmp-";

}  // namespace stencilc::system
