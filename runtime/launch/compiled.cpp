#include "launch/compiled.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "backends/backend.hpp"
#include "bind/faces.hpp"
#include "bind/staged.hpp"
#include "cpu/team.hpp"
#include "passes/canonical.hpp"
#include "tune/records.hpp"

namespace stencilc::runtime {
namespace {

constexpr std::size_t kRememberedVariants = 16;
constexpr int kMostThreads = 4096;
/// A plan that computes values again must promise this much, since long expressions run below the model's
/// rate.
constexpr double kWorthRepeating = 0.9;
/// Loads and stores that are worth waking another thread for.
constexpr std::int64_t kWorkPerThread = 50'000;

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

std::int64_t kept_values(const passes::Staged& staged) {
  return std::ranges::count_if(staged.program.assignments,
                               [](const ir::Assignment& line) { return line.field->is_layer; });
}

std::int64_t stored_values(const passes::Staged& staged, const plan::Plan& plan) {
  std::int64_t count = 0;
  for (const plan::Slot& slot : plan.buffers.slots) {
    const ir::FieldDecl& field = *staged.program.fields[slot.field].decl;
    count += slot.owned && field.is_layer ? field.options.components.product() : 0;
  }
  return count;
}

/// Whether some stage over a list is in a group with others.
bool shares_passes(const plan::Plan& plan, const passes::Staged& staged) {
  return std::ranges::any_of(plan.groups, [&](const plan::Group& group) {
    return group.first < group.last && std::any_of(
                                           &staged.stages[group.first], &staged.stages[group.last] + 1,
                                           [&](const passes::Stage& stage) {
                                             const Region* region =
                                                 staged.program.assignments[stage.assignment].region.get();
                                             return region != nullptr && region->cells;
                                           });
  });
}

/// Whether there are stages of an integrator or staggered statements, and all are large enough to lose a rim.
bool has_rims(const ir::Program& canonical, const Binding& binding) {
  bool any = false;
  for (std::size_t i = 0; i < canonical.assignments.size(); ++i) {
    const ir::Assignment& line = canonical.assignments[i];
    const bool staggered = !line.layers.empty() && !line.order;
    if (!staggered && !passes::is_integrator_stage(*line.field)) continue;
    const analysis::Box& box = binding.cells[i].box;
    for (int axis = 0; axis < box.low.size(); ++axis) {
      if (box.high[axis] - box.low[axis] <= (staggered ? passes::kMostUnshared : 0)) return false;
    }
    any = true;
  }
  return any;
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
        (launch.sweep && (launch.sweep->roomy || used->second.registers >= kAllRegisters)))
      most = std::max(most, used->second.local_bytes - launch.stack_bytes);
  }
  return most;
}

}  // namespace

bool is_uniform(const ir::Program& canonical, const analysis::Regions& regions, const Binding& binding) {
  std::array<std::optional<Dims>, kMaxRank + 1> shapes;
  const auto conforms = [&](int field) {
    if (ir::is_strip(*canonical.fields[field].decl)) field = analysis::grid_field(canonical, regions, field);
    const FieldOptions& options = canonical.fields[field].decl->options;
    if (options.temp && options.shape.empty()) return true;
    const ir::ProgramField& own = canonical.fields[field];
    const Dims shape =
        binding.window && binding.window->fields.contains(own.decl->name) ? binding.window->shape
        : options.temp
            ? sum_of(options.shape, face_counts(*own.decl), -1)
            : sum_of(binding.arrays[field].view.shape().sub(0, options.rank), own.extra_faces(), -1);
    std::optional<Dims>& known = shapes.at(options.rank);
    if (!known) known = shape;
    return known == shape && (options.temp || binding.arrays[field].origin == Dims::filled(options.rank, 0));
  };
  // Passes take a strip to be 0 all around, so it may have no other border.
  const auto meets_border = [&](const analysis::Read& read) {
    const ir::ProgramField& field = canonical.fields[read.field];
    for (int axis = 0; ir::is_strip(*field.decl) && axis < read.low.size(); ++axis) {
      for (const Border& border : {field.borders[axis].low, field.borders[axis].high}) {
        const std::optional<double> value = border.value.number();
        if (border.mode != BorderMode::constant || value != 0 || std::signbit(*value)) return true;
      }
    }
    return false;
  };
  // Snapshots and points become stages on their grids, and their gathers become reads.
  for (std::size_t i = 0; i < canonical.assignments.size(); ++i) {
    const ir::Assignment& line = canonical.assignments[i];
    if (!line.snapshot && !line.points) continue;
    const int grid = canonical.field_index((line.snapshot ? line.snapshot->grid : line.points->grid)->name);
    const auto fits = [&](int field) {
      return regions.group[field] != regions.group[grid] || conforms(field);
    };
    if (!conforms(grid) ||
        !std::ranges::all_of(regions.footprints[i].touches, fits, &analysis::Touch::field) ||
        std::ranges::any_of(regions.footprints[i].checked, meets_border))
      return false;
  }
  return std::ranges::all_of(regions.footprints, [&](const analysis::Footprint& footprint) {
    return conforms(footprint.field) && std::ranges::none_of(footprint.reads, meets_border) &&
           std::ranges::all_of(footprint.reads, conforms, &analysis::Read::field);
  });
}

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

std::shared_ptr<const passes::Staged> Compiled::staged(const passes::Staging& staging) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const passes::Staged>& known = staged_[staging];
  if (!known) known = std::make_shared<const passes::Staged>(stage_program(canonical, regions, staging));
  return known;
}

