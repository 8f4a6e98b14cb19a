#include "launch/compiled.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "cpu/team.hpp"
#include "passes/canonical.hpp"
#include "tune/records.hpp"

namespace stencilc::runtime {
namespace {

constexpr std::size_t kRememberedVariants = 16;
constexpr int kMostThreads = 4096;
/// Loads and stores that are worth waking another thread for.
constexpr std::int64_t kWorkPerThread = 50'000;

Options resolved(Options options) {
  if (options.threads < 0 || options.threads > kMostThreads) {
    throw ArgumentError(fmt::format("threads is {}, but must be from 1 to {}, or 0 for all cores",
                                    options.threads, kMostThreads));
  }
  plan::check_schedule(options.schedule, options.target.backend);
  options.target = options.context.resolve(options.target);
  if (options.threads == 0) options.threads = cpu::default_threads();
  return options;
}

/// A guess at the loads and stores of one cell.
double accesses_of(const ir::Assignment& line, const analysis::Footprint& footprint) {
  auto accesses = static_cast<double>(1 + footprint.touches.size());
  for (const analysis::Read& read : footprint.reads) accesses += static_cast<double>(read.offsets.size());
  if (line.block)
    ir::visit(line.block->actions, [&](const ir::Action&, int loops) { accesses += std::pow(16, loops); });
  return accesses;
}

plan::Problem problem_of(const passes::Staged& staged, const Binding& binding, int most_threads) {
  const std::vector<analysis::Footprint>& footprints = staged.regions.footprints;
  plan::Problem problem;
  for (int field = 0; field < std::ssize(binding.arrays); ++field) {
    const PlacedArray& array = binding.arrays[field];
    const auto address = reinterpret_cast<std::uintptr_t>(array.view.data());
    const plan::ArrayForm form{array.view.shape(), array.view.strides(), array.origin,
                               1 << std::countr_zero(address | 16)};
    const auto at_cells = [&](const analysis::Footprint& own) {
      return own.field == field || std::ranges::count(own.reads, field, &analysis::Read::field) > 0;
    };
    const bool indexed_only = staged.regions.touched(field) &&
                              !staged.program.fields[field].decl->options.temp &&
                              std::ranges::none_of(footprints, at_cells);
    problem.arrays.push_back(indexed_only ? plan::coarse(form) : form);
  }
  double work = 0;
  for (std::size_t i = 0; i < binding.cells.size(); ++i) {
    const plan::CellsForm form = binding.cells[i].form();
    problem.cells.push_back(footprints[i].block ? plan::coarse(form) : form);
    work += static_cast<double>(form.listed ? 64 * *form.listed : form.box.cells()) *
            accesses_of(staged.program.assignments[i], footprints[i]);
  }
  work /= static_cast<double>(std::max<std::size_t>(staged.stages.size(), 1));
  problem.threads = static_cast<int>(std::clamp<double>(work / kWorkPerThread, 1, most_threads));
  return problem;
}

}  // namespace

bool is_uniform(const ir::Program& canonical, const analysis::Regions& regions, const Binding& binding) {
  std::array<std::optional<Dims>, kMaxRank + 1> shapes;
  const auto conforms = [&](int field) {
    const FieldOptions& options = canonical.fields[field].decl->options;
    if (options.temp && options.shape.empty()) return true;
    const Dims shape = options.temp ? options.shape : binding.arrays[field].view.shape().sub(0, options.rank);
    std::optional<Dims>& known = shapes.at(options.rank);
    if (!known) known = shape;
    return known == shape && (options.temp || binding.arrays[field].origin == Dims::filled(options.rank, 0));
  };
  return std::ranges::all_of(regions.footprints, [&](const analysis::Footprint& footprint) {
    return conforms(footprint.field) &&
           std::ranges::all_of(footprint.reads, conforms, &analysis::Read::field);
  });
}

Compiled::Compiled(Program source_program, Options given)
    : program(std::move(source_program)),
      all_threads(given.threads == 0),
      options(resolved(std::move(given))),
      canonical(passes::canonical(program.ir(), options.math)),
      regions(analysis::infer_regions(canonical)),
      bounding(bounding_parameters(canonical)),
      series(find_series(canonical)),
      reductions(program.reductions()),
      quiet([&] {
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
      bounding(whole.bounding) {}

bool Compiled::is_many(std::int64_t steps) const {
  return steps >= (options.schedule.depth > 1 ? 2 : kManySteps);
}

std::shared_ptr<const passes::Staged> Compiled::staged(bool uniform, const Schedule& schedule) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const passes::Staged>& known = staged_[{uniform, schedule.fuse}];
  if (!known)
    known = std::make_shared<const passes::Staged>(stage_program(canonical, regions, schedule, uniform));
  return known;
}

std::pair<Executable, Binding> Compiled::describe(const Binding& binding, std::int64_t steps,
                                                  const Schedule& schedule) {
  Executable executable{.staged = staged(is_uniform(canonical, regions, binding), schedule),
                        .schedule = schedule};
  Binding own = rebind(executable.staged->program, executable.staged->regions, canonical, binding);
  executable.problem =
      problem_of(*executable.staged, own, options.target.backend == Backend::cpu ? options.threads : 1);
  executable.problem.many_steps = is_many(steps);
  return {std::move(executable), std::move(own)};
}

void Compiled::build(Executable& executable) {
  for (;;) {
    executable.source =
        lower({*executable.staged, executable.problem, executable.schedule, options.target, options.math});
    if (options.flush_subnormals && options.target.backend == Backend::cuda)
      executable.source.flags.emplace_back("--ftz=true");
    executable.job = {executable.source.text, executable.source.flags, options.target, program.name(),
                      program.text()};
    executable.binary = options.context.state().build(executable.job);
    // The planner only estimates registers. If a pass spills many, it plans again for more.
    constexpr int kHarmlessSpill = 24;
    const auto used = executable.binary->resources.find("sc_pipeline");
    if (used == executable.binary->resources.end() || used->second.local_bytes <= kHarmlessSpill ||
        executable.schedule.depth > 1)
      return;
    executable.problem.missed_registers += std::max(used->second.local_bytes / 4, 16);
  }
}

std::pair<std::shared_ptr<const Executable>, Binding> Compiled::variant(const Binding& binding,
                                                                        std::int64_t steps) {
  auto [executable, own] = describe(binding, steps, options.schedule);
  const plan::Problem asked = executable.problem;
  {
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find(
        variants_, asked, [](const auto& entry) -> const plan::Problem& { return entry.first; });
    if (known != variants_.end()) {
      variants_.splice(variants_.begin(), variants_, known);
      return {known->second, std::move(own)};
    }
  }
  if (const std::optional<Schedule> stored = tuning::find_record(*this, executable)) {
    try {
      Executable tuned = executable;
      tuned.schedule = *stored;
      tuned.tuned = true;
      build(tuned);
      executable = std::move(tuned);
    } catch (const ScheduleError& error) {
      options.context.warn(
          fmt::format("the tuned schedule of {} is not used: {}", program.name(), error.what()));
    }
  }
  if (!executable.tuned) build(executable);
  const auto shared = std::make_shared<const Executable>(std::move(executable));
  const std::scoped_lock lock(mutex_);
  variants_.emplace_front(asked, shared);
  if (variants_.size() > kRememberedVariants) variants_.pop_back();
  return {shared, std::move(own)};
}

void Compiled::forget() {
  if (quiet) quiet->forget();
  const std::scoped_lock lock(mutex_);
  variants_.clear();
}

}  // namespace stencilc::runtime
