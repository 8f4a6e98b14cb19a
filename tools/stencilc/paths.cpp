#include "paths.hpp"

#include <fmt/format.h>

#include <charconv>

#include "common/main.hpp"

namespace stencilc::tools {

std::filesystem::path real_path(const std::string& path) {
  std::error_code error;
  const std::filesystem::path real =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? std::filesystem::path(path) : real;
}

FileRoles program_files(const Settings& settings) {
  FileRoles files;
  if (!settings.file.empty()) files[real_path(settings.file)] = "the program " + settings.file;
  for (const std::string& path : settings.weights) files[real_path(path)] = "the file of --weights " + path;
  for (const std::string& value : settings.values) {
    if (const std::string path = split_pair(value).second; has_suffix(path, ".npy"))
      files[real_path(path)] = "the file of --set " + value;
  }
  return files;
}

FileRoles input_files(const Settings& settings) {
  FileRoles files;
  for (const std::string& input : settings.inputs)
    files[real_path(split_pair(input).second)] = "the file of --in " + input;
  return files;
}

void refuse_to_replace(const FileRoles& files, const std::string& writer, const std::string& path) {
  if (const auto found = files.find(real_path(path)); found != files.end())
    throw UsageError(
        fmt::format("{} {} would replace {}; give it another name", writer, path, found->second));
}

std::string snapshot_path(std::filesystem::path path, std::int64_t step) {
  return path.replace_extension(fmt::format(".{:06}{}", step, path.extension().string()));
}

std::optional<std::int64_t> snapshot_step(const std::filesystem::path& path) {
  for (const std::string& digits : {path.stem().extension().string(), path.extension().string()}) {
    std::int64_t step = 0;
    if (!digits.empty() &&
        std::from_chars(digits.data() + 1, digits.data() + digits.size(), step).ec == std::errc() &&
        digits == fmt::format(".{:06}", step))
      return step;
  }
  return std::nullopt;
}

}  // namespace stencilc::tools
