// Drops the copy that a stage of an integrator starts from, if the stage overwrites all of it:
//
//   u1 = u;  u1 = u + dt * f(u)   =>   u1 = u + dt * f(u)
#include <set>

#include "analysis/regions.hpp"
#include "ir/walk.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::NodeRef;

/// The temps of stages whose copies are overwritten whole, each component by one statement.
std::set<std::string> covered_temps(const ir::Program& program) {
  const analysis::Regions regions = analysis::infer_regions(program);
  std::set<std::string> covered;
  std::set<std::string> partial;
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    const ir::Assignment& line = program.assignments[i];
    const analysis::Footprint& own = regions.footprints[i];
    if (line.field->next_of.empty() || line.field->options.like.empty() || line.as_needed) continue;
    const bool reads_copy =
        std::ranges::any_of(own.reads, [&](const auto& read) { return read.field == own.field; });
    const bool whole = own.version == 1 && !line.region && !line.order && own.domain.ghost.empty() &&
                       own.domain.within.empty() && line.offset.empty() && !reads_copy &&
                       !regions.touched(own.field);
    (whole ? covered : partial).insert(line.field->name);
  }
  std::erase_if(covered, [&](const std::string& name) { return partial.contains(name); });
  return covered;
}

}  // namespace

void stage_copies(ir::Program& program, Math /*math*/) {
  const auto is_copy = [](const ir::Assignment& line) {
    return line.as_needed && !line.field->options.like.empty();
  };
  if (std::ranges::none_of(program.assignments, is_copy)) return;
  const std::set<std::string> covered = covered_temps(program);
  std::erase_if(program.assignments, [&](const ir::Assignment& line) {
    return is_copy(line) && covered.contains(line.field->name);
  });
  ir::Interner intern;
  ir::Rewriter renumber([&](const NodeRef& node, std::vector<NodeRef> args) {
    if (!node->field || !covered.contains(node->field->name)) return intern.rebuild(node, std::move(args));
    ir::Node read = *node;
    read.version = 1;
    return intern(std::move(read));
  });
  std::vector<ir::Assignment>& lines = program.assignments;
  const auto is_covered = [&](std::size_t i) {
    return i < lines.size() && covered.contains(lines[i].field->name);
  };
  const auto joins = [&](std::size_t a, std::size_t b) {
    return is_covered(a) && is_covered(b) &&
           (lines[a].field->next_of != lines[b].field->next_of || lines[a].component != lines[b].component);
  };
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (!lines[i].block) lines[i].value = renumber(lines[i].value);
    // Statements on the same cells share a loop and its values. A statement that has no such neighbour is
    // computed only as far as it is needed, so that its temp can live in a ring.
    if (is_covered(i)) lines[i].as_needed = !joins(i, i + 1) && !joins(i - 1, i);
  }
}

}  // namespace stencilc::passes
