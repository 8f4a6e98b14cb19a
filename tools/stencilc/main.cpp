#include "common/main.hpp"

#include <map>

#include "commands.hpp"

namespace {

using namespace stencilc::tools;

/// A flag that may be repeated, and takes one value each time.
CLI::Option* add_list(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                      const std::string& form, const std::string& help) {
  return command.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
}

/// A flag that takes numbers with commas between them. CLI11 would join those of a repeated flag.
CLI::Option* add_numbers(CLI::App& command, const std::string& flag, std::vector<double>& values,
                         const std::string& help) {
  const auto take = [flag, &values](const std::vector<double>& given) {
    if (!values.empty()) throw UsageError(flag + " may be given only once");
    values = given;
  };
  return command.add_option_function<std::vector<double>>(flag, take, help)
      ->delimiter(',')
      ->check(real_number())
      ->trigger_on_parse();
}

void add_program(CLI::App& command, Settings& settings) {
  const std::string group = "In place of a program";
  command.add_option("program", settings.file, "A .stencil file")->type_name("FILE");
  CLI::Option* weights =
      add_list(command, "--weights", settings.weights, "FILE",
               "A table to correlate x with, giving y; one for each axis makes it separable")
          ->group(group);
  command.add_option("--center", settings.center, "The table's entry on the cell (size / 2)")
      ->type_name("I,J")
      ->needs(weights)
      ->group(group);
  command
      .add_option("--mode", settings.mode,
                  "constant, wrap, reflect, symmetric, edge or zero_outside; one, or one for each axis")
      ->type_name("MODE")
      ->needs(weights)
      ->group(group);
  command.add_flag("--convolve", settings.convolve, "Flip the table and its centre")
      ->needs(weights)
      ->group(group);
  if (command.get_name() == "run")
    command.add_flag("--adjoint", settings.adjoint, "Apply the transpose")->needs(weights)->group(group);
  CLI::Option* periodic = add_list(command, "--periodic", settings.periodic, "1,0|all",
                                   "Fill the ghost layers of x in this direction from the opposite side")
                              ->group(group);
  command.add_option("--ghost-layers", settings.ghost_layers, "How many x has (1)")
      ->transform(whole_number())
      ->needs(periodic)
      ->group(group);
  command.add_option("--thickness", settings.thickness, "How many are filled (all)")
      ->transform(whole_number())
      ->needs(periodic)
      ->group(group);
  command.add_option("--type", settings.type, "The type of x, if no --in says (f64)")
      ->excludes("program")
      ->group(group);
  command.add_option("--rank", settings.rank, "The rank of x, if no --in says")
      ->transform(small_number())
      ->excludes("program")
      ->group(group);
}

void add_target(CLI::App& command, Settings& settings) {
  command
      .add_option("--target", settings.target,
                  "cpu, cuda or reference; or cpu:avx2, cpu:znver4, cpu:neoverse-v2, cuda:1, cuda:sm_90")
      ->type_name("TARGET");
  command.add_option("--math", settings.math, "reproducible, or exact for no fused multiply-add")
      ->type_name("MODE");
  command.add_option("--shape", settings.shape, "The grid's cells, for fields that have no --in")
      ->type_name("N,M");
  if (command.get_name() == "tune") return;
  command.add_option("--schedule", settings.schedule, "Choices for the planner, such as depth=4,rows=2")
      ->type_name("KEY=VALUE,...");
  const std::string group = "GPU launch";
  command.add_option("--indexing", settings.indexing, "auto, linear3d, blockwise4d, block or flat")
      ->type_name("SCHEME")
      ->group(group);
  command.add_option("--block", settings.block, "Threads in a block")->type_name("X,Y,Z")->group(group);
  command.add_option("--grid", settings.grid, "Blocks in a manual grid")->type_name("X,Y,Z")->group(group);
  command
      .add_flag("--no-range-check", settings.no_range_check,
                "Omit the guard; the launch must cover the region exactly")
      ->group(group);
  command
      .add_flag("--no-permute-block", settings.no_permute_block,
                "In the scheme block, keep the block's entries in order")
      ->group(group);
  command.add_option("--max-registers", settings.max_registers, "The most registers for a thread")
      ->transform(small_number())
      ->group(group);
  command.add_option("--stream", settings.stream, "The CUDA stream; emitted code takes it as an argument")
      ->check(one_of({"default", "per-thread"}))
      ->group(group);
}

void add_data(CLI::App& command, Settings& settings) {
  add_list(command, "--in", settings.inputs, "FIELD=FILE", "A field's values, from a .npy or .png file");
  add_list(command, "--size", settings.sizes, "FIELD=N,M",
           "The shape of a field that differs from the others");
  command.add_flag("--flush-subnormals", settings.flush_subnormals, "Treat subnormal numbers as 0");
  add_list(command, "--set", settings.values, "PARAM=VALUE",
           "A parameter's value, a state's first one, or a .npy file for a table");
  command.add_option("--steps", settings.steps, "How many time steps (1)")->transform(whole_number());
  command.add_option("--threads", settings.threads, "CPU threads (all cores)")->transform(small_number());
  if (command.get_name() != "tune") command.add_flag("--untuned", settings.untuned, "Ignore tuning records");
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Compiles stencils for the CPU and the GPU, and runs them.", "stencilc");
  app.set_version_flag("--version", "stencilc " STENCILC_VERSION);
  app.require_subcommand(1);
  Settings settings;
  std::map<CLI::App*, int (*)(const Settings&)> commands;
  const auto add = [&](const std::string& name, int (*function)(const Settings&),
                       const std::string& help) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, help);
    commands[&command] = function;
    add_program(command, settings);
    if (name != "emit") add_data(command, settings);
    add_target(command, settings);
    command.add_option("--device", settings.device, "Which GPU (0; under mpirun, one for each rank)")
        ->transform(small_number())
        ->group("GPU launch");
    return command;
  };

  CLI::App& run = add("run", run_command, "Run a program on .npy and .png files");
  add_list(run, "--out", settings.outputs, "FIELD=FILE",
           "Where to save a field afterwards: .npy, .png, or .vti for ParaView");
  run.add_option("--until", settings.until,
                 "End early, as in 'residual < 1e-6' or 't >= 2'; tested every N steps, or at each")
      ->type_name("CONDITION");
  const std::string pictures = "Pictures";
  add_list(run, "--plot", settings.plots, "FIELD=FILE",
           "Draw a field, or a slice such as 'u[40,:,:]', as a PNG")
      ->group(pictures);
  run.add_option("--colormap", settings.colormap, "For plots (heat)")
      ->check(one_of({"heat", "diverging", "grey", "gray"}))
      ->group(pictures);
  add_numbers(run, "--range", settings.range, "The values at the colour map's ends")
      ->type_name("LOW,HIGH")
      ->group(pictures);
  run.add_option("--bits", settings.bits, "For floats that --out saves as a PNG (8)")
      ->check(one_of({"8", "16"}))
      ->group(pictures);
  add_numbers(run, "--spacing", settings.spacing, "For .vti files, along each axis (1)")
      ->type_name("H,H")
      ->group(pictures);
  run.add_option("--first-step", settings.first_step, "The value of `step` in the first step (0)")
      ->transform(whole_number());
  run.add_option("--every", settings.every,
                 "Also save the outputs every N steps, as NAME.STEP.npy; with --until, test it then instead")
      ->transform(whole_number(1));
  const std::string large = "Large runs";
  run.add_option("--split", settings.split, "Under mpirun, the parts along each axis; 0 leaves one open")
      ->type_name("N,M")
      ->group(large);
  CLI::Option* checkpoint =
      run.add_option("--checkpoint", settings.checkpoint, "Keep the written fields here when the run ends")
          ->type_name("FOLDER")
          ->group(large);
  run.add_option("--checkpoint-every", settings.checkpoint_every, "And every N steps")
      ->transform(whole_number(1))
      ->needs(checkpoint)
      ->group(large);
  CLI::Option* resume = run.add_flag("--resume", settings.resume,
                                     "Go on from the checkpoint, if there is one, with any number of ranks")
                            ->needs(checkpoint)
                            ->group(large);
  run.add_flag("--allow-changes", settings.allow_changes,
               "Resume although the program, a --set or an --in has changed")
      ->needs(resume)
      ->group(large);
  CLI::App& emit = add("emit", emit_command, "Write source that a plain C++ compiler or nvcc builds");
  emit.add_option("-o,--output", settings.output_file, "The file (standard output)")->type_name("FILE");
  emit.add_option("--entry", settings.entry, "The function's name (stencil_ and the program's)")
      ->type_name("NAME");
  emit.add_option("--after", settings.after, "Show the program after this pass instead")
      ->check(one_of(stencilc::pass_names()));
  add("explain", explain_command, "Show the footprint, the cost and the plan")
      .add_flag("--source", settings.show_source, "Show the code that would run instead");
  add("verify", verify_command, "Compare a target with the interpreter; fields with no --in are random")
      .add_option("--seed", settings.seed, "For the random fields (0)")
      ->transform(whole_number(0));
  add("bench", bench_command, "Measure the rate, and compare it with a plain copy");
  add("tune", tune_command, "Search for a faster schedule, and store it for later runs")
      .add_option("--seconds", settings.seconds, "The time budget (30)")
      ->check(real_number());

  return run_tool(app, argc, argv, [&] { return commands.at(app.get_subcommands().front())(settings); });
}
