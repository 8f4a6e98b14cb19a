#pragma once

#include <memory>
#include <vector>

#include "launch/block.hpp"

namespace stencilc::runtime {

/// Passes of one length.
struct Passes {
  /// How many passes the run has made before these.
  std::int64_t before = 0;
  std::int64_t count = 0;
  std::int64_t first_step = 0;
  std::int64_t steps_each = 1;
};

/// An executable on its arrays. Once it is made, running it neither allocates nor compiles.
class Runner {
 public:
  static std::unique_ptr<Runner> make(std::shared_ptr<const Executable> executable, Binding binding,
                                      const Options& options, const LaunchOptions& launch,
                                      OwnedArrays& owned);
  virtual ~Runner() = default;

  /// Returns the steps done, which are fewer if `progress` said to stop.
  std::int64_t run(std::int64_t first_step, std::int64_t steps,
                   const std::function<bool(std::int64_t)>& progress);
  virtual void set_parameters(const std::vector<std::vector<std::uint64_t>>& params);
  /// Does what a first run of this length would do beside running.
  virtual void prepare(std::int64_t /*steps*/) {}
  [[nodiscard]] virtual std::vector<LaunchShape> launch_shapes() const { return {}; }
  /// A reduction's value in the last step. It waits for the device.
  [[nodiscard]] Scalar reduction(const std::string& name) const;
  [[nodiscard]] const Executable& executable() const { return *executable_; }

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
  /// Whether a short pass costs less than a full one.
  [[nodiscard]] virtual bool short_passes_are_cheap() const = 0;

  /// Gives each of the launch's reductions room for this many partial results.
  void hold_partials(const KernelLaunch& launch, std::int64_t count);

  /// The launches that have cells to compute.
  [[nodiscard]] const std::vector<const KernelLaunch*>& launches() const { return launches_; }
  ArgumentBlock& block(std::int64_t pass, std::size_t launch) {
    return blocks_[pass % arrays_.period() * launches_.size() + launch];
  }
  [[nodiscard]] int period() const { return arrays_.period(); }
  [[nodiscard]] const Binding& binding() const { return binding_; }
  [[nodiscard]] Stream stream() const { return stream_; }

 private:
  void fill_blocks();
  void clear_fault();
  /// Waits for the device, and throws if a kernel has met a bad index.
  void check_fault();

  std::shared_ptr<const Executable> executable_;
  Binding binding_;
  Stream stream_;
  Context context_;
  Device device_;
  SlotArrays arrays_;
  /// Only if some kernel checks indices.
  Array fault_;
  std::vector<const KernelLaunch*> launches_;
  std::vector<Array> lists_;
  std::vector<ArgumentBlock> blocks_;
};

/// The first element of an f64, i64 or u64 array.
Scalar scalar_in(const View& array, Stream stream, const Context& context);

std::unique_ptr<Runner> cpu_runner(const Runner::Setting& setting);
std::unique_ptr<Runner> cuda_runner(const Runner::Setting& setting);

}  // namespace stencilc::runtime
