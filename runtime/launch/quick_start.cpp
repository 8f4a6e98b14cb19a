#include "launch/quick_start.hpp"

#include <fmt/format.h>

#include "backends/backend.hpp"
#include "cpu/cores.hpp"

namespace stencilc::runtime {
namespace {

/// A job whose one run is shorter than this has no use for a better plan.
constexpr std::chrono::duration<double> kLongRun{0.1};
/// A quick plan may take this share of the free memory beyond what the best one takes.
constexpr double kMostExtraMemory = 0.25;

std::string stays_quick(const Compiled& program, const std::exception& error) {
  return fmt::format("{} stays on a slower plan with the same results, since its best one failed: {}",
                     program.program.name(), error.what());
}

bool owns(const Executable& executable, const std::string& name) {
  return std::ranges::any_of(executable.source.buffers.slots, [&](const plan::Slot& slot) {
    return slot.owned && executable.staged->program.fields[slot.field].decl->name == name;
  });
}

class QuickStart final : public Stepper {
 public:
  QuickStart(std::shared_ptr<Compiled> program, Binding binding, std::int64_t steps, LaunchOptions launch,
             OwnedArrays& owned, std::shared_ptr<const Executable> quick)
      : program_(std::move(program)),
        context_(program_->options.context),
        binding_(std::move(binding)),
        steps_(steps),
        launch_(std::move(launch)),
        owned_(owned),
        quick_code_(std::move(quick)),
        interim_(quick_code_->interim),
        module_(context_.state().load_cuda(quick_code_->job)),
        quick_(runner_for(quick_code_)),
        active_(quick_.get()),
        task_(join_task(nullptr)) {}

  std::int64_t run(std::int64_t first_step, std::int64_t steps,
                   const std::function<bool(std::int64_t)>& progress) override {
    change_over();
    if (active_ == best_.get() || !task_) return active_->run(first_step, steps, progress);
    // Watching holds the host back, so a short run is just queued.
    if (!progress && static_cast<double>(steps) * step_time() < kLongRun)
      return quick_->run(first_step, steps, nullptr);
    bool going = true;
    const std::int64_t done = quick_->run(first_step, steps, [&](std::int64_t part) {
      going = !progress || progress(part);
      return going && !(is_ready() && steps - part >= kManySteps);
    });
    if (!going || done == steps) return done;
    const std::function<bool(std::int64_t)> rest = [&](std::int64_t part) { return progress(done + part); };
    return done + run(first_step + done, steps - done, progress ? rest : nullptr);
  }

  Stepper& best() override {
    if (!best_) make_best(program_->variant(binding_, steps_, launch_).first);
    return *best_;
  }

  void count_call() override {
    if (best_ || !task_ || interim_->calls++ == 0 || is_ready()) return;
    need_best();
    context_.state().note(fmt::format(
        "{} runs on a quick plan until its best one has compiled; to time it, first call prepare, or set "
        "STENCILC_QUICK_START=0",
        program_->program.name()));
  }

  void set_parameters(const std::vector<std::vector<std::uint64_t>>& params) override {
    std::ranges::copy(params, binding_.params.begin());
    if (quick_) quick_->set_parameters(params);
    if (best_) best_->set_parameters(params);
  }

  bool move_series(const std::vector<std::string>& fields, std::int64_t first) override {
    for (const std::string& field : fields)
      binding_.arrays[program_->canonical.field_index(field)].origin[0] = first;
    return (!quick_ || quick_->move_series(fields, first)) && (!best_ || best_->move_series(fields, first));
  }

  void set_stream(Stream stream) override {
    launch_.stream = stream;
    if (quick_) quick_->set_stream(stream);
    if (best_) best_->set_stream(stream);
  }

  void load_states(const ParamBits& params) override { active_->load_states(params); }
  void save_states(ParamBits& params) const override { active_->save_states(params); }
  [[nodiscard]] Scalar reduction(const std::string& name) const override { return active_->reduction(name); }
  [[nodiscard]] const Executable* code() const override { return active_->code(); }

 private:
  std::unique_ptr<Runner> runner_for(const std::shared_ptr<const Executable>& code) {
    return Runner::make(code,
                        rebind(code->staged->program, code->staged->regions, program_->canonical, binding_),
                        program_->options, launch_, owned_);
  }

  void make_best(const std::shared_ptr<const Executable>& code) {
    // A new runner fills the states' arrays, which the quick one shares.
    quick_->save_states(binding_.params);
    best_ = runner_for(code);
  }

  [[nodiscard]] std::chrono::duration<double> step_time() const {
    double cycles = 0;
    for (const KernelLaunch& launch : quick_code_->source.launches) cycles += launch.estimate.cycles;
    const Target& target = program_->options.target;
    return std::chrono::duration<double>(cycles /
                                         backends::CodeGenerator::of(target).machine(target, 1).hertz);
  }

