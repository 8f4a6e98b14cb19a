#include <fmt/format.h>

#include "backends/backend.hpp"
#include "bind/complex.hpp"
#include "builders/build.hpp"
#include "codegen/standalone.hpp"
#include "launch/compiled.hpp"
#include "passes/canonical.hpp"

namespace stencilc {
namespace {

/// With no GPU in sight, the source is for this one.
constexpr int kUsualSm = 90;

std::string staged_text(const passes::Staged& staged) {
  std::string text = ir::print(staged.program);
  for (const passes::Stage& stage : staged.stages)
    text += fmt::format("# A stage starts at assignment {}.\n", stage.assignment + 1);
  return text;
}

std::string after_pass(const Program& program, const Options& options, const std::string& pass) {
  ir::Program current = program.ir();
  if (pass == "parse") return ir::print(current);
  for (const passes::Pass& each : passes::canonical_passes()) {
    each.run(current, options.math);
    if (each.name == pass) return ir::print(current);
  }
  std::string text;
  stage_program(current, analysis::infer_regions(current),
                {placements(current, options.target, options.schedule).front()},
                [&](std::string_view name, const passes::Staged& staged) {
                  if (name == pass) text = staged_text(staged);
                });
  if (text.empty())
    throw ArgumentError(
        fmt::format("there is no pass '{}'; the passes are {}", pass, fmt::join(pass_names(), ", ")));
  return text;
}

std::string entry_name(const Program& program, const std::string& asked) {
  // The prefix keeps a program named `main` or `exp` from clashing.
  if (asked.empty()) return "stencil_" + codegen::identifier(program.name());
  const bool plain =
      asked.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") ==
      std::string::npos;
  if (!plain || asked[0] <= '9') throw ArgumentError(fmt::format("'{}' cannot name a C function", asked));
  return asked;
}

/// A strip that shares no size or origin with another array and that every read may miss, so that a plan can
/// assume nothing of it.
plan::ArrayForm any_strip(const ir::FieldDecl& decl, int field) {
  const FieldOptions& options = decl.options;
  const Dims shape =
      (options.strides.empty() ? Dims::filled(options.rank, 2) : options.shape).concat(options.components);
  return {shape, options.strides.empty() ? runtime::declared_strides(decl, shape) : options.strides,
          Dims::filled(options.rank, (std::int64_t{1} << 28) + field)};
}

/// Whether the caller's arguments decide sizes or regions, even if emit is given a shape.
bool serves_any_size(const Program& program, const ir::Program& canonical, const Dims& shape) {
  const auto records_any_rows = [](const ir::Assignment& line) {
    return line.snapshot && line.snapshot->movie->options.shape.empty();
  };
  const auto is_open = [](const Field& field) { return field.options().shape.empty(); };
  return runtime::has_movable_regions(canonical) ||
         std::ranges::any_of(canonical.assignments, records_any_rows) ||
         (shape.empty() && std::ranges::any_of(program.fields(), is_open));
}

/// Whether its declaration gives a field's shape, or that of a field which it meets.
bool has_fixed_shape(const runtime::Compiled& compiled, int field) {
  const std::vector<int>& groups = compiled.regions.group;
  for (int other = 0; other < std::ssize(groups); ++other) {
    if (groups[other] == groups[field] && !compiled.canonical.fields[other].decl->options.shape.empty())
      return true;
  }
  return false;
}

/// Whether statements or blocks run over a field's cells, and these are not points.
bool is_grid(const runtime::Compiled& compiled, const std::string& name) {
  bool has_cells =
      !runtime::is_table(compiled.canonical, compiled.regions, compiled.canonical.field_index(name));
  for (const ir::Assignment& line : compiled.canonical.assignments) {
    if (line.points && line.points->positions->name == name) return false;
    if (!line.region || line.points) continue;
    for (const ir::NodeRef& node : ir::bounds_of(line.region->slices))
      has_cells = has_cells || (node->array && node->array->name == name);
  }
  return has_cells;
}

/// Source for one shape has all sizes as constants, so none of them may be made up.
void check_sizes_known(const runtime::Compiled& compiled, const Dims& shape) {
  const ir::Program& canonical = compiled.canonical;
  const std::vector<analysis::ProfileUse> profiles = analysis::find_profile_uses(canonical);
  for (const Field& field : compiled.program.fields()) {
    const std::string& name = field.name();
    const int index = canonical.field_index(name);
    // The length of a list of cells is always an argument.
    const auto lists_it = [&](const ir::Assignment& line) {
      return line.region && line.region->cells && line.region->cells->name() == name;
    };
    if (has_fixed_shape(compiled, index) ||
        (field.options().rank == shape.size() && is_grid(compiled, name)) ||
        std::ranges::count(profiles, index, &analysis::ProfileUse::profile) > 0 ||
        std::ranges::any_of(canonical.assignments, lists_it) ||
        !(compiled.program.reads(name) || compiled.program.writes(name)))
      continue;
    throw ArgumentError(fmt::format(
        "the shape {} is the grid's, and does not give the size of '{}'; declare that field with a fixed "
        "shape, or give emit no shape",
        to_string(shape), name));
  }
}

/// What source for any size is planned on. It must show nothing that holds only by chance.
runtime::Sketch any_sizes(const runtime::Compiled& compiled, Dims shape) {
  // Along an axis of one cell, strides do not tell the layout.
  for (std::int64_t& size : shape) size = size == 1 ? 2 : size;
  runtime::Sketch sketch{shape};
  // A coarse grid with the shape of its fine one would share its extents.
  const ir::Program& canonical = compiled.canonical;
  for (const Field& field : compiled.program.fields()) {
    const FieldOptions& options = field.options();
    const int index = canonical.field_index(field.name());
    const auto is_coarse = [&](const ir::GridPair& pair) {
      return compiled.regions.group[canonical.field_index(pair.coarse)] == compiled.regions.group[index];
    };
    if (has_fixed_shape(compiled, index) || !options.within.empty() ||
        std::ranges::none_of(canonical.grid_pairs, is_coarse))
      continue;
    const Dims cells =
        Dims::filled(options.rank, shape.size() == options.rank ? std::ranges::max(shape) + 1 : 65);
    sketch.given.emplace_back(field.name(),
                              View(nullptr, options.type, shape_on(field, cells).concat(options.components)));
  }
  return sketch;
}

}  // namespace

std::vector<std::string> pass_names() {
  std::vector<std::string> names{"parse"};
  for (const passes::Pass& pass : passes::canonical_passes()) names.emplace_back(pass.name);
  names.insert(names.end(), {"views", "place_values", "group_stages"});
  return names;
}

std::string emit(const Program& program, const Options& options, const EmitOptions& emit_options) {
  if (!emit_options.after.empty()) return after_pass(program, options, emit_options.after);
  if (options.target.backend == Backend::reference)
    throw ArgumentError("the reference target has no source; emit for cpu or cuda");
  if (options.flush_subnormals) {
    throw ArgumentError(
        "source cannot hold flush_subnormals; build it with nvcc's -ftz=true, or set the CPU's mode before "
        "the call");
  }
  Options own = options;
  const bool gpu = own.target.backend == Backend::cuda;
  if (gpu && own.target.sm == 0) own.target.sm = kUsualSm;
  const LaunchOptions& launch = emit_options.launch;
  if (!gpu && (launch.block || launch.grid))
    throw ScheduleError("a block and a grid are for the cuda target, not for cpu");
  if (launch.grid &&
      (!(launch.block || own.schedule.block) || own.schedule.indexing == Indexing::automatic)) {
    throw ScheduleError("a manual grid needs a block, and the indexing linear3d, blockwise4d, block or flat");
  }

  runtime::Compiled compiled(program, own);
  if (std::ranges::any_of(compiled.canonical.assignments, [](const ir::Assignment& line) {
        return line.field->fold || (line.points && line.points->injects);
      })) {
    throw ArgumentError(
        "reductions and injections need the runtime, so their source cannot stand alone; "
        "'explain --source' shows it");
  }
  for (const runtime::List& list : runtime::find_lists(compiled.canonical, compiled.regions)) {
    const ir::FieldDecl& field = *compiled.canonical.fields[list.field].decl;
    if (list.writes_seen == 0 || is_float(field.options.type)) continue;
    throw ArgumentError(
        fmt::format("source that stands alone reads the list '{}' before the step, so the step cannot write "
                    "it first; emit the two parts separately",
                    field.name));
  }
  const Dims& shape = emit_options.shape;
  const bool any_size = serves_any_size(program, compiled.canonical, shape);
  const runtime::Binding binding = runtime::imagine_arguments(
      compiled.canonical, compiled.regions, any_size ? any_sizes(compiled, shape) : runtime::Sketch{shape});
  if (!any_size) {
    check_sizes_known(compiled, shape);
    runtime::check_bounds(compiled.canonical, compiled.regions, binding);
    runtime::check_regions(compiled.canonical, compiled.regions, binding);
    runtime::check_races(compiled.canonical, compiled.regions, binding);
  }
  const runtime::Executable executable = compiled.choose(
      binding, 1, own.schedule,
      [&](plan::Problem& problem) {
        // The entry point lays out the arrays itself, so it needs their true forms.
        for (std::size_t i = 0; i < binding.arrays.size(); ++i) {
          if (compiled.canonical.fields[i].decl->options.temp) continue;
          problem.arrays[i].shape = binding.arrays[i].view.shape();
          problem.arrays[i].strides = binding.arrays[i].view.strides();
          if (any_size && ir::is_strip(*compiled.canonical.fields[i].decl))
            problem.arrays[i] = any_strip(*compiled.canonical.fields[i].decl, static_cast<int>(i));
        }
        problem.own_launch = launch.block || launch.grid || own.schedule.block;
        problem.standalone = true;
        problem.any_size = any_size;
      },
      true);
  const plan::Request request{*executable.staged, executable.problem, own.schedule, compiled.options.target,
                              own.math};
  const KernelSource& source = executable.source;
  return source.text + codegen::entry_point(backends::CodeGenerator::of(request.target), request, source,
                                            compiled.regions.group, entry_name(program, emit_options.entry),
                                            {launch.block ? launch.block : own.schedule.block, launch.grid,
                                             own.schedule.permute_block, own.schedule.range_check});
}

}  // namespace stencilc
