#include "launch/lists.hpp"

#include "launch/runner.hpp"
#include "reference/interpreter.hpp"

namespace stencilc::runtime {
namespace {

/// The statements that a list's contents depend on.
ir::Program making(const ir::Program& program, const analysis::Regions& regions, const List& list) {
  const auto writes = [&](std::size_t i, int field) {
    return program.assignments[i].update == ir::Update::plain && regions.footprints[i].writes(field);
  };
  std::size_t stop = 0;
  for (int seen = 0; seen < list.writes_seen; ++stop) seen += writes(stop, list.field) ? 1 : 0;
  stop = program.ordered_with(stop - 1).second;
  ir::Program part = program;
  part.assignments.clear();
  std::set<int> needed{list.field};
  for (std::size_t i = stop; i-- > 0;) {
    // An ordered block's statements may need each other in a circle.
    const auto [first, end] = program.ordered_with(i);
    bool wanted = false;
    for (std::size_t other = first; other < end; ++other)
      wanted = wanted || std::ranges::any_of(needed, [&](int field) { return writes(other, field); });
    if (!wanted) continue;
    const ir::Assignment& line = part.assignments.emplace_back(program.assignments[i]);
    for (const analysis::Read& read : regions.footprints[i].reads) needed.insert(read.field);
    for (const analysis::Touch& touch : regions.footprints[i].touches) needed.insert(touch.field);
    if (line.block && line.block->finishes) needed.insert(program.field_index(line.block->finishes->name));
    if (line.region && line.region->cells) needed.insert(program.field_index(line.region->cells->name()));
  }
  std::ranges::reverse(part.assignments);
  return part;
}

/// Receivers read and check their positions as they run, so those that the program moves need no new binding.
bool shapes_binding(const ir::Program& program, const std::string& field) {
  return std::ranges::any_of(program.assignments, [&](const ir::Assignment& line) {
    if (line.points) return line.points->injects && line.points->positions->name == field;
    return line.region && line.region->cells && line.region->cells->name() == field;
  });
}

/// Runs one step on copies of the arrays that it writes, and returns that of `field`.
Array run_aside(Compiled& program, Binding binding, int field, std::int64_t step, Stream stream) {
  const Options& options = program.options;
  const Device device = Device::of(options.target);
  std::map<int, Array> copies;
  for (int written = 0; written < std::ssize(binding.arrays); ++written) {
    if (program.canonical.fields[written].decl->options.temp || !program.regions.written(written)) continue;
    View& view = binding.arrays[written].view;
    copy(copies[written] = Array::empty_like(view, device, options.context), view, stream, options.context);
    view = copies[written];
  }
  bind_cells(program.canonical, program.regions, device, options.context, binding);
  if (options.target.backend == Backend::reference) {
    reference::interpret(program.canonical, options, binding, step);
  } else {
    OwnedArrays owned;
    auto [executable, staged] = program.variant(binding, 1);
    const auto runner = Runner::make(std::move(executable), std::move(staged), options, {stream}, owned);
    runner->run(step, 1, nullptr);
    synchronize(device, stream, options.context);
  }
  return Array::copy_of(copies.at(field), Device::host(), options.context);
}

}  // namespace

ListWatch::ListWatch(const Compiled& compiled, const Arguments& arguments) : compiled_(compiled) {
  for (const List& list : find_lists(compiled.canonical, compiled.regions)) {
    const std::string& name = compiled.canonical.fields[list.field].decl->name;
    const bool written = compiled.regions.written(list.field);
    if (std::holds_alternative<Table>(std::ranges::find(arguments, name, &Argument::name)->value) ||
        (written && !shapes_binding(compiled.canonical, name)))
      continue;
    each_step_ = each_step_ || written;
    Watched& watched = watched_.emplace_back(Watched{list});
    if (list.writes_seen == 0) continue;
    Options options = compiled.options;
    options.schedule = {.check_indices = options.schedule.check_indices};
    options.tuned = false;
    watched.maker =
        std::make_shared<Compiled>(compiled, making(compiled.canonical, compiled.regions, list), options);
  }
}

View ListWatch::contents(Watched& watched, const Binding& binding, std::int64_t step, Stream stream) const {
  if (watched.maker)
    return watched.on_host = run_aside(*watched.maker, binding, watched.list.field, step, stream);
  const View& array = binding.arrays[watched.list.field].view;
  if (array.device() == Device::host()) return array;
  const Context& context = compiled_.options.context;
  if (watched.on_host.rank() == 0) watched.on_host = Array::empty_like(array, Device::host(), context);
  copy(watched.on_host, array, stream, context);
  return watched.on_host;
}

std::optional<Binding> ListWatch::renewed(const Binding& binding, std::int64_t step, Stream stream) {
  const Options& options = compiled_.options;
  std::optional<Binding> fresh;
  for (Watched& watched : watched_) {
    const View now = contents(watched, fresh ? *fresh : binding, step, stream);
    if (same_bits(binding.lists.at(watched.list), now, options.context)) continue;
    if (!fresh) fresh = binding;
    fresh->lists[watched.list] = Array::copy_of(now, Device::host(), options.context);
  }
  if (!fresh) return fresh;
  // Work that is queued still reads the old tables.
  synchronize(Device::of(options.target), stream, options.context);
  bind_cells(compiled_.canonical, compiled_.regions, Device::of(options.target), options.context, *fresh);
  return fresh;
}

}  // namespace stencilc::runtime
