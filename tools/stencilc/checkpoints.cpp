#include "checkpoints.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "common/main.hpp"

namespace stencilc::tools {

Checkpoints::Checkpoints(const Settings& settings, const Job& job, const Arrays& arrays)
    : settings_(settings),
      parts_(job.parts().value_or(Decomposition({1}, {.communicator = Communicator()}))) {
  if (settings.every > 0 && settings.checkpoint_every % settings.every != 0)
    throw UsageError("--checkpoint-every must be a multiple of --every");
  for (const auto& [name, array] : arrays) {
    if (job.program().writes(name))
      (job.parts_of(name) != nullptr ? state_.arrays : state_.wholes)[name] = array;
  }
}

std::int64_t Checkpoints::resume() const {
  const std::string& folder = settings_.checkpoint;
  if (folder.empty()) return 0;
  // A folder that cannot be written is refused now, and not after a long run.
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw ArgumentError(fmt::format("cannot write {}: {}", folder, error.message()));
  const std::optional<std::int64_t> step =
      load_checkpoint(folder, settings_.resume ? state_ : RunState(), parts_);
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
  if (parts_.communicator().rank() == 0) fmt::print(stderr, "stencilc: going on from step {}\n", *step);
  return static_cast<std::int64_t>(done);
}

void Checkpoints::save(std::int64_t steps_done) {
  if (settings_.checkpoint.empty() || std::exchange(saved_, steps_done) == steps_done) return;
  save_checkpoint(settings_.checkpoint, settings_.first_step + steps_done, state_, parts_);
}

}  // namespace stencilc::tools