passes::Staging Compiled::staging_for(const Binding& binding) const {
  const bool uniform = is_uniform(canonical, regions, binding);
  return {.prices = placements(canonical, options.target, options.schedule).front(),
          .uniform = uniform,
          .misfits = binding.window ? binding.window->misfits : find_misfits(canonical, regions, binding),
          .stages_snapshots = uniform};
}

std::pair<Executable, Binding> Compiled::describe(const Binding& binding, std::int64_t steps,
                                                  const passes::Staging& staging) {
  passes::Staging for_steps = staging;
  for_steps.carries_reductions = is_many(steps) && staging.uniform && staging.prices &&
                                 std::ranges::any_of(canonical.assignments, [](const ir::Assignment& line) {
                                   return line.field->fold.has_value();
                                 });
  for_steps.step_tables = is_many(steps) && staging.uniform && staging.views;
  Executable executable{.staged = staged(for_steps), .schedule = options.schedule};
  Binding own = rebind(executable.staged->program, executable.staged->regions, canonical, binding);
  executable.problem =
      problem_of(*executable.staged, own, options.target.backend == Backend::cpu ? options.threads : 1);
  executable.problem.many_steps = is_many(steps);
  executable.problem.halo_steps = binding.window ? binding.window->halo_steps : 0;
  return {std::move(executable), std::move(own)};
}

std::tuple<Executable, plan::Plan, double> Compiled::best_placement(
    const Binding& binding, std::int64_t steps, const Schedule& schedule, passes::Staging staging,
    const std::function<void(plan::Problem&)>& adjust) {
  const auto request = [&](const Executable& own) {
    return plan::Request{*own.staged, own.problem, schedule, options.target, options.math};
  };
  std::vector<std::pair<Executable, plan::Plan>> plans;
  std::exception_ptr refusal;
  for (const std::optional<passes::Prices>& prices : placements(canonical, options.target, schedule)) {
    staging.prices = prices;
    Executable executable = describe(binding, steps, staging).first;
    const std::int64_t kept = kept_values(*executable.staged);
    if (!plans.empty() && kept == kept_values(*plans.back().first.staged)) continue;
    executable.schedule = schedule;
    adjust(executable.problem);
    try {
      plan::Plan plan = make_plan(request(executable));
      const bool enough = schedule.fuse == true && stored_values(*executable.staged, plan) == 0;
      if (enough) plans.clear();
      plans.emplace_back(std::move(executable), std::move(plan));
      if (enough) break;
    } catch (const ScheduleError&) {
      if (!refusal) refusal = std::current_exception();
    }
    if (kept == 0) break;
  }
  if (plans.empty()) std::rethrow_exception(refusal);
  // The first plan keeps the most. It gets the benefit of the doubt, unless its rings outgrow a core's
  // caches.
  const std::string_view shared_cache =
      backends::CodeGenerator::of(options.target).machine(options.target, 1).levels[2].name;
  const bool favoured = std::ranges::none_of(plans.front().second.groups, [&](const plan::Group& group) {
    return group.estimate.limit == shared_cache;
  });
  const auto price = [&](const auto& each) {
    return each.second.cycles() * (favoured && &each == &plans.front() ? kWorthRepeating : 1) *
           (1 + plan::kTempCharge * static_cast<double>(stored_values(*each.first.staged, each.second)));
  };
  auto& chosen = *std::ranges::min_element(plans, {}, price);
  const double charged = price(chosen);
  auto& [best, plan] = chosen;
  for (const auto& [other, its_plan] : plans) {
    if (&other == &best) continue;
    const std::int64_t kept = kept_values(*other.staged);
    plan.rejected.push_back(plan::slower(fmt::format("keeping {} value{}", kept, kept == 1 ? "" : "s"),
                                         its_plan.cycles(), plan.cycles()));
  }
  return {std::move(best), std::move(plan), charged};
}

Executable Compiled::choose(const Binding& binding, std::int64_t steps, const Schedule& schedule,
                            const std::function<void(plan::Problem&)>& adjust, bool standalone) {
  passes::Staging staging = staging_for(binding);
  if (standalone) {
    staging.views = staging.stages_snapshots = false;
    staging.uniform =
        staging.uniform && std::ranges::none_of(canonical.fields, [](const ir::ProgramField& field) {
          return ir::is_strip(*field.decl);
        });
  }
  std::optional<std::tuple<Executable, plan::Plan, double>> best;
  std::exception_ptr refusal;
  for (const bool lists : {false, true}) {
    staging.lists_points = lists;
    if (lists && (standalone || !staging.uniform || binding.lists.empty() ||
                  staged(staging)->program.point_lists.empty()))
      break;
    try {
      auto other = best_placement(binding, steps, schedule, staging, adjust);
      // Lists only add work, unless they let more stages or steps share a pass.
      if (!best || (shares_passes(std::get<1>(other), *std::get<0>(other).staged) &&
                    std::get<2>(other) < std::get<2>(*best)))
        best = std::move(other);
    } catch (const ScheduleError&) {
      refusal = std::current_exception();
    }
  }
  staging.lists_points = best && !std::get<0>(*best).staged->program.point_lists.empty();
  staging.lean = true;
  if (!standalone && staging.uniform && schedule.fuse != false && has_rims(canonical, binding) &&
      staged(staging)->lean) {
    try {
      auto other = best_placement(binding, steps, schedule, staging, adjust);
      if (!best || schedule.fuse == true || std::get<2>(other) < std::get<2>(*best)) best = std::move(other);
    } catch (const ScheduleError&) {
      refusal = std::current_exception();
    }
  }
  if (!best) std::rethrow_exception(refusal);
  auto& [executable, plan, price] = *best;
  executable.source =
      lower({*executable.staged, executable.problem, schedule, options.target, options.math}, plan);
  return std::move(executable);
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
    missed_registers += std::max(spilled / 4, 16);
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
