// A pass runs on the rank's own arrays, as it would on a whole grid, while the messages travel. That leaves
// the shell wrong. Its slabs are computed again in small strips, which do have halos, and are copied in.
#include "distributed/part_stepper.hpp"

#include <fmt/format.h>

#include <cmath>

#include "distributed/exchange.hpp"

namespace stencilc::runtime {
namespace {

/// Deep halos may take this share of a part's length.
constexpr std::int64_t kPartPerHalo = 4;

Scalar folded(Fold fold, const Scalar& first, const Scalar& second) {
  return std::visit(
      [&]<class T>(T a) -> Scalar {
        using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T, std::uint64_t>;
        const T b = std::get<T>(second);
        if (fold == Fold::sum) return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
        if (fold == Fold::product) return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
        return (fold == Fold::min ? b < a : a < b) || std::isnan(b) ? b : a;
      },
      first);
}

/// The strips are too small for what a schedule may ask of the part.
Options for_strips(Options options) {
  options.schedule = {.check_indices = options.schedule.check_indices};
  options.tuned = false;
  return options;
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
        windows_(program, rank.locality, rank.parts.shape(), cut_axes(rank.parts), rank.options) {
    for (const ir::Assignment& line : program.canonical.assignments) {
      if (line.block && line.block->finishes) folds_.push_back(line.block->finishes);
    }
  }

  /// A grid with no cells still has reductions, which rank 0 computes.
  void plan_part(std::int64_t steps, OwnedArrays& owned) {
    const Window window = windows_.over(brick_of(rank_.parts), windows_.halos(1));
    if (!window.wanted.empty() || (rank_.parts.shape().product() == 0 && ranks_.transport->rank == 0))
      part_ = windows_.runner(window, rank_.arrays, rank_.whole, steps, rank_.launch, owned);
  }

  /// All ranks take the same passes.
  void agree_on_passes() {
    const std::int64_t least = -ranks_.largest(part_ ? -part_->executable().source.depth : -INT32_MAX);
    depth_ = least == INT32_MAX ? 1 : least;
    period_ = static_cast<int>(ranks_.largest(part_ ? part_->period() : 1));
    cheap_ = ranks_.largest(part_ && !part_->short_passes_are_cheap() ? 1 : 0) == 0;
    const bool asked = ranks_.largest(rank_.options.schedule.depth) > 1;
    while (depth_ > 1 && !asked && !is_shallow(windows_.halos(depth_).window)) --depth_;
  }

  void plan_shell() {
    const Shell shell(rank_.parts, windows_, depth_);
    halo_ = shell.halos.window;
    if (rank_.parts.shape().product() > 0 && windows_.core_of(brick_of(rank_.parts), shell.halos).empty())
      part_ = nullptr;
    const ir::Program& program = program_.canonical;
    std::vector<std::vector<View>> homes(part_ ? part_->period() : 1, rank_.arrays);
    std::vector<int> changing;
    std::vector<int> constant;
    for (int field = 0; field < std::ssize(program.fields); ++field) {
      const ir::FieldRef& decl = program.fields[field].decl;
      if (decl->options.temp || !rank_.locality.has(decl)) continue;
      (program_.regions.written(field) ? changing : constant).push_back(field);
      for (std::size_t pass = 0; part_ && pass < homes.size(); ++pass)
        homes[pass][field] = part_->array(decl->name, static_cast<std::int64_t>(pass));
    }
    const Windows small(program_, rank_.locality, rank_.parts.shape(), cut_axes(rank_.parts),
                        for_strips(rank_.options));
    returns_.resize(homes.size());
    for (const Brick& slab : shell.slabs(ranks_.transport->rank)) {
      const Strip& strip = add_strip(small.around(slab, shell.halos));
      OwnedArrays owned;
      strip_runners_.push_back(small.runner(strip.window, strip.arrays, rank_.whole, depth_, {side_}, owned));
      const Brick from = strip.window.in_arrays(slab);
      const Brick to = slab.from(rank_.parts.low());
      for (std::size_t pass = 0; pass < homes.size(); ++pass) {
        for (const int field : changing) {
          returns_[pass].emplace_back(Transfer::Kind::copy, homes[pass][field].box(to.low, to.high),
                                      strip.arrays[field].box(from.low, from.high), rank_.options.threads,
                                      rank_.options.context);
        }
      }
    }
    const Exchange::Setting setting{rank_.parts, shell, strips_, homes, rank_.orders, rank_.options};
    each_pass_.emplace(setting, changing);
    each_run_.emplace(setting, constant);
    // New arrays are cleared on the default stream.
    synchronize(device_, {}, rank_.options.context);
  }

  std::int64_t run(std::int64_t first_step, std::int64_t steps,
                   const std::function<bool(std::int64_t)>& progress) override {
    std::int64_t passes = 0;
    std::int64_t done = 0;
    std::exception_ptr stopped;
    attempt([&] { each_run_->pack(0, stream(), side_); });
    post(*each_run_);
    finish(*each_run_);
    if (part_) attempt([&] { part_->begin(); });
    try {
      std::int64_t batch = 1;
      bool going = true;
      for (const Passes& some : passes_for(steps, depth_, period_, cheap_)) {
        for (std::int64_t left = some.count; left > 0 && going;) {
          const auto start = std::chrono::steady_clock::now();
          const std::int64_t count = std::min(left, batch);
          for (const std::int64_t stop = passes + count; passes < stop; ++passes, done += some.steps_each)
            take_pass({passes, 1, first_step + done, some.steps_each});
          left -= count;
          for_each_runner([&](Runner& runner) { runner.check_fault(); });
          const bool slow = std::chrono::steady_clock::now() - start >= kProgressInterval;
          if (!ranks_.agree(std::exchange(failure_, nullptr), slow) && count == batch) batch *= 2;
          going = !progress || progress(done);
        }
      }
    } catch (...) {
      stopped = std::current_exception();
    }
    if (part_) attempt([&] { part_->end(passes); });
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    if (stopped) std::rethrow_exception(stopped);
    ranks_.agree(failure);
    return done;
  }

  void set_parameters(const std::vector<std::vector<std::uint64_t>>& params) override {
    for_each_runner([&](Runner& runner) { runner.set_parameters(params); });
  }

  [[nodiscard]] std::vector<LaunchShape> launch_shapes() const override {
    return part_ ? part_->launch_shapes() : std::vector<LaunchShape>();
  }
  [[nodiscard]] Scalar reduction(const std::string& name) const override { return results_.at(name); }
  [[nodiscard]] const Executable* code() const override {
    return part_ ? part_->code() : strip_runners_.empty() ? nullptr : strip_runners_[0]->code();
  }

  [[nodiscard]] std::string remarks() const override {
    std::int64_t held = 0;
    for (const Array& array : held_) held += array.size() * size_of(array.type());
    return fmt::format(
        "rank {} of {}\n  the cells from {} to {} of a split {}\n  a pass of {} step{} needs {} layers below "
        "and {} above\n"
        "  it sends {} bytes in {} messages; unwritten fields take {} bytes a run\n  {} strips hold {} "
        "bytes\n",
        ranks_.transport->rank, ranks_.transport->size, to_string(rank_.parts.low()),
        to_string(rank_.parts.high()), to_string(rank_.parts.split()), depth_, depth_ == 1 ? "" : "s",
        to_string(halo_.low), to_string(halo_.high), each_pass_->bytes_sent(), each_pass_->messages(),
        each_run_->bytes_sent(), strips_.size(), held);
  }

 private:
  [[nodiscard]] Stream stream() const { return rank_.launch.stream; }

  [[nodiscard]] bool is_shallow(const analysis::Margin& halo) const {
    for (int axis = 0; axis < halo.low.size(); ++axis) {
      const std::int64_t length = rank_.parts.shape()[axis] / rank_.parts.split()[axis];
      if (kPartPerHalo * (halo.low[axis] + halo.high[axis]) > length) return false;
    }
    return true;
  }

  /// Its arrays lie as the part's do, unless that would make their rows short.
  const Strip& add_strip(const Window& window) {
    Strip& strip = strips_.emplace_back(Strip{window, rank_.arrays});
    const int rank = window.shape.size();
    const std::int64_t thinnest = std::ranges::min_element(window.shape) - window.shape.begin();
    for (std::size_t field = 0; field < strip.arrays.size(); ++field) {
      View& array = strip.arrays[field];
      if (array.rank() == 0) continue;
      Dims order = rank_.orders[field];
      const auto is_spatial = [&](std::int64_t axis) { return axis < rank; };
      std::int64_t* const thin = std::ranges::find(order, thinnest);
      if (std::none_of(thin + 1, order.end(), is_spatial) &&
          window.shape[static_cast<int>(thinnest)] < window.whole[static_cast<int>(thinnest)])
        std::rotate(std::ranges::find_if(order, is_spatial), thin, thin + 1);
      const Dims shape = window.shape.concat(array.shape().sub(rank, array.rank()));
      held_.push_back(Array::zeros(array.type(), {shape.product()},
                                   {.device = device_, .context = rank_.options.context}));
      array = View(held_.back().data(), array.type(), shape, plan::strides_in_order(shape, order), device_);
    }
    return strip;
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
    for (const std::unique_ptr<Runner>& runner : strip_runners_) attempt([&] { work(*runner); });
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
    for (const std::unique_ptr<Runner>& runner : strip_runners_) {
      attempt([&] {
        if (folds_.empty()) return runner->take_steps(pass.first_step, pass.steps_each);
        runner->begin();
        runner->take_stretch({0, 1, pass.first_step}, 0);
      });
    }
    for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
      combine(*folds_[fold]);
      for_each_runner([&](Runner& runner) {
        runner.take_stretch({&runner == part_.get() ? pass.before : 0, 1, pass.first_step}, fold + 1);
        if (&runner != part_.get() && fold + 1 == folds_.size()) runner.end(1);
      });
    }
    attempt([&] {
      order_streams(device_, side_, stream(), rank_.options.context);
      for (const Transfer& transfer : returns_[(pass.before + 1) % std::ssize(returns_)]) transfer(stream());
    });
  }

