#include "launch/compiled.hpp"

#include <fmt/format.h>

#include "backends/backend.hpp"
#include "bind/problem.hpp"
#include "cpu/team.hpp"
#include "launch/tuned_schedules.hpp"
#include "passes/canonical.hpp"

namespace stencilc::runtime {
namespace {

constexpr std::size_t kRememberedVariants = 16;
constexpr int kMostThreads = 4096;

Options resolved(Options options) {
  if (options.threads < 0 || options.threads > kMostThreads) {
    throw ArgumentError(fmt::format("threads is {}, but must be from 1 to {}, or 0 for all cores",
                                    options.threads, kMostThreads));
  }
  backends::check_schedule(options.schedule, options.target);
  options.target = options.context.resolve(options.target);
  if (options.threads == 0) options.threads = cpu::default_threads();
  return options;
}

/// The bytes that the kernel with the most has spilled, of those that the planner can give fewer registers.
int spilled_bytes(const Executable& executable) {
  constexpr int kAllRegisters = 255;
  int most = 0;
  for (const KernelLaunch& launch : executable.source.launches) {
    const auto used = executable.binary->resources.find(launch.entry);
    if (used == executable.binary->resources.end() ||
        used->second.local_bytes - launch.stack_bytes <= plan::harmless_spill(used->second.registers))
      continue;
    // A sweep with registers to spare has only the stack of some math function.
    if (launch.pipelined ||
        (launch.sweep && (launch.sweep->all_registers || used->second.registers >= kAllRegisters)))
      most = std::max(most, used->second.local_bytes - launch.stack_bytes);
  }
  return most;
}

}  // namespace

Compiled::Compiled(const Program& source_program, const Options& given)
    : Compiled(source_program, given, passes::canonical(source_program.ir(), given.math)) {}

Compiled::Compiled(Program source_program, Options given, ir::Program lowered,
                   const std::optional<analysis::Ghosts>& ghosts)
    : program(std::move(source_program)),
      all_threads(given.threads == 0),
      options(resolved(std::move(given))),
      canonical(std::move(lowered)),
      regions(ghosts ? analysis::find_footprints(canonical, *ghosts) : analysis::infer_regions(canonical)),
      bounding(bounding_parameters(canonical)),
      series(find_series(canonical)),
      reductions(program.reductions()),
      states(find_states(canonical)),
      earlier_steps([&] {
        std::optional<ir::Program> part = passes::without_unread_reductions(canonical);
        return part ? std::make_shared<Compiled>(*this, std::move(*part), options) : nullptr;
      }()) {}

Compiled::Compiled(const Compiled& whole, ir::Program part, Options resolved)
    : program(whole.program),
      options(std::move(resolved)),
      canonical(std::move(part)),
      regions([&] {
        analysis::Regions own = analysis::find_footprints(canonical, whole.regions.ghosts);
        own.group = whole.regions.group;
        return own;
      }()),
      bounding(whole.bounding),
      states(whole.states) {}

bool Compiled::is_many(std::int64_t steps) const {
  return steps >= (options.schedule.depth > 1 ? 2 : kManySteps);
}

CompileJob Compiled::job_for(const KernelSource& source) const {
  CompileJob job{source.text, source.flags, options.target, program.name(), program.text()};
  if (options.flush_subnormals && options.target.backend == Backend::cuda)
    job.flags.emplace_back("--ftz=true");
  return job;
}

Executable Compiled::build(const Binding& binding, std::int64_t steps, const Schedule& schedule,
                           bool own_launch, Wait wait) {
  // The planner only estimates registers. If a kernel spills many, it plans again for more.
  std::string last_text;
  for (int missed_registers = 0;;) {
    Executable executable = choose(binding, steps, schedule, [&](plan::Problem& problem) {
      problem.own_launch = own_launch;
      problem.missed_registers = missed_registers;
    });
    executable.job = job_for(executable.source);
    if (wait == Wait::nothing || (wait == Wait::quick_plan && !always_quick))
      executable.binary = options.context.state().find(executable.job);
    if (!executable.binary && wait == Wait::nothing) return executable;
    if (!executable.binary && wait == Wait::quick_plan) {
      if (std::optional<Executable> quick = build_quick(binding, executable)) return std::move(*quick);
    }
    if (!executable.binary) executable.binary = options.context.state().build(executable.job);
    const int spilled = spilled_bytes(executable);
    const bool stuck = executable.source.text == last_text &&
                       std::ranges::none_of(executable.source.launches, &KernelLaunch::pipelined);
    if (spilled == 0 || stuck || schedule.depth > 1) return executable;
    // Each spill measures the same error of the estimate, so they do not add up.
    missed_registers = std::max(spilled / 4, missed_registers + 16);
    last_text = executable.source.text;
  }
}

std::pair<std::shared_ptr<const Executable>, Binding> Compiled::variant(const Binding& binding,
                                                                        std::int64_t steps,
                                                                        const LaunchOptions& launch,
                                                                        Wait wait) {
  Executable first;
  Binding own;
  std::tie(first, own) = describe(binding, steps, staging_for(binding));
  first.problem.own_launch = launch.block || launch.grid;
  std::map<std::shared_ptr<const passes::Staged>, Binding> bindings;
  bindings.emplace(first.staged, std::move(own));
  const auto binding_for = [&](const Executable& executable) -> Binding& {
    const auto [place, fresh] = bindings.try_emplace(executable.staged);
    if (fresh)
      place->second = rebind(executable.staged->program, executable.staged->regions, canonical, binding);
    return place->second;
  };
  // A plan with lists of cells also depends on where the points are.
  const auto suits = [&](const Executable& executable) {
    if (executable.staged->program.point_lists.empty()) return true;
    const plan::Problem problem = problem_of(*executable.staged, binding_for(executable), 1);
    return problem.arrays == executable.problem.arrays && problem.cells == executable.problem.cells;
  };
  const auto answers = [&](const Variant& entry) {
    return entry.staged == first.staged && entry.problem == first.problem;
  };
  std::vector<std::shared_ptr<const Executable>> candidates;
  {
    const std::scoped_lock lock(mutex_);
    for (const Variant& entry : variants_) {
      if (answers(entry) && (!entry.executable->interim || wait == Wait::quick_plan))
        candidates.push_back(entry.executable);
    }
  }
  for (const std::shared_ptr<const Executable>& known : candidates) {
    if (!suits(*known)) continue;
    Binding& rebound = binding_for(*known);
    const std::scoped_lock lock(mutex_);
    if (const auto entry = std::ranges::find(variants_, known, &Variant::executable);
        entry != variants_.end())
      variants_.splice(variants_.begin(), variants_, entry);
    return {known, std::move(rebound)};
  }
  std::optional<Executable> executable;
  if (const std::optional<Schedule> stored = tuning::find_record(*this, first)) {
    try {
      executable = build(binding, steps, *stored, first.problem.own_launch);
      executable->tuned = true;
    } catch (const ScheduleError& error) {
      options.context.warn(
          fmt::format("the tuned schedule of {} is not used: {}", program.name(), error.what()));
    }
  }
  if (wait == Wait::quick_plan && (first.problem.own_launch || !has_quick_plans())) wait = Wait::best_plan;
  const auto shared = std::make_shared<const Executable>(
      executable ? std::move(*executable)
                 : build(binding, steps, options.schedule, first.problem.own_launch, wait));
  if (!shared->binary) return {};
  Binding& rebound = binding_for(*shared);
  const std::scoped_lock lock(mutex_);
  variants_.remove_if([&](const Variant& entry) { return entry.executable->interim && answers(entry); });
  variants_.push_front({first.staged, first.problem, shared});
  if (variants_.size() > kRememberedVariants) variants_.pop_back();
  return {shared, std::move(rebound)};
}

void Compiled::forget() {
  if (earlier_steps) earlier_steps->forget();
  const std::scoped_lock lock(mutex_);
  variants_.clear();
}

}  // namespace stencilc::runtime
