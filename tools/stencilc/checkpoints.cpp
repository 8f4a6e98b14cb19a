#include "checkpoints.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cctype>
#include <filesystem>
#include <utility>

#include "common/main.hpp"
#include "paths.hpp"

namespace stencilc::tools {
namespace {

std::string shell_word(const std::string& text) {
  const auto plain = [](unsigned char byte) {
    return byte >= 0x80 || std::isalnum(byte) != 0 ||
           std::string_view("/._-+").find(static_cast<char>(byte)) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, plain)) return text;
  std::string word = "'";
  for (const char byte : text) word += byte == '\'' ? R"('\'')" : std::string(1, byte);
  return word + "'";
}

/// The states, and the written fields that have an --in, but for those whose file a run replaces.
std::set<std::string> initial_conditions(const Job& job) {
  std::set<std::filesystem::path> replaced;
  for (const auto& output : job.outputs()) replaced.insert(real_path(output.second));
  const std::vector<std::string> states = job.program().states();
  std::set<std::string> names(states.begin(), states.end());
  for (const auto& [name, path] : job.inputs()) {
    if (job.program().writes(name) && !replaced.contains(real_path(path))) names.insert(name);
  }
  return names;
}

}  // namespace

Checkpoints::Checkpoints(const Settings& settings, const Job& job, const Communicator& ranks)
    : settings_(settings), job_(job), ranks_(ranks) {
  if (settings.every > 0 && settings.checkpoint_every % settings.every != 0)
    throw UsageError("--checkpoint-every must be a multiple of --every");
}

std::int64_t Checkpoints::resume(BoundKernel& kernel) const {
  const std::string& folder = settings_.checkpoint;
  if (folder.empty()) {
    // The run may yet have to be rescued.
    note_initial_conditions(kernel, initial_conditions(job_));
    return 0;
  }
  // A folder that cannot be written is refused now, and not after a long run.
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw ArgumentError(fmt::format("cannot write {}: {}", folder, error.message()));
  const std::optional<std::int64_t> step = load_checkpoint(
      folder, kernel, {settings_.allow_changes || !settings_.resume, initial_conditions(job_)});
  if (!step) return 0;
  if (!settings_.resume)
    throw ArgumentError(
        fmt::format("{} holds a checkpoint at step {}; give --resume, or remove it", folder, *step));
  const std::uint64_t done =
      static_cast<std::uint64_t>(*step) - static_cast<std::uint64_t>(settings_.first_step);
  if (*step < settings_.first_step || std::cmp_greater(done, settings_.steps)) {
    throw ArgumentError(
        fmt::format("the checkpoint in {} is at step {}, but the run takes {} steps from step {}", folder,
                    *step, settings_.steps, settings_.first_step));
  }
  if (ranks_.rank() == 0) fmt::print(stderr, "stencilc: going on from step {}\n", *step);
  return static_cast<std::int64_t>(done);
}

void Checkpoints::save(const BoundKernel& kernel) {
  if (settings_.checkpoint.empty() || saved_ == kernel.next_step()) return;
  save_checkpoint(settings_.checkpoint, kernel);
  saved_ = kernel.next_step();
}

std::vector<std::string> Checkpoints::rescue_folders(std::int64_t step) const {
  const std::vector<std::string>& files = settings_.outputs.empty() ? settings_.plots : settings_.outputs;
  const std::filesystem::path model = files.empty() ? job_.program().name() : split_pair(files[0]).second;
  const std::string name = snapshot_path(model.stem().concat(".checkpoint"), step);
  const std::filesystem::path place = model.lexically_normal().parent_path();
  std::vector<std::string> folders;
  if (!settings_.checkpoint.empty()) folders.push_back(settings_.checkpoint);
  folders.push_back(model.parent_path() / name);
  // Runs that write a/u.npy and b/u.npy must not replace each other's.
  if (!place.empty()) folders.push_back(fmt::format("from-{}-{}", place.filename().string(), name));
  return folders;
}

std::optional<std::string> Checkpoints::rescue(const BoundKernel& kernel) {
  const bool first = ranks_.rank() == 0;
  for (const std::string& folder : rescue_folders(kernel.next_step())) {
    std::error_code ignored;
    const bool made = first && std::filesystem::create_directories(folder, ignored);
    try {
      if (folder == settings_.checkpoint) {
        save(kernel);
        return settings_.resume ? "" : "--resume";
      }
      save_checkpoint(folder, kernel);
      return fmt::format("--checkpoint {} --resume{}", shell_word(folder),
                         settings_.checkpoint.empty() ? "" : " in place of its own --checkpoint");
    } catch (const std::exception& error) {
      if (made) std::filesystem::remove_all(folder, ignored);
      if (first) fmt::print(stderr, "stencilc: no checkpoint is saved in {}: {}\n", folder, error.what());
    }
  }
  return std::nullopt;
}

}  // namespace stencilc::tools
