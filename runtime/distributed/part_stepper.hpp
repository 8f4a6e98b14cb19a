#pragma once

#include "distributed/exchange.hpp"
#include "distributed/slab.hpp"

namespace stencilc::runtime {

/// These take a rank's part through runs of about `steps` steps: in its own arrays, or in a working copy that
/// has halos. They are collective, as is running the result.
std::unique_ptr<Stepper> shell_stepper(const Rank& rank, const Compiled& program, std::int64_t steps,
                                       OwnedArrays& owned);
std::unique_ptr<Stepper> copy_stepper(const Rank& rank, const Compiled& program, std::int64_t steps);

/// What those share. It keeps the ranks in step, and agrees on their failures, reductions and states.
class PartStepper : public Stepper {
 public:
  std::int64_t run(std::int64_t first_step, std::int64_t steps,
                   const std::function<bool(std::int64_t)>& progress) final;
  void set_parameters(const ParamBits& params) final;
  void load_states(const ParamBits& params) final;
  void save_states(ParamBits& params) const final;
  [[nodiscard]] std::vector<LaunchShape> launch_shapes() const final;
  [[nodiscard]] Scalar reduction(const std::string& name) const final { return results_.at(name); }
  [[nodiscard]] const Executable* code() const final;
  [[nodiscard]] Explanation::Section remarks() const final;

 protected:
  PartStepper(const Rank& rank, const Compiled& program);

  /// Fills the halos and takes the steps, with a call of `finish_reductions`.
  virtual void take_pass(const Passes& pass) = 0;
  /// Leaves the values after so many turns in the rank's own arrays.
  virtual void end_run(std::int64_t turns) = 0;

  /// All ranks take the same passes: the shortest that any has planned. One with no cells brings nothing.
  [[nodiscard]] std::int64_t least_depth(std::optional<int> own) const;
  void agree_on_passes();
  /// The fields on the grid that have arrays: those that the program writes, or else the others.
  [[nodiscard]] std::vector<int> grid_fields(bool written) const;
  [[nodiscard]] Exchange::Places in_homes(const Homes& homes) const;
  [[nodiscard]] Exchange::Places in_slabs(int period) const;

  void post(const Exchange& exchange, std::int64_t turns);
  void finish(const Exchange& exchange, std::int64_t turns);
  /// Packs, posts and finishes.
  void trade(const Exchange& exchange, std::int64_t turns);
  /// Takes the runners from a step's first reduction to its end.
  void finish_reductions(const Passes& pass);
  [[nodiscard]] Stream stream() const { return rank_.launch.stream; }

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

  [[nodiscard]] std::int64_t turns_in(const Passes& pass) const {
    return part_ != nullptr ? part_->turns_in(pass.steps_each) : 1;
  }

  const Rank& rank_;
  const Compiled& program_;
  Communicator::State& ranks_;
  Device device_;
  OwnedStream side_;

  std::int64_t depth_ = 1;
  analysis::Margin halo_;
  /// The runner whose arrays rotate from pass to pass, if there is one.
  Runner* part_ = nullptr;
  std::vector<Slab> slabs_;
  std::optional<Exchange> each_pass_;
  std::optional<Exchange> each_run_;

 private:
  /// Words for the memory of the slabs, such as "2 slabs hold".
  [[nodiscard]] virtual std::string holders() const = 0;
  void for_each_runner(const std::function<void(Runner&)>& work);
  void agree_on_states();
  [[nodiscard]] Scalar float_sum(const ir::FieldDecl& cells);
  [[nodiscard]] Scalar other_fold(const ir::FieldDecl& cells);
  void combine(const ir::FieldDecl& cells);

  std::vector<ir::FieldRef> folds_;
  bool cheap_ = true;
  std::map<std::string, Scalar> results_;
  /// As the last batch that all ranks have finished left them.
  ParamBits states_;
  std::exception_ptr failure_;
};

}  // namespace stencilc::runtime
