#include "launch/explain.hpp"

#include <fmt/format.h>

#include <ranges>
#include <set>

#include "backends/backend.hpp"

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

Explanation::Section memory_section(const Executable& executable) {
  const plan::Buffers& buffers = executable.source.buffers;
  const auto field = [&](int slot) -> const ir::FieldDecl& {
    return *executable.staged->program.fields[buffers.slots[slot].field].decl;
  };
  std::vector<std::string> lines;
  for (int slot = 0; slot < std::ssize(buffers.slots); ++slot) {
    const std::int64_t bytes = buffers.slots[slot].form.shape.product() * size_of(field(slot).options.type);
    if (!buffers.slots[slot].owned || bytes == 0 || field(slot).is_result) continue;
    lines.push_back(fmt::format("{} {}: {} bytes",
                                field(slot).options.temp ? "the temp" : "a spare array for", field(slot).name,
                                bytes));
  }
  for (const plan::Rotation& rotation : buffers.rotations) {
    if (buffers.slots[rotation.slots[1]].owned) continue;
    lines.push_back(fmt::format("the copy from {} to {} is a rotation of arrays",
                                field(rotation.slots[0]).name, field(rotation.slots[1]).name));
  }
  if (lines.empty()) lines.emplace_back("no array beyond the arguments");
  return {"memory", lines};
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

/// The cells that stand for a group: of its stages that write fields, those of the one with the most.
plan::CellsForm cells_of_group(const Executable& executable, const KernelLaunch& launch,
                               const Binding& binding) {
  const auto size = [&](int assignment) {
    return binding.cells[assignment].list ? 0 : binding.cells[assignment].box.cells();
  };
  int main = launch.assignments.back();
  for (const int assignment : launch.assignments) {
    if (!executable.staged->program.assignments[assignment].field->options.temp &&
        size(assignment) > size(main))
      main = assignment;
  }
  plan::CellsForm cells = binding.cells[main].form();
  if (launch.whole_pass && !cells.box.empty()) cells.box.high[0] = executable.source.depth;
  return cells;
}

/// How a group goes through its cells, and what it keeps on the chip.
std::vector<std::string> details_of(const Executable& executable, const KernelLaunch& launch) {
  std::vector<std::string> lines{fmt::format(
      "loops along axes {}", fmt::join(launch.each_order.empty() ? launch.order : launch.each_order, ", "))};
  if (launch.opens) lines[0] += ", in a run's first step only";
  if (launch.planes) lines[0] += fmt::format(", one plane of axis {} at a time", launch.planes->axis);
  for (const auto line : std::views::split(launch.description, '\n'))
    lines.emplace_back(line.begin(), line.end());
  for (const auto& [field, place] : launch.kept) {
    const ir::FieldDecl& decl = *executable.staged->program.fields[field].decl;
    const std::int64_t count = decl.options.components.product();
    lines.push_back(
        fmt::format("{}{}: {}", decl.name, count > 1 ? fmt::format(" ({} values)", count) : "", place));
  }
  if (!launch.estimate.limit.empty())
    lines.push_back(fmt::format("{:.3g} bytes from memory and {:.3g} instructions for each cell and step",
                                launch.estimate.bytes, launch.estimate.instructions));
  return lines;
}

/// The block and the grid that a GPU would launch with, if no runner has said.
plan::Geometry usual_geometry(const Executable& executable, const KernelLaunch& launch,
                              plan::CellsForm cells) {
  const Schedule& schedule = executable.schedule;
  if (launch.planes) cells.box.high[launch.planes->axis] = cells.box.low[launch.planes->axis] + 1;
  if (!launch.each_order.empty())
    return plan::each_geometry(cells, launch.each_order, schedule.block, plan::kMostThreads);
  if (!launch.sweep) return launch.geometry;
  return plan::launch_geometry(*launch.sweep,
                               {.block = schedule.block, .permute_block = schedule.permute_block});
}

std::string rate_text(const plan::Estimate& estimate, const plan::CellsForm& cells,
                      const plan::Machine& machine) {
  const auto count = static_cast<double>(cells.listed.value_or(cells.box.cells()));
  if (estimate.limit.empty() || count == 0) return "";
  const double rate = count / estimate.cycles * machine.hertz / 1e9;
  return fmt::format("{} billion cells/s, limited by {}",
                     rate < 100 ? fmt::format("{:.3g}", rate) : fmt::format("{:.0f}", rate), estimate.limit);
}

/// What the words of the plan mean, for the kinds of kernel that it has.
Explanation::Section terms_section(const KernelSource& source) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kKinds = {{
      {"sweep", "A sweep is one loop nest that reads its arrays from memory and writes its results there."},
      {"wavefront",
       "A wavefront runs several loops on a tile, each just behind the last, so they share the cache."},
      {"pipeline", "A pipeline streams a tile through several stages, and keeps their values on the chip."},
      {"columns", "Columns go along an ordered axis, a few at a time, and keep their temps on the chip."},
      {"seams", "Seams are the cells that other GPU blocks read, and are stored after those have finished."},
      {"each cell", "An 'each cell' kernel runs statements with computed indices, sources or receivers."},
  }};
  Explanation::Section section{
      "terms", {"A pass is one trip through the arrays, and a group is the statements that share a kernel."}};
  for (const auto& [kind, meaning] : kKinds) {
    if (std::ranges::count(source.launches, kind, &KernelLaunch::kind) > 0)
      section.lines.emplace_back(meaning);
  }
  return section;
}

