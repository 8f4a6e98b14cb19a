#pragma once

#include <filesystem>
#include <map>

#include "settings.hpp"

namespace stencilc::tools {

/// One spelling for all the names of a file, which need not be there.
std::filesystem::path real_path(const std::string& path);

/// Files by their real paths, each with the words for it in a message.
using FileRoles = std::map<std::filesystem::path, std::string>;

/// The program, the weights and the tables of --set.
FileRoles program_files(const Settings& settings);
FileRoles input_files(const Settings& settings);

/// Throws UsageError if `writer`, such as a flag, would replace one of the files.
void refuse_to_replace(const FileRoles& files, const std::string& writer, const std::string& path);

/// b.npy at step 120 is b.000120.npy.
std::string snapshot_path(std::filesystem::path path, std::int64_t step);
/// The step of a file that is named like a snapshot.
std::optional<std::int64_t> snapshot_step(const std::filesystem::path& path);

}  // namespace stencilc::tools
