#include <map>

#include "analysis/locality.hpp"
#include "analysis/regions.hpp"

namespace stencilc::analysis {
namespace {

/// The reads at computed indices that a statement makes at each of its cells, and at a fixed offset from it.
std::vector<Read> sure_gathers(const ir::Program& program, const ir::Assignment& line) {
  std::vector<ir::NodeRef> roots{line.value};
  for (std::size_t i = 0; line.block && i < line.block->actions.size(); ++i)
    std::ranges::copy(line.block->actions[i].operands(), std::back_inserter(roots));
  // A snapshot's branch asks only for the step.
  if (line.snapshot) roots = line.roots();
  std::vector<Read> reads;
  for (const ir::NodeRef& node : ir::post_order(roots)) {
    if (node->op != ir::Op::gather || !node->args.back()->number) continue;
    const std::optional<Dims> offset = offset_from({}, *node);
    if (!offset || offset->size() != line.field->options.rank) continue;
    reads.push_back({.field = program.field_index(node->array->name),
                     .component = static_cast<int>(ravel(node->component, node->array->options.components)),
                     .version = INT32_MAX,
                     .offsets = {*offset},
                     .where = node->where});
  }
  return reads;
}

}  // namespace

std::vector<PartialRead> find_partial_reads(const ir::Program& program, const Regions& regions) {
  std::vector<PartialRead> found;
  // For each component that was cleared, the assignments that have written it since.
  std::map<std::pair<int, int>, std::vector<std::size_t>> writers;
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    const Footprint& own = regions.footprints[i];
    // Its statements read each other's planes. A solve has written all that it reads.
    const auto [first, stop] = program.ordered_with(i);
    for (std::size_t later = i; own.ordered && first == i && later < stop; ++later) {
      const Footprint& other = regions.footprints[later];
      const ir::Assignment& line = program.assignments[later];
      const bool is_solves = line.planes != ir::Planes::all;
      if (line.field->options.temp && other.version == 0 && !is_solves)
        writers.try_emplace({other.field, other.component});
      if (const auto known = writers.find({other.field, other.component}); known != writers.end())
        known->second.push_back(later);
    }
    // Which cells a block writes is known only as it runs, so the others stay 0.
    std::erase_if(writers, [&](const auto& entry) { return own.block && own.writes(entry.first.first); });
    const auto stays_inside = [&](const Read& read, int axis) {
      const Sides<Border>& sides = program.fields[read.field].borders[axis];
      return (sides.low.mode != BorderMode::none && sides.high.mode != BorderMode::none) ||
             ((!own.domain.derived || own.domain.axis == axis) && own.domain.faces[axis] == 0 &&
              std::ranges::all_of(read.offsets, [&](const Dims& offset) { return offset[axis] == 0; }));
    };
    const auto note = [&](const Read& read) {
      const auto known = writers.find({read.field, read.component});
      if (known == writers.end()) return;
      PartialRead partial{i, read.field, read.offsets, {}, read.where};
      for (const std::size_t writer : known->second) {
        const Footprint& other = regions.footprints[writer];
        if (other.version >= read.version) break;
        const bool at_own_cell = read.offsets == std::vector{Dims::filled(read.offsets[0].size(), 0)};
        if ((other.domain.derived && other.domain.ghost.empty() &&
             (!other.ordered || stays_inside(read, other.domain.axis))) ||
            (at_own_cell && other.domain == own.domain))
          return;
        partial.writers.push_back(writer);
      }
      found.push_back(std::move(partial));
    };
    std::ranges::for_each(own.reads, note);
    if (own.irregular() && !writers.empty())
      std::ranges::for_each(sure_gathers(program, program.assignments[i]), note);
    if (const auto known = writers.find({own.field, own.component}); known != writers.end() && !own.ordered)
      known->second.push_back(i);
    if (program.assignments[i].clears) writers.try_emplace({own.field, own.component});
  }
  return found;
}

}  // namespace stencilc::analysis
