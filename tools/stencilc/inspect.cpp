// The commands that run nothing.
#include <fmt/format.h>

#include "commands.hpp"
#include "job.hpp"
#include "paths.hpp"

namespace stencilc::tools {

int emit_command(const Settings& settings) {
  const Options options = options_of(settings);
  const Job job(settings);
  if (!settings.output_file.empty()) refuse_to_replace(program_files(settings), "-o", settings.output_file);
  const std::string text =
      emit(job.program(), options, {settings.after, settings.entry, job.shape(), launch_of(settings)});
  if (settings.output_file.empty()) {
    fmt::print("{}", text);
  } else {
    save_file(settings.output_file, text);
  }
  return 0;
}

int explain_command(const Settings& settings) {
  Options options = options_of(settings);
  Job job(settings);
  if (options.target.backend == Backend::cuda && options.target.sm == 0 &&
      options.context.cuda_devices() == 0) {
    options.context.warn("there is no GPU, so this is the plan for sm_90");
    options.target.sm = 90;
  }
  // What the command line leaves open is for `explain` to assume, and to say so.
  const Arguments known = job.known_arguments();
  const Kernel kernel = job.compile(options);
  // A named generation of GPU need not be in this machine.
  if (job.has_all_arrays() &&
      (options.target.backend != Backend::cuda || options.context.cuda_devices() > 0)) {
    const Arrays arrays = job.arrays(Device::of(options.target));
    BoundKernel bound = kernel.bind(job.arguments(arrays), launch_of(settings));
    fmt::print("{}", settings.show_source ? bound.source(settings.steps) : bound.explain(settings.steps));
    return 0;
  }
  const Dims shape = parse_dims("--shape", settings.shape);
  fmt::print("{}", settings.show_source ? kernel.source(shape, settings.steps, known)
                                        : kernel.explain(shape, settings.steps, known));
  return 0;
}

}  // namespace stencilc::tools
