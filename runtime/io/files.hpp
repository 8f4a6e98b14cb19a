#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "system/files.hpp"

namespace stencilc::io {

/// These report a failure of the file system as an ArgumentError that names the file.
void with_input(const std::string& path, const std::function<void(const system::InputFile&)>& read);
void with_output(const std::string& path, const std::function<void(const system::OutputFile&)>& write);
void writing(const std::string& path, const std::function<void()>& work);

/// For use within `writing`. The file takes its name when it is committed.
std::unique_ptr<system::OutputFile> open_output(const std::string& path);
/// Commits it, at once or at the end of `save_together`.
void publish(const std::string& path, std::unique_ptr<system::OutputFile> file);

}  // namespace stencilc::io
