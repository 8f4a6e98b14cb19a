#include "io/files.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "ir/limits.hpp"
#include "stencilc/io.hpp"

namespace stencilc {
namespace {

using Unnamed = std::vector<std::pair<std::string, std::unique_ptr<system::OutputFile>>>;

/// The files of this thread's `save_together`, if it is in one.
thread_local Unnamed* unnamed = nullptr;

/// The system would end the path at that character, and so use another file.
void refuse_null(const std::string& path) {
  if (path.find('\0') != std::string::npos)
    throw ArgumentError(fmt::format("the path {:?} has a null character", path));
}

}  // namespace

void io::with_input(const std::string& path, const std::function<void(const system::InputFile&)>& read) {
  refuse_null(path);
  try {
    read(system::InputFile(path));
  } catch (const std::system_error& error) {
    throw ArgumentError(fmt::format("cannot read {}: {}", path, error.code().message()));
  }
}

void io::writing(const std::string& path, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::system_error& error) {
    throw ArgumentError(fmt::format("cannot write {}: {}", path, error.code().message()));
  }
}

std::unique_ptr<system::OutputFile> io::open_output(const std::string& path) {
  refuse_null(path);
  // Renaming would replace a link, a device or a pipe, and lose a file's permissions.
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode))
    throw ArgumentError(fmt::format("cannot write {}: it is not a regular file", path));
  return std::make_unique<system::OutputFile>(exists ? std::filesystem::canonical(path).string() : path,
                                              exists ? old.st_mode & 0777 : 0666);
}

void io::publish(const std::string& path, std::unique_ptr<system::OutputFile> file) {
  writing(path, [&] { unnamed != nullptr ? file->close() : file->commit(); });
  if (unnamed != nullptr) unnamed->emplace_back(path, std::move(file));
}

void io::with_output(const std::string& path, const std::function<void(const system::OutputFile&)>& write) {
  writing(path, [&] {
    std::unique_ptr<system::OutputFile> file = open_output(path);
    write(*file);
    publish(path, std::move(file));
  });
}

void save_together(const std::function<void()>& work) {
  Unnamed files;
  Unnamed* const outer = std::exchange(unnamed, &files);
  try {
    work();
  } catch (...) {
    unnamed = outer;
    throw;
  }
  unnamed = outer;
  for (auto& [path, file] : files) io::publish(path, std::move(file));
}

void check_suffix(const std::string& path, const std::vector<std::string>& suffixes) {
  const std::string suffix = std::filesystem::path(path).extension();
  const auto matches = [&](const std::string& known) {
    return strcasecmp(known.c_str(), suffix.c_str()) == 0;
  };
  if (suffix.empty() || std::ranges::any_of(suffixes, matches)) return;
  throw ArgumentError(fmt::format("cannot write {}: the format {} is not supported here; end its name in {}",
                                  path, suffix, fmt::join(suffixes, " or ")));
}

Program load_program(const std::string& path) {
  std::string text;
  io::with_input(path, [&](const system::InputFile& file) { text = file.read(limits::kSourceBytes + 1); });
  return Program::parse(text, path);
}

void save_file(const std::string& path, std::string_view bytes) {
  io::with_output(path, [&](const system::OutputFile& file) { file.write(bytes); });
}

}  // namespace stencilc
