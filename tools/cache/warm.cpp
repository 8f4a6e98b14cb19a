// Compiling on one machine for another.
#include <fmt/format.h>

#include "commands.hpp"
#include "common/main.hpp"
#include "report.hpp"
#include "stencilc/io.hpp"
#include "stencilc/kernel.hpp"

namespace stencilc::tools {
namespace {

Options options_of(const CacheSettings& settings, const Context& context) {
  try {
    return {.target = Target::parse(settings.target.empty() ? "cpu" : settings.target),
            .math = parse_math(settings.math),
            .schedule = Schedule::parse(settings.schedule),
            .threads = settings.threads,
            .lazy = true,
            .context = context};
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace

int target_command(const CacheSettings& settings) {
  const Context context({.disk_cache = false});
  const std::string target = context.describe(options_of(settings, context).target);
  settings.json ? print_json({{"target", target}}) : fmt::print("{}\n", target);
  return 0;
}

int warm_command(const CacheSettings& settings) {
  // A cache that cannot be written costs a run nothing but time, but here it is the whole job.
  std::string trouble;
  const Context context({.cache_dir = settings.folder, .warn = [&](std::string_view message) {
                           if (message.starts_with("the cache folder") ||
                               message.starts_with("there is no cache")) {
                             trouble = message.substr(0, message.find("; results"));
                           } else {
                             fmt::print(stderr, "stencilc-cache: warning: {}\n", message);
                           }
                         }});
  const Options options = options_of(settings, context);
  for (const std::string& file : settings.files) {
    const Kernel kernel = compile(load_program(file), options);
    if (settings.shapes.empty()) (void)kernel.source(Dims(), settings.steps);
    for (const std::vector<std::int64_t>& shape : settings.shapes)
      (void)kernel.source(Dims(shape), settings.steps);
  }
  if (!trouble.empty()) throw ArgumentError(trouble);
  const CacheCounters counters = context.counters();
  if (settings.json) {
    print_json({{"compiled", counters.compiles}, {"present", counters.disk_hits}});
  } else {
    fmt::print("{} compiled, {} there already\n", counters.compiles, counters.disk_hits);
  }
  return 0;
}

}  // namespace stencilc::tools
