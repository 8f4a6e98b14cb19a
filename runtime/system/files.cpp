#include "system/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

namespace stencilc::system {
namespace {

[[noreturn]] void fail(int code = errno) { throw std::system_error(code, std::generic_category()); }

}  // namespace

InputFile::InputFile(const std::string& path, bool any_kind)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | (any_kind ? 0 : O_NONBLOCK))) {
  if (descriptor_ < 0) fail();
  int code = fstat(descriptor_, &status_) == 0 ? 0 : errno;
  if (code == 0 && S_ISDIR(status_.st_mode)) code = EISDIR;
  if (code == 0 && !any_kind && !S_ISREG(status_.st_mode)) code = EINVAL;
  if (code != 0) {
    close(descriptor_);
    fail(code);
  }
}

InputFile::~InputFile() { close(descriptor_); }

std::size_t InputFile::read(void* data, std::size_t bytes) const {
  std::size_t done = 0;
  while (done < bytes) {
    const ssize_t count = ::read(descriptor_, static_cast<char*>(data) + done, bytes - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) done += count;
  }
  return done;
}

std::string InputFile::read(std::size_t most_bytes) const {
  std::string bytes;
  for (std::size_t piece = std::max<std::size_t>(status_.st_size + 1, 4096); bytes.size() < most_bytes;) {
    const std::size_t done = bytes.size();
    const std::size_t wanted = std::min(piece, most_bytes - done);
    bytes.resize(done + wanted);
    bytes.resize(done + read(&bytes[done], wanted));
    if (bytes.size() < done + wanted) break;
    piece = bytes.size();
  }
  return bytes;
}

void InputFile::read_at(std::size_t offset, void* data, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count =
        pread(descriptor_, static_cast<char*>(data) + done, bytes - done, static_cast<off_t>(offset + done));
    if (count == 0) fail(ENODATA);
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) done += count;
  }
}

OutputFile::OutputFile(std::string path, mode_t mode) : path_(std::move(path)) {
  // Process numbers repeat across containers and hosts that share a folder.
  std::random_device random;
  temporary_ = fmt::format("{}{}{:08x}{:08x}", path_, kTemporaryMark, random(), random());
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor_ < 0) fail();
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) bytes.remove_prefix(count);
  }
}

void OutputFile::close() {
  if (descriptor_ >= 0 && ::close(std::exchange(descriptor_, -1)) != 0) fail();
}

void OutputFile::commit() {
  close();
  if (rename(temporary_.c_str(), path_.c_str()) != 0) fail();
  temporary_.clear();
}

SharedFile::SharedFile(const std::string& path) : descriptor_(open(path.c_str(), O_WRONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail();
}

SharedFile::~SharedFile() { close(descriptor_); }

void SharedFile::write_at(std::size_t offset, const void* data, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = pwrite(descriptor_, static_cast<const char*>(data) + done, bytes - done,
                                 static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) done += count;
  }
}

void SharedFile::flush() const {
  if (fsync(descriptor_) != 0) fail();
}

FileLock::FileLock(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail();
  // Some cluster file systems are mounted with no locks at all.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  close(descriptor_);
  fail(EWOULDBLOCK);
}

FileLock::~FileLock() { close(descriptor_); }

void flush_folder(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) fail();
  const int code = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  if (code != 0 && code != EINVAL) fail(code);  // Some file systems have no such step.
}

}  // namespace stencilc::system
