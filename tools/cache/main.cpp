#include "common/main.hpp"

#include <map>

#include "commands.hpp"

using namespace stencilc::tools;

int main(int argc, char** argv) {
  CLI::App app("Looks into stencilc's cache of kernels and tuning records, and tidies it.", "stencilc-cache");
  app.set_version_flag("--version", "stencilc-cache " STENCILC_VERSION);
  app.require_subcommand(1)->fallthrough();
  CacheSettings settings;
  app.add_option("--dir", settings.folder, "The folder (STENCILC_CACHE_DIR, else ~/.cache/stencilc)")
      ->type_name("FOLDER");
  app.add_flag("--json", settings.json, "Write JSON, for scripts");
  std::map<CLI::App*, int (*)(const CacheSettings&)> commands;
  const auto add = [&](const std::string& name, int (*function)(const CacheSettings&),
                       const std::string& help) -> CLI::App& {
    return *commands.emplace(app.add_subcommand(name, help), function).first->first;
  };

  CLI::App& list = add("list", list_command, "List the entries, the last used first");
  list.add_option("--sort", settings.sort, "The order")
      ->check(one_of({"used", "name", "target", "size", "compile"}));
  list.add_flag("--reverse", settings.reverse, "The opposite order");
  list.add_option("--name", settings.name, "Only names that contain this");
  list.add_option("--target", settings.target, "Only targets that contain this");
  list.add_option("--kind", settings.kind, "Only this kind")->check(one_of({"kernel", "tuning"}));
  list.add_option("--older-than", settings.older_than, "Only those unused for this long, such as 30d")
      ->type_name("AGE");

  CLI::App& show = add("show", show_command, "Show one entry's metadata and program");
  show.add_option("key", settings.key, "The start of its key")->required();
  show.add_flag("--program", settings.program, "Show the program alone");
  show.add_flag("--source", settings.source, "Show the generated source");
  show.add_flag("--code,--disassembly,--ptx", settings.code, "Show the CPU's instructions, or the GPU's PTX");

  add("stats", stats_command, "Count entries, bytes and compile time by target");
  CLI::App& diff = add("diff", diff_command, "Say why two entries have different keys");
  diff.add_option("a", settings.key, "The start of one key")->required();
  diff.add_option("b", settings.other_key, "The start of the other")->required();
  add("verify", verify_command, "Check every entry; the status is 1 if one is damaged")
      .add_flag("--repair", settings.repair, "Remove the damaged ones");

  CLI::App& prune = add("prune", prune_command, "Remove entries by age, or the least recently used by size");
  prune.add_option("--older-than", settings.older_than, "Those unused for this long, such as 30d")
      ->type_name("AGE");
  prune.add_option("--max-size", settings.most_size, "Until the rest fit this, such as 200M")
      ->type_name("SIZE");
  prune.add_flag("-n,--dry-run", settings.dry_run, "Only say what would go");
  add("clear", clear_command, "Remove every entry, and no other file");

  add("target", target_command, "Describe this machine, for `warm` on another")
      .add_option("target", settings.target, "cpu, cuda or cuda:1 (cpu)");
  CLI::App& warm = add("warm", warm_command, "Compile programs into the cache, for this machine or another");
  warm.add_option("program", settings.files, ".stencil files")->required()->type_name("FILE");
  warm.add_option("--target", settings.target,
                  "What `stencilc-cache target` prints where they will run (cpu)");
  using Shape = std::vector<std::int64_t>;
  const auto add_shape = [&](const Shape& shape) { settings.shapes.push_back(shape); };
  warm.add_option_function<Shape>("--shape", add_shape, "The arrays' shape; repeat it for more (a large one)")
      ->trigger_on_parse()
      ->delimiter(',')
      ->transform(whole_number())
      ->allow_extra_args(false)
      ->type_name("N,M");
  warm.add_option("--steps", settings.steps, "The length of the runs (1)")->transform(whole_number(1));
  warm.add_option("--threads", settings.threads, "The CPU threads there (as here)")
      ->transform(small_number());
  warm.add_option("--math", settings.math, "reproducible or exact");
  warm.add_option("--schedule", settings.schedule, "As the runs will give it");

  return run_tool(app, argc, argv, [&] { return commands.at(app.get_subcommands().front())(settings); });
}
