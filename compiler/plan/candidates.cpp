#include "plan/candidates.hpp"

namespace stencilc::plan {

std::vector<Schedule> neighbours(const Request& request, const KernelSource& source) {
  std::vector<Schedule> found;
  if (source.launches.empty()) return found;
  const KernelLaunch& launch = source.launches.back();
  const bool gpu = request.target.backend == Backend::cuda;
  Schedule base = request.schedule;
  if (request.problem.many_steps) base.depth = source.depth;
  const auto vary = [&]<class Member>(Member Schedule::* member, std::initializer_list<Member> values) {
    for (const Member& value : values) found.emplace_back(base).*member = value;
  };
  const auto around = [&]<class Member>(Member Schedule::* member, std::int64_t now) {
    for (const std::int64_t value : {now * 2, now / 2, now * 3 / 2, now * 3 / 4}) {
      if (value >= 1 && value != now && value <= 1 << 30)
        found.emplace_back(base).*member = static_cast<Member>(value);
    }
  };

  if (request.problem.many_steps) {
    // Another depth wants other tiles, which the planner chooses afresh.
    const int depth = source.depth;
    for (const int other : {depth + std::max(depth / 4, 1), depth - std::max(depth / 4, 1),
                            depth + depth / 2 + 1, 2 * depth + 2, 1}) {
      if (other < 1 || other == depth) continue;
      found.push_back({.depth = other});
      found.emplace_back(base).depth = other;
    }
  }
  vary(&Schedule::lanes, {launch.lanes * 2, std::max(launch.lanes / 2, 1)});
  if (launch.order.size() > 1) around(&Schedule::rows, launch.rows);
  if (source.pipelined) around(&Schedule::chunk, launch.tile[0]);
  if (!gpu) {
    if (launch.order.size() > 2) around(&Schedule::tile_y, launch.tile[1]);
    around(&Schedule::tile_x, launch.tile[2]);
    vary(&Schedule::streaming, {std::optional(!launch.streaming)});
  } else if (source.pipelined) {
    for (const std::int64_t warps : {2, 4, 8, 12, 16, 20, 24})
      found.emplace_back(base).block = Dim3{32, warps};
    vary(&Schedule::max_registers, {96, 128, 168, 255});
  } else {
    vary(&Schedule::block,
         {std::optional(Dim3{32, 4}), std::optional(Dim3{32, 8}), std::optional(Dim3{64, 4}),
          std::optional(Dim3{128}), std::optional(Dim3{128, 2}), std::optional(Dim3{256}),
          std::optional(Dim3{16, 16}), std::optional(Dim3{32, 16})});
  }
  return found;
}

}  // namespace stencilc::plan
