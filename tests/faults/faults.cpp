// Preloaded into a process, it spoils the Nth file call that touches a folder:
//   FAULT_FOLDER=path FAULT_AT=N FAULT=errno|kill|stop [FAULT_STAYS=1]
// It says on standard error when it strikes. FAULT_PID and FAULT_UID give the process another identity.
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bitset>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

namespace {

std::bitset<1024> watched;
long calls = 0;

const char* setting(const char* name) { return secure_getenv(name) != nullptr ? secure_getenv(name) : ""; }
long number(const char* name) { return std::strtol(setting(name), nullptr, 10); }

bool strikes() {
  const long at = number("FAULT_AT");
  if (at == 0 || ++calls < at || (calls > at && number("FAULT_STAYS") == 0)) return false;
  std::fputs("fault struck\n", stderr);
  const std::string_view fault = setting("FAULT");
  if (fault == "kill" || fault == "stop") return std::raise(fault == "kill" ? SIGKILL : SIGSTOP) != 0;
  errno = static_cast<int>(number("FAULT"));
  return true;
}

bool inside(std::string_view path) { return path.starts_with(setting("FAULT_FOLDER")); }
bool strikes(const char* path) { return inside(path) && strikes(); }
bool strikes(int file) { return file >= 0 && file < 1024 && watched[file] && strikes(); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  const int file = strikes(path) ? -1 : REAL(open)(path, flags, mode);
  if (file >= 0 && file < 1024) watched[file] = inside(path);
  return file;
}

int close(int file) {
  const bool failed = strikes(file);
  if (file >= 0 && file < 1024) watched[file] = false;
  const int result = REAL(close)(file);
  return failed ? -1 : result;
}

ssize_t read(int file, void* data, size_t bytes) {
  return strikes(file) ? -1 : REAL(read)(file, data, bytes);
}
/// Writes come in parts, so that a fault can fall between them.
ssize_t write(int file, const void* data, size_t bytes) {
  const bool parted = file >= 0 && file < 1024 && watched[file] && bytes > 8192;
  return strikes(file) ? -1 : REAL(write)(file, data, parted ? bytes / 2 : bytes);
}
int fstat(int file, struct stat* status) noexcept { return strikes(file) ? -1 : REAL(fstat)(file, status); }
int stat(const char* path, struct stat* status) noexcept {
  return strikes(path) ? -1 : REAL(stat)(path, status);
}
int lstat(const char* path, struct stat* status) noexcept {
  return strikes(path) ? -1 : REAL(lstat)(path, status);
}
int mkdir(const char* path, mode_t mode) noexcept { return strikes(path) ? -1 : REAL(mkdir)(path, mode); }
int rename(const char* from, const char* to) noexcept { return strikes(to) ? -1 : REAL(rename)(from, to); }
int unlink(const char* path) noexcept { return strikes(path) ? -1 : REAL(unlink)(path); }
DIR* opendir(const char* path) { return strikes(path) ? nullptr : REAL(opendir)(path); }
int utimensat(int folder, const char* path, const timespec times[2], int flags) noexcept {
  return strikes(path) ? -1 : REAL(utimensat)(folder, path, times, flags);
}

pid_t getpid() noexcept {
  return number("FAULT_PID") != 0 ? static_cast<pid_t>(number("FAULT_PID")) : REAL(getpid)();
}
uid_t geteuid() noexcept {
  return number("FAULT_UID") != 0 ? static_cast<uid_t>(number("FAULT_UID")) : REAL(geteuid)();
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
