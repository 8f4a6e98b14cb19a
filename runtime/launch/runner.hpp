#pragma once

#include <memory>
#include <vector>

#include "common/totals_abi.hpp"
#include "launch/batches.hpp"
#include "launch/block.hpp"

namespace stencilc::runtime {

/// Takes a bound program through its steps.
class Stepper {
 public:
  virtual ~Stepper() = default;

  /// Returns the steps done, which are fewer if `progress` said to stop.
  virtual std::int64_t run(std::int64_t first_step, std::int64_t steps,
                           const std::function<bool(std::int64_t)>& progress) = 0;
  /// The program's own, which come first among the binding's.
  virtual void set_parameters(const std::vector<std::vector<std::uint64_t>>& params) = 0;
  /// Takes the states' values from these parameters, and gives back those that the steps have left. The
  /// latter waits for the device.
  virtual void load_states(const ParamBits& params) = 0;
  virtual void save_states(ParamBits& params) const = 0;
  /// Gives these fields another origin along their first axis. False if it would have to be made anew.
  virtual bool move_series(const std::vector<std::string>& /*fields*/, std::int64_t /*first*/) {
    return false;
  }
  /// Queues later runs there. Only a whole grid's can be captured, so parts need not.
  virtual void set_stream(Stream /*stream*/) {}
  /// Does what a first run of this length would do beside running.
  virtual void prepare(std::int64_t /*steps*/) {}
  [[nodiscard]] virtual std::vector<LaunchShape> launch_shapes() const { return {}; }
  /// A reduction's value in the last step. It waits for the device.
  [[nodiscard]] virtual Scalar reduction(const std::string& name) const = 0;
  /// Null if there are no cells to compute here.
  [[nodiscard]] virtual const Executable* code() const = 0;
  /// What takes the steps once the best plan has compiled. It waits for that.
  virtual Stepper& best() { return *this; }
  /// Says that the user has made another call.
  virtual void count_call() {}
  /// A section for `explain` on what it does beside that code.
  [[nodiscard]] virtual Explanation::Section remarks() const { return {}; }
};

/// An executable on its arrays. Once it is made, running it neither allocates nor compiles.
class Runner : public Stepper {
 public:
  static std::unique_ptr<Runner> make(std::shared_ptr<const Executable> executable, Binding binding,
                                      const Options& options, const LaunchOptions& launch,
                                      OwnedArrays& owned);

  std::int64_t run(std::int64_t first_step, std::int64_t steps,
                   const std::function<bool(std::int64_t)>& progress) override;
  void set_parameters(const std::vector<std::vector<std::uint64_t>>& params) override;
  void load_states(const ParamBits& params) override;
  void save_states(ParamBits& params) const override;
  bool move_series(const std::vector<std::string>& fields, std::int64_t first) override;
  /// Runs like `run`, but waits for each kernel and times it.
  std::vector<GroupTime> profile(std::int64_t first_step, std::int64_t steps);
  void set_stream(Stream stream) override { stream_ = stream; }
  [[nodiscard]] Scalar reduction(const std::string& name) const override;
  [[nodiscard]] const Executable* code() const override { return executable_.get(); }
  [[nodiscard]] const Executable& executable() const { return *executable_; }

  /// A run by hand: `begin`, each stretch of each pass, and `end`. A stretch ends when a reduction is
  /// finished.
  void begin() {
    arrays_.begin_run(stream_);
    opened_ = false;
  }
  void take_stretch(Passes pass, std::size_t stretch);
  void end(std::int64_t turns) { arrays_.end_run(turns, stream_); }
  /// How often the arrays rotate in a pass of so many steps.
  [[nodiscard]] std::int64_t turns_in(std::int64_t steps) const {
    return executable_->source.rotates_each_step ? steps : 1;
  }
  /// A float sum in the last step, before it was rounded. It waits for the device.
  [[nodiscard]] sc_totals::Sum unrounded(const ir::FieldDecl& cells) const;
  /// Replaces a reduction's result, for the statements that read it.
  void set_reduction(const std::string& name, Scalar value) const;
  /// Where a field's values are after this many turns of a run.
  [[nodiscard]] const View& array(const std::string& field, std::int64_t turns) const;
  /// Waits for the device, and throws if a kernel has met a bad index.
  void check_fault();
  [[nodiscard]] int period() const { return arrays_.period(); }
  /// Whether a short pass costs less than a full one.
  [[nodiscard]] virtual bool short_passes_are_cheap() const = 0;