  /// The task that compiles the best plan, which is started unless there is one other than `spent`. Null if
  /// that plan has failed.
  std::shared_ptr<system::BackgroundTask> join_task(const std::shared_ptr<system::BackgroundTask>& spent) {
    // A kernel that has been dropped before its turn needs no plan.
    auto compile = [wanted = std::weak_ptr(program_), context = context_.state().weak_from_this(),
                    interim = std::weak_ptr(interim_), binding = binding_, steps = steps_] {
      const auto kept = context.lock();
      const auto program = wanted.lock();
      if (!kept || !program) return;
      try {
        program->variant(binding, steps);
      } catch (const Interrupted&) {  // The process is ending.
      } catch (const std::exception& error) {
        kept->warn(stays_quick(*program, error));
        if (const auto shared = interim.lock()) shared->failed = true;
      }
    };
    const std::scoped_lock lock(interim_->mutex);
    if (interim_->task == spent && !interim_->failed)
      interim_->task = system::start_background_task(std::move(compile), compiling_threads());
    return interim_->task;
  }

  /// A job that has left its quick plan on disk, but not the best, would do so each time that it runs. So
  /// this time the process waits for that as it ends.
  void need_best() const { task_->outlasts_exit = quick_code_->binary->from_disk; }

  bool is_ready() {
    if (best_ || task_->done || task_->forks != system::forks()) return true;
    const auto now = std::chrono::steady_clock::now();
    if (!first_step_at_) first_step_at_ = now;
    if (now - *first_step_at_ >= kLongRun) need_best();
    return false;
  }

  /// Null if the task has not left it.
  std::shared_ptr<const Executable> finished_code() {
    std::vector<std::string> warnings;
    if (const std::scoped_lock lock(interim_->mutex); task_->done) warnings.swap(task_->warnings);
    for (const std::string& warning : warnings) context_.warn(warning);
    std::shared_ptr<const Executable> code =
        program_->variant(binding_, steps_, launch_, Wait::nothing).first;
    if (!code) task_ = interim_->failed ? nullptr : join_task(task_);
    return code;
  }

  void try_best() {
    const std::shared_ptr<const Executable> code = finished_code();
    try {
      if (code) make_best(code);
    } catch (const Error& error) {
      task_ = nullptr;
      context_.warn(stays_quick(*program_, error));
    }
  }

  void change_over() {
    if (!best_ && task_ && is_ready()) try_best();
    if (!best_ || !quick_) return;
    active_->save_states(binding_.params);
    active_ = best_.get();
    active_->load_states(binding_.params);
    // Freeing memory may wait for the GPU, which would spoil a capture.
    if (is_capturing(Device::of(program_->options.target), launch_.stream, context_)) return;
    quick_ = nullptr;
    std::erase_if(owned_, [&](const auto& array) {
      return owns(*quick_code_, array.first) && !owns(best_->executable(), array.first);
    });
  }

  std::shared_ptr<Compiled> program_;
  Context context_;
  /// Of the canonical program.
  Binding binding_;
  std::int64_t steps_;
  LaunchOptions launch_;
  OwnedArrays& owned_;

  std::shared_ptr<const Executable> quick_code_;
  std::shared_ptr<Interim> interim_;
  /// Unloading it would wait for the whole GPU.
  std::shared_ptr<const cuda::Module> module_;
  std::unique_ptr<Runner> quick_;
  std::unique_ptr<Runner> best_;
  /// The one that has taken the last step.
  Runner* active_;
  /// Null once the best plan is given up.
  std::shared_ptr<system::BackgroundTask> task_;
  std::optional<std::chrono::steady_clock::time_point> first_step_at_;
};

}  // namespace

int compiling_threads() { return std::max(cpu::usable_cores() / 2, 1); }

std::unique_ptr<Stepper> start_stepper(const std::shared_ptr<Compiled>& program, const Binding& binding,
                                       std::int64_t steps, const LaunchOptions& launch, OwnedArrays& owned,
                                       Wait wait) {
  const Options& options = program->options;
  auto [executable, staged] = program->variant(binding, steps, launch, wait);
  if (!executable->interim)
    return Runner::make(std::move(executable), std::move(staged), options, launch, owned);
  const auto free_bytes =
      static_cast<double>(options.context.state().gpu(options.target.device)->free_bytes());
  if (static_cast<double>(executable->interim->extra_bytes) > kMostExtraMemory * free_bytes)
    return start_stepper(program, binding, steps, launch, owned, Wait::best_plan);
  return std::make_unique<QuickStart>(program, binding, steps, launch, owned, std::move(executable));
}

}  // namespace stencilc::runtime
