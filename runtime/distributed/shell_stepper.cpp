// A pass runs on the rank's own arrays, as it would on a whole grid, while the messages travel. That leaves
// the shell wrong. Its slabs are computed again in small arrays, which do have halos, and are copied in.
#include <fmt/format.h>

#include "distributed/part_stepper.hpp"

namespace stencilc::runtime {
namespace {

/// Deep halos may take this share of a part's length.
constexpr std::int64_t kPartPerHalo = 4;

/// Drops the user's schedule, which is meant for the whole part and may not fit the small slabs.
Options slab_options(Options options) {
  options.schedule = {.check_indices = options.schedule.check_indices};
  options.schedule.depth = 1;
  options.tuned = false;
  return options;
}

class ShellStepper final : public PartStepper {
 public:
  ShellStepper(const Rank& rank, const Compiled& program)
      : PartStepper(rank, program),
        windows_(program, rank.locality, rank.parts.shape(), {.axes = rank.cut_axes(), .gaps = false},
                 rank.options) {}

  /// A grid with no cells still has reductions, which rank 0 computes.
  void plan_part(std::int64_t steps, OwnedArrays& owned) {
    const GridWindow window = windows_.over(brick_of(rank_.parts), windows_.halos(halo_steps_));
    core_ = nullptr;
    if (!window.wanted.empty() || (rank_.parts.shape().product() == 0 && ranks_.transport->rank == 0))
      core_ = windows_.runner(window, rank_.arrays, rank_.whole, steps, rank_.launch, owned);
    part_ = core_.get();
  }

  void choose_depth() {
    agree_on_passes();
    const bool asked = ranks_.largest(rank_.options.schedule.depth) > 1;
    while (depth_ > 1 && !asked && !is_shallow(windows_.halos(depth_).window)) --depth_;
  }

  /// Makes the halos deep enough for those passes. Says whether the part must be planned again, since it
  /// would record cells that it no longer gets right.
  bool deepen_halos() {
    halo_steps_ = depth_;
    return depth_ > 1 && std::ranges::any_of(program_.canonical.assignments, [](const ir::Assignment& line) {
             return line.snapshot || (line.points && !line.points->injects);
           });
  }

  void plan_shell() {
    depth_ = std::min(depth_, halo_steps_);
    const Shell shell(rank_.parts, windows_, rank_.whole, halo_steps_);
    halo_ = shell.halos.window;
    if (rank_.parts.shape().product() > 0 && windows_.core_of(brick_of(rank_.parts), shell.halos).empty())
      core_ = nullptr;
    part_ = core_.get();
    Homes homes(core_ ? core_->period() : 1, rank_.arrays);
    for (const int field : grid_fields(true)) {
      for (int turns = 0; core_ && turns < core_->period(); ++turns)
        homes[turns][field] = core_->array(program_.canonical.fields[field].decl->name, turns);
    }
    const Windows small(program_, rank_.locality, rank_.parts.shape(), {rank_.cut_axes(), halo_steps_},
                        slab_options(rank_.options));
    for (const Brick& slab : shell.slabs(ranks_.transport->rank))
      slabs_.emplace_back(rank_, program_, small, small.around(slab, shell.halos), halo_steps_, homes, side_);
    const auto exchange_of = [&](const std::vector<int>& fields) {
      return Exchange(rank_, {shell, [&](int taker, int giver) { return shell.pieces(taker, giver, fields); },
                              in_homes(homes), in_slabs(1)});
    };
    each_pass_ = exchange_of(grid_fields(true));
    each_run_ = exchange_of(grid_fields(false));
    // New arrays are cleared on the default stream.
    synchronize(device_, {}, rank_.options.context);
  }

 private:
  [[nodiscard]] bool is_shallow(const analysis::Margin& halo) const {
    for (int axis = 0; axis < halo.low.size(); ++axis) {
      const std::int64_t length = rank_.parts.shape()[axis] / rank_.parts.split()[axis];
      if (kPartPerHalo * (halo.low[axis] + halo.high[axis]) > length) return false;
    }
    return true;
  }

  void take_pass(const Passes& pass) override {
    // A GPU is given its work before the host waits for the packing.
    const bool host = device_ == Device::host();
    attempt([&] { each_pass_->pack(pass.before, stream(), side_); });
    if (host) post(*each_pass_, pass.before);
    if (core_) attempt([&] { core_->take_stretch(pass, 0); });
    if (!host) post(*each_pass_, pass.before);
    finish(*each_pass_, pass.before);
    for (const Slab& slab : slabs_) attempt([&] { slab.take_steps(pass.first_step, pass.steps_each); });
    finish_reductions(pass);
    attempt([&] {
      order_streams(device_, side_, stream(), rank_.options.context);
      for (const Slab& slab : slabs_) slab.give_back(pass.before + turns_in(pass), pass.steps_each, stream());
    });
  }

  void end_run(std::int64_t turns) override { core_->end(turns); }

  [[nodiscard]] std::string holders() const override { return fmt::format("{} slabs hold", slabs_.size()); }

  Windows windows_;
  std::int64_t halo_steps_ = 1;
  /// Null if the shell is all of the part.
  std::unique_ptr<Runner> core_;
};

}  // namespace

std::unique_ptr<Stepper> shell_stepper(const Rank& rank, const Compiled& program, std::int64_t steps,
                                       OwnedArrays& owned) {
  std::unique_ptr<ShellStepper> stepper;
  rank.parts.communicator().together([&] {
    stepper = std::make_unique<ShellStepper>(rank, program);
    stepper->plan_part(steps, owned);
  });
  stepper->choose_depth();
  if (stepper->deepen_halos()) {
    rank.parts.communicator().together([&] { stepper->plan_part(steps, owned); });
    stepper->choose_depth();
  }
  rank.parts.communicator().together([&] { stepper->plan_shell(); });
  return stepper;
}

}  // namespace stencilc::runtime
