// Runs that go into a CUDA graph of the caller's.
#include <algorithm>

#include "kernel_state.hpp"

namespace stencilc {

void BoundKernel::State::check_capture(std::int64_t steps, const RunOptions& options) {
  const Stream stream = launch_options.stream;
  if (stream.handle == nullptr) return;
  const auto gpu = compiled->options.context.state().gpu(compiled->options.target.device);
  if (!gpu->capture_on(stream)) return;
  const auto refuse_if = [&](bool refused, std::string_view why) {
    if (refused) gpu->refuse_capture(stream, why);
  };
  refuse_if(rank_ != nullptr, "ranks wait for each other's messages");
  refuse_if(!compiled->reductions.empty(), "it waits for its reductions");
  refuse_if(!compiled->states.empty(), "it waits for its states");
  refuse_if(options.callback != nullptr, "it waits for the GPU before each callback");
  refuse_if(!lists_->idle(), "a replay would not follow its lists of cells or points; bind them as Tables");
  const runtime::Executable& code = *runner(steps)->code();
  for (const KernelLaunch& launch : code.source.launches) {
    refuse_if(!launch.sites.empty() && code.staged->regions.may_fail(),
              "it waits to learn whether an index was out of range; the schedule check_indices=off does not");
    refuse_if(
        launch.uses_step && counts_on && !options.first_step,
        "each replay would repeat the same step numbers and random draws; give first_step if that is meant");
  }
}

RunResult BoundKernel::State::run_into(Stream capture, std::int64_t steps, RunOptions options) {
  if (!is_capturing(Device::of(compiled->options.target), capture, compiled->options.context))
    throw ArgumentError("no graph is being captured from the stream in 'capture'");
  const auto move_to = [this](Stream stream) {
    launch_options.stream = stream;
    for (const std::unique_ptr<runtime::Stepper>& made : runners_) {
      if (made) made->set_stream(stream);
    }
  };
  const Stream bound = launch_options.stream;
  options.capture.reset();
  move_to(capture);
  try {
    const RunResult result = run(steps, options);
    move_to(bound);
    return result;
  } catch (...) {
    move_to(bound);
    throw;
  }
}

}  // namespace stencilc