  /// In the order of the ranks, so that all get the same bits on every run.
  void combine(const ir::FieldDecl& cells) {
    const std::string& name = cells.result->name;
    std::optional<Scalar> total;
    const auto add = [&](const Scalar& value) {
      total = total ? folded(cells.fold.value(), *total, value) : value;
    };
    for_each_runner([&](Runner& runner) { add(runner.reduction(name)); });
    for (const std::optional<Scalar>& own : ranks_.collect(std::exchange(total, std::nullopt))) {
      if (own) add(*own);
    }
    const Scalar result = results_[name] = total.value_or(Scalar());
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
  int period_ = 1;
  bool cheap_ = true;
  analysis::Margin halo_;
  /// Null if the shell is all of it.
  std::unique_ptr<Runner> part_;
  std::vector<Array> held_;
  std::vector<Strip> strips_;
  std::vector<std::unique_ptr<Runner>> strip_runners_;
  /// From the strips to the part's arrays, as those lie at each pass of a period.
  std::vector<std::vector<Transfer>> returns_;
  std::optional<Exchange> each_pass_;
  std::optional<Exchange> each_run_;

  std::map<std::string, Scalar> results_;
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
  rank.parts.communicator().together([&] { stepper->plan_shell(); });
  return stepper;
}

}  // namespace stencilc::runtime
