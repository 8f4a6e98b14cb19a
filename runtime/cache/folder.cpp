#include "cache/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <memory>

#include "cache/digest.hpp"
#include "system/files.hpp"
#include "system/library.hpp"

namespace stencilc::cache {
namespace {

bool is_hex(std::string_view text, std::size_t length) {
  return text.size() == length && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_ours(std::string_view name) {
  if (const std::size_t mark = name.find(system::kTemporaryMark); mark != std::string_view::npos) {
    if (!is_hex(name.substr(mark + system::kTemporaryMark.size()), 16)) return false;
    name = name.substr(0, mark);
  }
  return is_hex(name.substr(0, kDigestLength), kDigestLength) &&
         (name.substr(kDigestLength) == kKernelSuffix || name.substr(kDigestLength) == kTuningSuffix);
}

void create_private(const std::filesystem::path& path) {
  std::error_code ignored;
  std::filesystem::create_directories((path.has_filename() ? path : path.parent_path()).parent_path(),
                                      ignored);
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST)
    throw std::system_error(errno, std::generic_category());
}

}  // namespace

bool Stored::abandoned() const {
  return temporary && std::chrono::nanoseconds(used) <
                          (std::chrono::system_clock::now() - std::chrono::hours(1)).time_since_epoch();
}

std::vector<Stored> list_folder(const std::string& path) {
  std::vector<Stored> files;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is ours alone.
  while (const dirent* item = folder ? readdir(folder.get()) : nullptr) {
    const std::string_view name = item->d_name;
    struct stat status{};
    if (!is_ours(name) || fstatat(dirfd(folder.get()), item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    files.push_back({std::string(name), status.st_size,
                     status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec,
                     name.find(system::kTemporaryMark) != std::string_view::npos});
  }
  std::ranges::sort(files, {}, &Stored::used);
  return files;
}

std::string default_folder() {
  if (std::string own = system::environment("STENCILC_CACHE_DIR"); !own.empty()) return own;
  if (const std::string xdg = system::environment("XDG_CACHE_HOME"); xdg.starts_with('/'))
    return xdg + "/stencilc";
  const std::string home = system::environment("HOME");
  return home.empty() ? "" : home + "/.cache/stencilc";
}

Folder::Folder(Settings settings, std::function<void(std::string_view)> warn)
    : settings_(std::move(settings)), warn_(std::move(warn)) {
  // The host may change its working folder later.
  std::error_code failed;
  if (const auto absolute = std::filesystem::absolute(settings_.path, failed); !failed)
    settings_.path = absolute;
}

void Folder::complain(const std::string& problem) {
  if (!complained_.exchange(true))
    warn_(problem + "; results are not affected, but kernels may be compiled again");
}

std::string Folder::why_unusable() const {
  const std::string& path = settings_.path;
  if (path.empty()) return "there is no cache folder, since neither STENCILC_CACHE_DIR nor HOME is set";
  struct stat status{};
  try {
    if (!settings_.read_only) create_private(path);
    if (stat(path.c_str(), &status) != 0) throw std::system_error(errno, std::generic_category());
    if (!S_ISDIR(status.st_mode)) throw std::system_error(ENOTDIR, std::generic_category());
  } catch (const std::system_error& error) {
    return fmt::format("the cache folder {} cannot be used: {}", path, error.code().message());
  }
  const bool foreign = status.st_uid != geteuid() && !(settings_.read_only && status.st_uid == 0);
  if (settings_.trusted || (!foreign && (status.st_mode & S_IWOTH) == 0)) return "";
  return fmt::format(
      "the cache folder {} {}, and holds code that would run as you; it is not used unless "
      "STENCILC_CACHE_TRUST=1",
      path, foreign ? "belongs to another user" : "is world-writable");
}

bool Folder::usable() {
  std::call_once(checked_, [&] {
    const std::string problem = why_unusable();
    usable_ = problem.empty();
    if (!usable_) complain(problem);
  });
  return usable_;
}

std::optional<std::string> Folder::read(const std::string& name) {
  if (!usable()) return std::nullopt;
  const std::string path = settings_.path + "/" + name;
  try {
    std::string bytes = system::InputFile(path, false).read(kLargestFile);
    if (!settings_.read_only) utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    return bytes;
  } catch (const std::system_error& error) {
    const int code = error.code().value();
    if (code != ENOENT && code != EISDIR && code != EINVAL) {
      complain(fmt::format("{} cannot be read: {}", path, error.code().message()));
    }
    return std::nullopt;
  }
}

bool Folder::write(const std::string& name, std::string_view bytes) {
  if (settings_.read_only || !usable() || std::ssize(bytes) > settings_.most_bytes) return false;
  const std::string path = settings_.path + "/" + name;
  try {
    // The folder may have been removed since, or a folder may stand in the file's place.
    create_private(settings_.path);
    if (const std::string problem = why_unusable(); !problem.empty()) {
      complain(problem);
      return false;
    }
    std::error_code ignored;
    if (is_directory(std::filesystem::symlink_status(path, ignored)))
      std::filesystem::remove_all(path, ignored);
    system::OutputFile file(path, 0644);
    file.write(bytes);
    file.commit();
  } catch (const std::system_error& error) {
    // A file that vanishes was cleared away by someone else, which is no trouble.
    if (error.code().value() != ENOENT) {
      complain(
          fmt::format("the cache folder {} cannot be written: {}", settings_.path, error.code().message()));
    }
    return false;
  }
  make_room(std::ssize(bytes));
  return true;
}

void Folder::make_room(std::int64_t added) {
  const std::scoped_lock lock(room_mutex_);
  room_ -= added;
  if (room_ >= 0) return;
  const std::vector<Stored> files = list_folder(settings_.path);
  std::int64_t total = 0;
  for (const Stored& file : files) total += file.bytes;
  const std::int64_t cap = settings_.most_bytes;
  const std::int64_t goal = total > cap ? cap - cap / 16 : cap;
  for (const Stored& file : files) {
    const bool goes = file.temporary ? file.abandoned() : total > goal;
    if (goes && unlink((settings_.path + "/" + file.name).c_str()) == 0) total -= file.bytes;
  }
  // Other processes write too, so look again well before the cap.
  room_ = std::min(cap - total, cap / 16);
}

}  // namespace stencilc::cache