void explain_plan(const Compiled& compiled, const Binding& binding, const Executable& executable,
                  const std::vector<LaunchShape>& shapes, std::vector<Explanation::Section>& sections) {
  const KernelSource& source = executable.source;
  const Target& target = compiled.options.target;
  const plan::Machine machine =
      backends::CodeGenerator::of(target).machine(target, executable.problem.threads);
  const bool gpu = machine.thread_per_cell;
  Explanation::Section groups{
      .title = executable.tuned ? fmt::format("plan (tuned: {})", to_string(executable.schedule)) : "plan",
      .columns = {"group", "kernel", "predicted", "writes"}};
  Explanation::Section details{.title = "details", .columns = {"group", "how it runs"}};
  if (!gpu) groups.lines.push_back(fmt::format("threads: {}", executable.problem.threads));
  if (executable.problem.many_steps)
    groups.lines.push_back(fmt::format("{} step{} in a pass", source.depth, source.depth == 1 ? "" : "s"));
  const Binding own =
      rebind(executable.staged->program, executable.staged->regions, compiled.canonical, binding);
  std::size_t shown = 0;
  for (const KernelLaunch& launch : source.launches) {
    std::string number = fmt::to_string(groups.rows.size() + 1);
    if (launch.finishes) {
      groups.rows.push_back({number, launch.description, "", ""});
      shown += gpu ? 1 : 0;
      continue;
    }
    const plan::CellsForm cells = cells_of_group(executable, launch, own);
    groups.rows.push_back({number, fmt::format("{} over {}", launch.kind, cells_text(cells)),
                           rate_text(launch.estimate, cells, machine),
                           fmt::to_string(fmt::join(written_by(executable, launch), ", "))});
    std::vector<std::string> lines = details_of(executable, launch);
    if (gpu && !cells.box.empty()) {
      const plan::Geometry geometry = shown < shapes.size()
                                          ? plan::Geometry{shapes[shown].block, shapes[shown].grid}
                                          : usual_geometry(executable, launch, cells);
      ++shown;
      lines.push_back(fmt::format("block {}, grid {}", to_string(geometry.block), to_string(geometry.grid)));
      const auto used = executable.binary->resources.find(launch.entry);
      if (used != executable.binary->resources.end()) {
        lines.push_back(fmt::format("{} registers, {} bytes of spills and stack", used->second.registers,
                                    used->second.local_bytes));
      }
    }
    for (const std::string& line : lines) details.rows.push_back({std::exchange(number, ""), line});
  }
  sections.push_back(std::move(groups));
  if (!details.rows.empty()) sections.push_back(std::move(details));
  if (!source.rejected.empty()) sections.push_back({"other plans", source.rejected});
  sections.push_back(memory_section(executable));
  sections.push_back(terms_section(source));
  sections.push_back({"cache key " + executable.binary->key});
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

Explanation explain(const Compiled& compiled, const Binding& binding, const ExplainedRun& run) {
  Explanation explanation{fmt::format("{} for {}, math {}, in a run of {} step{}", compiled.program.name(),
                                      to_string(compiled.options.target), name_of(compiled.options.math),
                                      run.steps, run.steps == 1 ? "" : "s")};
  std::vector<Explanation::Section>& sections = explanation.sections;
  if (!run.preface.lines.empty()) sections.push_back(run.preface);
  explain_arrays(compiled, binding, run.given, explanation);
  const Cost cost = cost_of(compiled, binding);
  sections.push_back({"cost",
                      {fmt::format("{:.4g} bytes and {:g} operations for each of {} cells in a step",
                                   cost.bytes_per_cell, cost.operations_per_cell, cost.cells)}});
  if (run.executable == nullptr) {
    sections.push_back({"plan", {"the interpreter, one statement after another"}});
    return explanation;
  }
  // The code of all steps but the last may come from a program with fewer statements.
  const Compiled& planned = compiled.earlier_steps && run.steps > 1 ? *compiled.earlier_steps : compiled;
  const Binding own = &planned == &compiled
                          ? binding
                          : rebind(planned.canonical, planned.regions, compiled.canonical, binding);
  explain_plan(planned, own, *run.executable, run.shapes, sections);
  return explanation;
}

}  // namespace stencilc::runtime
