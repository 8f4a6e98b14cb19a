#include <atomic>
#include <cstring>

#include "cpu/team.hpp"
#include "launch/runner.hpp"

namespace stencilc::runtime {
namespace {

class CpuRunner final : public Runner {
 public:
  explicit CpuRunner(const Setting& setting)
      : Runner(setting),
        module_(setting.options.context.state().load_cpu(executable().job)),
        threads_(executable().problem.threads),
        flush_(setting.options.flush_subnormals),
        progress_(static_cast<std::size_t>(threads_) * sc_abi::kCounterGap) {
    for (const KernelLaunch* launch : launches()) {
      entries_.push_back(reinterpret_cast<Entry>(module_->symbol(launch->entry)));
      hold_partials(*launch, launch->partials);
      const auto own = launch->planes ? static_cast<std::int64_t>(block(0, entries_.size() - 1).bytes())
                                      : launch->scratch_bytes;
      scratch_bytes_ = std::max(scratch_bytes_, plan::round_up(own, 128));
    }
    scratch_ = Array::zeros(Type::u8, {threads_, scratch_bytes_}, {.context = setting.options.context});
  }

 private:
  using Entry = void (*)(const void* block, const sc_abi::Worker* worker);

  /// One team takes all the passes, so that small grids do not pay for waking it each time.
  void advance(const Passes& passes) override {
    alignas(128) long long tickets = 0;
    // The launch that has met a bad index. The threads go by its number, since some may see the fault of a
    // launch before they have entered it.
    alignas(128) std::atomic<std::int64_t> halted_at = INT64_MAX;
    cpu::run_team(threads_, [&](int thread, int threads) {
      if (flush_) cpu::flush_subnormals();
      sc_abi::Worker worker{thread,
                            threads,
                            static_cast<char*>(scratch_.data()) + thread * scratch_bytes_,
                            passes.first_step,
                            passes.steps_each,
                            &tickets,
                            progress_.data(),
                            cpu::wait_for,
                            cpu::team_barrier};
      std::int64_t launched = 0;
      for (std::int64_t pass = 0; pass < passes.count; ++pass, worker.step += worker.steps) {
        for (std::size_t i = passes.first_launch; i < std::min(entries_.size(), passes.stop_launch);
             i = round_at(i).stop) {
          if (threads > 1 && (pass > 0 || i > passes.first_launch)) cpu::team_barrier();
          if (halted_at.load(std::memory_order_relaxed) < launched) return;
          const std::int64_t turn = passes.before + pass * passes.steps_each;
          ArgumentBlock& arguments = block(turn, i);
          round_at(i).order != nullptr ? take_planes(round_at(i), turn, worker)
                                       : entries_[i](arguments.data(), &worker);
          const sc_abi::Fault* const halt = arguments.launch().halt;
          if (halt != nullptr && __atomic_load_n(&halt->kernel, __ATOMIC_RELAXED) != 0) halted_at = launched;
          ++launched;
        }
      }
    });
  }

  void take_planes(const Round& round, std::int64_t turn, sc_abi::Worker worker) {
    // A smaller plane is done before the threads would have met.
    constexpr std::int64_t kCellsPerMeeting = 4096;
    if (round.cells < kCellsPerMeeting) worker.threads = 1;
    if (worker.thread >= worker.threads) return;
    round.for_each([&](std::size_t i, std::int64_t plane) {
      const ArgumentBlock& arguments = block(turn, i);
      std::memcpy(worker.scratch, arguments.data(), arguments.bytes());
      if (!pick_plane(i, plane, arguments.box_in(worker.scratch))) return;
      entries_[i](worker.scratch, &worker);
      if (worker.threads > 1) cpu::team_barrier();
    });
  }

  [[nodiscard]] bool short_passes_are_cheap() const override { return true; }

  std::shared_ptr<const cpu::Module> module_;
  int threads_;
  bool flush_;
  std::vector<long long> progress_;
  std::vector<Entry> entries_;
  std::int64_t scratch_bytes_ = 0;
  Array scratch_;
};

}  // namespace

std::unique_ptr<Runner> cpu_runner(const Runner::Setting& setting) {
  return std::make_unique<CpuRunner>(setting);
}

}  // namespace stencilc::runtime
