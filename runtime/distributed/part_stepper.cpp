// A pass runs on the rank's own arrays, as it would on a whole grid, while the messages travel. That leaves
// the shell wrong. Its slabs are computed again in small arrays, which do have halos, and are copied in.
#include "distributed/part_stepper.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "distributed/exchange.hpp"

namespace stencilc::runtime {
namespace {

/// Deep halos may take this share of a part's length.
constexpr std::int64_t kPartPerHalo = 4;

Scalar folded(Fold fold, const Scalar& first, const Scalar& second) {
  return visit_real(
      [&]<class T>(T a) -> Scalar {
        using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T, std::uint64_t>;
        const T b = std::get<T>(second);
        if (fold == Fold::sum) return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
        if (fold == Fold::product) return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
        return (fold == Fold::min ? b < a : a < b) || std::isnan(b) ? b : a;
      },
      first);
}

Dims cut_axes(const Decomposition& parts) {
  Dims cut = parts.split();
  for (std::int64_t& count : cut) count = count > 1 ? 1 : 0;
  return cut;
}

class PartStepper final : public Stepper {
 public:
  PartStepper(const Rank& rank, const Compiled& program)
      : rank_(rank),
        program_(program),
        ranks_(rank.parts.communicator().state()),
        device_(Device::of(rank.options.target)),
        side_(device_, rank.options.context),
        windows_(program, rank.locality, rank.parts.shape(), {.axes = cut_axes(rank.parts), .gaps = false},
                 rank.options) {
    for (const ir::Assignment& line : program.canonical.assignments) {
      if (line.block && line.block->finishes) folds_.push_back(line.block->finishes);
    }
  }

  /// A grid with no cells still has reductions, which rank 0 computes.
  void plan_part(std::int64_t steps, OwnedArrays& owned) {
    const Window window = windows_.over(brick_of(rank_.parts), windows_.halos(halo_steps_));
    part_ = nullptr;
    if (!window.wanted.empty() || (rank_.parts.shape().product() == 0 && ranks_.transport->rank == 0))
      part_ = windows_.runner(window, rank_.arrays, rank_.whole, steps, rank_.launch, owned);
  }

  /// All ranks take the same passes.
  void agree_on_passes() {
    const std::int64_t least = -ranks_.largest(part_ ? -part_->executable().source.depth : -INT32_MAX);
    depth_ = least == INT32_MAX ? 1 : least;
    cheap_ = ranks_.largest(part_ && !part_->short_passes_are_cheap() ? 1 : 0) == 0;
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
      part_ = nullptr;
    const ir::Program& program = program_.canonical;
    Homes homes(part_ ? part_->period() : 1, rank_.arrays);
    std::vector<int> changing;
    std::vector<int> constant;
    for (int field = 0; field < std::ssize(program.fields); ++field) {
      const ir::FieldRef& decl = program.fields[field].decl;
      if (decl->options.temp || !rank_.locality.has(decl)) continue;
      (program_.regions.written(field) ? changing : constant).push_back(field);
      for (std::size_t pass = 0; part_ && pass < homes.size(); ++pass)
        homes[pass][field] = part_->array(decl->name, static_cast<std::int64_t>(pass));
    }
    const Windows small(program_, rank_.locality, rank_.parts.shape(), {cut_axes(rank_.parts), halo_steps_},
                        slab_options(rank_.options));
    for (const Brick& slab : shell.slabs(ranks_.transport->rank))
      slabs_.emplace_back(rank_, program_, small, small.around(slab, shell.halos), halo_steps_, homes, side_);
    const Exchange::Setting setting{rank_, shell, slabs_, homes};
    each_pass_.emplace(setting, changing);
    each_run_.emplace(setting, constant);
    // New arrays are cleared on the default stream.
    synchronize(device_, {}, rank_.options.context);
  }

