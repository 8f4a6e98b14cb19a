#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "commands.hpp"
#include "common/main.hpp"
#include "job.hpp"
#include "progress.hpp"

namespace stencilc::tools {
namespace {

/// b.npy after 120 steps is b.000120.npy.
std::string snapshot_path(std::filesystem::path path, std::int64_t step) {
  return path.replace_extension(fmt::format(".{:06}{}", step, path.extension().string()));
}

/// Before the run, which may be long.
void check_writable(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  if (is_folder || access(folder.c_str(), W_OK) != 0) {
    throw ArgumentError(fmt::format("cannot write {}: {}", path,
                                    std::generic_category().message(is_folder ? EISDIR : errno)));
  }
}

}  // namespace

int run_command(const Settings& settings) {
  const Options options = options_of(settings);
  const LaunchOptions launch = launch_of(settings);
  Job job(settings);
  const Kernel kernel = compile(job.program(), options);
  const auto outputs = job.outputs();
  if (outputs.empty()) options.context.warn("no --out is given, so no result is kept");
  if (settings.every > 0 && outputs.empty()) throw UsageError("--every needs an --out to write");
  for (const auto& [name, path] : outputs) check_writable(path);
  const Arrays arrays = job.arrays(Device::of(options.target));
  BoundKernel bound = kernel.bind(job.arguments(arrays), launch);
  const auto save = [&](std::optional<std::int64_t> done) {
    bound.synchronize();
    for (const auto& [name, path] : outputs)
      save_npy(done ? snapshot_path(path, settings.first_step + *done) : path, arrays.at(name));
    return true;
  };

  if (settings.adjoint && job.stencil()) {
    job.stencil()->adjoint(arrays.at("x"), arrays.at("y"), launch);
    save(std::nullopt);
    return 0;
  }
  bound.prepare(settings.every > 0 ? std::min(settings.every, settings.steps) : settings.steps);
  Progress progress;
  const auto show = [&](std::int64_t done) {
    return progress.show(static_cast<double>(done) / static_cast<double>(settings.steps),
                         fmt::format("step {} of {}", done, settings.steps));
  };
  const std::int64_t done =
      bound.run(settings.steps, {settings.first_step, settings.every, save, show}).steps;
  progress.clear();
  if (done == settings.steps) {
    save(std::nullopt);
    return 0;
  }
  // The names asked for are kept for a finished run.
  save(done);
  const std::int64_t reached = settings.first_step + done;
  fmt::print(stderr, "stencilc: stopped after {} of {} steps; go on with --first-step {} --steps {}", done,
             settings.steps, reached, settings.steps - done);
  for (const auto& [name, path] : outputs)
    fmt::print(stderr, " --in {}={}", name, snapshot_path(path, reached));
  fmt::print(stderr, "\n");
  return kInterruptedStatus;
}

}  // namespace stencilc::tools
