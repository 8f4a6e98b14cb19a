#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "codegen/backend_traits.hpp"
#include "codegen/kernel.hpp"
#include "plan/plan.hpp"

namespace stencilc::backends {

/// All that the compiler asks of a kind of processor. Its loops are templates in a folder of its own.
class CodeGenerator : public codegen::BackendTraits {
 public:
  static const CodeGenerator& of(const Target& target);

  /// Throws ScheduleError for keys and values that it cannot serve, whatever the program.
  virtual void check(const Schedule& schedule) const = 0;
  /// The prices at which to place a program's values, from the lowest. Each gives a program to plan.
  /// With none, the temps stay as they are written.
  [[nodiscard]] virtual std::vector<std::optional<passes::Prices>> placements(const ir::Program& program,
                                                                              const Target& target) const = 0;
  /// The plan that the cost model likes best. Throws ScheduleError if none meets the schedule.
  [[nodiscard]] virtual plan::Plan plan(const plan::Request& request) const = 0;
  /// The schedule of a `quick` problem. Nothing if no plan compiles much faster than the best one.
  [[nodiscard]] virtual std::optional<Schedule> quick_schedule() const { return std::nullopt; }
  /// The code of one of the groups that `plan` made. `number` tells the kernels of one file apart.
  [[nodiscard]] virtual codegen::Kernel print(const plan::Request& request, const plan::Buffers& buffers,
                                              const plan::Group& group, int number) const = 0;
  /// Schedules that differ a little from the one behind a launch, for the tuner.
  virtual void add_neighbours(const KernelLaunch& launch, const Schedule& base,
                              std::vector<Schedule>& found) const = 0;
};

const CodeGenerator& cpu_generator();
const CodeGenerator& cuda_generator();

/// Throws ScheduleError for a schedule that no program could meet on this target.
void check_schedule(const Schedule& schedule, const Target& target);

/// Schedules near the one that made `source`.
std::vector<Schedule> neighbours(const plan::Request& request, const KernelSource& source);

/// Adds `base` with `member` a little above and below `now`.
template <class Member>
void add_around(std::vector<Schedule>& found, const Schedule& base, Member Schedule::* member,
                std::int64_t now) {
  for (const std::int64_t value : {now * 2, now / 2, now * 3 / 2, now * 3 / 4}) {
    if (value >= 1 && value != now && value <= 1 << 30)
      found.emplace_back(base).*member = static_cast<Member>(value);
  }
}

/// Throws unless a key's value is 0, for the default, or from 1 to `most`.
void check_range(std::string_view key, std::int64_t value, std::int64_t most);

}  // namespace stencilc::backends