  std::int64_t run(std::int64_t first_step, std::int64_t steps,
                   const std::function<bool(std::int64_t)>& progress) override {
    Batches batches(
        {first_step, steps, depth_, cheap_, part_ && part_->executable().source.rotates_each_step}, 1);
    std::int64_t undone = 0;
    std::exception_ptr stopped;
    attempt([&] { each_run_->pack(0, stream(), side_); });
    post(*each_run_);
    finish(*each_run_);
    if (part_) attempt([&] { part_->begin(); });
    try {
      // All ranks must hear of a bad index while they still have the values from before its step.
      // In a pass of several steps, all indices are known to be good.
      const bool may_fail =
          depth_ == 1 && program_.regions.may_fail() && rank_.options.schedule.check_indices.value_or(true);
      for (bool going = true; going && !batches.empty();) {
        const Passes some = batches.next();
        for (std::int64_t pass = 0; pass < some.count; ++pass)
          take_pass({some.before + pass * turns_in(some), 1, some.first_step + pass * some.steps_each,
                     some.steps_each});
        for_each_runner([&](Runner& runner) { runner.check_fault(); });
        try {
          if (!ranks_.agree(std::exchange(failure_, nullptr), batches.slow()) && !may_fail) batches.grow();
        } catch (const ArgumentError& error) {
          undone = may_fail ? 1 : 0;
          throw StepError(error.what(), first_step + batches.steps() - undone);
        }
        agree_on_states();
        going = !progress || progress(batches.steps());
      }
    } catch (...) {
      stopped = std::current_exception();
    }
    if (part_) attempt([&] { part_->end(batches.turns() - undone); });
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    if (stopped) std::rethrow_exception(stopped);
    ranks_.agree(failure);
    return batches.steps();
  }

  void set_parameters(const std::vector<std::vector<std::uint64_t>>& params) override {
    for_each_runner([&](Runner& runner) { runner.set_parameters(params); });
  }

  void load_states(const ParamBits& params) override {
    states_ = params;
    for_each_runner([&](Runner& runner) { runner.load_states(params); });
  }
  void save_states(ParamBits& params) const override {
    for (const StateWord& word : program_.states) params[word.param] = states_[word.param];
  }

  [[nodiscard]] std::vector<LaunchShape> launch_shapes() const override {
    return part_ ? part_->launch_shapes() : std::vector<LaunchShape>();
  }
  [[nodiscard]] Scalar reduction(const std::string& name) const override { return results_.at(name); }
  [[nodiscard]] const Executable* code() const override {
    return part_ ? part_->code() : slabs_.empty() ? nullptr : slabs_[0].runners()[0]->code();
  }

  [[nodiscard]] std::string remarks() const override {
    std::int64_t held = 0;
    for (const Slab& slab : slabs_) held += slab.bytes();
    return fmt::format(
        "rank {} of {}\n  the cells from {} to {} of a split {}\n  a pass of {} step{} needs {} layers below "
        "and {} above\n"
        "  it sends {} bytes in {} messages; unwritten fields take {} bytes a run\n  {} slabs hold {} "
        "bytes\n",
        ranks_.transport->rank, ranks_.transport->size, to_string(rank_.parts.low()),
        to_string(rank_.parts.high()), to_string(rank_.parts.split()), depth_, depth_ == 1 ? "" : "s",
        to_string(halo_.low), to_string(halo_.high), each_pass_->bytes_sent(), each_pass_->messages(),
        each_run_->bytes_sent(), slabs_.size(), held);
  }

 private:
  [[nodiscard]] Stream stream() const { return rank_.launch.stream; }

  [[nodiscard]] std::int64_t turns_in(const Passes& pass) const {
    return part_ ? part_->turns_in(pass.steps_each) : 1;
  }

  [[nodiscard]] bool is_shallow(const analysis::Margin& halo) const {
    for (int axis = 0; axis < halo.low.size(); ++axis) {
      const std::int64_t length = rank_.parts.shape()[axis] / rank_.parts.split()[axis];
      if (kPartPerHalo * (halo.low[axis] + halo.high[axis]) > length) return false;
    }
    return true;
  }

