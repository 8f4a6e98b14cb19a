#include <fmt/format.h>

#include "checkpoints.hpp"
#include "commands.hpp"
#include "common/main.hpp"
#include "outputs.hpp"
#include "progress.hpp"

namespace stencilc::tools {
namespace {

std::optional<Until> until_of(const Settings& settings) {
  try {
    return settings.until.empty() ? std::nullopt : std::optional(Until::parse(settings.until));
  } catch (const ArgumentError& error) {
    throw UsageError(error.what());
  }
}

/// Says how a finished run has ended, and returns the exit status. `done` counts the steps before a
/// resumption too.
int conclude(const Settings& settings, const RunResult& result, std::int64_t done, bool prints) {
  for (const auto* values : {&result.reductions, &result.states}) {
    for (const auto& [name, value] : prints ? *values : RunResult().states)
      fmt::print("{} = {}\n", name, to_string(value));
  }
  if (prints && settings.resume && result.steps == 0 && !result.reached)
    fmt::print(stderr, "stencilc: no steps are left, so nothing is reduced or tested\n");
  else if (prints && !settings.until.empty())
    fmt::print(stderr, "stencilc: {} {} after {} step{}{}\n", settings.until,
               result.reached ? "holds" : "does not hold", done, done == 1 ? "" : "s",
               result.reached ? "" : "; --steps allows no more");
  return !settings.until.empty() && !result.reached ? 1 : 0;
}

/// The end of a sentence that says how to go on from a checkpoint.
std::string run_again(const std::string& flags) {
  return "run the same command again" + (flags.empty() ? "" : " with " + flags);
}

int run_on(const Communicator& ranks, const Settings& settings) {
  Options options = options_of(settings);
  LaunchOptions launch = launch_of(settings);
  const std::optional<Until> until = until_of(settings);
  const bool in_parts = ranks.size() > 1 || !settings.split.empty();
  if (in_parts && settings.adjoint) throw UsageError("--adjoint runs on one rank, and takes no --split");
  if (in_parts && settings.target == "cuda" && !settings.device) options.target.device = ranks.gpu();
  Job job(settings, in_parts);
  const Kernel kernel = job.compile(options);
  if (in_parts) job.split(kernel, ranks);
  launch.parts = job.parts();
  const Arrays arrays = job.arrays(Device::of(options.target));
  const Outputs outputs(settings, job, arrays, ranks);
  Checkpoints checkpoints(settings, job, ranks);
  const bool prints = ranks.rank() == 0;
  const bool has_result = !outputs.empty() || !job.program().reductions().empty() ||
                          !job.program().states().empty() || !settings.checkpoint.empty();
  if (!has_result && prints) options.context.warn("no --out is given, so no result is kept");
  if (settings.every > 0 && outputs.empty() && !until)
    throw UsageError("--every needs an --out to write, or --until");
  BoundKernel bound = kernel.bind(job.arguments(arrays), launch);
  if (settings.adjoint && job.stencil()) {
    job.stencil()->adjoint(arrays.at("x"), arrays.at("y"), launch);
    bound.synchronize();
    outputs.save(std::nullopt);
    return 0;
  }

  const std::int64_t before = checkpoints.resume(bound);
  const std::int64_t steps = settings.steps - before;
  const std::int64_t every = settings.every > 0 ? settings.every : until ? 1 : settings.checkpoint_every;
  bound.prepare(every > 0 ? std::min(every, steps) : steps, false);
  Progress progress;
  std::int64_t done = before;
  // A file that cannot be written ends the run, but must not lose its steps. All ranks learn of it.
  bool failed = false;
  const auto attempt = [&](const std::function<void()>& write) {
    try {
      write();
      return true;
    } catch (const std::exception&) {
      progress.clear();
      report_failure("stencilc", !prints);
      failed = true;
      return false;
    }
  };
  const bool snapshots = settings.every > 0 && !until;
  bool writable = true;
  const auto keep = [&](std::int64_t now) {
    if (snapshots) writable = attempt([&] { outputs.save(settings.first_step + now); });
    if (writable && settings.checkpoint_every > 0 && now % settings.checkpoint_every == 0)
      attempt([&] { checkpoints.save(bound); });
    return !failed;
  };
  const auto take = [&](std::int64_t count, std::int64_t stride) {
    RunOptions run{.first_step = settings.first_step + done, .every = stride, .until = until};
    run.progress = [&](std::int64_t part) {
      return progress.show(static_cast<double>(done - before + part) / static_cast<double>(steps),
                           fmt::format("step {} of {}", done + part, settings.steps));
    };
    if (stride > 0 && (!until || settings.checkpoint_every > 0))
      run.callback = [&](std::int64_t part) { return keep(done + part); };
    RunResult result = bound.run(count, run);
    done += result.steps;
    return result;
  };
  // A run that is resumed first falls into step with one that is not.
  const std::int64_t lead = every > 0 ? (every - before % every) % every : 0;
  // The snapshot of the checkpoint's own step may be the one that has failed.
  if (snapshots && before > 0 && lead == 0) outputs.save(settings.first_step + before);
  // With no lead it takes no step, and only tests --until, in case the run had finished.
  RunResult result = before > 0 ? take(std::min(lead, steps), lead) : RunResult();
  if (result.steps == lead && !result.reached && !failed && (lead == 0 || lead < steps))
    result = take(steps - lead, every);
  progress.clear();
  bound.synchronize();
  if (done == settings.steps || result.reached) {
    if (!failed) attempt([&] { checkpoints.save(bound); });
    if (writable) attempt([&] { outputs.save(std::nullopt); });
    // A checkpoint holds no reductions, so they are printed in any case.
    const int status = conclude(settings, result, done, prints);
    if (!failed) return status;
  }
  // The checkpoint comes first, since a launcher soon kills what it has stopped.
  const std::optional<std::string> flags = has_result ? checkpoints.rescue(bound) : std::nullopt;
  if (failed) {
    if (prints && flags) {
      fmt::print(
          stderr,
          "stencilc: the results of {} step{} are kept; to go on, remove the cause of the error and {}\n",
          done, done == 1 ? "" : "s", run_again(*flags));
    }
    return 1;
  }
  if (prints) {
    fmt::print(stderr, "stencilc: stopped after {} of {} steps{}\n", done, settings.steps,
               flags ? "; to go on, " + run_again(*flags) : "");
  }
  // The names asked for are kept for a finished run.
  if (!outputs.snapshots_clash(bound.next_step())) outputs.save(bound.next_step());
  return Progress::status();
}

}  // namespace

int run_command(const Settings& settings) {
  const Communicator ranks = Communicator::world();
  int status = 0;
  try {
    ranks.together([&] { status = run_on(ranks, settings); });
  } catch (const std::exception&) {
    status = report_failure("stencilc", ranks.rank() != 0);
  }
  // mpirun ends all ranks when one fails, so none leaves before rank 0 has had its say.
  if (ranks.size() > 1) ranks.together([] { std::ignore = std::fflush(stdout); });
  return status;
}

}  // namespace stencilc::tools
