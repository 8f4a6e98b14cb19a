#include "launch/explain.hpp"

#include <fmt/format.h>

#include <ranges>
#include <set>

#include "backends/backend.hpp"
#include "bind/complex.hpp"

namespace stencilc::runtime {
namespace {

std::string cells_text(const plan::CellsForm& cells) {
  if (cells.listed) return fmt::format("{} listed cells", *cells.listed);
  const analysis::Box& box = cells.box;
  if (box.empty()) return "no cells";
  std::vector<std::string> slices;
  slices.reserve(box.low.size());
  for (int axis = 0; axis < box.low.size(); ++axis) {
    slices.push_back(fmt::format("{}:{}{}", box.low[axis], box.high[axis],
                                 box.step[axis] == 1 ? "" : fmt::format(":{}", box.step[axis])));
  }
  return fmt::format("[{}]{}", fmt::join(slices, ", "),
                     box.parity ? fmt::format(" parity {}", *box.parity) : "");
}

std::string footprint_text(const Compiled& compiled, const Binding& binding) {
  std::string text = "footprint\n";
  for (int field = 0; field < std::ssize(compiled.canonical.fields); ++field) {
    const ir::FieldDecl& decl = *compiled.canonical.fields[field].decl;
    if (ir::is_hidden(decl) || decl.name.find('\'') != std::string::npos) continue;
    analysis::Touch indexed;
    analysis::Margin reach = analysis::Margin::none(decl.options.rank);
    std::set<std::pair<int, Dims>> points;
    bool written = false;
    bool pushed = false;
    for (const analysis::Footprint& footprint : compiled.regions.footprints) {
      written = written || footprint.field == field;
      pushed = pushed || (footprint.field == field && footprint.push);
      for (const analysis::Touch& touch : footprint.touches) {
        if (touch.field == field)
          indexed = {field, indexed.read || touch.read, indexed.stored || touch.stored,
                     indexed.updated || touch.updated};
      }
      for (const analysis::Read& read : footprint.reads) {
        for (const Dims& offset : read.field == field ? read.offsets : std::vector<Dims>()) {
          reach.include(offset);
          points.emplace(read.component, offset);
        }
      }
    }
    std::vector<std::string> uses;
    std::vector<std::string> ranges;
    ranges.reserve(decl.options.rank);
    for (int axis = 0; axis < decl.options.rank; ++axis)
      ranges.push_back(fmt::format("{}..{}", -reach.low[axis], reach.high[axis]));
    if (!points.empty()) {
      uses.push_back(fmt::format("read at {} point{} within [{}]", points.size(),
                                 points.size() == 1 ? "" : "s", fmt::join(ranges, ", ")));
    }
    if (written) uses.emplace_back(pushed ? "written at offsets" : "written");
    if (indexed.read) uses.emplace_back("read at computed indices");
    if (indexed.stored) uses.emplace_back("written at computed indices");
    if (indexed.updated) uses.emplace_back("updated by atomics");
    if (uses.empty()) uses.emplace_back("not read or written");
    const View given = as_given(decl, binding.arrays[field].view);
    text +=
        fmt::format("  {}: {}{} {}, {}\n", decl.name, decl.options.temp ? "temp " : "",
                    name_of(as_declared(decl).options.type), to_string(given.shape()), fmt::join(uses, ", "));
  }
  return text;
}

std::string memory_text(const Executable& executable) {
  const plan::Buffers& buffers = executable.source.buffers;
  const auto field = [&](int slot) -> const ir::FieldDecl& {
    return *executable.staged->program.fields[buffers.slots[slot].field].decl;
  };
  std::string text;
  for (int slot = 0; slot < std::ssize(buffers.slots); ++slot) {
    const std::int64_t bytes = buffers.slots[slot].form.shape.product() * size_of(field(slot).options.type);
    if (!buffers.slots[slot].owned || bytes == 0 || field(slot).is_result) continue;
    text += fmt::format("  {} {}: {} bytes\n", field(slot).options.temp ? "the temp" : "a spare array for",
                        field(slot).name, bytes);
  }
  for (const plan::Rotation& rotation : buffers.rotations) {
    if (buffers.slots[rotation.slots[1]].owned) continue;
    text += fmt::format("  the copy from {} to {} is a rotation of arrays\n", field(rotation.slots[0]).name,
                        field(rotation.slots[1]).name);
  }
  return "memory\n" + (text.empty() ? "  no array beyond the arguments\n" : text);
}

/// The fields that a launch writes, with each temp of kept values under one word.
std::vector<std::string> written_by(const Executable& executable, const KernelLaunch& launch) {
  const ir::Program& program = executable.staged->program;
  std::vector<std::string> names;
  const auto add = [&](int field) {
    const ir::FieldDecl& decl = *program.fields[field].decl;
    const std::string& name = ir::shown_name(decl);
    if (!decl.is_layer && name.find('\'') == std::string::npos && std::ranges::count(names, name) == 0)
      names.push_back(name);
  };
  for (const passes::Stage& stage : executable.staged->stages) {
    if (!launch.has(stage.assignment)) continue;
    for (const passes::Store& store : stage.stores) add(store.field);
    for (const analysis::Touch& touch : stage.touches) {
      if (touch.written()) add(touch.field);
    }
  }
  return names;
}

/// What a launch keeps on the chip, and what it should take.
std::string details_text(const Executable& executable, const KernelLaunch& launch,
                         const plan::Machine& machine, double cells) {
  std::string text;
  for (const auto line : std::views::split(launch.description, '\n'))
    text += fmt::format("    {}\n", std::string_view(line.begin(), line.end()));
  for (const auto& [field, place] : launch.kept) {
    const ir::FieldDecl& decl = *executable.staged->program.fields[field].decl;
    const std::int64_t count = decl.options.components.product();
    text +=
        fmt::format("    {}{}: {}\n", decl.name, count > 1 ? fmt::format(" ({} values)", count) : "", place);
  }
  const plan::Estimate& estimate = launch.estimate;
  if (estimate.limit.empty() || cells == 0) return text;
  return text + fmt::format(
                    "    {:.3g} bytes from memory and {:.3g} instructions for each cell and step\n"
                    "    predicted: {:.3g} billion cells/s, limited by {}\n",
                    estimate.bytes, estimate.instructions, cells / estimate.cycles * machine.hertz / 1e9,
                    estimate.limit);
}

std::string plan_text(const Compiled& compiled, const Binding& binding, const Executable& executable,
                      const std::vector<LaunchShape>& shapes) {
  const KernelSource& source = executable.source;
  const Target& target = compiled.options.target;
  const plan::Machine machine =
      backends::CodeGenerator::of(target).machine(target, executable.problem.threads);
  const bool gpu = machine.thread_per_cell;
  std::string text =
      fmt::format("plan{}\n", executable.tuned ? " (tuned: " + to_string(executable.schedule) + ")" : "");
  if (!gpu) text += fmt::format("  threads: {}\n", executable.problem.threads);
  if (executable.problem.many_steps)
    text += fmt::format("  {} step{} in a pass\n", source.depth, source.depth == 1 ? "" : "s");
  const Binding own =
      rebind(executable.staged->program, executable.staged->regions, compiled.canonical, binding);
  std::size_t shown = 0;
  for (const KernelLaunch& launch : source.launches) {
    const auto size = [&](int assignment) {
      return own.cells[assignment].list ? 0 : own.cells[assignment].box.cells();
    };
    // Of the stages that write fields, the one with the most cells stands for the group.
    int main = launch.assignments.back();
    for (const int assignment : launch.assignments) {
      if (!executable.staged->program.assignments[assignment].field->options.temp &&
          size(assignment) > size(main))
        main = assignment;
    }
    plan::CellsForm cells = own.cells[main].form();
    if (launch.whole_pass && !cells.box.empty()) cells.box.high[0] = source.depth;
    if (launch.finishes) {
      text += fmt::format("  {}\n", launch.description);
      shown += gpu ? 1 : 0;
      continue;
    }
    const bool each = !launch.each_order.empty();
    const std::vector<std::string> written = written_by(executable, launch);
    text += fmt::format("  {} over {}, loops along axes {}{}{}{}\n{}", launch.kind, cells_text(cells),
                        fmt::join(each ? launch.each_order : launch.order, ", "),
                        written.empty() ? "" : ", for ", fmt::join(written, ", "),
                        launch.opens    ? ", in a run's first step only"
                        : launch.planes ? fmt::format(", one plane of axis {} at a time", launch.planes->axis)
                                        : "",
                        details_text(executable, launch, machine,
                                     static_cast<double>(cells.listed.value_or(cells.box.cells()))));
    if (!gpu || cells.box.empty()) continue;
    if (launch.planes) cells.box.high[launch.planes->axis] = cells.box.low[launch.planes->axis] + 1;
    plan::Geometry geometry = launch.geometry;
    if (shown < shapes.size()) {
      geometry = {shapes[shown].block, shapes[shown].grid};
    } else if (each) {
      geometry = plan::each_geometry(cells, launch.each_order, executable.schedule.block, plan::kMostThreads);
    } else if (launch.sweep) {
      geometry = plan::launch_geometry(*launch.sweep, {.block = executable.schedule.block,
                                                       .permute_block = executable.schedule.permute_block});
    }
    ++shown;
    text += fmt::format("    block {}, grid {}\n", to_string(geometry.block), to_string(geometry.grid));
    if (const auto used = executable.binary->resources.find(launch.entry);
        used != executable.binary->resources.end()) {
      text += fmt::format("    {} registers, {} bytes of spills and stack\n", used->second.registers,
                          used->second.local_bytes);
    }
  }
  if (!source.rejected.empty())
    text += fmt::format("other plans\n  {}\n", fmt::join(source.rejected, "\n  "));
  return text + memory_text(executable) + fmt::format("cache key {}\n", executable.binary->key);
}

}  // namespace

std::string group_name(const Executable& executable, const KernelLaunch& launch) {
  if (launch.finishes) return launch.description;
  const std::vector<std::string> written = written_by(executable, launch);
  return written.empty() ? launch.kind + " for kept values"
                         : fmt::format("{} for {}", launch.kind, fmt::join(written, ", "));
}

Cost cost_of(const Compiled& compiled, const Binding& binding) {
  const ir::Program& program = compiled.canonical;
  Cost cost;
  std::vector<double> cells;
  for (std::size_t field = 0; field < program.fields.size(); ++field) {
    const FieldOptions& options = program.fields[field].decl->options;
    const std::int64_t count =
        options.temp ? 0 : binding.arrays[field].view.shape().sub(0, options.rank).product();
    cost.cells = std::max(cost.cells, count);
    cells.push_back(static_cast<double>(count));
  }
  std::set<std::tuple<int, int, bool>> streams;
  std::vector<ir::NodeRef> values;
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    const analysis::Footprint& footprint = compiled.regions.footprints[i];
    const ir::Assignment& line = program.assignments[i];
    for (const ir::NodeRef& root : line.roots()) values.push_back(root);
    for (const analysis::Touch& touch : footprint.touches) {
      if (touch.read) streams.emplace(touch.field, 0, false);
      if (touch.written()) streams.emplace(touch.field, 0, true);
    }
    const bool rotates = line.update == ir::Update::next && footprint.reads.size() == 1 &&
                         line.value->field && !footprint.reads[0].moved() && !footprint.push;
    if (!rotates) streams.emplace(footprint.field, footprint.component, true);
    for (const analysis::Read& read : footprint.reads) {
      if (read.version == 0) streams.emplace(read.field, read.component, false);
    }
  }
  for (const auto& [field, component, written] : streams) {
    cost.bytes_per_cell += cells[field] * size_of(program.fields[field].decl->options.type) /
                           static_cast<double>(std::max<std::int64_t>(cost.cells, 1));
  }
  cost.operations_per_cell = static_cast<double>(analysis::work_of(values).operations);
  return cost;
}

std::string explain(const Compiled& compiled, const Binding& binding, const Executable* executable,
                    const std::vector<LaunchShape>& shapes, std::int64_t steps) {
  const Cost cost = cost_of(compiled, binding);
  // The code of all steps but the last may come from a program with fewer statements.
  const Compiled& planned = compiled.earlier_steps && steps > 1 ? *compiled.earlier_steps : compiled;
  const Binding own = &planned == &compiled
                          ? binding
                          : rebind(planned.canonical, planned.regions, compiled.canonical, binding);
  return fmt::format(
      "{} for {}, math {}\n{}cost\n  {:g} bytes and {:g} operations for each of {} cells in a step\n{}",
      compiled.program.name(), to_string(compiled.options.target), name_of(compiled.options.math),
      footprint_text(compiled, binding), cost.bytes_per_cell, cost.operations_per_cell, cost.cells,
      executable != nullptr ? plan_text(planned, own, *executable, shapes)
                            : "plan\n  the interpreter, one statement after another\n");
}

}  // namespace stencilc::runtime