  /// After a failure a rank computes nothing more, but keeps up with the messages until all have agreed on
  /// it.
  template <class Work>
  void attempt(Work work) {
    try {
      if (!failure_) work();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  template <class Work>
  void for_each_runner(Work work) {
    if (part_) attempt([&] { work(*part_); });
    for (const Slab& slab : slabs_) {
      for (const std::unique_ptr<Runner>& runner : slab.runners()) attempt([&] { work(*runner); });
    }
  }

  /// All that have cells compute the same states, and the others hear of them.
  void agree_on_states() {
    if (program_.states.empty()) return;
    bool known = false;
    for_each_runner([&](Runner& runner) {
      if (!std::exchange(known, true)) runner.save_states(states_);
    });
    for (const StateWord& word : program_.states) {
      std::uint64_t& bits = states_[word.param][word.part];
      for (const std::optional<std::uint64_t>& other :
           ranks_.collect(known ? std::optional(bits) : std::nullopt))
        bits = other.value_or(bits);
    }
  }

  void post(const Exchange& exchange) {
    attempt([&] { synchronize(device_, side_, rank_.options.context); });
    exchange.post();
  }

  void finish(const Exchange& exchange) {
    ranks_.transport->wait();
    attempt([&] { exchange.unpack(side_); });
  }

  void take_pass(const Passes& pass) {
    // A GPU is given its work before the host waits for the packing.
    const bool host = device_ == Device::host();
    attempt([&] { each_pass_->pack(pass.before, stream(), side_); });
    if (host) post(*each_pass_);
    if (part_) attempt([&] { part_->take_stretch(pass, 0); });
    if (!host) post(*each_pass_);
    finish(*each_pass_);
    for (const Slab& slab : slabs_) attempt([&] { slab.take_steps(pass.first_step, pass.steps_each); });
    for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
      combine(*folds_[fold]);
      for_each_runner([&](Runner& runner) {
        runner.take_stretch({&runner == part_.get() ? pass.before : 0, 1, pass.first_step}, fold + 1);
      });
    }
    attempt([&] {
      order_streams(device_, side_, stream(), rank_.options.context);
      for (const Slab& slab : slabs_) slab.give_back(pass.before + turns_in(pass), pass.steps_each, stream());
    });
  }

  [[nodiscard]] Scalar float_sum(const ir::FieldDecl& cells) {
    sc_totals::Sum own{};
    for_each_runner([&](Runner& runner) { own.add(runner.unrounded(cells)); });
    sc_totals::Sum all{};
    for (const sc_totals::Sum& sum : ranks_.collect(own)) all.add(sum);
    return std::bit_cast<double>(all.rounded(sc_totals::bins_for(size_of(cells.options.type))));
  }

  /// A product goes in the order of the ranks, so that all get the same bits on every run.
  [[nodiscard]] Scalar other_fold(const ir::FieldDecl& cells) {
    const std::string& name = cells.result->name;
    std::optional<Scalar> total;
    const auto add = [&](const Scalar& value) {
      total = total ? folded(cells.fold.value(), *total, value) : value;
    };
    for_each_runner([&](Runner& runner) { add(runner.reduction(name)); });
    for (const std::optional<Scalar>& own : ranks_.collect(std::exchange(total, std::nullopt))) {
      if (own) add(*own);
    }
    return total.value_or(Scalar());
  }

  void combine(const ir::FieldDecl& cells) {
    const std::string& name = cells.result->name;
    const bool binned = cells.fold == Fold::sum && is_float(cells.options.type);
    const Scalar result = results_[name] = binned ? float_sum(cells) : other_fold(cells);
    for_each_runner([&](Runner& runner) { runner.set_reduction(name, result); });
  }

  const Rank& rank_;
  const Compiled& program_;
  Communicator::State& ranks_;
  Device device_;
  OwnedStream side_;
  Windows windows_;
  std::vector<ir::FieldRef> folds_;

  std::int64_t depth_ = 1;
  std::int64_t halo_steps_ = 1;
  bool cheap_ = true;
  analysis::Margin halo_;
  /// Null if the shell is all of it.
  std::unique_ptr<Runner> part_;
  std::vector<Slab> slabs_;
  std::optional<Exchange> each_pass_;
  std::optional<Exchange> each_run_;

  std::map<std::string, Scalar> results_;
  /// As the last batch that all ranks have finished left them.
  ParamBits states_;
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<Stepper> part_stepper(const Rank& rank, const Compiled& program, std::int64_t steps,
                                      OwnedArrays& owned) {
  std::unique_ptr<PartStepper> stepper;
  rank.parts.communicator().together([&] {
    stepper = std::make_unique<PartStepper>(rank, program);
    stepper->plan_part(steps, owned);
  });
  stepper->agree_on_passes();
  if (stepper->deepen_halos()) {
    rank.parts.communicator().together([&] { stepper->plan_part(steps, owned); });
    stepper->agree_on_passes();
  }
  rank.parts.communicator().together([&] { stepper->plan_shell(); });
  return stepper;
}

}  // namespace stencilc::runtime
