#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "bind/binding.hpp"
#include "bind/states.hpp"
#include "context_state.hpp"
#include "lower.hpp"

namespace stencilc::runtime {

/// Fewer steps do not repay a pass of several, or the rims that rotation must save.
inline constexpr std::int64_t kManySteps = 4;

/// The longest compilation that a caller waits for.
enum class Wait : std::uint8_t { best_plan, quick_plan, nothing };

struct Interim;

/// Generated code for one problem, compiled.
struct Executable {
  std::shared_ptr<const passes::Staged> staged;
  plan::Problem problem;
  Schedule schedule;
  /// Whether the schedule came from a tuning record.
  bool tuned = false;
  KernelSource source;
  CompileJob job;
  std::shared_ptr<const Binary> binary;
  /// Set if it is a quick plan, which stands in for the best.
  std::shared_ptr<Interim> interim;
};

/// A checked program with its options, and the variants of its code that have been needed. Thread-safe.
class Compiled {
 public:
  Compiled(const Program& source_program, const Options& given);
  /// With another canonical form, which computes more. Its `ghosts` are inferred unless they are given.
  Compiled(Program source_program, Options given, ir::Program lowered,
           const std::optional<analysis::Ghosts>& ghosts = std::nullopt);
  /// A program that is derived from `whole`, with the same fields and ghost layers. `resolved` replace its
  /// options.
  Compiled(const Compiled& whole, ir::Program part, Options resolved);

  /// The code for a run of `steps` steps on a binding of the canonical program, and the binding of
  /// the staged one. The code is null if it is not compiled yet and the caller waits for nothing.
  std::pair<std::shared_ptr<const Executable>, Binding> variant(const Binding& binding, std::int64_t steps,
                                                                const LaunchOptions& launch = {},
                                                                Wait wait = Wait::best_plan);
  /// Plans the program with each placement of its values, and prints the best. It is not compiled and not
  /// remembered. `adjust` adds to each problem what the binding does not say. Source that is `standalone`
  /// gets no forms that need the runtime.
  [[nodiscard]] Executable choose(const Binding& binding, std::int64_t steps, const Schedule& schedule,
                                  const std::function<void(plan::Problem&)>& adjust, bool standalone = false);
  /// Whether runs of these lengths share their code.
  [[nodiscard]] bool is_many(std::int64_t steps) const;
  /// Drops the variants, so that a new tuning record is seen.
  void forget();

  const Program program;
  /// Whether the threads were left to the machine.
  const bool all_threads = false;
  /// With the target resolved.
  const Options options;
  const ir::Program canonical;
  const analysis::Regions regions;
  /// The parameters that bound a region.
  const std::set<std::string> bounding;
  const std::vector<Series> series;
  const std::vector<std::string> reductions;
  const std::vector<StateWord> states;
  /// For all steps of a run but the last: the program without the reductions that nothing reads, if it has
  /// any.
  const std::shared_ptr<Compiled> earlier_steps;
  /// Start on a quick plan even where that gains nothing, so that tests reach it with any program.
  bool always_quick = false;

 private:
  // In best_plan.cpp, as is `choose`.
  std::shared_ptr<const passes::Staged> staged(const passes::Staging& staging);
  /// What the arrays allow, with the likeliest placement.
  [[nodiscard]] passes::Staging staging_for(const Binding& binding) const;
  /// The plan with the best placement, and its time with the charges for what it stores.
  std::tuple<Executable, plan::Plan, double> best_placement(
      const Binding& binding, std::int64_t steps, const Schedule& schedule, passes::Staging staging,
      const std::function<void(plan::Problem&)>& adjust);
  /// The problem for one placement, and the binding of its staged program.
  std::pair<Executable, Binding> describe(const Binding& binding, std::int64_t steps,
                                          const passes::Staging& staging);

  /// It has no binary if that would take more than the caller waits for.
  Executable build(const Binding& binding, std::int64_t steps, const Schedule& schedule, bool own_launch,
                   Wait wait = Wait::best_plan);
  [[nodiscard]] CompileJob job_for(const KernelSource& source) const;

  // In quick_plan.cpp.
  [[nodiscard]] bool has_quick_plans() const;
  /// Nothing unless it compiles much faster than `best`.
  std::optional<Executable> build_quick(const Binding& binding, const Executable& best);

  system::Mutex mutex_;
  std::map<passes::Staging, std::shared_ptr<const passes::Staged>> staged_;
  struct Variant {
    /// What it was asked for.
    std::shared_ptr<const passes::Staged> staged;
    plan::Problem problem;
    std::shared_ptr<const Executable> executable;
  };
  /// The most recently used come first.
  std::list<Variant> variants_;
};

}  // namespace stencilc::runtime