  struct Setting {
    std::shared_ptr<const Executable> executable;
    Binding binding;
    const Options& options;
    const LaunchOptions& launch;
    OwnedArrays& owned;
  };

 protected:
  explicit Runner(const Setting& setting);

  virtual void advance(const Passes& passes) = 0;
  /// Keeps the host from getting far ahead of the device.
  virtual void pace() {}

  /// Gives each of the launch's reductions its tables, or a product room for this many partial results.
  void hold_partials(const KernelLaunch& launch, std::int64_t count);

  /// The launches that have cells to compute.
  [[nodiscard]] const std::vector<const KernelLaunch*>& launches() const { return launches_; }
  /// How many of them run only in a run's first step.
  [[nodiscard]] std::size_t opening() const {
    return std::ranges::count(launches_, true, &KernelLaunch::opens);
  }
  /// The launches that go through the planes of an ordered block in turn, or else just one launch.
  struct Round {
    std::size_t first = 0;
    std::size_t stop = 0;
    /// Null for a launch that takes all its cells at once.
    const ir::Order* order = nullptr;
    std::int64_t low = 0;
    std::int64_t high = 0;
    /// The most that a launch has in a plane.
    std::int64_t cells = 0;

    /// Calls `visit` with each launch and plane, in their order.
    template <class Visit>
    void for_each(const Visit& visit) const {
      for (std::int64_t done = 0; done < high - low; ++done) {
        for (std::size_t i = first; i < stop; ++i) visit(i, order->backward ? high - 1 - done : low + done);
      }
    }
  };
  [[nodiscard]] const Round& round_at(std::size_t launch) const { return rounds_[launch]; }
  /// Narrows a launch's box to a plane. False if it has no cells there.
  bool pick_plane(std::size_t launch, std::int64_t plane, sc_abi::Box& box) const;
  ArgumentBlock& block(std::int64_t turn, std::size_t launch) {
    return blocks_[turn % arrays_.period() * launches_.size() + launch];
  }
  [[nodiscard]] const Binding& binding() const { return binding_; }
  [[nodiscard]] Stream stream() const { return stream_; }

 private:
  [[nodiscard]] Batches::Run cut(std::int64_t first_step, std::int64_t steps) const {
    return {first_step, steps, executable_->source.depth, short_passes_are_cheap(),
            executable_->source.rotates_each_step};
  }
  /// Tells the launches that serve a whole pass how long it is, and advances.
  void take(Passes passes);
  /// Starts the reductions afresh.
  void open(const Passes& passes);
  void fill_blocks();
  void find_rounds();
  void clear_fault();

  std::shared_ptr<const Executable> executable_;
  Binding binding_;
  Stream stream_;
  Context context_;
  Device device_;
  SlotArrays arrays_;
  /// Of all reductions but products.
  std::vector<View> tables_;
  /// Whether they hold just what the next step expects.
  bool opened_ = false;
  /// Only if some kernel checks indices.
  Array fault_;
  std::vector<const KernelLaunch*> launches_;
  std::vector<std::vector<DeviceList>> lists_;
  std::vector<ArgumentBlock> blocks_;
  /// For each launch, the one that it is in.
  std::vector<Round> rounds_;
  std::vector<StateWord> states_;
};

std::unique_ptr<Runner> cpu_runner(const Runner::Setting& setting);
std::unique_ptr<Runner> cuda_runner(const Runner::Setting& setting);

}  // namespace stencilc::runtime
